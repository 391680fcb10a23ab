"""Small programs that the runtime's tests share."""

import contextlib
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

MIB = 1 << 20
AXIS = "i"


def line():
    return Mesh(np.array(jax.devices()[:4]), (AXIS,))


def split(values):
    sharding = NamedSharding(line(), PartitionSpec(AXIS))
    return jax.device_put(np.asarray(values, np.float32), sharding)


def per_device(body, **options):
    spec = PartitionSpec(AXIS)
    mapped = jax.shard_map(body, mesh=line(), in_specs=spec, out_specs=spec, check_vma=False)
    return jax.jit(mapped, **options)


def total(x):
    return lax.psum(x, AXIS)


def on_host(callback, x):
    return jax.pure_callback(callback, jax.ShapeDtypeStruct(x.shape, x.dtype), x)


@jax.jit
def _until_two(x):
    return lax.while_loop(lambda value: value < 2, jnp.cos, x)


def endless():
    return _until_two(np.float32(0))


def endless_effects():
    def body(x):
        jax.debug.callback(lambda: None, ordered=True)
        return jnp.cos(x)

    return jax.jit(lambda x: lax.while_loop(lambda x: x < 2, body, x))(0.0)


@contextlib.contextmanager
def fails(pattern):
    """JAX raises one status as either type, depending on its dispatch path."""
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=pattern) as caught:
        yield caught


def wait_until(condition):
    give_up_at = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up_at
        time.sleep(0.005)


def bytes_in_use(device):
    return device.memory_stats()["bytes_in_use"]
