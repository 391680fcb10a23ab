"""Draws programs with meshes and shardings. All values are small integers, so results are exact."""

import functools
import math
import random

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

SIZES = [1, 2, 3, 4, 4, 5, 6, 8, 8, 8, 12, 16, 24]
MESH_SHAPES = [
    [(2,)],
    [(4,), (2, 2), (1, 4)],
    [(6,), (2, 3), (3, 2)],
    [(8,), (2, 4), (4, 2), (2, 2, 2)],
    [(8,), (2, 4), (4, 2), (2, 2, 2)],
]
MAX_ELEMENTS = 1 << 14


def small(x):
    return lax.rem(x, jnp.asarray(7, x.dtype))


class Program:
    """One seed gives one program. `run` traces it with or without its shardings."""

    def __init__(self, seed):
        self.seed = seed
        self.rng = random.Random(seed)
        shapes = self.rng.choice(MESH_SHAPES)
        devices = np.array(self.rng.sample(jax.devices()[:8], shapes[0][0]))
        self.meshes = [Mesh(devices.reshape(s), tuple("abc"[: len(s)])) for s in shapes]
        self.rng.shuffle(self.meshes)
        dtype = self.rng.choice([np.float32, np.int32])
        self.inputs = [self.numbers(self.shape()).astype(dtype) for _ in range(2)]
        self.shardings = [self.sharding(x.shape, even=True) for x in self.inputs]
        self.sharded = False

    def run(self, sharded):
        self.sharded = sharded
        inputs = jax.device_put(self.inputs, self.shardings) if sharded else self.inputs
        return jax.jit(lambda *values: self.trace(list(values)))(*inputs)

    def trace(self, values):
        self.rng = random.Random(f"body {self.seed}")
        for _ in range(self.rng.randint(2, 7)):
            x = self.rng.choice([*values, values[-1], values[-1]])
            y = self.rng.choice(STEPS)(self, x)
            if 0 < y.size <= MAX_ELEMENTS and 1 <= y.ndim <= 4:
                values.append(self.maybe_constrain(y.astype(x.dtype)))
        return values[2:]

    def shape(self):
        return tuple(self.rng.choice(SIZES) for _ in range(self.rng.randint(1, 3)))

    def numbers(self, shape, low=-5, high=6):
        return np.random.default_rng(self.rng.getrandbits(32)).integers(low, high, shape, np.int32)

    def axis(self, x):
        return self.rng.randrange(x.ndim)

    def sharding(self, shape, even, mesh=None):
        mesh = mesh or (self.meshes[0] if self.rng.random() < 0.8 else self.rng.choice(self.meshes))
        spec = [[] for _ in shape]
        for name in self.rng.sample(mesh.axis_names, len(mesh.axis_names)):
            dims = [
                d
                for d, size in enumerate(shape)
                if not even or size % math.prod(mesh.shape[n] for n in [*spec[d], name]) == 0
            ]
            if dims and self.rng.random() < 0.8:
                spec[self.rng.choice(dims)].append(name)
        return NamedSharding(mesh, P(*(tuple(names) or None for names in spec)))

    def maybe_constrain(self, x, chance=0.4):
        if self.rng.random() >= chance:
            return x
        sharding = self.sharding(x.shape, even=self.rng.random() < 0.8)
        return lax.with_sharding_constraint(x, sharding) if self.sharded else x

    def operand(self, shape, dtype, low=-5, high=6):
        return self.maybe_constrain(jnp.asarray(self.numbers(shape, low, high), dtype), 0.7)


def elementwise(p, x):
    y = p.operand(x.shape, x.dtype)
    return jnp.where(x > y, x - y, small(x * y))


def add_iota(p, x):
    return x + lax.broadcasted_iota(x.dtype, x.shape, p.axis(x))


def add_random(p, x):
    return x + (jax.random.bits(jax.random.key(p.seed), x.shape) % 5).astype(x.dtype)


def broadcast(p, x):
    axis = p.rng.randint(0, x.ndim)
    shape = (*x.shape[:axis], p.rng.choice(SIZES), *x.shape[axis:])
    return jnp.broadcast_to(jnp.expand_dims(x, axis), shape)


