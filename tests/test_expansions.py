"""The ops that the reader writes in terms of others. Most come from PyTorch/XLA, not from JAX."""

import jax
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from jax.sharding import NamedSharding, PartitionSpec
from numpy.testing import assert_allclose, assert_array_equal

from backends import run_module, xla_device
from single_ops import normal, run_op


@pytest.mark.parametrize("feature", [0, 1, 2])
def test_batch_norm_agrees_with_xla(feature):
    x, gradient = normal((5, 3, 17)) + 10, normal((5, 3, 17), seed=1)
    scale, offset, mean, variance = abs(normal((4, x.shape[feature]), seed=2)) + 0.5
    attributes = f"epsilon = 0.01 : f32, feature_index = {feature}"
    for op, operands, results in [
        ("inference", [x, scale, offset, mean, variance], [x]),
        ("training", [x, scale, offset], [x, mean, mean]),
        ("grad", [x, scale, mean, variance, gradient], [x, mean, mean]),
    ]:
        arguments = f"batch_norm_{op}", attributes, operands, results
        for ours, theirs in zip(run_op(*arguments), run_op(*arguments, xla_device()), strict=True):
            assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)


def test_batch_norm_sums_bfloat16_as_float32():
    x, one = np.ones((4096, 1), ml_dtypes.bfloat16), np.ones(1, ml_dtypes.bfloat16)
    attributes = "epsilon = 0.01 : f32, feature_index = 1"
    _, mean, variance = run_op("batch_norm_training", attributes, [x, one, one], [x, one, one])
    assert (mean, variance) == (1, 0)


@pytest.mark.parametrize(("algorithm", "words"), [("THREE_FRY", 2), ("PHILOX", 3), ("DEFAULT", 2)])
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((), "uint32"),
        ((3, 4, 5), "uint32"),
        ((3, 7, 5), "uint8"),
        ((7,), "uint64"),
        ((0, 3), "uint32"),
    ],
)
def test_random_bits_are_those_of_xla(algorithm, words, shape, dtype):
    state = np.uint64([0x0123456789ABCDEF, 2**64 - 2, 7][:words])  # The counter soon carries.
    attributes = f"rng_algorithm = #stablehlo<rng_algorithm {algorithm}>"
    arguments = "rng_bit_generator", attributes, [state], [state, np.zeros(shape, dtype)]
    for ours, theirs in zip(run_op(*arguments), run_op(*arguments, xla_device()), strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, np.int8])
def test_rng_fills_its_range_anew_at_each_call(dtype):
    first, second = (np.asarray(lax.rng_uniform(dtype(-100), dtype(100), (9999,))) for _ in "12")
    assert first.min() >= -100 and first.max() < 100
    assert np.mean(first == second) < 0.05
    assert_allclose(np.histogram(first.astype(float), 4, (-100, 100))[0], 2500, rtol=0.1)


def test_replicas_of_a_random_result_agree():
    everywhere = NamedSharding(jax.make_mesh((4,), "x"), PartitionSpec())
    x = jax.jit(lambda: lax.rng_uniform(0.0, 1.0, (5,)), out_shardings=everywhere)()
    assert len({np.asarray(shard.data).tobytes() for shard in x.addressable_shards}) == 1


def test_rng_draws_from_a_normal_distribution():
    (x,) = run_module("""func.func @main() -> tensor<40000xf32> {
      %mean = stablehlo.constant dense<3.0> : tensor<f32>
      %deviation = stablehlo.constant dense<2.0> : tensor<f32>
      %shape = stablehlo.constant dense<40000> : tensor<1xi64>
      %x = stablehlo.rng %mean, %deviation, %shape, distribution = NORMAL
          : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<40000xf32>
      return %x : tensor<40000xf32>
    }""")
    assert_allclose([x.mean(), x.std(), np.mean(abs(x - 3) < 2)], [3, 2, 0.683], atol=0.05)
