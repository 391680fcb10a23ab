"""The delegate in the caller's process: nothing is lost against the bare plugin."""

import ctypes
import gc
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gpu import ONES, compute, finished, start
from jax.experimental import io_callback, topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import keel
from launches import fails, on_host


def on(*devices, spec=(), **options):
    return NamedSharding(Mesh(devices, "x"), PartitionSpec(*spec), **options)


def describe(mode):
    start(mode)
    device = jax.devices()[0]
    names = ("compute_capability", "core_count", "numa_node", "device_kind", "device_vendor")
    print([getattr(device, name, "missing") for name in names], sorted(device.memory_stats()))
    print(device.platform, device.client.platform_version, device.addressable_memories())
    print(jax._src.lib.xla_client.get_topology_for_devices([device]).fingerprint())
    compiled = jax.jit(lambda x: x.astype(jnp.int4)).lower(ONES).compile()
    print(
        compiled.output_formats,
        sorted(compiled.cost_analysis().items()),
        compiled.memory_analysis(),
    )
    print(compiled(ONES).format, jax.device_put(ONES.astype(jnp.int4)).format)
    print("version", jax._src.xla_bridge.backend_pjrt_c_api_version())


def test_looks_like_the_bare_plugin(run):
    bare = run(describe, "bare").stdout
    assert run(describe, "wrapped").stdout == bare
    assert (
        run(describe, "isolated").stdout.partition("version (")[0] == bare.partition("version (")[0]
    )


def use_the_variable():
    start("variable")
    assert jax.devices("gpu") == jax.devices("cuda") == jax.devices("keel") == jax.devices()
    assert jax.jit(lambda x: on_host(np.negative, x))(ONES).tolist() == [-1] * 8
    jax.lax.linalg.lu(np.eye(200, dtype=np.float32))[0].block_until_ready()
    driver, total = ctypes.CDLL("libcuda.so.1"), ctypes.c_size_t()
    driver.cuInit(0)
    driver.cuDeviceTotalMem_v2(ctypes.byref(total), 0)
    assert jax.devices()[0].memory_stats()["bytes_limit"] < 0.3 * total.value
    keel.shutdown()
    with fails("shut down"):
        finished()


@pytest.mark.parametrize("isolate", [0, 1])
def test_the_variable_does_what_wrap_does(run, isolate):
    run(use_the_variable, KEEL_DELEGATE_ISOLATE=isolate)


def work_on_the_last_card():
    start("wrapped")
    last, driver, context = jax.devices()[-1], ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    first = ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(first), 0)
    for callers in (first, ctypes.c_void_p()):
        driver.cuCtxSetCurrent(callers)
        held = [jax.device_put(ONES, last)]
        for step in (
            lambda held: held.append(jax.jit(jnp.sin).lower(held[0]).compile()),
            lambda held: held.append(held[1](held[0]).block_until_ready()),
            lambda held: (held.clear(), jax.clear_caches(), gc.collect()),
        ):
            step(held)
            driver.cuCtxGetCurrent(ctypes.byref(context))
            assert context.value == callers.value


def test_the_caller_keeps_its_context(run):
    run(work_on_the_last_card)


def miss_a_deadline_between_callbacks():
    calls = []

    def step(_, x):
        jax.debug.callback(lambda _: (calls.append(None), time.sleep(0.05)), x)
        return x * 2 + 1

    start("wrapped")
    loop = jax.jit(lambda x: jax.lax.fori_loop(0, 100, step, x)).lower(ONES).compile()
    with fails("DEADLINE_EXCEEDED"):
        loop(ONES).block_until_ready()
    calls_by_then = len(calls)
    del loop
    jax.clear_caches()
    gc.collect()
    keel.shutdown()
    assert len(calls) <= calls_by_then + 1 < 100


def test_a_deadline_stops_the_callbacks_of_its_launch(run):
    run(miss_a_deadline_between_callbacks, KEEL_EXECUTION_TIMEOUT="500ms")


