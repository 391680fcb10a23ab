"""Small loops that cores share, and the results that a scan writes row by row."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

import keel
from launches import fails
from processes import in_new_process
from test_tiles import compile_and_check, whole

EIGHT_CORES = {"KEEL_SIMULATED_CORES": 8, "KEEL_NUM_THREADS": 3}


def bounded(x):
    """Keeps the numbers whole and small, so that every sum is exact."""
    return x - 7 * jnp.floor(x * 0.125)


def scanned(step, reverse=False):
    def run(w, start, xs):
        return lax.scan(
            lambda h, x: (h := jnp.clip(step(w, h, x), -9, 9), h), start, xs, None, reverse
        )

    return run


APART = {
    "recurrent": scanned(lambda w, h, x: bounded(h @ w + x)),
    "backwards": scanned(lambda w, h, x: bounded(h @ w + x), reverse=True),
    "normalised": scanned(lambda w, h, x: h - h.max(1, keepdims=True) + x),
    "along a row": scanned(lambda w, h, x: h[:, ::-1] + x),
    "inner loop": scanned(lambda w, h, x: lax.fori_loop(0, 2, lambda _, h: bounded(h @ w), h) + x),
    "shared term": scanned(lambda w, h, x: bounded(h @ w + x.sum())),
}
# In each, some example reads another.
TOGETHER = {
    "next example": scanned(lambda w, h, x: bounded(jnp.roll(h, 1, 0) @ w + x)),
    "first example": scanned(lambda w, h, x: bounded(h @ w + h[0] + x)),
    "reversed": scanned(lambda w, h, x: bounded(h @ w + x)[::-1]),
    "total": scanned(lambda w, h, x: bounded(h @ w + h.sum() + x)),
    "picked": scanned(lambda w, h, x: bounded(h @ w + h[x[:, 0].astype(int)])),
    "reshaped": scanned(lambda w, h, x: bounded(h @ w + x + h.reshape(32, -1).T)),
    "branch": scanned(lambda w, h, x: lax.cond(h[3, 0] > 2, lambda: h + x, lambda: h @ w)),
}


def check(function, batch=16):
    compiled = compile_and_check(function, whole(32, 32), whole(batch, 32), whole(900, batch, 32))
    return compiled.as_text()


@in_new_process(**EIGHT_CORES)
def test_examples_that_never_meet_are_shared_among_cores():
    for name, function in APART.items():
        assert "native loop in" in check(function, 32), name
        for batch in (3, 12, 50):
            check(function, batch)


@in_new_process(**EIGHT_CORES)
def test_examples_that_meet_stay_together():
    for name, function in TOGETHER.items():
        assert "native loop in" not in check(function), name


@in_new_process(**EIGHT_CORES)
def test_parts_keep_their_counters_across_pauses():
    def run(x, count):
        def step(i, state):
            x, y, total = state
            return bounded(y + total % 3), x, total + i

        return lax.fori_loop(0, count, step, (x, x + 1, 0))

    for count in (0, 1, 30_001):
        assert "native loop in" in compile_and_check(run, whole(8192), count).as_text()


@in_new_process(**EIGHT_CORES)
def test_a_loop_in_parts_is_cancelled():
    run = jax.jit(lambda x, n: lax.fori_loop(0, n, lambda _, x: jnp.sin(x) + 1, x))
    assert "native loop in" in run.lower(whole(4096), 1).compile().as_text()
    endless = run(whole(4096), 2**31 - 1)
    keel.cancel()
    with fails("CANCELLED"):
        endless.block_until_ready()
    assert_array_equal(run(np.zeros(4096, np.float32), 1), np.ones(4096))


def filled(first, last, place, read=False):
    def run(table, row):
        def step(i, table):
            new = row + i + (table[39] if read else 0)
            return lax.dynamic_update_slice_in_dim(table, new[None], place(i), 0)

        return lax.fori_loop(first, last, step, table)

    return run


@pytest.mark.parametrize(
    ("function", "keeps_start"),
    [
        (filled(0, 40, lambda i: i), False),
        (filled(0, 40, lambda i: 39 - i), False),
        (filled(3, 43, lambda i: i - 3), False),
        (filled(0, 39, lambda i: i), True),
        (filled(1, 40, lambda i: i), True),
        (filled(0, 40, lambda i: i + 1), True),
        (filled(0, 40, lambda i: i // 2), True),
        (filled(0, 40, lambda i: i, read=True), True),
    ],
)
def test_state_starts_from_nothing_only_if_all_of_it_is_overwritten_unread(function, keeps_start):
    table = whole(40, 100)
    text = compile_and_check(function, table, whole(100)).as_text()
    assert (f"copy of {table.nbytes} bytes" in text) == keeps_start
