"""The steps that combine many elements: with every combiner, on every type that it takes."""

from dataclasses import dataclass
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax

from random_programs.draft import I32, kind, pad_in_numpy, require
from random_programs.steps import any_geometry, binary, comparable, exactly, shifted_views


def lowest(dtype):
    return {"b": False, "f": -np.inf}[kind(dtype)] if kind(dtype) in "bf" else np.iinfo(dtype).min


def highest(dtype):
    return {"b": True, "f": np.inf}[kind(dtype)] if kind(dtype) in "bf" else np.iinfo(dtype).max


def multiply_exactly(function, x):
    """Applies products, if no order of their factors would round."""
    if kind(x.dtype) in "iu":
        return np.asarray(function(x)).astype(x.dtype)
    wide = x.astype(complex)
    require(np.isfinite(wide).all() and np.array_equal(wide, np.round(wide)))
    sizes = np.maximum(abs(wide.real) + abs(wide.imag), 1)
    require(np.max(function(sizes), initial=0) <= 2 ** (jnp.finfo(x.dtype).nmant + 1))
    return np.asarray(function(wide if kind(x.dtype) == "c" else wide.real)).astype(x.dtype)


def add_by_cases(a, b):
    return lax.cond(a == 0, lambda: b, lambda: a + b)


def add_in_a_loop(a, b):
    return lax.while_loop(lambda s: ~s[0], lambda s: (True, s[1] + b), (False, a))[1]


@dataclass(frozen=True)
class Combiner:
    kinds: str
    ufunc: np.ufunc
    in_jax: object
    identity_of: object

    def identity(self, dtype):
        return np.asarray(self.identity_of(dtype)).astype(dtype)

    def in_numpy(self, function):
        """`function` applies the ufunc in some order, which must not matter."""
        if self.ufunc is np.add:
            return partial(exactly, function)
        return partial(multiply_exactly, function) if self.ufunc is np.multiply else function


ADD = Combiner("iufc", np.add, lax.add, lambda _: 0)
MULTIPLY = Combiner("iufc", np.multiply, lax.mul, lambda _: 1)
MAX = Combiner("biuf", np.maximum, lax.max, lowest)
MIN = Combiner("biuf", np.minimum, lax.min, highest)
COMBINERS = [
    *(ADD, ADD, ADD, MULTIPLY, MAX, MAX, MIN),
    Combiner("biu", np.bitwise_and, lax.bitwise_and, lambda _: -1),
    Combiner("biu", np.bitwise_or, lax.bitwise_or, lambda _: 0),
    Combiner("biu", np.bitwise_xor, lax.bitwise_xor, lambda _: 0),
    # The same functions, in spellings that the compiler does not know.
    Combiner("iufc", np.add, lambda a, b: lax.sub(a, lax.neg(b)), lambda _: 0),
    Combiner("iuf", np.add, add_by_cases, lambda _: 0),
    Combiner("iufc", np.add, add_in_a_loop, lambda _: 0),
    Combiner("iuf", np.maximum, lambda a, b: lax.select((a > b) | (a != a), a, b), lowest),
]


def any_combiner(d, x):
    return d.random.choice([combiner for combiner in COMBINERS if x.kind in combiner.kinds])


def any_axes(d, x):
    count = d.random.randint(1, 3)
    return tuple(sorted({d.any_axis(x) if d.chance(0.7) else x.rank - 1 for _ in range(count)}))


def reducer(combiner, axes):
    def in_numpy(x):
        initial = combiner.identity(x.dtype)[()]
        return combiner.ufunc.reduce(x, axes, x.dtype, initial=initial)

    return combiner.in_numpy(in_numpy)


def reduce(d, x=None, axes=None):
    """Half of the results are broadcast back, as in a softmax."""
    x = x or d.pick(min_rank=1)
    axes = axes or any_axes(d, x)
    combiner = any_combiner(d, x)
    initial = combiner.identity(x.dtype)
    y = d.emit(reducer(combiner, axes), lambda x: lax.reduce(x, initial, combiner.in_jax, axes), x)
    if d.chance(0.5):
        return y
    return binary(d, x, d.broadcast(y, x.shape, [a for a in range(x.rank) if a not in axes]))


def reduce_together(d):
    def in_numpy(_, *arrays):
        return [reducer(c, axes)(x) for c, x in zip(combiners, arrays, strict=True)]

    def combine(left, right):
        return tuple(c.in_jax(a, b) for c, a, b in zip(combiners, left, right, strict=True))

    x = d.pick(min_rank=1)
    axes = any_axes(d, x)
    operands = (x, d.operand(x.shape, d.any_type()))
    combiners = [any_combiner(d, operand) for operand in operands]
    initial = tuple(c.identity(x.dtype) for c, x in zip(combiners, operands, strict=True))
    return d.emit_many(in_numpy, lambda _, *xs: lax.reduce(xs, initial, combine, axes), *operands)


def find_extreme(d):
    """Often beside another reduction of the same values, or beside the values themselves."""
    x = d.pick("iuf", min_rank=1)
    require(x.size)
    axis = d.any_axis(x)
    in_numpy, in_jax = d.random.choice([(np.argmax, lax.argmax), (np.argmin, lax.argmin)])
    if d.chance(0.3):
        reduce(d, x, (axis,))
    index = d.emit(
        lambda x: in_numpy(comparable(x), axis).astype(I32), lambda x: in_jax(x, axis, I32), x
    )
    x.used = d.chance(0.6)
    return index


def accumulate(d):
    def in_numpy(x):
        return flip(combiner.ufunc.accumulate(flip(x), axis, x.dtype))

    def as_window(x):
        window = [n if i == axis else 1 for i, n in enumerate(x.shape)]
        padding = [(0, n - 1) if backwards else (n - 1, 0) for n in window]
        initial = combiner.identity(x.dtype)
        return lax.reduce_window(x, initial, combiner.in_jax, window, [1] * x.ndim, padding)

    x = d.pick(min_rank=1)
    axis, backwards = d.any_axis(x), d.chance(0.3)
    flip = partial(np.flip, axis=axis if backwards else ())
    combiner = any_combiner(d, x)
    named = {ADD: lax.cumsum, MULTIPLY: lax.cumprod, MAX: lax.cummax, MIN: lax.cummin}
    if combiner in named and x.kind != "b":
        in_jax = partial(named[combiner], axis=axis, reverse=backwards)
    else:
        # A combiner with a loop goes through each window by itself.
        require(x.size and (combiner.in_jax is not add_in_a_loop or x.shape[axis] <= 1024))
        in_jax = as_window
    return d.emit(combiner.in_numpy(in_numpy), in_jax, x)


def pool(d):
    def in_numpy(x):
        config = [(*edges, gap - 1) for edges, gap in zip(padding, spread, strict=True)]
        padded = pad_in_numpy(x, combiner.identity(x.dtype), config)
        views = [view for _, view in shifted_views(padded, window, strides, dilations)]
        return combiner.ufunc.reduce(views, 0, x.dtype)

    def in_jax(x):
        initial, combine = combiner.identity(x.dtype), combiner.in_jax
        return lax.reduce_window(x, initial, combine, window, strides, padding, spread, dilations)

    x = d.pick(min_rank=1)
    require(x.rank <= 4 and x.size)
    window, strides, padding, spread, dilations = any_geometry(d, x.rank)
    combiner = any_combiner(d, x)
    return d.emit(combiner.in_numpy(in_numpy), in_jax, x)


WEIGHTS = {reduce: 10, reduce_together: 2, find_extreme: 3, accumulate: 3, pool: 2}