def reshape(p, x):
    shape, left = [], x.size
    for _ in range(p.rng.randint(0, 2)):
        shape.append(p.rng.choice([n for n in range(1, 49) if left % n == 0]))
        left //= shape[-1]
    return x.reshape(*shape, left)


def transpose(p, x):
    return x.transpose(p.rng.sample(range(x.ndim), x.ndim))


def reverse(p, x):
    return lax.rev(x, p.rng.sample(range(x.ndim), p.rng.randint(1, x.ndim)))


def reduce(p, x):
    axes = p.rng.sample(range(x.ndim), p.rng.randint(1, x.ndim))
    function = p.rng.choice([jnp.sum, jnp.max, jnp.min, jnp.any, jnp.all])
    return small(jnp.atleast_1d(function(x, axes)).astype(x.dtype))


def argmax(p, x):
    return jnp.argmax(x, p.axis(x), keepdims=True)


def dot(p, x):
    axes = p.rng.sample(range(x.ndim), p.rng.randint(1, x.ndim))
    split = p.rng.randint(0, len(axes) - 1)
    y = p.operand((*(x.shape[a] for a in axes), p.rng.choice(SIZES)), x.dtype)
    own = list(range(len(axes)))
    return small(lax.dot_general(x, y, ((axes[split:], own[split:]), (axes[:split], own[:split]))))


def draw_convolution(p, x):
    """Returns a function of an input and a kernel, and both."""
    x = x.reshape(x.shape[0], -1, x.shape[-1]) if x.ndim > 1 else x[None, :, None]
    counts = {"feature_group_count": 1, "batch_group_count": 1}
    name, size = p.rng.choice(list(zip(counts, [x.shape[2], x.shape[0]], strict=True)))
    groups = counts[name] = p.rng.choice([n for n in (1, 1, 2, 4, size) if size % n == 0])
    features = x.shape[2] // counts["feature_group_count"]
    kernel = p.operand((p.rng.randint(1, 4), features, groups * p.rng.choice([1, 2, 4])), x.dtype)
    function = functools.partial(
        lax.conv_general_dilated,
        window_strides=[p.rng.randint(1, 2)],
        padding=p.rng.choice(
            ["SAME", "SAME", "VALID", [(p.rng.randint(0, 4), p.rng.randint(3, 4))]]
        ),
        rhs_dilation=[p.rng.randint(1, 2)],
        dimension_numbers=("NWC", "WIO", "NWC"),
        **counts,
    )
    return function, x, kernel


def convolve(p, x):
    function, *operands = draw_convolution(p, x)
    return small(function(*operands))


def pull_back(p, function, *operands):
    y, backward = jax.vjp(function, *(x.astype(np.float32) for x in operands))
    return small(p.rng.choice(backward(p.operand(y.shape, y.dtype))))


def convolution_gradient(p, x):
    return pull_back(p, *draw_convolution(p, x))


def pool_gradient(p, x):
    return pull_back(p, functools.partial(pool, p), x)


def transform(p, x):
    """There and back, which with the conjugate between them mirrors the array."""
    axes = range(max(x.ndim - p.rng.randint(1, 3), 0), x.ndim)
    shape = [x.shape[axis] for axis in axes]
    forth, back = p.rng.choice([(jnp.fft.fftn, jnp.fft.ifftn), (jnp.fft.rfftn, jnp.fft.irfftn)])
    spectrum = p.maybe_constrain(forth(small(x), axes=axes).conj())
    return jnp.round(back(spectrum, shape, axes).real)


def pool(p, x):
    window, strides = ([p.rng.randint(1, top) for _ in x.shape] for top in (3, 2))
    lowest = np.array(-np.inf if x.dtype == np.float32 else np.iinfo(np.int32).min, x.dtype)
    return lax.reduce_window(x, lowest, lax.max, window, strides, p.rng.choice(["SAME", "VALID"]))


def cumulate(p, x):
    return small(jnp.cumsum(x, p.axis(x)))


