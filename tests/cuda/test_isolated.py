"""The plugin in a process of its own: whatever it does, the program goes on."""

import os
import signal
import threading
from pathlib import Path

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pytest
from gpu import ON_STAND_IN, ONES, double, finished, kernels, never_ending, start
from jax.experimental import io_callback
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.testing import assert_array_equal

import keel
from children import is_running, the_child
from launches import fails, on_host, wait_until


def survive(cause, behaviour="hang", meanwhile=lambda: None):
    """The fault is an error, arrays that it took say so, and the same function runs again."""
    held = finished()
    timer = threading.Timer(3, meanwhile)
    timer.start()
    with kernels(behaviour), fails(cause):
        never_ending().block_until_ready()
    timer.cancel()
    with fails(f"DATA_LOSS.*{cause}"):
        double(held)
    finished()


def crash():
    start("isolated")
    for fatal, behaviour in ((signal.SIGSEGV, "segfault"), *[(signal.SIGABRT, "abort")] * 2):
        survive(fatal.name, behaviour, lambda fatal=fatal: os.kill(the_child(), fatal))


def test_the_vendor_crashes(run):
    run(crash)


def double_unless_negative(x):
    # Importing Mosaic sets the variables by which the plugin finds its library.
    from jax.experimental import pallas
    from jax.experimental.pallas import mosaic_gpu

    def kernel(given, out):
        pallas.debug_check(given[0] >= 0, "the first element is negative")
        out[...] = given[...] * 2

    return jax.jit(mosaic_gpu.kernel(kernel, out_type=jax.ShapeDtypeStruct(x.shape, x.dtype)))(x)


def fault_on_the_card(behaviour):
    start("isolated")
    for _ in range(2):
        held, x = finished(), np.ones(128, np.float32)
        assert ON_STAND_IN or double_unless_negative(x).tolist() == [2] * 128
        with kernels(behaviour), fails("ABORTED: card 0 has reported CUDA_ERROR_"):
            (double if ON_STAND_IN else double_unless_negative)(-x).block_until_ready()
        with fails("DATA_LOSS.*CUDA_ERROR_"):
            double(held)
    finished()


@pytest.mark.parametrize("behaviour", ["assert", "late_assert"])
def test_a_kernel_faults(run, behaviour):
    run(fault_on_the_card, behaviour, JAX_PALLAS_ENABLE_DEBUG_CHECKS=1)


def hang(is_cancelled):
    start("isolated")
    survive(*("CANCELLED", "hang", keel.cancel) if is_cancelled else ("DEADLINE_EXCEEDED",))


def test_an_endless_kernel_meets_its_deadline(run):
    run(hang, False, KEEL_EXECUTION_TIMEOUT="2s", KEEL_COMPILE_TIMEOUT="1m")


def test_an_endless_kernel_is_cancelled(run):
    run(hang, True)


def be_killed():
    start("isolated")
    finished()
    with kernels("hang"):
        running = never_ending()
        print(the_child(), running.shape, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)


def test_the_vendor_ends_when_the_program_is_killed(run):
    child = int(run(be_killed, check=False).stdout.split()[0])
    wait_until(lambda: not is_running(child))


def cross_over():
    start("isolated")
    values = np.arange(1 << 22, dtype=np.float32)
    there = jax.device_put(jax.device_put(values), jax.devices()[-1])
    assert_array_equal(jax.jit(lambda x: on_host(np.negative, x))(there), -values)
    seen = []
    log = jax.jit(lambda x: io_callback(lambda y: seen.append(int(y)), None, x, ordered=True))
    for step in range(5):
        log(step)
    jax.effects_barrier()
    assert seen == list(range(5))
    pivots = jax.lax.linalg.lu(np.eye(200, dtype=np.float32))[1].block_until_ready()
    assert ON_STAND_IN or jnp.array_equal(pivots, np.arange(200))
    assert "_solver" in Path(f"/proc/{the_child()}/maps").read_text()
    assert "xla_cuda_plugin" not in Path("/proc/self/maps").read_text()


def test_transfers_callbacks_and_cusolver_cross_over(run):
    run(cross_over)


def partition_by_own_rule(mode):
    start(mode)
    shards = []

    def partition(mesh, operands, result):
        def on_one_device(x):
            shards.append(x.shape)
            return x

        return mesh, on_one_device, result.sharding, (operands[0].sharding,)

    same = custom_partitioning(lambda x: x)
    same.def_partition(partition, sharding_rule="i -> i")
    x = jax.device_put(ONES, NamedSharding(Mesh(jax.devices(), "x"), PartitionSpec("x")))
    assert jax.jit(same)(x).tolist() == [1] * 8
    assert jax.device_count() == 1 or shards == [(8 // jax.device_count(),)]
    if jax.device_count() > 1:
        with fails("inspect_array_sharding cannot run"):
            jax.jit(lambda x: jax.debug.inspect_array_sharding(x, callback=print))(x)


@pytest.mark.parametrize("mode", ["isolated", "variable"])
def test_the_compiler_asks_the_programs_partitioner(run, mode):
    run(partition_by_own_rule, mode, KEEL_DELEGATE_ISOLATE=1)


def call_back_as_a_tpu_does():
    def negate_on_host(context, x):
        shape = jax._src.callback._aval_to_xla_shape(context.avals_in[0])
        both = (context.avals_in, [shape])
        backend = context.module_context.get_backend()
        return jax._src.callback._emit_tpu_python_callback(
            backend, context, lambda y: (-y,), None, [x], *both, *both, returns_token=False
        )[0]

    start("isolated")
    negate = jax.extend.core.Primitive("negate")
    negate.def_abstract_eval(lambda x: x)
    jax.interpreters.mlir.register_lowering(negate, negate_on_host)
    assert jax.jit(negate.bind)(ONES).tolist() == [-1] * 8


def test_sends_and_receives_cross_over(run):
    run(call_back_as_a_tpu_does)
