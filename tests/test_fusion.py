"""Programs that are easy to get wrong when kernels are fused and work in place."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

ODD_SIZES = [3, 5, 11, 19, 35, 67, 131]


def numbers(*shape):
    return np.random.default_rng(0).integers(-9, 10, shape).astype(np.float32)


@pytest.mark.parametrize("size", ODD_SIZES)
def test_a_second_result_does_not_see_an_input_that_the_first_overwrote(size):
    def program(x):
        small = (x * 3).astype(np.int16)
        return small.astype(np.float32) + x, small

    x = numbers(size)
    found = jax.jit(program, donate_argnums=0)(jnp.array(x))
    jax.tree.map(assert_array_equal, found, program(x))


@pytest.mark.parametrize("size", ODD_SIZES)
@pytest.mark.parametrize("axis", [0, 1])
def test_a_sum_does_not_see_an_input_that_its_kernel_overwrote(size, axis):
    def program(x):
        y = x * x + 1
        return y, y.sum(axis)

    x = numbers(7, size)
    found = jax.jit(program, donate_argnums=0)(jnp.array(x))
    jax.tree.map(assert_array_equal, found, program(x))


@pytest.mark.parametrize("used_twice", [False, True])
def test_a_transposed_product_with_batches(used_twice):
    def program(xp, a, b):
        product = xp.einsum("bijk,bkl->bijl", a, b)
        return product.transpose(0, 3, 1, 2), product.sum() if used_twice else 0

    a, b = numbers(2, 3, 35, 19), numbers(2, 19, 67)
    found = jax.jit(lambda a, b: program(jnp, a, b))(a, b)
    jax.tree.map(assert_array_equal, found, program(np, a, b))


def test_stacked_scalars_are_scaled_and_taken_apart_many_times():
    def program(xp, state):
        for _ in range(60):
            a, b, c = state
            state = (
                xp.where(state > 0, state - xp.stack([b, c, a]), state + xp.stack([c, a, b])) % 17
            )
        return state

    state = numbers(3).astype(np.int32)
    assert_array_equal(jax.jit(lambda x: program(jnp, x))(state), program(np, state))


@pytest.mark.parametrize("size", ODD_SIZES)
def test_a_padded_stencil_reads_nothing_past_its_edges(size):
    def program(xp, u):
        padded = xp.pad(u, 1, constant_values=3)
        return padded[:-2, 1:-1] + padded[2:, 1:-1] - padded[1:-1, :-2] - padded[1:-1, 2:]

    u = numbers(size, size)
    assert_array_equal(jax.jit(lambda x: program(jnp, x))(u), program(np, u))


def sum_by(segments, rows, count):
    total = np.zeros((count, *rows.shape[1:]), rows.dtype)
    inside = (segments >= 0) & (segments < count)
    np.add.at(total, segments[inside], rows[inside])
    return total


@pytest.mark.parametrize("width", [3, 9, 17, 33, 71, 143, 145])
@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.complex64])
def test_a_scatter_adds_rows_of_any_width(width, dtype):
    random = np.random.default_rng(width)
    segments = random.integers(-3, 14, 200, np.int32)
    rows = random.integers(-4, 5, (200, width)).astype(dtype)
    assert_array_equal(jax.ops.segment_sum(rows, segments, 11), sum_by(segments, rows, 11))


@pytest.mark.parametrize("shape", [(5, 1), (1, 7), (4, 1, 3), (1,)])
def test_a_value_beside_its_argmax_over_one_element_is_kept(shape):
    def both(x):
        y = x @ x.T @ x if x.ndim == 2 else jnp.sort(x)
        return y, jnp.argmax(y, shape.index(1))

    x = np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape)
    y, index = jax.jit(both)(x)
    assert_array_equal(y, both(x)[0])
    assert not index.any()


@pytest.mark.parametrize(
    ("shape", "window"), [((4096, 4096), (51, 51)), ((4_000_000,), (100_000,))]
)
def test_a_sliding_maximum_keeps_few_partial_results(shape, window):
    def sliding(x):
        return lax.reduce_window(x, -np.inf, lax.max, window, [1] * len(shape), "SAME")

    compiled = jax.jit(sliding).lower(jax.ShapeDtypeStruct(shape, np.float32)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes <= 4 * np.prod(shape) + (16 << 20)


def test_kernels_that_share_an_input_are_one():
    def step(x, direction, residual):
        return x + 2 * direction, residual + 3 * direction

    x, direction, residual = np.arange(3 << 14, dtype=np.float32).reshape(3, -1)
    compiled = jax.jit(step, donate_argnums=(0, 1)).lower(x, direction, residual).compile()
    assert compiled.as_text().count(": kernel") == 1
    assert_array_equal(compiled(x, direction, residual), step(x, direction, residual))


@pytest.mark.parametrize("shape", [(3, 5), (7, 67), (96, 96), (131, 2003), (20_000, 3)])
@pytest.mark.parametrize("spelling", ["ij,ij->", "ij,ij->i", "ij,ij->j", "ij,ij->ij", "flat"])
@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.complex64])
def test_an_inner_product_stores_the_operands_that_it_computes(shape, spelling, dtype):
    def step(xp, residual, image):
        residual, image = residual - 2 * image, image * image - residual
        if spelling == "flat":
            return residual, image, residual.ravel() @ image.ravel()
        return residual, image, xp.einsum(spelling, residual, image)

    residual, image = (numbers(2, *shape) % 3 - 1).astype(dtype)
    found = jax.jit(partial(step, jnp), donate_argnums=(0, 1))(
        jnp.array(residual), jnp.array(image)
    )
    jax.tree.map(assert_array_equal, found, step(np, residual, image))


def test_an_update_and_its_norm_are_one_kernel():
    def step(residual, image):
        residual = residual - 2 * image
        return residual, jnp.vdot(residual, residual)

    residual, image = numbers(2, 96, 96)
    compiled = jax.jit(step).lower(residual, image).compile()
    assert compiled.as_text().count(": kernel") == 1
    assert compiled(residual, image)[1] == ((residual - 2 * image) ** 2).sum()