def static_slice(p, x):
    axis = p.axis(x)
    start = p.rng.randint(0, x.shape[axis] // 2)
    limit = max(start + 1, x.shape[axis] - p.rng.choice([0, start]))
    return lax.slice_in_dim(x, start, limit, p.rng.choice([1, 1, 2]), axis)


def pad(p, x):
    config = [(0, 0, 0)] * x.ndim
    low, total = p.rng.randint(-1, 4), p.rng.choice([0, 1, 2, 4, 8])
    config[p.axis(x)] = (low, total - low, p.rng.choice([0, 0, 0, 1]))
    return lax.pad(x, np.array(3, x.dtype), config)


def concatenate(p, x):
    return jnp.concatenate([x, p.operand(x.shape, x.dtype)], p.axis(x))


def sort(p, x):
    return p.rng.choice([jnp.sort, jnp.argsort])(x, p.axis(x))


def draw_box(p, x):
    sizes = [p.rng.choice([1, n, n, p.rng.randint(1, n)]) for n in x.shape]
    return sizes, [jnp.asarray(p.rng.randint(0, n + 1)) for n in x.shape]


def dynamic_slice(p, x):
    sizes, starts = draw_box(p, x)
    return lax.dynamic_slice(x, starts, sizes)


def dynamic_update(p, x):
    sizes, starts = draw_box(p, x)
    return lax.dynamic_update_slice(x, p.operand(sizes, x.dtype), starts)


def draw_indexes(p, x):
    shape = (p.rng.choice(SIZES),)
    indexed = p.rng.sample(range(x.ndim), p.rng.randint(1, x.ndim))
    return tuple(
        p.operand(shape, np.int32, -n - 1, n + 2) if d in indexed else slice(None)
        for d, n in enumerate(x.shape)
    )


def gather(p, x):
    return x.at[draw_indexes(p, x)].get(mode=p.rng.choice(["clip", "fill"]), fill_value=2)


def gather_in_batches(p, x):
    axis = p.axis(x)
    return jnp.take_along_axis(x, p.operand(x.shape, np.int32, 0, x.shape[axis]), axis)


def scatter(p, x):
    indexes = draw_indexes(p, x)
    updates = p.operand(x[indexes].shape, x.dtype)
    kind = p.rng.choice(["add", "add", "max", "set"])
    # With repeated indexes, only equal updates make `set` deterministic.
    return getattr(x.at[indexes], kind)(4 if kind == "set" else updates, mode="drop")


def scan(p, x):
    def step(carry, row):
        carry = small(carry + row)
        return (p.maybe_constrain(carry) if row.ndim else carry), carry * 2

    return lax.scan(step, jnp.zeros(x.shape[1:], x.dtype), x)[1]


def branch(p, x):
    return lax.cond(x.sum() > 0, lambda: p.maybe_constrain(x + 1), lambda: reverse(p, x))


def manual(p, x):
    """Each shard gets the sum of all shards added, over some or all of the mesh's axes."""
    mesh = p.meshes[0]
    name, axis = p.rng.choice(mesh.axis_names), p.axis(x)
    count = mesh.shape[name]
    names = p.rng.choice([{name}, set(mesh.axis_names)])
    if x.shape[axis] % count:
        return x
    if not p.sharded:
        return small(x + jnp.concatenate([sum(jnp.split(x, count, axis))] * count, axis))
    spec = P(*[None] * axis, name)
    return jax.shard_map(
        lambda v: small(v + lax.psum(v, name)),
        mesh=mesh,
        in_specs=spec,
        out_specs=spec,
        axis_names=names,
    )(x)


STEPS = [
    *(elementwise, add_iota, add_random, broadcast, reshape, reshape, transpose, reverse),
    *(reduce, argmax, dot, dot, convolve, pool, cumulate, static_slice, pad, concatenate, sort),
    *(dynamic_slice, dynamic_update, gather, gather_in_batches, scatter, scan, branch, manual),
    *(convolution_gradient, convolution_gradient, pool_gradient, pool_gradient, transform),
]
