"""A program in the making: its values, its steps, and ways to find an operand of any type."""

import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from jax import lax

NUMPY, JAX = 0, 1
BOOL, I32, F32 = np.dtype(bool), np.dtype("int32"), np.dtype("float32")
OTHER_TYPES = [
    np.dtype(name)
    for name in (
        *("float64", "float64", "float16", ml_dtypes.bfloat16, "complex64", "complex128"),
        *("bool", "int8", "int16", "int64", "uint8", "uint16", "uint32", "uint64"),
    )
]
SIZES = [1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 64, 65, 100]
LARGE_SIZES = [127, 128, 257, 500, 1000, 1024, 4099, 20000, 70001]


class Refused(Exception):
    """The step does not fit its operands, or has no single right answer for them."""


def require(condition):
    if not condition:
        raise Refused


def kind(dtype):
    """One of b, i, u, f and c."""
    return "f" if dtype == ml_dtypes.bfloat16 else dtype.kind


@dataclass(eq=False)
class Value:
    sample: np.ndarray  # Within a loop, that of the first iteration.
    used: bool = False

    shape = property(lambda self: self.sample.shape)
    dtype = property(lambda self: self.sample.dtype)
    rank = property(lambda self: self.sample.ndim)
    size = property(lambda self: self.sample.size)
    kind = property(lambda self: kind(self.dtype))


@dataclass
class Step:
    functions: tuple  # For NUMPY and for JAX. Each takes the known values, then the operands.
    operands: tuple
    results: list


def run(steps, known, side):
    """Adds the results of the steps to `known`, a dictionary from values to arrays."""
    for step in steps:
        results = step.functions[side](known, *(known[value] for value in step.operands))
        known.update(zip(step.results, results, strict=True))
    return known


def convert_in_numpy(x, dtype):
    if x.dtype == ml_dtypes.bfloat16:
        x = x.astype(F32)
    if kind(x.dtype) == "f" and kind(dtype) in "iu":  # Saturates, and NaN becomes 0.
        limits, wide = np.iinfo(dtype), np.nan_to_num(x.astype(float))
        inside = (wide > limits.min) & (wide < limits.max)
        edge = np.where(wide > 0, dtype.type(limits.max), dtype.type(limits.min))
        return np.where(inside, np.where(inside, wide, 0).astype(dtype), edge)
    if dtype.itemsize == 2 and kind(dtype) == "f":  # Libraries differ on rounding twice.
        require(np.array_equal(x.astype(F32), x, equal_nan=True))
        x = x.astype(F32)
    return x.astype(dtype)


def pad_in_numpy(x, fill, config):
    for axis, (low, high, interior) in enumerate(config):
        x = np.moveaxis(x, axis, 0)
        size = low + high + len(x) + max(len(x) - 1, 0) * interior
        require(size >= 0)
        padded = np.full((size, *x.shape[1:]), fill, x.dtype)
        places = low + np.arange(len(x)) * (interior + 1)
        kept = (places >= 0) & (places < size)
        padded[places[kept]] = x[kept]
        x = np.moveaxis(padded, 0, axis)
    return x


