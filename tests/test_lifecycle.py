"""Deadlines, shutdown, exit and fork."""

import atexit
import contextlib
import gc
import os
import signal
import threading
import time
import warnings
from pathlib import Path

import jax
import jax.extend.backend
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import keel
from launches import bytes_in_use, endless, endless_effects, fails, on_host, wait_until
from processes import in_new_process

kept_until_exit = []


def keel_threads():
    names = []
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # It has ended meanwhile.
            names.append((task / "comm").read_text().strip())
    names += [thread.name for thread in threading.enumerate()]
    return [name for name in names if name.startswith("keel-")]


@in_new_process(JAX_PLATFORMS=None, KEEL_NUM_DEVICES="many")
def test_a_program_that_did_not_ask_for_keel_is_told_how():
    with pytest.raises(RuntimeError, match="JAX_PLATFORMS=keel"):
        jax.devices("keel")


@in_new_process(KEEL_EXECUTION_TIMEOUT="500ms")
def test_a_deadline_ends_a_loop():
    with fails("DEADLINE_EXCEEDED.*500ms"):
        endless().block_until_ready()
    assert jnp.arange(4).sum() == 6


def never_returns(x):
    threading.Event().wait()


@in_new_process(KEEL_EXECUTION_TIMEOUT="300ms", warns="still running")
def test_a_deadline_releases_the_caller_of_a_callback_that_never_returns():
    with fails("DEADLINE_EXCEEDED"):
        jax.jit(lambda x: on_host(never_returns, x))(1.0).block_until_ready()
    assert jax.jit(lambda x: on_host(np.negative, x))(1.0) == -1


@in_new_process(KEEL_DEVICE_MEMORY="1MiB")
def test_a_callback_that_returns_after_it_was_given_up_frees_its_memory():
    entered, go_on = threading.Event(), threading.Event()

    def late(x):
        entered.set()
        go_on.wait()
        return np.asarray(x) + 1

    call = jax.jit(lambda x: on_host(late, x))
    result = call(np.zeros(1000, np.float32))
    entered.wait()
    keel.cancel()
    with fails("CANCELLED"):
        result.block_until_ready()
    del result, call
    jax.clear_caches()
    go_on.set()
    wait_until(lambda: gc.collect() + 1 and bytes_in_use(jax.devices()[0]) == 0)


@in_new_process(prints="3\n")
def test_a_callback_in_flight_can_still_compute_during_a_shutdown():
    def report(x):
        time.sleep(0.2)
        print(total(x))

    total = jax.jit(jnp.sum)
    total(jnp.arange(3))
    jax.jit(lambda x: jax.debug.callback(report, x))(jnp.arange(3))
    keel.shutdown()


@in_new_process(KEEL_NUM_THREADS=3)
def test_shutdown_and_a_new_client():
    double = jax.jit(lambda x: on_host(lambda value: 2 * np.asarray(value), x))
    finished, running = double(jnp.ones(2)), endless()
    # A new thread has its parent's name until it first runs.
    wait_until(lambda: keel_threads().count("keel-worker") == 3)
    keel.shutdown()
    keel.shutdown()
    wait_until(lambda: not keel_threads())
    assert_array_equal(finished, [2, 2])
    with fails("CANCELLED.*shut down"):
        running.block_until_ready()
    with fails("has been shut down"):
        double(finished)
    jax.extend.backend.clear_backends()
    assert_array_equal(double(jnp.ones(2)), [2, 2])


@in_new_process()
def test_a_callback_may_shut_keel_down():
    jax.jit(lambda: jax.debug.callback(keel.shutdown))()
    jax.effects_barrier()
    wait_until(lambda: not keel_threads())


@in_new_process(prints="late callback\n")
def test_exit_waits_for_a_short_callback_and_cancels_a_loop():
    def report():
        time.sleep(0.1)
        print("late callback")

    kept_until_exit.append(endless())
    jax.jit(lambda: jax.debug.callback(report))()


@in_new_process(prints="saved\n", warns="waiting for computations with effects")
def test_exit_waits_for_a_slow_effect():
    def save():
        time.sleep(3.5)
        print("saved")

    jax.jit(lambda: jax.debug.callback(save))()


@in_new_process(warns="cancelled at exit")
def test_ctrl_c_ends_an_exit_that_waits_for_a_loop_of_callbacks():
    kept_until_exit.append(endless_effects())
    signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT))
    timer.daemon = True
    timer.start()


@in_new_process(prints="6\n")
def test_exit_handlers_can_still_compute():
    atexit.register(lambda: print(jnp.arange(4).sum()))
    jax.devices()


@in_new_process()
def test_a_forked_child_reads_results_and_is_told_why_it_cannot_compute():
    double = jax.jit(lambda x: 2 * x)
    finished, running = double(double(jnp.ones(2))).block_until_ready(), endless()
    warnings.simplefilter("ignore")
    if (child := os.fork()) == 0:
        assert_array_equal(finished, [4, 4])
        with fails("fork"):
            double(finished)
        with fails("fork"):
            jnp.tanh(finished)  # Which must be compiled.
        with fails("fork"):
            running.block_until_ready()
        del finished, running
        keel.shutdown()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert keel.cancel() == 1
