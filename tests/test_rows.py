"""Kernels that go along the rows of large arrays: in chains, in lanes and in bands."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

from test_tiles import compile_and_check, whole


def centred(x):
    return x - x.max(-1, keepdims=True)


def total(x):
    return x.sum(-1, keepdims=True)


def causal(x):
    return jnp.where(jnp.tri(*x.shape[-2:], dtype=bool), x, -9)


CHAINS = {
    "three passes": lambda x: (y := centred(x)) * total(y * y),
    "siblings": lambda x: (x.max(-1), x.argmin(-1), total(x), x * 2),
    "masked": lambda x: (y := centred(causal(x))) - total(y),
    "running": lambda x: centred(jnp.cumsum(centred(x), -1)),
    "narrower": lambda x: ((y := centred(x)) < total(y) // 512, y.astype(jnp.bfloat16)),
    "complex": lambda x: (y := lax.complex(x, centred(x))) * total(y),
    "down columns": lambda x: (total(x), (x * x).sum(-2), x.max(-2), centred(x).sum(-2)),
    # These read other rows than their own.
    "next row": lambda x: centred(x) + jnp.roll(total(x), 1, -2),
    "last row": lambda x: (y := centred(x), y * total(y)[..., -1:, :]),
    "reversed": lambda x: (y := centred(x), total(y[::-1]) + y),
    "columns": lambda x: (y := centred(x)) - y.min(-2, keepdims=True),
    "after columns": lambda x: (s := x.sum(-2, keepdims=True), x.max(-2), (x * s).min(-2)),
    "other rows": lambda x: (y := centred(x), centred(y.reshape(x.shape[::-1]))),
}


@pytest.mark.parametrize("shape", [(512, 640), (1021, 333), (3, 5, 96, 257), (30011, 12)], ids=str)
@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_of_kernels_sees_finished_rows(name, shape):
    compile_and_check(lambda x: (CHAINS[name](x), x + 1), whole(*shape), donate_argnums=0)


@pytest.mark.parametrize("shape", [(2,), (7,), (37,), (3, 67), (70, 130), (5_000_003,)], ids=str)
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.float32])
def test_a_running_sum_counts_each_term_once(dtype, shape):
    x = whole(*shape, dtype=dtype)

    def sums(x):
        return lax.cumsum(x, x.ndim - 1, reverse=True), lax.cumsum(x, x.ndim - 1)

    backwards, forwards = jax.jit(sums, donate_argnums=0)(jnp.array(x))
    assert_array_equal(forwards, np.cumsum(x, -1, dtype))
    assert_array_equal(backwards, np.cumsum(x[..., ::-1], -1, dtype)[..., ::-1])


def test_a_running_sum_of_a_constant_and_of_infinities():
    assert_array_equal(jax.jit(lambda x: jnp.full(37, x).cumsum())(2), 2 * np.arange(1, 38))
    x = np.ones(37, np.float32)
    x[[10, 34]] = np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        assert_array_equal(jnp.cumsum(x), np.cumsum(x))


@pytest.mark.parametrize("length", [5, 67, 1000, 300_001])
@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_the_first_extreme_or_nan_is_found(name, length):
    x = whole(6, length)
    x[1], x[2] = -np.inf, np.inf
    x[3, length // 2 :] = np.nan
    x[4, -1] = np.nan
    x[5] = np.where(x[5] > 0, 0.0, -0.0)
    for array in (x, x.astype(jnp.bfloat16), x > 1, whole(6, length, dtype=np.int8)):
        expected = getattr(np, name)(array.astype(np.float32), 1)
        assert_array_equal(getattr(jnp, name)(array, 1), expected)
        assert_array_equal(getattr(jnp, name)(array.T.copy(), 0), expected)


def test_the_first_maximum_of_a_transposed_array():
    x = np.zeros((9, 64), np.float32)
    x[0, 40] = x[5, 8] = 1
    assert jax.jit(lambda x: x.T.argmax())(x) == x.T.argmax()


@pytest.mark.parametrize("width", [64, 96, 200])
def test_colliding_rows_are_scattered_in_their_order(width):
    rows = whole(4001, width)
    places = np.random.default_rng(0).integers(-2, 52, 4001, np.int32)

    def update(table, places, rows):
        wider = jnp.pad(table, ((0, 0), (3, 5)))
        return (
            table.at[places].add(rows),
            table.at[places].set(rows),
            wider.at[places, 3:-5].max(rows),
        )

    compile_and_check(update, whole(50, width), places, rows)


def test_sums_down_the_columns_of_one_array_are_one_pass():
    compiled = compile_and_check(lambda x: (x.sum(0), (x * x).sum(0)), whole(2048, 1024))
    assert "reduce+multiply+reduce" in compiled.as_text()


@pytest.mark.parametrize("shape", [(65_536,), (70_001, 5), (9001, 8, 3)], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.complex64, jnp.bfloat16])
def test_many_slices_that_meet_are_all_scattered(dtype, shape):
    values = whole(*shape, dtype=dtype)
    leading = shape[: 2 if len(shape) == 3 else 1]
    places = np.random.default_rng(0).integers(-2, 1003, leading, np.int32)
    table = whole(1000, *shape[len(leading) :], dtype=dtype)

    def update(table, places, values):
        at = table.at[places]
        return at.add(values), at.max(values), at.min(values), at.subtract(values)

    compile_and_check(update, table, places, values)


def test_a_scatter_in_parts_leaves_other_zeros_their_sign():
    result = jnp.full(8, -0.0).at[np.arange(100_000) % 4].add(1.0)
    assert_array_equal(result, [25_000] * 4 + [0] * 4)
    assert np.signbit(result[4:]).all()


def test_threads_share_a_histogram():
    places = np.random.default_rng(0).integers(0, 100, 1 << 20, np.int32)
    compiled = compile_and_check(lambda x: jnp.bincount(x, length=100), places)
    assert re.search(r"scatter.*: kernel in 16 chunks", compiled.as_text())
