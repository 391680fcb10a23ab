"""Steps in the shapes that the optimiser's analyses look for, and effects for them to keep."""

import jax
import numpy as np
from jax import lax

from random_programs import steps
from random_programs.draft import BOOL, F32, I32, require


def updated(d, x):
    for _ in range(d.random.choice([1, 1, 2])):
        x = d.random.choice([steps.update_slice, steps.scatter])(d, x)
    return x


def choose(d, condition, if_true, if_false):
    return d.emit(np.where, lax.select, condition, if_true, if_false)


def guarded_write(d, x=None):
    x = x or d.pick(min_rank=1)
    versions = [updated(d, x), updated(d, x) if d.chance(0.3) else x]
    condition = d.operand(d.random.choice([(), x.shape]), BOOL)
    return choose(d, condition, *d.random.sample(versions, 2))


def add_updated_zeros(d, x=None):
    x = x or d.pick("iuf", min_rank=1)
    require(x.kind in "iuf")
    terms = updated(d, d.broadcast(d.constant(np.zeros((), x.dtype)), x.shape, ()))
    return d.emit(*d.random.choice([(np.add, lax.add), (np.subtract, lax.sub)]), x, terms)


def one_hot_write(d, x=None):
    x = x or d.pick(min_rank=1)
    axis = d.any_axis(x)
    size = x.shape[axis]
    index = d.indices((), size)
    mask = d.emit(lambda i: np.arange(size) == i, lambda i: lax.iota(I32, size) == i, index)
    return choose(d, d.broadcast(mask, x.shape, (axis,)), d.operand(x.shape, x.dtype), x)


def read_part_of_product(d):
    product = steps.dot(d)
    require(product.rank and product.size)
    return steps.dynamic_slice(d, product, [d.random.choice([1, 1, n]) for n in product.shape])


def repeat(d):
    """An earlier step again, on the same operands."""
    require(d.steps)
    step = d.random.choice(d.steps)
    return d.emit_many(*step.functions, *step.operands)


def invariant(d):
    """Costly work on a value from outside the block."""
    require(d.depth and d.root.parameters)
    d.values.append(d.random.choice(d.root.parameters))
    return d.random.choice([steps.dot, steps.sort, steps.gather])(d)


def record(d):
    """An ordered effect, which must happen as often as in NumPy, and in the same order."""

    def note(x):
        d.root.effects.append(np.array(x))
        return []

    def in_jax(_, x):
        jax.debug.callback(note, x, ordered=True)
        return []

    x = d.pick()
    require(x.dtype in (BOOL, I32, F32))
    return d.emit_many(lambda _, x: note(x), in_jax, x)


WRITES = [guarded_write, add_updated_zeros, one_hot_write]
WEIGHTS = dict.fromkeys(WRITES, 2) | {read_part_of_product: 2, repeat: 3, invariant: 12, record: 3}
