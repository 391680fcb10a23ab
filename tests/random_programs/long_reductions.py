"""Random long reductions that do round, against NumPy in a wider type.

The terms have one sign, and are often all equal, so that the errors of a serial sum would add up.
"""

import random
from functools import partial

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
from jax import lax

TYPES = ["float32"] * 3 + ["float64", "float16", ml_dtypes.bfloat16, "complex64", "complex128"]
LENGTHS = [300, 4097, 20_000, 65_536, 300_007, 1_500_000]
MAX_ELEMENTS = 3_000_000


def add(a, b):
    """In a spelling that the compiler does not know."""
    return a - (-b)


def zero(x):
    return np.zeros((), x.dtype)


def custom_cumsum(x, axis):
    window = [n if i == axis else 1 for i, n in enumerate(x.shape)]
    return lax.reduce_window(x, zero(x), add, window, [1] * x.ndim, [(n - 1, 0) for n in window])


def two_sums(x, axis):
    def combine(left, right):
        return left[0] + right[0], left[1] + right[1]

    return lax.reduce((x, x + x), (zero(x), zero(x)), combine, [axis])[0]


def one_window(x, axis):
    window = [n if i == axis else 1 for i, n in enumerate(x.shape)]
    return lax.reduce_window(x, zero(x), lax.add, window, [1] * x.ndim, "VALID").squeeze(axis)


def ones(x, *shape):
    return lax.optimization_barrier(jnp.ones(shape, x.dtype))


def product(columns, x, axis):
    return jnp.tensordot(x, ones(x, x.shape[axis], columns), (axis, 0))[..., -1]


def convolution(channels, x, axis):
    x = jnp.moveaxis(x, axis, -1)
    lines = x.reshape(-1, 1, x.shape[-1])
    sums = lax.conv(lines, ones(x, channels, 1, x.shape[-1]), [1], "VALID")
    return sums[:, -1].reshape(x.shape[:-1])


def segment_sum(x, axis):
    x = jnp.moveaxis(x, axis, 0)
    segments = lax.optimization_barrier(jnp.ones(len(x), int))
    return jax.ops.segment_sum(x, segments, 3)[1]


def sum_in_numpy(x, axis):
    return np.ascontiguousarray(np.moveaxis(x, axis, -1)).sum(-1)


# For JAX and for NumPy, and the bound in units of the last place. Each of five levels of a tree
# adds 32 terms in a row, and a product adds a few hundred, in registers.
FORMS = {
    "sum": (lambda x, axis: lax.reduce_sum(x, [axis]), sum_in_numpy, 80),
    "custom": (lambda x, axis: lax.reduce(x, zero(x), add, [axis]), sum_in_numpy, 80),
    "two sums": (two_sums, sum_in_numpy, 80),
    "window": (one_window, sum_in_numpy, 80),
    "segment sum": (segment_sum, sum_in_numpy, 100),
    "cumsum": (lax.cumsum, np.cumsum, 80),
    "custom cumsum": (custom_cumsum, np.cumsum, 80),
    "cumlogsumexp": (lax.cumlogsumexp, np.logaddexp.accumulate, 80),
    **{f"product {n}": (partial(product, n), sum_in_numpy, 200) for n in (1, 20)},
    **{f"convolution {n}": (partial(convolution, n), sum_in_numpy, 300) for n in (1, 3)},
}


def check_long_reduction(seed):
    """Returns what is wrong, or ""."""
    draw = random.Random(seed)
    name, dtype = draw.choice(list(FORMS)), np.dtype(draw.choice(TYPES))
    in_jax, in_numpy, bound = FORMS[name]
    if name == "cumlogsumexp":
        dtype = jnp.finfo(dtype).dtype
    if name == "segment sum" and jnp.finfo(dtype).bits == 64:  # It has no wider type to add in.
        dtype = np.dtype("complex64" if dtype.kind == "c" else "float32")
    length = draw.choice(LENGTHS[:4] if name == "cumlogsumexp" else LENGTHS)
    shape = draw.choices([1, 2, 3, 17, 70], k=draw.randrange(3))
    while length * np.prod(shape) > MAX_ELEMENTS:
        shape.pop()
    axis = draw.randint(0, len(shape))
    shape.insert(axis, length)
    terms = np.random.default_rng(seed).uniform(0.004, 0.01, shape if draw.random() < 0.4 else ())
    x = np.broadcast_to(terms * (1 + 0.3j if dtype.kind == "c" else 1), shape).astype(dtype)

    with jax.enable_x64():
        actual = np.asarray(jax.jit(lambda x: in_jax(x, axis))(x))
    wide = np.complex128 if dtype.kind == "c" else np.float64
    wider = np.clongdouble if dtype.kind == "c" else np.longdouble
    expected = in_numpy(x.astype(wide).astype(wider), axis)
    error = np.max(abs(actual.astype(wide) - expected) / abs(expected)) / float(
        jnp.finfo(dtype).eps
    )
    # Narrow floats are added in float32, and rounded once.
    if error <= (1 if dtype.itemsize == 2 else bound):
        return ""
    return f"{name} of {dtype}{shape} over axis {axis} is {error:.0f} units off"
