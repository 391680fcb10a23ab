"""Budgets, accounting and reuse."""

import resource

import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_array_equal

from launches import MIB, bytes_in_use, fails, per_device, split, total
from processes import in_new_process


def ramp(start, mib):
    return start + jnp.arange(mib * MIB // 4, dtype=jnp.float32)


@in_new_process(KEEL_NUM_DEVICES=2, KEEL_DEVICE_MEMORY="64MiB")
def test_stats_follow_buffers_to_the_byte():
    idle, used = jax.devices()
    x = jax.device_put(np.ones(MIB, np.uint8), used)
    y = jax.jit(lambda x: x + 1)(x).block_until_ready()
    assert (bytes_in_use(used), bytes_in_use(idle)) == (2 * MIB, 0)
    x.delete()
    del y
    stats = used.memory_stats()
    assert (stats["bytes_in_use"], stats["bytes_limit"]) == (0, 64 * MIB)
    assert stats["peak_bytes_in_use"] == 2 * MIB


@in_new_process(KEEL_NUM_DEVICES=4, KEEL_DEVICE_MEMORY="64MiB")
def test_one_full_device_refuses_the_launch_and_its_donations():
    ballast = jax.device_put(np.ones(48 * MIB, np.uint8), jax.devices()[2])
    program = per_device(lambda x: (x + 1, ramp(total(x), 32)), donate_argnums=0)
    x = split([1, 2, 3, 4])
    numbers = r"device 2: asked for 32.00 MiB.*48.00 MiB.* in use.*64.00 MiB.*f32\[8388608\]"
    with fails(f"RESOURCE_EXHAUSTED.*{numbers}"):
        program(x)
    with fails("RESOURCE_EXHAUSTED.*device 2"):
        jax.device_put(np.ones(32 * MIB, np.uint8), jax.devices()[2])
    del ballast
    assert_array_equal(program(x)[0], [2, 3, 4, 5])


@in_new_process(KEEL_DEVICE_MEMORY="40MiB")
def test_a_queue_of_launches_waits_for_memory():
    step = jax.jit(lambda x: x + 1)
    x = jnp.zeros(4 * MIB)
    for _ in range(50):
        x = step(x)
    assert float(x[-1]) == 50


def test_more_than_the_machine_has_is_refused():
    limit = jax.devices()[0].memory_stats()["bytes_limit"]
    rows = limit // (2 * MIB)
    halves = jax.jit(lambda x: [jnp.full((rows, MIB), x + i, jnp.uint8) for i in range(3)])
    with fails("RESOURCE_EXHAUSTED"):
        halves(np.uint8(1))


def test_a_warm_call_takes_no_page_faults():
    program = jax.jit(lambda x: ramp(x, 3))
    for _ in range(3):
        program(1.0).block_until_ready()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(10):
        program(1.0).block_until_ready()
    pages_of_one_result = 3 * MIB // resource.getpagesize()
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < pages_of_one_result


@in_new_process(KEEL_NUM_DEVICES=4)
def test_devices_share_a_result_that_a_collective_gives_to_all():
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("i",))
    rows, whole = jax.P("i"), jax.P()

    def on_each(function, given, made, **options):
        mapped = jax.shard_map(function, mesh=mesh, in_specs=given, out_specs=made, check_vma=False)
        return jax.jit(mapped, **options)

    x = np.arange(4 * MIB, dtype=np.int32).reshape(4, MIB)
    collectives = {
        lambda x: jax.lax.psum(x, "i"): x.sum(0, np.int32, keepdims=True),
        lambda x: jax.lax.all_gather(x, "i", tiled=True): x,
    }
    for collective, expected in collectives.items():
        result = on_each(collective, rows, rows)(x).block_until_ready()
        shards = [shard.data for shard in result.addressable_shards]
        assert len({shard.unsafe_buffer_pointer() for shard in shards}) == 1
        assert all(bytes_in_use(device) >= expected.nbytes for device in jax.devices())

        assert_array_equal(jax.jit(lambda x: x + 1, donate_argnums=0)(shards[1]), expected + 1)
        shards[0].delete()
        assert bytes_in_use(jax.devices()[0]) < expected.nbytes
        on_each(collective, rows, whole)(-x).block_until_ready()
        assert_array_equal(shards[2], expected)

        add_index = on_each(lambda x: x + jax.lax.axis_index("i"), rows, rows, donate_argnums=0)
        changed = add_index(on_each(collective, rows, rows)(x))
        assert_array_equal(changed, np.concatenate([expected + i for i in range(4)]))
        del result, shards, changed
