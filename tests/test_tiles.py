"""What the compiler does around products and loops gives the results of the plain program."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

from backends import xla_device
from processes import in_new_process


def whole(*shape, dtype=np.float32):
    """Numbers whose sums and products are exact in any order."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def compile_and_check(function, *arguments, exact=True, **options):
    compiled = jax.jit(function, **options).lower(*arguments).compile()
    expected = jax.jit(function)(*jax.device_put(arguments, xla_device()))
    check = assert_array_equal if exact else lambda a, b: assert_allclose(a, b, 1e-4, 1e-4)
    jax.tree.map(check, compiled(*arguments), expected)
    return compiled


def temporaries(compiled):
    return compiled.memory_analysis().temp_size_in_bytes


EPILOGUES = {
    "bias": lambda p, x: jax.nn.relu(p + x[0]),
    "residual": lambda p, x: p + x,
    "kept": lambda p, x: (p, p * x[:, :1]),
    "narrower": lambda p, x: (p > 0, p.astype(jnp.bfloat16)),
    "heads": lambda p, x: p.reshape(len(p), 3, -1) * x[0, :3, None],
    "shifted": lambda p, x: p + jnp.roll(p, 1, 0),
    "broadcast": lambda p, x: p - p[-1],
}


@in_new_process(KEEL_SIMULATED_CORES=16, KEEL_NUM_THREADS=3)
def test_an_epilogue_follows_a_sum_that_was_cut():
    for rows, terms, width in [(190, 4608, 129), (49, 4608, 512), (2, 2048, 4000)]:
        for name in ("bias", "kept", "shifted"):
            text = compile_and_check(
                lambda x, w, other, name=name: EPILOGUES[name](x @ w, other),
                *(whole(rows, terms), whole(terms, width), whole(rows, width)),
            ).as_text()
            assert name == "shifted" or "dot_general+" in text, (name, rows)


@pytest.mark.parametrize(("rows", "width"), [(301, 384), (515, 261), (7, 1539)])
@pytest.mark.parametrize("name", EPILOGUES)
def test_an_epilogue_sees_finished_tiles_and_spares_the_operands(name, rows, width):
    def layer(x, w):
        x = x * 2
        return EPILOGUES[name](x @ w, x)

    compile_and_check(layer, whole(rows, width), whole(width, width), donate_argnums=0)


@pytest.mark.parametrize("padding", ["SAME", "VALID", ((3, 0), (0, 2))], ids=str)
@pytest.mark.parametrize("stride", [1, 2])
def test_a_first_layer_of_three_channels_and_its_gradients(stride, padding):
    def layer(x, w):
        layout = ("NHWC", "HWIO", "NHWC")
        y, back = jax.vjp(
            lambda x, w: lax.conv_general_dilated(x, w, (stride,) * 2, padding, None, None, layout),
            x,
            w,
        )
        return y, back(jnp.sign(y))

    compile_and_check(layer, whole(2, 21, 18, 3), whole(5, 4, 3, 20))


@pytest.mark.parametrize("groups", [1, 2, 48])
def test_an_epilogue_of_a_convolution(groups):
    def layer(x, w, b):
        layout = ("NHWC", "HWIO", "NHWC")
        y = lax.conv_general_dilated(x, w, (1, 1), "SAME", None, None, layout, groups)
        return jax.nn.relu6(y + b) + x

    compile_and_check(layer, whole(2, 41, 39, 48), whole(3, 3, 48 // groups, 48), whole(48))


MASKS = {
    "causal": lambda n: jnp.tri(n, dtype=bool),
    "band": lambda n: abs(jnp.arange(n) - jnp.arange(n)[:, None]) < 40,
    "keys": lambda n: jnp.arange(n) < 70,
    "each head": lambda n: jnp.arange(n) < jnp.array([5, 200, 0])[:, None, None],
    "one element": lambda n: (jnp.arange(n)[:, None] == 131) & (jnp.arange(n) == 64),
}


@pytest.mark.parametrize("length", [256, 333])
@pytest.mark.parametrize("name", MASKS)
def test_a_mask_hides_only_what_it_hides(name, length):
    def scores(q, k):
        mask = MASKS[name](length)
        s = jnp.einsum("hqd,hkd->hqk", q, k)
        t = jnp.einsum("hqd,hkd->hkq", q * 2, k).swapaxes(1, 2)
        return jnp.where(mask, s * 2, -1), jnp.where(mask, 7, t)

    compile_and_check(scores, whole(3, length, 24), -whole(3, length, 24))


@pytest.mark.parametrize("poison", [0, np.nan, np.inf])
@pytest.mark.parametrize("key_heads", [4, 2])
def test_causal_attention_keeps_what_zero_times_a_value_gives(poison, key_heads):
    q, k, v = whole(1, 700, 4, 32) / 4, whole(1, 700, key_heads, 32), whole(1, 700, key_heads, 32)
    v[0, -1, 0, 3] = poison
    attend = lambda q, k, v: jax.nn.dot_product_attention(q, k, v, is_causal=True)  # noqa: E731
    compile_and_check(attend, q, k, v, exact=False)


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16, np.int8])
def test_a_scan_reads_stacked_weights_in_place(dtype):
    def layers(x, stack):
        return lax.scan(lambda x, w: (jnp.sign(x @ w.astype(x.dtype)), None), x, stack)[0]

    stack = whole(5, 400, 400, dtype=dtype)
    assert temporaries(compile_and_check(layers, whole(2, 400), stack)) < stack[0].nbytes / 2


