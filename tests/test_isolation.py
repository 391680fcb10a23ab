"""JAX on a plugin in a process of its own. src/delegate has the tests through the C API."""

import contextlib
import functools
import gc
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import jax
import jax.extend.backend
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback, serialize_executable
from numpy.testing import assert_allclose, assert_array_equal

import keel
from children import children, is_running, is_stopped, the_child
from launches import endless, fails, on_host, per_device, split, total, wait_until
from plugins import DESTROYED, XLA_LOGS, xla_plugin
from processes import call_of, environment, run_python

ISOLATED = {"KEEL_DELEGATE_ISOLATE": 1, "KEEL_NUM_DEVICES": 4}
double = jax.jit(lambda x: x * 2)


def isolated(*vendors, **variables):
    """Runs a test's body in a new process for each vendor."""

    def decorate(body):
        @functools.wraps(body)
        def test():
            for vendor in vendors or (keel.library_path, xla_plugin):
                run_python(call_of(body), KEEL_DELEGATE=vendor(), **ISOLATED, **variables)

        return test

    return decorate


def finished():
    return double(np.float32(2)).block_until_ready()


def assert_lost_and_usable(array, cause):
    for use in (double, np.asarray):
        with fails(f"DATA_LOSS.*{cause}"):
            use(array)
    assert finished() == 4


def press_soon(seconds=0.5):
    threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGINT)).start()


@isolated()
def test_computes_shards_and_donates():
    assert_array_equal(per_device(total)(split([1, 2, 3, 4])), [10] * 4)
    donor = jnp.arange(6.0).reshape(2, 3) + 1
    assert jax.jit(jnp.cumsum, static_argnums=1, donate_argnums=0)(donor, 1).sum() == 38
    assert donor.is_deleted()
    for dtype in (np.bool_, jnp.int4, jnp.bfloat16, np.complex64):
        values = np.arange(24).reshape(2, 3, 4).astype(dtype)
        for view in (values, values.T, values[:, ::-1], values[:0]):
            assert_array_equal(jax.device_put(jax.device_put(view), jax.devices()[1]), view)
    compiled = double.lower(np.ones(3, np.float32)).compile()
    assert compiled.memory_analysis().output_size_in_bytes == 12
    again = serialize_executable.deserialize_and_load(
        *serialize_executable.serialize(compiled), execution_devices=jax.devices()[:1]
    )
    assert_array_equal(again(np.ones(3, np.float32)), [2, 2, 2])


@isolated()
def test_callbacks_cross_over_and_can_compute_themselves():
    for dtype in (np.float32, np.bool_, jnp.int4):
        values = (np.arange(8) % 3).astype(dtype).reshape(2, 4)
        reverse = jax.jit(lambda x: on_host(lambda y: np.asarray(y)[:, ::-1], x))
        assert_array_equal(reverse(values), values[:, ::-1])
    seen = []
    log = jax.jit(lambda x: io_callback(lambda y: seen.append(int(y)), None, x, ordered=True))
    for step in range(50):
        log(step)
    jax.effects_barrier()
    assert seen == list(range(50))
    with fails("out of paper"):
        jax.jit(lambda x: on_host(lambda _: getattr(x, "out of paper"), x))(1.0).block_until_ready()
    if "Keel" in jax.devices()[0].device_kind:  # XLA's own may deadlock at this.
        assert jax.jit(lambda x: on_host(lambda y: double(y) + 1, x))(3.0) == 7


@isolated(keel.library_path)
def test_jaxlibs_handlers_run_in_the_child():
    matrix = np.diag([4.0, 9.0]).astype(np.float32)
    assert_allclose(jnp.linalg.cholesky(matrix), np.diag([2, 3]))
    assert "_lapack" in Path(f"/proc/{the_child()}/maps").read_text()


@isolated()
def test_a_signal_is_an_error_and_the_same_function_runs_again():
    traces = []
    step = jax.jit(lambda x: traces.append(io_callback(print, None, ordered=True)) or x + 1)
    for fatal in (signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL):
        held = step(np.float32(1)).block_until_ready()
        jax.effects_barrier()
        child, running = the_child(), endless()
        os.kill(child, fatal)
        with fails(f"ABORTED.*{fatal.name}"):
            running.block_until_ready()
        assert_lost_and_usable(held, fatal.name)
        assert not is_running(child)
    assert len(traces) == 1


