"""Solves and factorizations that reach Keel as ops, as from PyTorch/XLA, not as calls of LAPACK."""

import itertools

import jax
import ml_dtypes
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

from backends import run_module
from single_ops import normal, run_call, run_op


def adjoint(x):
    return x.swapaxes(-1, -2).conj()


def assert_close(actual, expected):
    tolerance = 200 * ml_dtypes.finfo(actual.dtype).eps
    assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((2, 3, 9, 9), "complex64"), ((40, 40), "float64"), ((2, 129, 129), "complex128")],
)
def test_cholesky_reads_one_triangle(lower, shape, dtype):
    root = normal(shape, dtype)
    a = root @ adjoint(root) / shape[-1] + np.eye(shape[-1], dtype=dtype)
    is_read = np.tri(shape[-1], dtype=bool) if lower else np.tri(shape[-1], dtype=bool).T
    (factor,) = run_op("cholesky", f"lower = {lower}".lower(), [np.where(is_read, a, np.nan)], [a])
    assert_close(factor, np.linalg.cholesky(a, upper=not lower))


def test_cholesky_gives_nans_for_only_the_matrix_that_has_no_factor():
    a = np.float32([[[4, 0], [0, 9]], [[1, 2], [2, 1]]])
    (factor,) = run_op("cholesky", "lower = true", [a], [a])
    assert_array_equal(factor, [[[2, 0], [0, 3]], np.full((2, 2), np.nan)])


def solve(a, b, left=True, lower=True, unit=False, transpose="NO_TRANSPOSE"):
    attributes = f"left_side = {left}, lower = {lower}, unit_diagonal = {unit}".lower()
    attributes += f", transpose_a = #stablehlo<transpose {transpose}>"
    return run_op("triangular_solve", attributes, [a, b], [b])[0]


# One block, blocks that need padding, and three panels of which the last has one row.
@pytest.mark.parametrize(("size", "dtype"), [(5, "complex64"), (37, "complex64"), (257, "float64")])
@pytest.mark.parametrize("transpose", ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])
def test_triangular_solve_in_every_form(transpose, size, dtype):
    a = normal((2, size, size), dtype) / size + 2 * np.eye(size, dtype=dtype)
    for left, lower, unit, many in itertools.product([False, True], repeat=4):
        sides = 17 if many else 3
        b = normal((2, size, sides) if left else (2, sides, size), dtype, seed=1)
        is_read = np.tri(size, k=-unit, dtype=bool)
        is_read = is_read if lower else is_read.T
        x = solve(np.where(is_read, a, np.nan), b, left, lower, unit, transpose)
        used = np.where(is_read, a, unit * np.eye(size))
        used = {"NO_TRANSPOSE": used, "TRANSPOSE": used.mT, "ADJOINT": adjoint(used)}[transpose]
        assert_close(b, used @ x if left else x @ used)


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize(("size", "sides"), [(7, 2), (7, 9), (150, 2), (150, 20)])
def test_a_zero_pivot_or_a_nan_spoils_only_the_rows_that_depend_on_it(size, sides, lower):
    a = normal((2, size, size)) / size + np.eye(size, dtype=np.float32)
    b = normal((2, size, sides), seed=1)
    healthy = solve(a, b, lower=lower)
    middle = size // 2
    a[0, middle, middle], b[1, middle] = 0, np.nan
    x = solve(a, b, lower=lower)
    before = np.arange(size) < middle if lower else np.arange(size) > middle
    assert_array_equal(x[:, before], healthy[:, before])
    assert not np.isfinite(x[:, ~before]).any()


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("size", [6, 40])
def test_scales_that_span_the_range_of_floats_cost_no_accuracy(size, dtype):
    a = np.tril(normal((size, size), dtype)) / size + np.eye(size, dtype=dtype)
    x = normal((size, 20), dtype, seed=1)
    extreme = np.finfo(dtype).max ** 0.7
    scales = np.resize([extreme, 1, 1 / extreme], (size, 1)).astype(extreme.dtype)
    for transpose, used in [("NO_TRANSPOSE", a), ("TRANSPOSE", a.T)]:
        b = used @ x
        stored = np.transpose if transpose == "TRANSPOSE" else np.asarray
        assert_close(solve(stored(scales * used), scales * b, transpose=transpose), x)
        assert_close(solve(stored(used * scales.T), b, transpose=transpose) * scales, x)


def test_a_zero_pivot_of_a_transposed_matrix_spares_the_rows_that_are_solved_before_it():
    a, b = np.tril(normal((8, 8))) / 8 + np.eye(8, dtype=np.float32), normal((8, 9), seed=1)
    healthy = solve(a, b, transpose="TRANSPOSE")
    a[3, 3] = 0
    assert_close(solve(a, b, transpose="TRANSPOSE")[4:], healthy[4:])


def test_a_matrix_whose_inverse_overflows_has_a_finite_solution():
    a = np.eye(8, dtype=np.float32) - np.float32(1e10) * np.eye(8, k=-1, dtype=np.float32)
    b = np.zeros((8, 8), np.float32)
    b[-1] = 3
    assert_array_equal(solve(a, b), b)


@pytest.mark.parametrize(("size", "sides"), [(8, 1), (8, 10), (16, 64), (150, 200)])
def test_each_equation_of_a_solve_holds_as_closely_as_after_substitution(size, sides):
    a = np.tril(normal((size, size))) + np.float32(size / 16) * np.eye(size, dtype=np.float32)
    b = np.float32(np.float64(a) @ normal((size, sides), seed=1))
    x = np.float64(solve(a, b))
    assert np.max(abs(a @ x - b) / (abs(a) @ abs(x))) < 4 * np.finfo(np.float32).eps


