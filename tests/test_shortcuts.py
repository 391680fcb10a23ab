"""Kernels have short ways for usual numbers. Those give the bits that the long ways give."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal, assert_array_max_ulp

from processes import in_new_process

SPECIAL = np.float32([0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1e-45, -1e-39, 3e38, -3e38])


def assert_same_bits(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert_array_equal(actual, expected)
    assert_array_equal(np.signbit(actual) & (actual == 0), np.signbit(expected) & (expected == 0))


def of_all_sizes(count):
    """In ascending order of size, so that whole vectors take the same way."""
    rng = np.random.default_rng(0)
    bits = np.sort(rng.integers(0, 0x7F800000, count, np.uint32))
    return (bits | rng.integers(0, 2, count, np.uint32) << 31).view(np.float32)


@pytest.mark.parametrize(("function", "edge"), [(jnp.exp, 110), (jnp.sin, 2)])
def test_a_function_of_a_number_does_not_depend_on_its_neighbours(function, edge):
    x = np.concatenate([np.linspace(-edge, edge, 1 << 17, dtype=np.float32), of_all_sizes(1 << 17)])
    x[-len(SPECIAL) :] = SPECIAL
    among_nans = np.stack([x, np.full_like(x, np.nan)], 1).ravel()
    expected = np.asarray(function(among_nans))[::2]
    assert_same_bits(function(x), expected)
    assert_same_bits(lax.map(function, x), expected)
    rows = jax.jit(lambda x: (y := function(x), y.sum(1)))(x.reshape(-1, 1024))[0]
    assert_same_bits(rows.ravel(), expected)


def check_division_by_rows(dtype):
    rng = np.random.default_rng(0)
    info = np.finfo(dtype)
    exponents = np.linspace(info.minexp - info.nmant, info.maxexp - 1, 2000).astype(int)
    # Significands next to 1 and 2 give the quotients that are hardest to round.
    steps = np.where(rng.random(4000) < 0.5, rng.integers(0, 8, 4000) * info.eps, rng.random(4000))
    significands = np.where(rng.random(4000) < 0.5, 1 + steps, 2 - info.eps - steps).astype(dtype)
    sizes = np.ldexp(significands[:2000], exponents)
    x = np.concatenate([np.tile(SPECIAL[:2], 64), sizes * rng.choice([-1, 1], 2000), SPECIAL])
    x = np.concatenate([x, significands]).astype(dtype)
    divisors = np.concatenate([sizes[::3], -sizes[::50], SPECIAL, significands[-500:]])[:, None]
    with np.errstate(all="ignore"), jax.enable_x64():
        assert_same_bits(jax.jit(jnp.divide)(x, divisors), x / divisors)
        assert_same_bits(jax.jit(lambda x: x / 3)(x), x / 3)


@in_new_process(KEEL_CODE_TIER="optimized")
def test_division_by_one_number_is_rounded_correctly():
    check_division_by_rows(np.float32)
    check_division_by_rows(np.float64)


def test_tanh_is_accurate():
    x = np.concatenate([np.linspace(-11, 11, 1 << 20, dtype=np.float32), of_all_sizes(1 << 16)])
    assert_array_max_ulp(np.asarray(jnp.tanh(x)), np.float32(np.tanh(np.float64(x))), 3)
    assert_same_bits(jnp.tanh(SPECIAL), np.tanh(SPECIAL))


@pytest.mark.parametrize("length", [16, 67, 5000])
@pytest.mark.parametrize(("name", "sign"), [("max", 1), ("min", -1)])
def test_an_extreme_keeps_nan_and_tells_the_zeros_apart(name, sign, length):
    pairs = np.stack(np.meshgrid(*[np.append(SPECIAL, np.float32([1, -1]))] * 2), -1).reshape(-1, 2)
    x = np.repeat(pairs[:, :1], length, 1)
    x[np.arange(len(x)), np.arange(len(x)) * 7 % length] = pairs[:, 1]
    expected = getattr(np, name)(pairs, 1)
    wins = (pairs == 0) & (np.signbit(pairs) == (sign < 0))
    expected[expected == 0] = np.where(wins.any(1), 0.0 * sign, -0.0 * sign)[expected == 0]
    assert_same_bits(getattr(jnp, name)(x, 1), expected)
    assert_same_bits(getattr(jnp, name)(x.T.copy(), 0), expected)