@isolated(KEEL_EXECUTION_TIMEOUT="1s")
def test_an_endless_loop_ends_at_its_deadline_or_when_cancelled():
    held = finished()
    assert keel.cancel() == 0
    with fails("DEADLINE_EXCEEDED"):
        np.asarray(endless())
    assert_lost_and_usable(held, "DEADLINE_EXCEEDED")
    held, running = finished(), endless()
    assert keel.cancel() == 1
    with fails("CANCELLED"):
        running.block_until_ready()
    assert_lost_and_usable(held, "CANCELLED")


@isolated(keel.library_path, KEEL_COMPILE_TIMEOUT="3s")
def test_a_transfer_from_a_frozen_child_ends_at_its_deadline():
    held, copied = finished(), finished()  # JAX remembers the outcome of a copy.
    os.kill(the_child(), signal.SIGSTOP)
    wait_until(lambda: is_stopped(the_child()))
    with fails("DEADLINE_EXCEEDED: a transfer"):
        np.asarray(copied)
    assert_lost_and_usable(held, "DEADLINE_EXCEEDED")


@isolated(keel.library_path, KEEL_EXECUTION_TIMEOUT="500ms")
def test_a_deadline_releases_the_caller_of_a_callback_that_never_returns():
    with fails("DEADLINE_EXCEEDED"):
        jax.jit(lambda x: on_host(lambda _: threading.Event().wait(), x))(1.0).block_until_ready()
    assert jax.jit(lambda x: on_host(np.negative, x))(1.0) == -1


@isolated()
def test_ctrl_c_ends_work_that_nobody_holds_once_it_is_in_the_way():
    held = finished()
    with contextlib.suppress(KeyboardInterrupt):
        press_soon()
        endless().block_until_ready()
    gc.collect()
    assert finished() == 4
    assert_lost_and_usable(held, "Ctrl-C")


@isolated(keel.library_path)
def test_ctrl_c_spares_what_is_held_until_it_is_pressed_again():
    held, running = finished(), endless()
    child = the_child()
    for is_spared in (True, False):
        with pytest.raises(KeyboardInterrupt):
            press_soon()
            running.block_until_ready()
        if is_spared:
            assert np.asarray(held) == 4
            assert the_child() == child
    wait_until(lambda: not is_running(child))
    with fails("CANCELLED.*second Ctrl-C"):
        running.block_until_ready()


@isolated(keel.library_path)
def test_ctrl_c_twice_ends_nothing_that_makes_progress():
    held, child = finished(), the_child()
    with keel.inject(at="execute", delay="200ms", times=None), pytest.raises(KeyboardInterrupt):
        queued = [double(held) for _ in range(20)]
        press_soon(0.1)
        jax.block_until_ready(queued)
    with pytest.raises(KeyboardInterrupt):
        press_soon(0.1)
        jax.block_until_ready(queued)
    assert queued[-1] == 8 and the_child() == child


@isolated()
def test_injected_faults_strike():
    step = per_device(total, donate_argnums=0)
    step(split([1, 2, 3, 4])).block_until_ready()
    for site in ("prepare", "allocate", "execute", "collective"):
        x = split([1, 2, 3, 4])
        with keel.inject(device=2, at=site) as fault, fails(f"injected.*{site}.*device 2"):
            step(x).block_until_ready()
        assert (fault.hits, x.is_deleted()) == (1, site in ("execute", "collective"))
    assert_array_equal(step(split([1, 2, 3, 4])), [10] * 4)


@isolated(keel.library_path, KEEL_DEVICE_MEMORY="1MiB")
def test_a_refused_launch_keeps_its_donation():
    donor = jnp.ones(1000)
    greedy = jax.jit(lambda x: jnp.sort(jnp.outer(x, x), None)[::1000], donate_argnums=0)
    with fails("RESOURCE_EXHAUSTED"):
        greedy(donor)
    assert donor.sum() == 1000
    del donor
    assert jax.devices()[0].memory_stats()["bytes_in_use"] == 0