@pytest.mark.parametrize("start", [np.int32(-9), np.int32(2), np.uint8(200), np.int8(-100)])
def test_a_slice_that_is_read_in_place_is_clamped(start):
    def product(x, w, i):
        rows = lax.dynamic_slice_in_dim(x, i, 30, allow_negative_indices=False)
        return rows @ lax.dynamic_index_in_dim(w, i, 0, False, allow_negative_indices=False) @ w[1]

    compile_and_check(product, whole(40, 64), whole(4, 64, 64), start)


def test_a_slice_keeps_its_values_when_its_source_is_updated():
    def step(w, x, i):
        old = w[i]
        w = w.at[i].add(1)
        return w, (x * w[i, 0]) @ old

    compile_and_check(step, whole(4, 64, 64), whole(30, 64), 2, donate_argnums=0)


@pytest.mark.parametrize("trips", [0, 1, 6])
@pytest.mark.parametrize("width", [256, 203])
@pytest.mark.parametrize("transposed", [False, True])
def test_weights_are_packed_once_for_a_loop_and_as_constants(trips, width, transposed):
    w = whole(width, width)

    def cell(h, w):
        return jnp.sign(h @ (w.T if transposed else w))

    def run(h, weights, count):
        return lax.fori_loop(0, count, lambda _, h: cell(h, weights), cell(h, w))

    assert temporaries(compile_and_check(run, whole(8, width), -w, trips)) >= w.nbytes


def smooth(u):
    return u.at[1:-1, 1:-1].set((u[2:, 1:-1] + u[:-2, 1:-1] - u[1:-1, 2:] + u[1:-1, :-2]) % 7)


@pytest.mark.parametrize("trips", [0, 1, 4, 7])
def test_a_stencil_alternates_between_two_buffers(trips):
    def run(u, count):
        waves = lax.fori_loop(0, count, lambda _, s: (smooth(s[0]) - s[1], s[0]), (u, u))
        return lax.fori_loop(0, count, lambda _, u: smooth(u), u), waves

    compile_and_check(run, whole(515, 513), trips)


@pytest.mark.parametrize("trips", [0, 1, 6])
def test_small_matrices_of_a_loop_are_read_both_ways(trips):
    def run(w, v, x, trips):
        def inner(_, state):
            v, x = state
            return jnp.sign(jnp.sign(w @ v) @ w + v), jnp.sign(jnp.sign(x @ w.T) @ w - x)

        return lax.fori_loop(0, 5, lambda _, s: lax.fori_loop(0, trips, inner, s), (v, x)), w + 1

    compile_and_check(run, whole(33, 17), whole(17), whole(3, 17), trips, donate_argnums=0)


def test_doubled_trips_have_their_effects_once_each():
    seen = []

    def body(i, u):
        jax.debug.callback(lambda i: seen.append(int(i)), i, ordered=True)
        return jnp.roll(u, 1, 0) + u

    jax.jit(lambda u: lax.fori_loop(0, 5, body, u))(whole(1024, 1024)).block_until_ready()
    jax.effects_barrier()
    assert seen == [0, 1, 2, 3, 4]


def test_forces_between_points_take_one_pass():
    def forces(x):
        offsets = x[None] - x[:, None]
        return (offsets * lax.rsqrt((offsets**2).sum(-1) + 1)[..., None] ** 3).sum(1)

    assert temporaries(compile_and_check(forces, whole(701, 3), exact=False)) < 701 * 701


def test_an_exponential_is_skipped_only_where_it_vanishes():
    x = np.full((64, 4096), -200, np.float32)
    x[1, 77], x[2, 4000], x[3, :2048], x[4, 5] = -103, np.nan, 0, -np.inf
    sums = jax.jit(lambda x: jnp.exp(x).sum(1))(x)
    assert_array_equal(sums, np.exp(x).sum(1))