@pytest.mark.parametrize("left", [True, False])
def test_an_ill_conditioned_triangle_leaves_a_small_residual(left):
    points = np.linspace(0, 1, 200)
    kernel = np.exp(-(((points[:, None] - points) / 0.3) ** 2)) + 1e-5 * np.eye(200)
    a = np.linalg.cholesky(kernel).astype(np.float32)

    def times(a, x):
        return np.float64(a) @ x if left else x @ np.float64(a)

    b = np.float32(times(a, normal((200, 200))))
    x = solve(a, b, left)
    residual = np.linalg.norm(times(a, x) - b) / np.linalg.norm(times(abs(a), abs(x)))
    assert residual < 4 * np.finfo(np.float32).eps


@pytest.mark.parametrize(
    ("shape", "dtype", "scale"),
    [
        ((2, 7, 4), "float32", 1),
        ((2, 4, 7), "complex128", 1),
        ((1, 5, 5), "float32", 1e30),
        ((2, 260, 65), "complex128", 1),
        ((1, 70, 250), "float64", 1e200),
        ((1, 900, 20), "float32", 1),
    ],
)
def test_qr_has_the_results_of_lapack(shape, dtype, scale):
    a = normal(shape, dtype) * scale
    a[0, :, 1] = 0
    count = min(shape[1:])
    packed, taus = run_call("Qr", [a], [a, a[:, 0, :count]])
    reflectors = packed[..., :count]
    (q,) = run_call("ProductOfElementaryHouseholderReflectors", [reflectors, taus], [reflectors])
    for i, matrix in enumerate(a):
        (_, expected_taus), r = scipy.linalg.qr(matrix, mode="raw")
        assert_close(taus[i], expected_taus)
        assert_close(np.triu(packed[i])[:count] / scale, r / scale)
        assert_close(q[i], scipy.linalg.qr(matrix, mode="economic")[0])


def test_a_product_of_fewer_reflectors_than_columns():
    a = normal((150, 70), "float64")
    (packed, taus), _ = scipy.linalg.qr(a, mode="raw")
    wide = np.pad(packed, [(0, 0), (0, 80)], constant_values=np.nan)
    (q,) = run_call("ProductOfElementaryHouseholderReflectors", [wide, taus], [wide])
    assert_close(q, scipy.linalg.qr(a)[0])


@pytest.mark.parametrize(
    ("size", "dtype", "lower"),
    [
        (1, "float32", 1),
        (2, "float64", 0),
        (7, "complex64", 0),
        (12, "complex128", 1),
        (65, "float32", 1),
    ],
)
def test_eigh(size, dtype, lower):
    given = normal((3, size, size), dtype)
    given[1] = np.eye(size)
    values = np.linalg.eigvalsh(given, "L" if lower else "U")
    vectors, ours = run_call("Eigh", [given], [given, values], f"{lower},1,15,1e-6")
    assert_close(ours, values)
    assert_close(adjoint(vectors) @ vectors, np.broadcast_to(np.eye(size), given.shape))
    triangle = np.tril if lower else lambda x, k: np.triu(x, -k)
    assert_close(triangle(vectors * ours[:, None] @ adjoint(vectors), -1), triangle(given, -1))


@pytest.mark.parametrize(("size", "dtype"), [(405, "float32"), (120, "complex64")])
def test_the_error_of_eigh_does_not_grow_with_the_number_of_rotations(size, dtype):
    given = normal((size, size), dtype)
    given += adjoint(given)
    wide = given.astype(np.result_type(dtype, np.float64))
    exact = np.linalg.eigvalsh(wide)
    vectors, values = run_call("Eigh", [given], [given, given[0].real], "1,1,15,1e-6")
    vectors = vectors.astype(wide.dtype)
    eps, norm = np.finfo(dtype).eps, abs(exact).max()
    assert abs(values - exact).max() < 8 * eps * norm
    assert abs(adjoint(vectors) @ vectors - np.eye(size)).max() < 8 * eps
    assert abs(wide @ vectors - vectors * values).max() < 8 * eps * norm


@pytest.mark.parametrize(("size", "sides"), [(1 << 30, 1 << 30), (16, 1 << 56), (1 << 20, 1)])
def test_a_huge_solve_is_an_error(size, sides):
    a, b = f"tensor<{size}x{size}xf32>", f"tensor<{size}x{sides}xf32>"
    text = f"""func.func @main() -> {b} {{
      %a = stablehlo.iota dim = 0 : {a}
      %b = stablehlo.iota dim = 1 : {b}
      %x = "stablehlo.triangular_solve"(%a, %b) {{left_side = true, lower = true,
          unit_diagonal = true, transpose_a = #stablehlo<transpose NO_TRANSPOSE>}}
          : ({a}, {b}) -> {b}
      return %x : {b}
    }}"""
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        run_module(text)


def test_empty_matrices():
    a = np.zeros((2, 0, 3), np.float32)
    assert [x.shape for x in run_call("Qr", [a], [a, a[..., 0]])] == [(2, 0, 3), (2, 0)]


@pytest.mark.parametrize(
    ("target", "shapes", "results", "message"),
    [
        ("Qr", [(3,)], 2, r"f32\[3\] must hold matrices"),
        ("Eigh", [(3, 2)], 2, "must hold square matrices"),
        ("ProductOfElementaryHouseholderReflectors", [(3, 2), (3,)], 1, "cannot hold 3 reflectors"),
        ("ProductOfElementaryHouseholderReflectors", [(3, 2), ()], 1, r"taus is f32\[\]"),
    ],
)
def test_wrong_operands_are_errors(target, shapes, results, message):
    operands = [np.zeros(shape, np.float32) for shape in shapes]
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        run_call(target, operands, operands[:1] * results)