@isolated(keel.library_path)
def test_what_cannot_cross_is_an_error_that_says_so():
    from jax.experimental.buffer_callback import buffer_callback

    x = finished()
    for use in (x.unsafe_buffer_pointer, x.__dlpack__):
        with pytest.raises(Exception, match="process of its own"):
            use()
    with fails("process of its own.*pointers"):
        buffer_callback(lambda *_: None, x)()


@isolated()
def test_the_channel_has_no_name():
    finished()
    files = [os.readlink(path) for path in Path(f"/proc/{the_child()}/fd").iterdir()]
    assert not [name for name in files[3:] if "socket" in name or "keel" in name]
    shared = [line for line in Path("/proc/self/maps").read_text().splitlines() if " rw-s " in line]
    assert [line.split(maxsplit=5)[5] for line in shared] == ["/memfd:keel (deleted)"]


@isolated(keel.library_path)
def test_crashes_leave_nothing_behind():
    def crash():
        held = finished()
        os.kill(the_child(), signal.SIGKILL)
        wait_until(lambda: not children())
        with fails("SIGKILL"):  # Only now is the parent sure to know.
            double(held).block_until_ready()
        finished()

    def usage():
        gc.collect()  # A traceback holds the lost array.
        maps = Path("/proc/self/maps").read_text()
        names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
        return (
            len(os.listdir("/proc/self/fd")),
            maps.count("memfd:keel"),
            names.count("keel-listener\n"),
        )

    crash()
    wait_until(lambda: usage()[2] == 1)
    before = usage()
    for _ in range(10):
        crash()
    wait_until(lambda: usage() == before)


@isolated(keel.library_path)
def test_a_forked_process_leaves_the_child_alone():
    held = finished()
    if (pid := os.fork()) == 0:
        with fails("fork"):
            double(held)
        del held
        keel.shutdown()
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0
    assert held == 4


@isolated(keel.library_path)
def test_the_vendors_profile_arrives():
    finished()
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            finished()
        (path,) = Path(folder).rglob("*.xplane.pb")
        assert b"Keel" in path.read_bytes()


def shut_down_and_start_again():
    old, child = finished(), the_child()
    keel.shutdown()
    assert old.is_deleted() and not is_running(child)
    with fails("shut down"):
        finished()
    jax.extend.backend.clear_backends()
    assert finished() == 4


def test_each_client_is_destroyed_once():
    code = "import test_isolation; test_isolation.shut_down_and_start_again()"
    process = run_python(code, KEEL_DELEGATE=xla_plugin(), **ISOLATED, **XLA_LOGS)
    assert process.stderr.count(DESTROYED) == 2


def work_and_wait(is_busy):
    results = [finished(), endless() if is_busy else None]
    print(the_child(), flush=True)
    time.sleep(60)
    return results


@pytest.mark.parametrize("is_busy", [False, True])
def test_the_child_ends_when_the_program_is_killed(is_busy):
    program = subprocess.Popen(
        [sys.executable, "-c", f"import test_isolation; test_isolation.work_and_wait({is_busy})"],
        env=environment(KEEL_DELEGATE=xla_plugin(), **ISOLATED, **XLA_LOGS),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    child = int(program.stdout.readline())
    program.kill()
    assert program.communicate(timeout=60)[1].count(DESTROYED) == 1
    wait_until(lambda: not is_running(child))


def wrap_by_name():
    keel.wrap("vendor", isolate=True)
    with pytest.raises(RuntimeError, match="already wrapped with isolate=True"):
        keel.wrap("vendor", isolate=False)
    assert finished() == 4
    assert "xla_cpu_pjrt.so" not in Path("/proc/self/maps").read_text()


def test_an_installed_plugin_is_isolated_by_name():
    run_python(
        "import test_isolation; test_isolation.wrap_by_name()",
        JAX_PLATFORMS="vendor",
        PJRT_NAMES_AND_LIBRARY_PATHS=f"vendor:{xla_plugin()}",
    )


def test_a_plugin_that_is_missing_is_an_error():
    process = run_python(
        "import jax; jax.devices()", check=False, KEEL_DELEGATE="/no/such.so", **ISOLATED
    )
    assert process.returncode == 1 and "does not exist" in process.stderr
