"""Programs whose intermediate tensors exceed the budget run in strips, with the same results."""

import functools
import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose

import keel
from backends import xla_device

BUDGET = 4 << 20


def normal(*shapes):
    random = np.random.default_rng(0)
    return [random.normal(size=shape).astype(np.float32) for shape in shapes]


def distances(x, y):
    return (x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * x @ y.T


def layers(weights, x):
    for weight in weights:
        x = jnp.tanh(x @ weight / 5)
    return (x * x).mean()


def convolutions(kernels, x):
    for kernel in kernels:
        x = jnp.tanh(lax.conv(x, kernel, (1, 1), "SAME") / 5)
    return x.mean()


def solver(x, v):
    return lax.fori_loop(0, 10, lambda _, v: v + jnp.exp(-distances(x, x)) @ v / 500, v)


def in_bfloat16(function):
    return lambda *xs: function(*(x.astype(jnp.bfloat16) for x in xs)).astype(np.float32)


attention = functools.partial(jax.nn.dot_product_attention, is_causal=True)
# The sizes that are prime leave a strip over.
HEADS = normal((1, 1021, 4, 8), (1, 1021, 2, 8), (1, 1021, 2, 8))
POINTS = normal((2003, 5), (1500, 5))
PROGRAMS = {
    "attention": (attention, HEADS),
    "attention_gradient": (jax.grad(lambda *x: (attention(*x) ** 2).sum(), (0, 1, 2)), HEADS),
    "nearest": (lambda x, y: lax.top_k(-distances(x, y), 3)[0], POINTS),
    "median": (lambda x, y: jnp.sort(distances(x, y))[:, 750], POINTS),
    "both_ways": (lambda x, y: [distances(x, y).min(axis) for axis in (0, 1)], POINTS),
    "density": (lambda x, y: jax.nn.logsumexp(-distances(x, y), 0), POINTS),
    "narrow_sum": (in_bfloat16(lambda x, y: abs(x @ y.T).T @ abs(x)), POINTS),
    "solver": (solver, normal((1500, 5), (1500, 3))),
    "layers": (jax.grad(layers), [normal(*[(32, 32)] * 12), *normal((8191, 32))]),
    "images": (jax.grad(convolutions), [normal(*[(4, 4, 3, 3)] * 8), *normal((48, 4, 32, 32))]),
}


def check(name):
    function, arguments = PROGRAMS[name]
    assert os.environ["KEEL_DEVICE_MEMORY"] == str(BUDGET)
    report = keel.explain(function, *arguments)
    assert report.fits, report
    assert report.strips[0]["count"] > 1
    assert "Computed in strips" in str(report)
    actual = jax.jit(function)(*arguments)
    expected = jax.jit(function)(*jax.device_put(arguments, xla_device()))
    bound = 1e-2 if name == "narrow_sum" else 2e-5
    for pair in zip(*map(jax.tree.leaves, (actual, expected)), strict=True):
        assert_allclose(*pair, atol=bound * np.abs(pair[1]).max())


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_is_made_to_fit(name, run_python):
    run_python(f"import test_strips; test_strips.check({name!r})", KEEL_DEVICE_MEMORY=BUDGET)


def test_without_a_budget_only_what_no_cache_holds_is_cut():
    def strips(tokens):
        x = jax.ShapeDtypeStruct((1, tokens, 4, 64), np.float32)
        return keel.explain(attention, x, x, x)

    assert not strips(512).strips
    assert strips(16384).peak_bytes[0] < 200 << 20


def test_a_chain_with_no_shared_axis_stays_whole():
    def balanced(x, y):
        weights = jnp.exp(x @ y.T)
        weights /= weights.sum(0)
        return (weights / weights.sum(1, keepdims=True)).max(0)

    x = jax.ShapeDtypeStruct((8192, 16), np.float32)
    assert not keel.explain(balanced, x, x).strips


def test_effects_around_a_chain_keep_their_order():
    seen = []

    def program(x):
        scores = x @ x.T
        jax.debug.callback(lambda v: seen.append(int(v[0])), scores.max(1), ordered=True)
        jax.debug.callback(lambda: seen.append("second"), ordered=True)
        return scores.sum(1)

    x = np.ones((4096, 8), np.float32)
    assert keel.explain(program, x).strips
    assert_allclose(jax.jit(program)(x), 8 * 4096)
    jax.effects_barrier()
    assert seen == [8, "second"]
