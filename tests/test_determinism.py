"""Threads and the tier of the code change no bit, and the instruction set changes no answer."""

import functools
import hashlib

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from processes import run_python


def programs():
    """Each is large enough to be cut into chunks, and sums in an order that could vary."""
    rng = np.random.default_rng(0)

    def normal(*shape):
        return rng.standard_normal(shape, np.float32)

    def convolution(images, filters):
        return lax.conv_general_dilated(images, filters, (1, 1), "SAME").sum() ** 2

    def pendulum(x):
        return lax.fori_loop(0, 20_000, lambda _, x: x + 0.01 * jnp.sin(x[::-1]), x)

    def recurrent(w, xs):
        return lax.scan(lambda h, x: (h := jnp.tanh(h @ w + x), h), xs[0], xs)

    def all_reduce(x):
        return jax.pmap(lambda x: lax.psum(x, "i"), "i")(x)

    def attention(x):
        return jax.nn.dot_product_attention(jnp.tanh(x @ x[0, :64, 0] + 1), x, x, is_causal=True)

    wide = normal(1031, 1027)
    yield lambda x: (x.sum(), x.sum(0), x.sum(1), x.var()), wide
    yield lambda x: (jax.nn.softmax(x), jnp.tanh(x) * x + jnp.log1p(x * x)), wide
    yield lambda x: (jnp.cumsum(x.ravel()), jnp.cumsum(x, 0)), wide
    yield jnp.matmul, normal(67, 9001), normal(9001, 35)
    yield jnp.matmul, normal(301, 515), normal(515, 303)
    yield jax.grad(convolution, (0, 1)), normal(9, 8, 31, 31), normal(16, 8, 3, 3)
    yield lambda i, x: jnp.zeros(97).at[i].add(x), rng.integers(0, 97, 300_000), normal(300_000)
    yield lambda i, x: jnp.zeros((97, 256)).at[i].add(x), rng.integers(0, 97, 999), normal(999, 256)
    yield attention, normal(1, 515, 2, 64)
    yield attention, normal(1, 1500, 4, 64)
    yield jnp.fft.rfft, normal(65, 2048)
    yield lambda x: (x.T, jnp.sort(x[:, :200]), lax.top_k(x, 5)), wide
    yield jnp.convolve, normal(100_003), normal(31)
    yield jnp.linalg.inv, normal(3001, 4, 4)
    yield pendulum, normal(3)
    yield recurrent, normal(40, 40), normal(300, 32, 40)
    yield all_reduce, normal(4, 300_001)


def print_digests():
    for function, *arguments in programs():
        compiled = function if function.__name__ == "all_reduce" else jax.jit(function)
        results = jax.tree.leaves(compiled(*arguments))
        print(hashlib.sha256(b"".join(np.asarray(x).tobytes() for x in results)).hexdigest())


@functools.cache
def digests(threads, tier, cores=""):
    code = "import test_determinism as tests; tests.print_digests()"
    settings = {"KEEL_NUM_THREADS": threads, "KEEL_CODE_TIER": tier, "KEEL_SIMULATED_CORES": cores}
    return run_python(code, **settings).stdout.split()


@pytest.mark.parametrize("cores", [1, 64])
def test_chunks_for_other_machines_change_no_bit(cores):
    assert digests(8, "auto", cores) == digests(1, "auto")


@pytest.mark.parametrize(
    ("threads", "tier"), [(2, "auto"), (8, "auto"), (2, "quick"), (2, "optimized")]
)
def test_results_are_the_same_to_the_bit(threads, tier):
    assert len(digests(1, "auto")) == len(list(programs()))
    assert digests(threads, tier) == digests(1, "auto")


@pytest.mark.parametrize(
    ("variables", "first"),
    [
        ({"KEEL_CODE_TIER": "quick"}, 1000),
        ({"KEEL_CODE_TIER": "optimized"}, 2000),
        ({"KEEL_MAX_ISA": "baseline"}, 3000),
        ({"KEEL_MAX_ISA": "avx2"}, 4000),
        ({"KEEL_SIMULATED_CORES": 64, "KEEL_NUM_THREADS": 6}, 5000),
    ],
)
def test_random_programs_agree_with_numpy_in_every_kind_of_code(variables, first):
    code = f"""
        from random_programs.check import check
        for seed in range({first}, {first} + 60):
            assert not (problem := check(seed, explain=True)), f"seed {{seed}}: {{problem}}"
    """
    run_python(code, **variables)