def use_things_after_shutdown():
    start("wrapped")
    device = jax.devices()[0]
    pinned = jax.device_put(np.ones(1 << 20, np.float32), on(device, memory_kind="pinned_host"))
    view, array = np.asarray(pinned.block_until_ready()), finished()
    log = jax.jit(lambda: io_callback(lambda: None, None, ordered=True))
    log(), log()
    keel.shutdown()
    assert view.sum() == 1 << 20
    del view, pinned
    gc.collect()
    assert array.shape == (8,) and array.is_deleted() and array.sharding.memory_kind == "device"
    assert str(device.default_memory()) and device.device_kind
    with pytest.raises(RuntimeError, match="shut down"):
        device.get_stream_for_external_ready_events()


def test_views_tokens_and_extensions_outlive_a_shutdown(run):
    run(use_things_after_shutdown, MALLOC_PERTURB_=165)


def hand_over(address, rank):
    start("wrapped")
    jax.distributed.initialize(
        address, 2, rank, [0], "deactivate", coordinator_bind_address=address
    )
    source, target = map(on, jax.devices())
    shards = [jax.device_put(ONES, jax.local_devices()[0])] if rank == 0 else []
    there = jax.make_array_from_single_device_arrays((8,), source, shards, dtype=ONES.dtype)
    arrived = jax.device_put(there, target).block_until_ready()
    keel.shutdown()
    del there, arrived
    gc.collect()


def join_isolated(address, rank):
    start("isolated")
    jax.distributed.initialize(
        address, 2, rank, [0], "deactivate", coordinator_bind_address=address
    )
    assert [device.process_index for device in jax.devices()] == [0, 1]
    x = jax.make_array_from_process_local_data(on(*jax.devices(), spec="x"), ONES)
    assert jax.jit(jnp.sum)(x).block_until_ready().shape == ()


@pytest.mark.parametrize("body", [hand_over, join_isolated])
def test_two_processes(run, on_card, body):
    if on_card:
        pytest.skip("NCCL needs a card for each process")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda rank: run(body, address, rank, STAND_IN_ONE_CARD=1), (0, 1)))


def ask_for_what_the_vendor_allows(mode):
    start(mode)
    x = jax.device_put(ONES, on(*jax.devices(), spec="x"))
    jax.jit(lambda a, b: (a + b).astype(np.int8), donate_argnums=0)(x, x).block_until_ready()
    beyond_the_stated_limit = jax.devices()[0].memory_stats()["bytes_limit"] // 4 * 5 // 4
    jax.jit(lambda a: jnp.full(beyond_the_stated_limit, a))(1.0).block_until_ready()
    compiled = jax.jit(jnp.negative).lower(jax.ShapeDtypeStruct((1 << 36,), np.float32)).compile()
    assert compiled.memory_analysis().argument_size_in_bytes == 1 << 38


@pytest.mark.parametrize("mode", ["wrapped", "isolated"])
def test_refuses_nothing_that_the_vendor_runs(run, mode):
    run(ask_for_what_the_vendor_allows, mode, XLA_PYTHON_CLIENT_ALLOCATOR="cuda_async")


def compile_too_much_ahead_of_time():
    start("wrapped")
    card = topologies.get_topology_desc(platform="cuda", topology="1x1x1").devices[0]
    with fails("RESOURCE_EXHAUSTED"):
        huge = jax.ShapeDtypeStruct((1024,) * 5, np.float32, sharding=on(card))
        jax.jit(jnp.negative).lower(huge).compile()


def test_too_large_ahead_of_time(run):
    run(compile_too_much_ahead_of_time)


def compute_in(mode):
    start(mode)
    compute()


@pytest.mark.parametrize("mode", ["wrapped", "isolated"])
def test_values_are_right(run, on_card, mode):
    if not on_card:
        pytest.skip("the stand-in's kernels compute nothing")
    run(compute_in, mode)
