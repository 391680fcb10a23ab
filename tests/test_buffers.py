"""Arrays of every type and shape on their way in and out: NumPy, DLPack, memory kinds, layouts."""

import time

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from jax.experimental.layout import Format, Layout
from jax.sharding import SingleDeviceSharding
from numpy.testing import assert_array_equal

from launches import on_host

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
NARROW_FLOATS = [
    *("float4_e2m1fn", "float8_e3m4", "float8_e4m3", "float8_e4m3fn", "float8_e4m3fnuz"),
    *("float8_e4m3b11fnuz", "float8_e5m2", "float8_e5m2fnuz", "bfloat16", "float16"),
]


@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_every_value_of_a_narrow_float_converts_and_multiplies_as_in_ml_dtypes(name):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    x = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=f"u{dtype.itemsize}").view(dtype)
    y = np.random.default_rng(0).permutation(x)
    wide, product = jax.jit(lambda x, y: (x.astype(np.float32), lax.mul(x, y)))(x, y)
    with np.errstate(all="ignore"):
        assert_array_equal(wide, x.astype(np.float32))
        assert_array_equal(np.float32(product), np.float32(x * y))


@pytest.mark.parametrize("name", ["int2", "uint2", "int4", "uint4"])
def test_narrow_integers_wrap(name):
    dtype = getattr(ml_dtypes, name)
    x = np.arange(-20, 21, dtype=np.int32)
    narrow = jax.jit(lambda x: lax.convert_element_type(x, dtype))(x)
    assert_array_equal(narrow, x.astype(dtype))
    assert_array_equal(lax.mul(narrow, narrow), (x * x).astype(dtype))
    assert_array_equal(jnp.asarray(x.astype(dtype)).astype(np.int32), np.int32(x.astype(dtype)))


def test_rank_32():
    x = np.arange(2**12, dtype=np.int32).reshape((2, 1) * 8 + (1, 1, 1, 2) * 4)
    order = np.random.default_rng(0).permutation(32)
    result = jax.jit(lambda x: (x.transpose(order) + 1).sum((3, 17, 30)))(x)
    assert_array_equal(result, (x.transpose(order) + 1).sum((3, 17, 30)))


@pytest.mark.parametrize("view", [X.T, X[::-1, :, ::2], np.broadcast_to(X[:1], X.shape), X[:, :0]])
def test_strided_host_arrays(view):
    assert_array_equal(jnp.asarray(view) + 1, view + 1)


def test_dlpack_export_shares_memory_and_outlives_the_array():
    x = jnp.asarray(X) + 1
    view = np.from_dlpack(x)
    assert view.ctypes.data == x.unsafe_buffer_pointer()
    x.delete()
    jnp.zeros_like(X).block_until_ready()
    assert_array_equal(view, X + 1)


def test_dlpack_export_of_a_result_that_is_not_ready():
    total = jax.jit(lambda n: lax.fori_loop(0, n, lambda i, x: x * 5 + 1, 0))
    assert np.from_dlpack(total(2**25 + 1)) == np.asarray(total(2**25 + 1))


def test_donation_leaves_an_exported_view_as_it_was():
    x = jnp.asarray(X) + 1
    view = np.from_dlpack(x)
    assert_array_equal(jax.jit(lambda x: x * 2, donate_argnums=0)(x), 2 * X + 2)
    assert_array_equal(view, X + 1)


@pytest.mark.parametrize("source", [X, X.astype(np.complex64), X[1], X[0, 0, 1:], X[:0], X.T])
def test_dlpack_import(source):
    x = jnp.from_dlpack(source)
    assert x.device == jax.devices()[0]
    assert_array_equal(x * 2, source * 2)


@pytest.mark.parametrize("kind", ["pinned_host", "unpinned_host"])
def test_host_memory_kinds(kind):
    host = SingleDeviceSharding(jax.devices()[1], memory_kind=kind)
    x = jax.device_put(X, host)
    assert x.sharding.memory_kind == kind
    y = jax.jit(lambda x: jax.device_put(x, jax.memory.Space.Device) + 1, out_shardings=host)(x)
    assert y.sharding == host
    assert_array_equal(y, X + 1)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_layouts(order):
    chosen = Format(Layout(order), SingleDeviceSharding(jax.devices()[0]))
    x = jax.device_put(X, chosen)
    y = jax.jit(lambda x: x + 1, in_shardings=chosen, out_shardings=chosen)(x)
    assert x.format.layout.major_to_minor == y.format.layout.major_to_minor == order
    assert_array_equal(y, X + 1)
    assert_array_equal(y.sum(0), (X + 1).sum(0))
    assert_array_equal(np.from_dlpack(y), X + 1)
    assert_array_equal(jax.device_put(y, jax.devices()[1]), X + 1)


def test_a_layout_applies_to_each_shard_and_survives_donation():
    mesh = jax.sharding.Mesh(jax.devices()[:2], ("rows",))
    chosen = Format(Layout((1, 0)), jax.NamedSharding(mesh, jax.P("rows")))
    values = np.arange(32, dtype=np.float32).reshape(8, 4)
    x = jax.device_put(values, chosen)
    y = jax.jit(lambda x: x * 2, out_shardings=chosen, donate_argnums=0)(x)
    assert x.is_deleted()
    assert y.format.layout.major_to_minor == (1, 0)
    assert_array_equal(y, values * 2)


def test_a_tiled_layout_is_refused_by_name():
    tiled = Format(Layout((0, 1, 2), ((8, 128),)), SingleDeviceSharding(jax.devices()[0]))
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"UNIMPLEMENTED.*has tiles"):
        jax.jit(lambda x: x + 1, out_shardings=tiled)(X)


def test_an_array_that_was_read_while_pending_gives_a_memoryview():
    def slowly(value):
        time.sleep(0.3)
        return value

    x = jax.jit(lambda x: on_host(slowly, x))(np.arange(3, dtype=np.float32))
    assert np.asarray(x).tolist() == [0, 1, 2]
    assert memoryview(x).tobytes() == np.float32([0, 1, 2]).tobytes()
