"""The kinds of step without a region. Each adds to a draft, or raises Refused."""

import itertools
import math
import string
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from random_programs.draft import BOOL, I32, kind, pad_in_numpy, require


def exactly(function, *arrays):
    """Applies a sum of products, if no order of its terms would round."""
    dtype = arrays[0].dtype
    if kind(dtype) in "iu":
        return np.asarray(function(*arrays)).astype(dtype)
    wide = [x.astype(complex if kind(dtype) == "c" else float) for x in arrays]
    require(kind(dtype) != "c" or all(np.isfinite(x).all() for x in wide))
    require(all(np.array_equal(x, np.round(x), equal_nan=True) for x in wide))
    sizes = [np.where(np.isfinite(x), abs(x.real) + abs(x.imag), 0) for x in wide]
    require(np.max(function(*sizes), initial=0) <= 2 ** (jnp.finfo(dtype).nmant + 1))
    return np.asarray(function(*wide)).astype(dtype)


def divide(x, y):
    if kind(x.dtype) == "f":
        return x / abs(y)  # The sign of a zero may differ, and must not become that of infinity.
    divisor = np.where(y == 0, 1, y).astype(y.dtype)
    return np.where(y == 0, ~x.dtype.type(0), (x - np.fmod(x, divisor)) // divisor)


def shift_left(x, y):
    return np.where((y < 0) | (y >= 8 * x.itemsize), 0, x << y).astype(x.dtype)


UNARY = [
    ("ifc", np.negative, lax.neg),
    ("if", np.abs, lax.abs),
    ("if", np.sign, lax.sign),
    ("f", np.floor, lax.floor),
    ("f", np.ceil, lax.ceil),
    ("f", np.sqrt, lax.sqrt),
    ("f", np.rint, partial(lax.round, rounding_method=lax.RoundingMethod.TO_NEAREST_EVEN)),
    ("f", np.isfinite, lax.is_finite),
    ("iuf", lambda x: x * x, lax.square),
    ("biu", np.invert, lax.bitwise_not),
    ("biufc", lambda x: x, lax.optimization_barrier),
]
BINARY = [
    *[("iufc", np.add, lax.add), ("iufc", np.subtract, lax.sub), ("iuf", np.multiply, lax.mul)] * 3,
    ("iuf", np.maximum, lax.max),
    ("iuf", np.minimum, lax.min),
    ("f", divide, lambda x, y: lax.div(x, lax.abs(y))),
    ("iu", divide, lax.div),
    ("iu", lambda x, y: np.where(y == 0, x, np.fmod(x, y)), lax.rem),
    ("iu", shift_left, lax.shift_left),
    ("biu", np.bitwise_and, lax.bitwise_and),
    ("biu", np.bitwise_or, lax.bitwise_or),
    ("biu", np.bitwise_xor, lax.bitwise_xor),
]
COMPARISONS = [
    (np.less, lax.lt),
    (np.less_equal, lax.le),
    (np.greater, lax.gt),
    (np.equal, lax.eq),
    (np.not_equal, lax.ne),
]


def unary(d):
    x = d.pick()
    return d.emit(*d.random.choice([row[1:] for row in UNARY if x.kind in row[0]]), x)


def binary(d, x=None, y=None):
    x = x or d.pick()
    pair = [x, y or d.operand(x.shape, x.dtype, unlike=x)]
    d.random.shuffle(pair)
    return d.emit(*d.random.choice([row[1:] for row in BINARY if x.kind in row[0]]), *pair)


def select(d):
    x = d.pick("iuf")
    y = d.operand(x.shape, x.dtype, unlike=x)
    if d.chance(0.6):
        mask = d.emit(*d.random.choice(COMPARISONS), x, y)
    else:
        mask = d.operand(x.shape if d.chance(0.8) else (), BOOL)
    return d.emit(
        np.where, lax.select, mask, x if d.chance(0.5) else d.operand(x.shape, x.dtype), y
    )


def convert(d):
    return d.convert(d.pick(), d.any_type())


def iota(d):
    x = d.pick("iuf", min_rank=1)
    axis = d.any_axis(x)
    counts = np.indices(x.shape, I32)[axis]
    value = d.emit(lambda: counts, lambda: lax.broadcasted_iota(I32, x.shape, axis))
    return binary(d, x, d.convert(value, x.dtype))


def reshape(d):
    x = d.pick()
    shape, rest = [], x.size
    for _ in range(d.random.randrange(4)):
        sizes = [n for n in (1, 2, 3, 4, *x.shape, *d.root.sizes) if n and rest % n == 0]
        shape.append(d.random.choice(sizes))
        rest //= shape[-1]
    shape.insert(d.random.randint(0, len(shape)), rest)
    return d.reshape(x, tuple(shape))


def transpose(d):
    x = d.pick(min_rank=2)
    return d.transpose(x, d.permutation(x.rank))


def reverse(d):
    x = d.pick(min_rank=1)
    axes = tuple({d.any_axis(x), d.any_axis(x)})
    return d.emit(lambda x: np.flip(x, axes), lambda x: lax.rev(x, axes), x)


def broadcast(d):
    x = d.pick()
    require(x.rank < 6)
    new = d.random.randint(0, x.rank)
    shape = (*x.shape[:new], d.any_size(), *x.shape[new:])
    return d.broadcast(x, shape, [axis for axis in range(len(shape)) if axis != new])


def static_slice(d):
    x = d.pick(min_rank=1)
    starts = [d.random.randint(0, n // 2) * d.chance(0.5) for n in x.shape]
    limits = [n - d.random.randint(0, n // 3) * d.chance(0.5) for n in x.shape]
    return d.slice(x, starts, limits, d.random.choices([1, 1, 1, 2, 3], k=x.rank))


def pad(d):
    x = d.pick(min_rank=1)
    edges = partial(d.random.choices, [0, 0, 0, 1, 1, 2, 5, -1], k=2)
    return d.pad(x, [(*edges(), d.random.choice([0, 0, 0, 0, 1, 2])) for _ in x.shape])


def with_size(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


def slice_in_dim(d, x, axis, start, limit):
    return d.slice(x, with_size((0,) * x.rank, axis, start), with_size(x.shape, axis, limit))


def join(d, parts, axis):
    return d.emit(
        lambda *xs: np.concatenate(xs, axis), lambda *xs: lax.concatenate(xs, axis), *parts
    )


def concatenate(d):
    x = d.pick(min_rank=1)
    axis = d.any_axis(x)
    sizes = [d.any_size() for _ in range(d.random.choice([1, 1, 2, 5]))]
    parts = [x, *(d.operand(with_size(x.shape, axis, n), x.dtype) for n in sizes)]
    d.random.shuffle(parts)
    return join(d, parts, axis)


def roll(d, x=None):
    x = x or d.pick(min_rank=1)
    axis = d.any_axis(x)
    size = x.shape[axis]
    cut = d.random.choice([min(1, size), max(size - 1, 0), d.random.randint(0, size)])
    return join(d, [slice_in_dim(d, x, axis, cut, size), slice_in_dim(d, x, axis, 0, cut)], axis)


def window_at(shape, sizes, starts):
    starts = [min(max(int(s), 0), n - w) for s, n, w in zip(starts, shape, sizes, strict=True)]
    return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))


def any_window(d, x):
    if d.chance(0.5):
        return with_size(x.shape, axis := d.any_axis(x), min(1, x.shape[axis]))
    return tuple(d.random.choice([n, d.random.randint(min(n, 1), n)]) for n in x.shape)


def any_starts(d, x, sizes):
    counters = [value for value in d.values if value.shape == () and value.dtype == I32]
    starts = []
    for size, window in zip(x.shape, sizes, strict=True):
        if size == window:
            starts.append(d.constant(np.int32(0)))
        elif counters and d.chance(0.6):
            starts.append(d.recent(counters))
        else:
            starts.append(d.indices((), size))
    return starts


def dynamic_slice(d, x=None, sizes=None):
    x = x or d.pick(min_rank=1)
    sizes = sizes or any_window(d, x)
    return d.emit(
        lambda x, *starts: x[window_at(x.shape, sizes, starts)],
        lambda x, *starts: lax.dynamic_slice(x, starts, sizes, allow_negative_indices=False),
        x,
        *any_starts(d, x, sizes),
    )


def update_slice(d, x=None):
    """The update often comes from the array itself, which an update in place must survive."""

    def in_numpy(x, update, *starts):
        x = x.copy()
        x[window_at(x.shape, update.shape, starts)] = update
        return x

    def in_jax(x, update, *starts):
        return lax.dynamic_update_slice(x, update, starts, allow_negative_indices=False)

    x = x or d.pick(min_rank=1)
    require(x.rank)
    sizes = any_window(d, x)
    starts = None
    if d.chance(0.35):
        update = dynamic_slice(d, x, sizes)
        starts = d.steps[-1].operands[1:] if d.chance(0.5) else None
    else:
        update = d.fit(x, sizes) if x.size and d.chance(0.4) else d.operand(sizes, x.dtype)
    if d.chance(0.5):
        update = binary(d, update)
    return d.emit(in_numpy, in_jax, x, update, *(starts or any_starts(d, x, sizes)))


def any_index(d, x):
    """Returns arrays of indices for neighbouring axes, and a function that makes them an index."""
    require(x.size)
    first = d.any_axis(x)
    sizes = x.shape[first : first + d.random.choice([1, 1, 2])]
    shape = tuple(d.any_size() for _ in range(d.random.choice([0, 1, 1, 1, 2])))
    require(math.prod(shape) * x.size // math.prod(sizes) <= d.root.max_elements)
    arrays = [d.indices(shape, size) for size in sizes]
    return arrays, sizes, lambda arrays: (*[slice(None)] * first, *arrays)


def gather(d):
    x = d.pick(min_rank=1)
    arrays, sizes, index = any_index(d, x)
    return d.emit(
        lambda x, *arrays: x[index([i.clip(0, n - 1) for i, n in zip(arrays, sizes, strict=True)])],
        lambda x, *arrays: (
            jnp.asarray(x).at[index(arrays)].get(mode="clip", wrap_negative_indices=False)
        ),
        x,
        *arrays,
    )


def gather_windows(d):
    """From one array, or with a batching dimension from each of its rows."""

    def in_numpy(x, starts):
        sources = x if batched else [x] * len(starts)
        pairs = zip(sources, starts, strict=True)
        return np.stack([row[window_at(row.shape, sizes, start)] for row, start in pairs])

    def in_jax(x, starts):
        def one(x, start):
            return lax.dynamic_slice(x, list(start), sizes, allow_negative_indices=False)

        return jax.vmap(one, (0 if batched else None, 0))(x, jnp.asarray(starts))

    x = d.pick(min_rank=1)
    require(x.size)
    batched = x.rank > 1 and d.chance(0.5)
    shape = x.shape[batched:]
    sizes = [d.random.choice([1, n, d.random.randint(1, n)]) for n in shape]
    count = x.shape[0] if batched else d.any_size()
    require(0 < count <= 1024 and count * math.prod(sizes) <= d.root.max_elements)
    return d.emit(in_numpy, in_jax, x, d.indices((count, len(shape)), max(shape)))


def scatter(d, x=None):
    def in_numpy(x, updates, *arrays):
        # What is out of range lands in a margin, which is then cut off.
        inside = [(i >= 0) & (i < n) for i, n in zip(arrays, sizes, strict=True)]
        places = index([np.where(*triple) for triple in zip(inside, arrays, sizes, strict=True)])

        def apply(ufunc, x, updates):
            grown = np.pad(
                x, [(0, int(first <= axis < first + len(sizes))) for axis in range(x.ndim)]
            )
            grown.__setitem__(places, updates) if ufunc is None else ufunc.at(
                grown, places, updates
            )
            return grown[tuple(map(slice, x.shape))]

        if method == "add":
            return exactly(partial(apply, np.add), x, updates)
        if method == "set":  # Either of two updates to one place may win.
            require(apply(np.add, np.zeros(x.shape), np.ones(updates.shape)).max() <= 1)
        ufuncs = {"set": None, "max": np.maximum, "min": np.minimum, "multiply": np.multiply}
        return apply(ufuncs[method], x, updates)

    def in_jax(x, updates, *arrays):
        update = getattr(jnp.asarray(x).at[index(arrays)], method)
        return update(updates, mode="drop", wrap_negative_indices=False)

    x = x or d.pick(min_rank=1)
    methods = {"set": "biufc", "add": "iufc", "max": "biuf", "min": "biuf", "multiply": "iu"}
    method = d.random.choice([name for name, kinds in methods.items() if x.kind in kinds])
    arrays, sizes, index = any_index(d, x)
    first = len(index([]))
    shape = x.sample[index([np.zeros(i.shape, int) for i in arrays])].shape
    return d.emit(in_numpy, in_jax, x, d.operand(shape, x.dtype), *arrays)


def comparable(x):
    return x.astype(float) if kind(x.dtype) == "f" else x


def shifted_views(x, window, strides, dilations):
    """For each offset in a window: the offset, and the element there in every window."""
    rows = list(zip(x.shape, window, strides, dilations, strict=True))
    counts = [(n - (w - 1) * dilation - 1) // stride + 1 for n, w, stride, dilation in rows]
    require(min(counts) > 0)
    for offset in itertools.product(*map(range, window)):
        view = x[
            tuple(slice(o * row[3], None, row[2]) for o, row in zip(offset, rows, strict=True))
        ]
        yield offset, view[tuple(map(slice, counts))]


def any_geometry(d, rank):
    """Window sizes, strides, padding, and the dilations of the input and of the window."""
    mostly_one = partial(d.random.choices, [1, 1, 1, 1, 2], k=rank)
    padding = [tuple(d.random.choices([0, 0, 1, 2], k=2)) for _ in range(rank)]
    return d.random.choices([1, 2, 3, 3], k=rank), mostly_one(), padding, mostly_one(), mostly_one()


def convolve(d):
    def in_numpy(x, kernel):
        require(np.isfinite(kernel).all())  # Padding times infinity may or may not be computed.
        config = [(*edges, gap - 1) for edges, gap in zip(padding, spread, strict=True)]
        x = pad_in_numpy(x.transpose(layout), 0, [(0, 0, 0)] * 2 + config)
        total = 0
        for offset, view in shifted_views(
            x, *([1, 1, *row] for row in (window, strides, dilations))
        ):
            grouped = view.reshape(len(view), groups, -1, *view.shape[2:])
            weights = kernel[:, :, *offset[2:]].reshape(groups, -1, kernel.shape[1])
            total = total + np.einsum("ngi...,goi->ngo...", grouped, weights)
        return total.reshape(len(x), -1, *total.shape[3:]).transpose(np.argsort(layout))

    def in_jax(x, kernel):
        numbers = lax.ConvDimensionNumbers(layout, tuple(range(x.ndim)), layout)
        return lax.conv_general_dilated(
            x, kernel, strides, padding, spread, dilations, numbers, groups
        )

    x = d.pick("if", min_rank=3)
    require(x.rank <= 4 and 0 < x.size <= 30_000)
    layout = tuple(d.permutation(x.rank))
    features = x.shape[layout[1]]
    groups = d.random.choice([n for n in (1, 1, 1, 2, features) if features % n == 0])
    window, strides, padding, spread, dilations = any_geometry(d, x.rank - 2)
    outputs = groups * d.random.choice([1, 2, 3, 17])
    require(x.size // features * outputs <= d.root.max_elements)
    kernel = d.operand((outputs, features // groups, *window), x.dtype)
    return d.emit(partial(exactly, in_numpy), in_jax, x, kernel)


def dot(d):
    x = d.pick("iufc", min_rank=1)
    axes = d.permutation(x.rank)
    summed = axes[: d.random.choice([1, 1, 1, 1, 2, 0])]
    batch = axes[len(summed) :][: d.random.choice([0, 0, 1, 2])]
    new = list(range(x.rank, x.rank + d.random.choice([0, 1, 1, 1, 2])))
    sizes = [*x.shape, *(d.any_size() for _ in new)]
    right = d.random.sample(summed + batch + new, len(summed + batch + new))
    result = batch + [axis for axis in range(x.rank) if axis not in summed + batch]
    result += [axis for axis in right if axis in new]
    require(math.prod(sizes) <= 10 * d.root.max_elements + 300_000 and len(result) <= 6)
    require(math.prod(sizes[axis] for axis in result) <= d.root.max_elements)
    left, right_name, result_name = (
        "".join(string.ascii_letters[axis] for axis in side)
        for side in (range(x.rank), right, result)
    )
    numbers = [(side, [right.index(axis) for axis in side]) for side in (summed, batch)]
    return d.emit(
        partial(exactly, partial(np.einsum, f"{left},{right_name}->{result_name}")),
        lambda x, y: lax.dot_general(x, y, numbers),
        x,
        d.operand([sizes[axis] for axis in right], x.dtype),
    )


def sort(d):
    def in_numpy(_, *arrays):
        order = np.argsort(comparable(arrays[0]), axis, kind="stable")
        return [np.take_along_axis(x, order, axis) for x in arrays]

    x = d.pick("biuf", min_rank=1)
    axis = d.any_axis(x)
    others = [d.operand(x.shape, d.any_type(), unlike=x) for _ in range(d.random.randrange(2))]
    return d.emit_many(in_numpy, lambda _, *arrays: lax.sort(arrays, axis), x, *others)


def top_k(d):
    def in_numpy(_, x):
        order = np.argsort(~x, kind="stable")[..., :count]
        return np.take_along_axis(x, order, -1), order.astype(I32)

    x = d.pick("iu", min_rank=1)
    count = min(d.random.choice([1, 2, 5, 40]), x.shape[-1])
    return d.emit_many(in_numpy, lambda _, x: lax.top_k(x, count), x)


WEIGHTS = {binary: 20, unary: 6, select: 5, convert: 3, iota: 2}
WEIGHTS |= {reshape: 5, transpose: 5, reverse: 2, broadcast: 3, static_slice: 4, pad: 3}
WEIGHTS |= {concatenate: 3, roll: 2, dynamic_slice: 3, update_slice: 6}
WEIGHTS |= {gather: 3, gather_windows: 2, scatter: 5, sort: 1, top_k: 1}
WEIGHTS |= {convolve: 2, dot: 6}
