"""Sums that must not stall, and accuracies that a program asks for."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax import lax
from jax.sharding import NamedSharding, PartitionSpec
from numpy.testing import assert_allclose, assert_array_equal

from backends import run_module
from launches import AXIS, fails, line
from single_ops import normal

NARROW = [jnp.bfloat16, jnp.float16]


@pytest.fixture(params=["bytecode", "text"])
def run(request, tmp_path):
    """Runs StableHLO through each of the two readers."""

    def from_text(text, x):
        (tmp_path / "program").write_text(text)
        np.save(tmp_path / "x.npy", x)
        words = ["run", "program", "--input", "x.npy", "--output", "results"]
        done = subprocess.run(
            [sys.executable, "-m", "keel", *words], cwd=tmp_path, capture_output=True, text=True
        )
        if done.returncode:
            raise ValueError(done.stderr)
        return [np.load(path) for path in tmp_path.glob("results/*")]

    return from_text if request.param == "text" else run_module


def text_of(function, x):
    return jax.jit(function).lower(x).as_text()


@pytest.mark.parametrize("dtype", NARROW)
def test_scattered_narrow_floats_are_added_wide(dtype):
    segments = np.arange(6000) % 3
    assert_array_equal(jax.ops.segment_sum(jnp.ones(6000, dtype), segments, 3), [2000] * 3)
    sparse = jnp.ones(1_000_000, dtype).at[segments * 7].add(0.5)
    assert_array_equal(sparse[:15:7], np.full(3, 1001, dtype))
    assert jnp.sum(sparse != 1) == 3


@pytest.mark.parametrize("dtype", NARROW)
def test_partial_products_of_several_devices_are_added_wide(dtype):
    big = 2.0 ** (jnp.finfo(dtype).nmant + 2)
    terms = np.array([big, 1, -big, 1, big, 1, -big, 1], dtype)
    x = jax.device_put(terms, NamedSharding(line(), PartitionSpec(AXIS)))
    assert jax.jit(jnp.dot)(x, jnp.ones_like(x)) == 4


@pytest.mark.parametrize("dtype", [*NARROW, jnp.float32])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_running_logsumexp_of_millions(dtype, reverse):
    """Which would not end if its time were quadratic."""
    result = lax.cumlogsumexp(jnp.zeros(3_000_000, dtype), reverse=reverse)
    exact = np.log(np.arange(1, 3_000_001))[:: -1 if reverse else 1]
    assert_allclose(np.float64(result), exact, rtol=max(4e-6, float(jnp.finfo(dtype).eps)))


@pytest.mark.parametrize(
    "of_term",
    [
        lambda x: 2 * x,
        jnp.square,
        jnp.abs,
        jax.nn.relu,
        lambda x: jnp.clip(x, -100, 100),
        lambda x: jnp.where(jnp.isnan(x), 0, x),
        lambda x: jnp.where(x == 0, 1, x),
        jnp.floor,
    ],
)
def test_a_reducer_that_is_not_associative_keeps_its_order(of_term):
    def combine(total, x):
        return total + of_term(x)

    x = np.tile(np.float32([-120, 90, 0, 70.5, -3]), 60)
    x[::32] = np.nan if of_term(np.nan) == 0 else -120
    expected = np.cumsum(np.asarray(of_term(x)))
    assert lax.reduce(x, np.float32(0), combine, [0]) == expected[-1]
    if of_term(0.0) == 0:
        running = lax.reduce_window(x, np.float32(0), combine, [300], [1], [(299, 0)])
        assert_array_equal(running, expected)


def test_running_moments_are_merged_as_a_tree():
    def merge(left, right):
        (m, mean), (n, other) = left, right
        return m + n, mean + (other - mean) * (n / jnp.where(m + n == 0, 1, m + n))

    x = np.linspace(0, 1, 4_000_000, dtype=np.float32)
    count, mean = lax.reduce((np.ones_like(x), x), (np.float32(0),) * 2, merge, [0])
    assert count == len(x)
    assert_allclose(mean, 0.5, rtol=2e-6)


def test_a_branch_in_a_scatters_function():
    def apply(x):
        return lax.cond(x > 0, jnp.negative, jnp.square, x)

    assert_array_equal(jnp.array([-3.0, 2, 5]).at[np.array([0, 1])].apply(apply), [9, -2, 5])


def test_a_loop_in_a_reducer_or_a_scatters_function():
    x = 6 * np.arange(12, dtype=np.int32).reshape(3, 4)
    assert_array_equal(lax.reduce(x, np.int32(0), jnp.gcd, [0]), np.gcd.reduce(x))
    pairs = lax.reduce_window(x, np.int32(0), jnp.gcd, (1, 2), (2, 1), "VALID")
    assert_array_equal(pairs, np.full((2, 3), 6))
    rows = jnp.asarray(x).at[np.array([2, 7, 2])]
    changed = rows.apply(lambda value: jnp.gcd(value, 4) + 1, mode="drop")
    assert_array_equal(changed, [*x[:2], [2, 2, 2, 2]])


def test_a_product_that_asks_for_f64_sums(run):
    text = """func.func @main(%x: tensor<256xf32>) -> tensor<f32> {
      %ones = stablehlo.constant dense<1.0> : tensor<256xf32>
      %sum = stablehlo.dot_general %x, %ones, contracting_dims = [0] x [0],
          algorithm = <lhs_precision_type = f64, rhs_precision_type = f64, accumulation_type = f64,
              lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1,
              allow_imprecise_accumulation = false>
          : (tensor<256xf32>, tensor<256xf32>) -> tensor<f32>
      return %sum : tensor<f32>
    }"""
    assert run(text, np.float32([2**30, 1, -(2**30), 1] * 64)) == [128]


@pytest.mark.parametrize("accuracy", [lax.AccuracyMode.HIGHEST, lax.Tolerance(ulps=1)])
@pytest.mark.parametrize("name", ["exp", "tanh", "sin"])
def test_a_requested_accuracy_is_met(run, accuracy, name):
    x = 3 * normal((5000,))
    (result,) = run(text_of(lambda x: getattr(lax, name)(x, accuracy=accuracy), x), x)
    assert_array_equal(result, np.float32(getattr(np, name)(np.float64(x))))


def test_an_accuracy_that_no_float_has_is_refused(run):
    x = np.float32([1])
    with fails("cannot be met.*ulps=1"):
        run(text_of(lambda x: lax.exp(x, accuracy=lax.Tolerance(rtol=1e-12)), x), x)


@pytest.mark.parametrize("bad", [np.inf, np.nan])
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_a_decomposition_of_a_matrix_that_is_not_finite_ends_and_spares_the_others(bad, dtype):
    matrices = normal((2, 6, 6), dtype)
    matrices[0, 0, 0] = bad
    values = jnp.linalg.svd(matrices)[1]
    assert np.isnan(values[0]).all()
    assert_allclose(values[1], scipy.linalg.svdvals(matrices[1]), rtol=1e-4)
    assert np.isnan(jnp.linalg.pinv(matrices[0])).all()
    assert np.isnan(jnp.linalg.eigvals(matrices[0])).all()


def test_the_complex_tanh_far_from_the_imaginary_axis_has_the_special_cases_of_c():
    parts = [(x, y) for x in (30, -1e30, np.inf) for y in (1, np.inf, -np.inf, np.nan)]
    z = np.complex64([complex(*each) for each in parts])
    with np.errstate(invalid="ignore"):
        expected = np.tanh(z)
    assert_allclose(np.asarray(jnp.tanh(z)).view(np.float32), expected.view(np.float32), 1e-5)


def test_no_sine_or_cosine_exceeds_one():
    near = np.linspace(-1e-3, 1e-3, 20_001) + np.pi / 2 * np.arange(-8, 9)[:, None]
    for function in (jnp.sin, jnp.cos):
        assert np.abs(function(near.astype(np.float32))).max() == 1
