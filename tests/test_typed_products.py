"""Products of narrow types, which the library widens as it reads them."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

from backends import xla_device

NARROW = ["bfloat16", "float16", "float8_e4m3fn", "float8_e5m2", "int8", "uint8", "int4", "uint4"]
SPELLINGS = {
    "right": lambda x, w: x @ w,
    "transposed": lambda x, w: x @ w.reshape(w.shape[::-1]).T,
    "left": lambda x, w: w.reshape(w.shape[::-1]) @ x.T,
}


def whole_numbers(dtype, *shape):
    limits = (-100, 100) if "float" in dtype else (jnp.iinfo(dtype).min, jnp.iinfo(dtype).max + 1)
    return np.random.default_rng(0).integers(*limits, shape).astype(jnp.dtype(dtype))


@pytest.mark.parametrize("rows", [1, 2, 5, 40])
@pytest.mark.parametrize("dtype", NARROW)
def test_narrow_weights_are_never_widened_whole(dtype, rows):
    x, w = whole_numbers("int4", rows, 603).astype(np.float32), whole_numbers(dtype, 603, 1043)
    for name, product in SPELLINGS.items():
        compiled = jax.jit(lambda x, w, f=product: f(x, w.astype(np.float32))).lower(x, w).compile()
        assert_array_equal(compiled(x, w), product(x, w.astype(np.float32)), name)
        assert compiled.memory_analysis().temp_size_in_bytes < 2 * w.size, name


def dequantized(w, groups, dtype=np.float32):
    scales = (2.0 ** -(np.arange(groups) % 3)).astype(dtype)
    return (w.reshape(groups, -1).astype(dtype) * scales[:, None]).reshape(w.shape)


ONE_TOKEN = {
    "scales of columns": lambda x, w: x @ (w.astype(np.float32) * x),
    "scales of rows": lambda x, w: x @ dequantized(w, 1024).T,
    "scales of groups": lambda x, w: dequantized(w, 1024 * 32) @ x[0],
    "zero points": lambda x, w: x @ ((w.astype(np.float32) - x) * 0.5),
    "in bfloat16": lambda x, w: x @ dequantized(w, 16, jnp.bfloat16).astype(np.float32),
    "integers": lambda x, w: jnp.matmul(x.astype(np.int8), w, preferred_element_type=np.int32),
    "experts": lambda x, w: jnp.matmul(x, w.reshape(2, 1024, 512)[x[0, :3].astype(int) % 2]),
}


@pytest.mark.parametrize("name", ONE_TOKEN)
def test_one_token_unpacks_its_weights_as_it_uses_them(name):
    x, w = whole_numbers("int4", 1, 1024).astype(np.float32), whole_numbers("int8", 1024, 1024)
    compiled = jax.jit(ONE_TOKEN[name]).lower(x, w).compile()
    with jax.default_device(xla_device()):
        assert_array_equal(
            compiled(*jax.device_put((x, w), jax.devices()[0])), ONE_TOKEN[name](x, w)
        )
    assert compiled.memory_analysis().temp_size_in_bytes < w.size / 4


@pytest.mark.parametrize("spelling", ["md,hde->mhe", "md,hde->hme", "hde,md->hem"])
@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("rows", [1, 3])
def test_few_rows_read_the_weights_of_heads_as_they_lie(spelling, dtype, rows):
    x, w = whole_numbers("int4", rows, 515).astype(np.float32), whole_numbers("int8", 5, 515, 200)

    def product(xp, x, w):
        return xp.einsum(spelling, *(x, w.astype(np.float32))[:: 1 if spelling[0] == "m" else -1])

    compiled = jax.jit(partial(product, jnp)).lower(x, w.astype(dtype)).compile()
    assert_array_equal(compiled(x, w.astype(dtype)), product(np, x, w))
    assert compiled.memory_analysis().temp_size_in_bytes < w.size / 4


@pytest.mark.parametrize("seed", range(4))
def test_few_rows_against_weights_with_axes_in_any_order(seed):
    random = np.random.default_rng(seed)
    for _ in range(15):
        choices = {"b": [1, 3], "m": [1, 1, 2, 5, 12], "k": [16, 70, 300], "l": [1, 1, 3]}
        choices |= {"h": [1, 2, 5], "n": [7, 64, 130]}
        sizes = {axis: random.choice(options) for axis, options in choices.items()}
        left, right, out = (
            "".join(random.permutation(list(axes))) for axes in ("bmkl", "bklhn", "bmhn")
        )
        x = whole_numbers("int4", *map(sizes.get, left)).astype(np.float32)
        w = whole_numbers("int8", *map(sizes.get, right))
        spelling = f"{left},{right}->{out}"
        stored = w.astype(jnp.dtype(random.choice(["int8", "bfloat16", "float32"])))
        actual = jax.jit(lambda x, w, s=spelling: jnp.einsum(s, x, w.astype(x.dtype)))(x, stored)
        assert_array_equal(actual, np.einsum(spelling, x, w), f"{spelling} {sizes} {stored.dtype}")


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        ("int8", "int8", "int32"),
        ("int8", "int8", "int8"),
        ("uint8", "uint8", "uint32"),
        ("uint8", "int8", "int32"),
        ("int4", "int4", "int16"),
        ("int8", "int8", "int64"),
        ("int16", "int16", "int32"),
        ("int32", "int32", "int32"),
    ],
)
@pytest.mark.parametrize("terms", [50, 1024, 3001])
def test_integer_products_are_exact_in_the_library(left, right, result, terms):
    def product(a, b):
        if left != right:
            return a.astype(result) @ b.astype(result)
        return lax.dot(a, b, preferred_element_type=result)

    a, b = whole_numbers(left, 37, terms), whole_numbers(right, terms, 45)
    a[0], b[:, 0] = jnp.iinfo(left).max, jnp.iinfo(right).max
    a[1], b[:, 1] = jnp.iinfo(left).min, jnp.iinfo(right).min
    with jax.enable_x64():
        assert_array_equal(jax.jit(product)(a, b), (a.astype(int) @ b.astype(int)).astype(result))


def test_a_boolean_product():
    a = np.random.default_rng(0).random((200, 200)) < 0.05
    assert_array_equal(jax.jit(lambda a: lax.dot(a, a.T))(a), a @ a.T)


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2"])
@pytest.mark.parametrize("rows", [1, 20])
def test_every_f8_is_widened_to_its_value(dtype, rows):
    w = np.zeros((40, 256), np.uint8)
    w[7] = np.arange(256)
    w = w.view(jnp.dtype(dtype))
    product = jax.jit(lambda x, w: x @ w.astype(np.float32))(np.ones((rows, 40), np.float32), w)
    assert_array_equal(product[-1], w[7].astype(np.float32))
