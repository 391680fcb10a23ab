"""Ctrl-C. Each test sends SIGINT to a process of its own."""

import contextlib
import gc
import os
import signal
import sys
import threading
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback

import keel
from launches import endless, endless_effects, fails, on_host, wait_until
from processes import in_new_process


def press_soon():
    """Like a user, some time after the work has begun."""
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()


@contextlib.contextmanager
def interrupted():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # As IPython does for each cell.
    with pytest.raises(KeyboardInterrupt):
        press_soon()
        yield


def warm_up():
    running = endless()
    keel.cancel()
    with fails("CANCELLED"):
        running.block_until_ready()
    del running
    await_nothing_in_use()


def await_nothing_in_use():
    wait_until(lambda: jax.devices()[0].memory_stats()["bytes_in_use"] == 0)


@in_new_process()
def test_stops_work_that_nobody_holds():
    warm_up()
    for wait in (jax.block_until_ready, np.asarray, float):
        with interrupted():
            wait(endless())
        gc.collect()  # From Python 3.12 on, the context manager leaves the traceback in a cycle.
        await_nothing_in_use()


@in_new_process()
def test_a_shells_last_traceback_holds_nothing():
    warm_up()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        press_soon()
        jax.block_until_ready(endless())
    except KeyboardInterrupt as error:
        sys.last_value = error
    await_nothing_in_use()


@in_new_process()
def test_spares_held_work_until_the_second_press():
    held = endless()
    with interrupted():
        held.block_until_ready()
    assert jnp.arange(4).sum() == 6
    assert not held.is_ready()
    with interrupted():
        held.block_until_ready()
    with fails("CANCELLED.*second Ctrl-C"):
        held.block_until_ready()


@in_new_process()
def test_a_training_loop_keeps_its_donated_parameters():
    go_on = threading.Event()
    step = jax.jit(lambda x: x + 1, donate_argnums=0)
    parameters = jax.jit(lambda x: on_host(lambda value: go_on.wait() * value, x))(np.zeros(3))
    parameters, steps = step(parameters), 1
    with interrupted():
        while True:
            parameters = step(parameters)
            steps += 1
    go_on.set()
    assert np.asarray(parameters).tolist() == [steps] * 3


@in_new_process(KEEL_DEVICE_MEMORY="1MiB")
def test_a_training_loop_that_waits_for_memory_keeps_them_too():
    go_on = threading.Event()
    step = jax.jit(lambda x: (x + 1, jnp.full(100_000, x[0])), donate_argnums=0)
    parameters = jax.jit(lambda x: on_host(lambda value: go_on.wait() * value, x))(np.zeros(3))
    (parameters, _), steps = step(parameters), 1
    threading.Timer(1, go_on.set).start()
    with interrupted():
        while True:
            parameters, _ = step(parameters)
            steps += 1
    assert np.asarray(parameters).tolist() == [steps] * 3


@in_new_process()
def test_a_training_loop_with_effects_keeps_its_parameters_wherever_the_press_falls():
    def update(x):
        jax.debug.callback(lambda: None)
        return x + 1

    step = jax.jit(update, donate_argnums=0)
    parameters = step(jnp.zeros(3))
    for _ in range(8):
        with interrupted():
            while True:
                parameters = step(parameters)
        assert np.asarray(parameters)[0] > 0
        jax.effects_barrier()


@in_new_process()
def test_the_effects_of_calls_that_have_returned_survive():
    saved, go_on = [], threading.Event()
    save = jax.jit(lambda x: io_callback(lambda x: saved.append(int(x)), None, x))
    late = jax.jit(lambda x: on_host(lambda value: go_on.wait() * value, x))(1)
    for step in range(3):
        save(late + step)
    del late
    with interrupted():
        time.sleep(60)
    time.sleep(0.5)
    go_on.set()
    jax.effects_barrier()
    assert sorted(saved) == [1, 2, 3]


@in_new_process()
def test_a_second_press_stops_endless_effects_and_the_next_call_works():
    endless_effects()
    for _ in range(2):
        with interrupted():
            jax.effects_barrier()
    seen = []
    jax.jit(lambda: jax.debug.callback(lambda: seen.append(1), ordered=True))()
    jax.effects_barrier()
    assert seen == [1]


@in_new_process()
def test_a_program_with_its_own_handler_loses_nothing():
    presses, done = [], []
    go_on = threading.Event()

    def handle_once(*_):
        presses.append(1)
        signal.signal(signal.SIGINT, signal.default_int_handler)

    @jax.jit
    def dropped(x):
        jax.debug.callback(done.append, on_host(lambda value: go_on.wait() * value, x))

    dropped(1.0)
    signal.signal(signal.SIGINT, handle_once)
    press_soon()
    wait_until(lambda: presses)
    go_on.set()
    jax.effects_barrier()
    assert done == [1.0]


def test_pythons_handler_is_not_replaced():
    jnp.ones(3).block_until_ready()
    assert signal.getsignal(signal.SIGINT) in (signal.default_int_handler, signal.SIG_IGN)
