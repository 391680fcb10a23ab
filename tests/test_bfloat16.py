"""Kernels keep a bf16 as an f32 between ops, and still round after each."""

import operator

import jax
import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_array_equal

EVERY = np.arange(1 << 16, dtype=np.uint16).view(bfloat16)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def assert_same_numbers(ours, expected):
    ours, expected = (np.asarray(x).astype(np.float32) for x in (ours, expected))
    assert_array_equal(ours, expected)
    assert_array_equal(np.signbit(ours[ours == 0]), np.signbit(expected[ours == 0]))


@pytest.mark.parametrize("low", [0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF])
def test_every_f32_at_the_edge_of_rounding(low):
    x = (EVERY.view(np.uint16).astype(np.uint32) << 16 | low).view(np.float32)
    ours = jax.jit(lambda x: x.astype(bfloat16))(x)
    assert_array_equal(np.asarray(ours).view(np.uint16), x.astype(bfloat16).view(np.uint16))
    assert_same_numbers(
        jax.jit(lambda x: (x * x[::-1]).astype(bfloat16))(x), (x * x[::-1]).astype(bfloat16)
    )


@pytest.mark.parametrize("op", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_each_op_of_a_chain_rounds(op):
    def chain(x, y):
        return op(op(op(x, y), x), bfloat16(1.5))

    for y in (np.random.default_rng(0).permutation(EVERY), np.roll(EVERY, 300), EVERY):
        assert_same_numbers(jax.jit(chain)(EVERY, y), chain(EVERY, y))


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.uint8, np.int16, np.uint16])
def test_integers_round_only_where_they_must(dtype):
    x = EVERY.view(np.uint16).astype(dtype)
    assert_same_numbers(
        jax.jit(lambda x: x.astype(bfloat16) * 3)(x), x.astype(bfloat16) * bfloat16(3)
    )