class Draft:
    """A block of steps. One with a parent is a loop's body or a branch, and sees its values."""

    def __init__(self, random, parent=None):
        self.random, self.steps = random, []
        self.depth = parent.depth + 1 if parent else 0
        self.values = list(parent.values) if parent else []
        self.root = parent.root if parent else self
        self.samples = parent.samples if parent else {}
        if parent:
            return
        self.parameters, self.effects = [], []
        self.arrays = np.random.default_rng(random.getrandbits(64))
        is_large = self.chance(0.1)
        self.max_elements = 300_000 if is_large else 3000
        # Few sizes and types, so that they often match.
        self.sizes = random.choices(SIZES, k=3) + random.choices(LARGE_SIZES, k=2 * is_large)
        self.sizes += [0] * self.chance(0.08) + [1] * self.chance(0.25)
        self.types = random.choices(OTHER_TYPES, k=random.choice([0, 1, 4]))
        self.types += [F32, F32, I32] * (not self.types or self.chance(0.7))
        self.share_of_specials = random.choice([0, 0, 0.002, 0.1])

    def chance(self, probability):
        return self.random.random() < probability

    def has_room_for(self, shape):
        """An empty axis counts as one, since a reduction over it leaves all the others."""
        return math.prod(max(size, 1) for size in shape) <= self.root.max_elements

    def any_size(self):
        return self.random.choice(self.root.sizes)

    def any_type(self, kinds="biufc"):
        types = [dtype for dtype in self.root.types if kind(dtype) in kinds]
        return self.random.choice(types or [t for t in OTHER_TYPES if kind(t) in kinds])

    def any_shape(self, min_rank=0):
        rank = max(min_rank, self.random.choice([0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 5]))
        shape = [self.any_size() for _ in range(rank)]
        while not self.has_room_for(shape):
            shape[self.random.randrange(rank)] = self.random.randint(1, 4)
        return tuple(shape)

    def any_axis(self, x):
        require(x.rank)
        return self.random.randrange(x.rank)

    def permutation(self, count):
        return self.random.sample(range(count), count)

    def data(self, shape, dtype):
        require(self.has_room_for(shape))
        arrays = self.root.arrays
        x = np.asarray(arrays.integers(-4, 5, shape))
        if dtype == BOOL:
            return np.asarray(x > 0)
        if kind(dtype) == "c":
            return np.asarray(x + 1j * arrays.integers(-4, 5, shape), dtype)
        if kind(dtype) == "f":
            x = arrays.normal(size=shape) if self.chance(0.2) else x
            specials = arrays.choice([np.nan, np.inf, -np.inf], shape)
        else:
            x = (abs(x) if kind(dtype) == "u" else x).astype(dtype)
            specials = arrays.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
        is_special = arrays.random(shape) < self.root.share_of_specials
        return np.where(is_special, specials, x).astype(dtype)

    def define(self, sample):
        value = Value(np.asarray(sample))
        self.samples[value] = value.sample
        self.values.append(value)
        return value

    def parameter(self, array):
        self.root.parameters.append(self.define(array))
        return self.values[-1]

    def constant(self, array):
        array = np.asarray(array)
        value = self.emit(lambda: array, lambda: array)
        self.values.pop()  # Or much of the program would be folded away.
        return value

    def emit_many(self, in_numpy, in_jax, *operands):
        def as_arrays(known, *arrays):
            return [np.asarray(result) for result in in_numpy(known, *arrays)]

        samples = as_arrays(self.samples, *(value.sample for value in operands))
        require(all(self.has_room_for(sample.shape) for sample in samples))
        for value in operands:
            value.used = True
        self.steps.append(Step((as_arrays, in_jax), operands, list(map(self.define, samples))))
        return self.steps[-1].results

    def emit(self, in_numpy, in_jax, *operands):
        return self.emit_many(
            lambda _, *xs: [in_numpy(*xs)], lambda _, *xs: [in_jax(*xs)], *operands
        )[0]

    def recent(self, values):
        """Mostly one of the last, which makes chains, and at times an old one, which forks them."""
        if self.chance(0.25):
            return self.random.choice(values)
        return values[-1 - min(int(self.random.expovariate(1)), len(values) - 1)]

    def pick(self, kinds="biufc", min_rank=0):
        values = [x for x in self.values if x.kind in kinds and x.rank >= min_rank]
        if values and self.chance(0.95):
            return self.recent(values)
        return self.parameter(self.data(self.any_shape(min_rank), self.any_type(kinds)))

    def operand(self, shape, dtype, unlike=None):
        """A value of this type: an old one, a view of one, a constant or a new parameter."""
        shape = tuple(shape)
        require(self.has_room_for(shape))
        others = [x for x in self.values if x is not unlike or self.chance(0.2)]
        if (same := [x for x in others if x.shape == shape]) and self.chance(0.55):
            return self.convert(self.recent(same), dtype)
        if (filled := [x for x in self.values if x.size]) and self.chance(0.5):
            return self.convert(self.fit(self.recent(filled), shape), dtype)
        if self.chance(0.25):
            return self.broadcast(self.constant(self.data((), dtype)), shape, ())
        return (self.constant if self.chance(0.2) else self.parameter)(self.data(shape, dtype))

    def indices(self, shape, limit):
        """Mostly within [0, limit), and at times beyond both ends."""
        if self.chance(0.3):
            return self.operand(shape, I32)
        require(self.has_room_for(shape))
        margin = 2 * self.chance(0.4)
        array = self.root.arrays.integers(-margin, max(limit, 1) + margin, shape, I32)
        return (self.constant if self.chance(0.3) else self.parameter)(array)

    def convert(self, x, dtype):
        if x.dtype == dtype:
            return x
        if x.kind == "c":
            x = self.emit(*self.random.choice([(np.real, lax.real), (np.imag, lax.imag)]), x)

        def in_jax(x):
            # JAX itself converts a constant scalar, and does not saturate.
            if x.ndim == 0 and kind(x.dtype) == "f" and kind(dtype) in "iu":
                x = lax.optimization_barrier(x)
            return lax.convert_element_type(x, dtype)

        return self.emit(lambda x: convert_in_numpy(x, dtype), in_jax, x)

    def reshape(self, x, shape):
        return self.emit(lambda x: x.reshape(shape), lambda x: lax.reshape(x, shape), x)

    def transpose(self, x, order):
        return self.emit(lambda x: x.transpose(order), lambda x: lax.transpose(x, order), x)

    def broadcast(self, x, shape, axes):
        require(self.has_room_for(shape))
        new = tuple(axis for axis in range(len(shape)) if axis not in axes)
        return self.emit(
            lambda x: np.broadcast_to(np.expand_dims(x, new), shape),
            lambda x: lax.broadcast_in_dim(x, shape, axes),
            x,
        )

    def slice(self, x, starts, limits, strides=None):
        index = tuple(map(slice, starts, limits, strides or [1] * x.rank))
        return self.emit(lambda x: x[index], lambda x: lax.slice(x, starts, limits, strides), x)

    def pad(self, x, config):
        fill = self.constant(self.data((), x.dtype))
        return self.emit(
            lambda x, fill: pad_in_numpy(x, fill, config),
            lambda x, fill: lax.pad(x, fill, config),
            x,
            fill,
        )

    def fit(self, x, shape):
        """A view of `x`, which is not empty, with this shape."""
        if x.shape == shape:
            return x
        if sorted(x.shape) == sorted(shape) and self.chance(0.8):
            ranks = np.argsort(np.argsort(shape))
            return self.transpose(x, [int(axis) for axis in np.argsort(x.shape)[ranks]])
        if x.size == math.prod(shape):
            return self.reshape(x, shape)
        if x.rank > len(shape):
            kept = x.shape[: len(shape) - 1] if shape else ()
            x = self.reshape(x, (*kept, x.size // math.prod(kept)))
            return self.fit(self.fit(x, shape or (1,)), shape)
        axes = sorted(self.random.sample(range(len(shape)), x.rank))
        wanted = [shape[axis] for axis in axes]
        if any(have > want for have, want in zip(x.shape, wanted, strict=True)):
            sizes = list(map(min, x.shape, wanted))
            starts = [self.random.randint(0, a - b) for a, b in zip(x.shape, sizes, strict=True)]
            x = self.slice(x, starts, [a + b for a, b in zip(starts, sizes, strict=True)])
        gaps = [0 if have == 1 else want - have for have, want in zip(x.shape, wanted, strict=True)]
        if any(gaps):
            x = self.pad(x, [(low := self.random.randint(0, gap), gap - low, 0) for gap in gaps])
        return x if x.shape == shape else self.broadcast(x, shape, axes)
