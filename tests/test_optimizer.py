"""What the optimiser must keep when it saves work, and the dump that shows what it did."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

from backends import xla_device

PASSES = "import partition simplify dead-code narrow-reads strips lower hoist order fuse tile"
PASSES += " memory plan"
SPECIALS = [0.0, -0.0, 1, -1, 0.3, -2.5, 1e-30, -1e30, 1e-42, 3e38, np.inf, -np.inf, np.nan]


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(0).normal(size=shape).astype(dtype)


def steps_of(function, *arguments):
    return jax.jit(function).lower(*arguments).compile().as_text()


def on_xla(function, *arguments):
    return jax.jit(function)(*jax.device_put(arguments, xla_device()))


@pytest.mark.parametrize("variable", ["KEEL_DUMP", "XLA_FLAGS"])
def test_a_dump_has_the_program_after_each_pass(variable, tmp_path, run_python):
    value = tmp_path / "new" if variable == "KEEL_DUMP" else f"--xla_dump_to={tmp_path / 'new'}"
    code = """
        import jax
        def odd(x):
            return jax.numpy.sin(x)
        odd.__name__ = "../odd name"
        jax.jit(odd)(1.0)
    """
    run_python(code, **{variable: value})
    files = sorted(tmp_path.glob("new/*odd_name*.txt"))
    assert [file.stem.split(".")[-1][3:] for file in files] == PASSES.split()
    assert "= sine(%0)" in files[0].read_text()


def test_one_function_can_ask_for_a_dump(tmp_path):
    jax.jit(lambda x: jnp.sin(x), compiler_options={"xla_dump_to": str(tmp_path)})(1.0)
    assert "= sine(%0)" in min(tmp_path.iterdir()).read_text()


def test_a_dump_that_cannot_be_written_is_a_warning(tmp_path, run_python):
    (tmp_path / "file").touch()
    done = run_python("import jax; assert jax.jit(abs)(-2) == 2", KEEL_DUMP=tmp_path / "file")
    assert "cannot dump to" in done.stderr


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 7, 16, -1, -2, -3, 0.5, -0.5, 1.5, 2.5, -1.5])
def test_a_constant_exponent_keeps_the_special_cases(exponent, dtype):
    x = np.array(SPECIALS + list(10 * normal(200)), dtype)
    with jax.enable_x64(), np.errstate(all="ignore"):
        actual = np.asarray(jax.jit(lambda x: lax.pow(x, jnp.full_like(x, exponent)))(x))
        expected = np.power(x.astype(np.longdouble), np.full(x.shape, exponent)).astype(dtype)
    limits = np.finfo(dtype)
    assert_allclose(actual, expected, (abs(exponent) + 1) * limits.eps, limits.smallest_normal)
    known = ~np.isnan(expected)
    assert_array_equal(np.signbit(actual[known]), np.signbit(expected[known]))


@pytest.mark.parametrize("guard", ["no trips", "branch not taken"])
def test_invariant_work_that_would_not_run_does_not(guard):
    def endless(x):
        return lax.while_loop(lambda y: y[0] >= 0, lambda y: abs(jnp.sin(y)), x)

    def body(i, total, x):
        if guard == "no trips":
            return total + endless(x)
        return lax.cond(i > 100, lambda: total + endless(x), lambda: total + 1)

    trips = 0 if guard == "no trips" else 20
    program = jax.jit(lambda x, n: lax.fori_loop(0, n, lambda i, t: body(i, t, x), x))
    assert_array_equal(program(np.ones(300, np.float32), trips), 1 + trips)


def test_hoisting_gives_way_to_the_budget(run_python):
    code = """
        import jax, jax.numpy as jnp, numpy as np
        def program(x):
            def body(_, v):
                return (jnp.exp(-jnp.square(x[:, None] - x)) * v).mean(1)
            return jax.lax.fori_loop(0, 10, body, x)
        x = np.linspace(0, 1, 1024, dtype=np.float32)
        compiled = jax.jit(program).lower(x).compile()
        stored = compiled.memory_analysis().temp_size_in_bytes
        print(stored >= 4 << 20, round(float(compiled(x)[0]), 4))
    """
    roomy, tight = (run_python(code, KEEL_DEVICE_MEMORY=m).stdout.split() for m in ("1GiB", "3MiB"))
    assert (roomy[0], tight[0]) == ("True", "False")
    assert roomy[1] == tight[1]


def test_equal_calls_of_lapack_run_once():
    a = normal(100, 100)
    text = steps_of(lambda a: sum(jnp.linalg.eigh(a)[0][i] for i in range(5)), a)
    assert text.count("syevd") == 1


def test_calls_that_double_at_each_level_compile():
    function = jnp.sin
    for _ in range(21):
        function = jax.jit(lambda x, inner=function: (inner(x) + inner(x)) / 2)
    assert_allclose(function(np.float32(1)), math.sin(1), 1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("order", [1, 3, 12, 32])
def test_batches_of_small_matrices_agree_with_lapack(order, dtype):
    def cholesky(spd):
        return jnp.linalg.cholesky(spd.at[3].multiply(-1))

    def lu(a):
        return lax.linalg.lu(a.at[5].set(0))[:2]

    def solve(spd, b, left, lower, transposed):
        matrix = (np.tril if lower else np.triu)(spd)
        matrix = matrix.mT if transposed else matrix
        return np.linalg.solve(matrix, b) if left else np.linalg.solve(matrix.mT, b.mT).mT

    def program(a, spd, b):
        solves = [
            lax.linalg.triangular_solve(spd, b, left_side=left, lower=lower, transpose_a=transposed)
            for left, lower, transposed in forms
        ]
        return cholesky(spd), lu(a), solves

    forms = list(itertools.product([False, True], repeat=3))
    a, b = normal(2, 67, order, order, dtype=dtype)
    spd = a @ a.mT + order * np.eye(order, dtype=dtype)
    with jax.enable_x64():
        assert "small_lu" in steps_of(program, a, spd, b)
        actual = jax.jit(program)(a, spd, b)
        # XLA:CPU can deadlock when it runs several batches of LAPACK's calls at once.
        factor = jax.block_until_ready(on_xla(cholesky, spd))
        expected = factor, on_xla(lu, a), [solve(spd, b, *form) for form in forms]
    bound = 3000 * np.finfo(dtype).eps
    jax.tree.map(lambda x, y: assert_allclose(x, y, bound, bound), actual, expected)


@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (1, 4), (2, 1), (2, 3)])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_gradients_of_dilated_convolutions(stride, dilation, padding):
    def total(x, kernel):
        numbers = ("NHWC", "HWIO", "NHWC")
        y = lax.conv_general_dilated(
            x, kernel, [stride] * 2, padding, None, [dilation] * 2, numbers
        )
        return (y * y).sum()

    operands = np.round(normal(2, 21, 18, 5)), np.round(normal(3, 2, 5, 7))
    gradient = jax.grad(total, (0, 1))
    jax.tree.map(assert_array_equal, jax.jit(gradient)(*operands), on_xla(gradient, *operands))


@pytest.mark.parametrize("op", [lax.mul, lax.div])
def test_a_real_operand_gives_what_its_complex_form_does(op):
    real, imaginary, other = np.array(list(itertools.product(SPECIALS, repeat=3)), np.float32).T
    z = lax.complex(real, imaginary)
    actual = jax.jit(lambda z, x: op(z, x.astype(z.dtype)))(z, other)
    expected = op(z, other.astype(z.dtype))
    assert_array_equal(np.asarray(actual).view(np.float32), np.asarray(expected).view(np.float32))


def test_exp_reaches_the_subnormals_and_infinity():
    ends = np.float32(np.array([-150, -149, -126, 128]) * math.log(2))
    near = (ends.view(np.int32)[:, None] + np.arange(-300, 300, dtype=np.int32)).view(np.float32)
    x = np.concatenate([near.ravel(), np.linspace(-160, 130, 9999), SPECIALS], dtype=np.float32)
    with np.errstate(over="ignore"):
        expected = np.exp(x.astype(float)).astype(np.float32)
    assert_allclose(lax.exp(x), expected, 2e-7, 1.5e-45)


@pytest.mark.parametrize("first", [-5, 0, 1])
def test_a_counter_is_divided_as_python_does(first):
    def step(i, total):
        return 3 * total + i // 2 + i % 3 + 5 * (i // -4) + jnp.sign(i)

    expected = 0
    for i in range(first, 10):
        expected = 3 * expected + i // 2 + i % 3 + 5 * (i // -4) + np.sign(i)
    assert jax.jit(lambda x: lax.fori_loop(first, 10, step, x))(0) == expected
