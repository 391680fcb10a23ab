"""Loops whose trips need nothing of each other run one trip to a core."""

import threading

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

MANY_THREADS = {"KEEL_SIMULATED_CORES": 16, "KEEL_NUM_THREADS": 5}
ROWS = 96


def layers(w, x):
    return jnp.clip(jax.nn.relu(x @ w) @ w.T, -50, 50)


def filled(start, *, rows=ROWS, value=lambda out, y: y, steps=(0, 7)):
    """Trip i writes so many rows from start(i) on."""

    def run(w, xs):
        def body(i, out):
            y = value(out, layers(w, xs[i]))[:rows]
            return lax.dynamic_update_slice(out, y, (start(i), 0))

        return lax.fori_loop(*steps, body, jnp.ones((8 * ROWS, 80)))

    return run


def in_grid(place):
    def run(w, xs):
        def body(i, out):
            return lax.dynamic_update_slice(out, layers(w, xs[i])[None, None], (*place(i), 0, 0))

        return lax.fori_loop(0, 7, body, jnp.ones((3, 3, ROWS, 80)))

    return run


def with_count(w, xs):
    def body(state):
        i, other, out = state
        return (
            i + 2,
            other - 3,
            lax.dynamic_update_index_in_dim(out, layers(w, xs[i]) + other, i, 0),
        )

    return lax.while_loop(lambda state: state[0] < 7, body, (0, np.int8(5), xs * 2))


APART = {
    "map": lambda w, xs: lax.map(lambda x: layers(w, x), xs),
    "two results": lambda w, xs: lax.map(lambda x: (y := layers(w, x), y.sum(0)), xs),
    "backwards": lambda w, xs: lax.scan(lambda _, x: (0, layers(w, x)), 0, xs, reverse=True)[1],
    "nested": lambda w, xs: lax.map(
        lambda x: lax.map(lambda part: layers(w, part), (x + 1).reshape(2, -1, 80)) * 2, xs
    ),
    "sorted": lambda w, xs: lax.map(lambda x: jnp.sort(layers(w, x)), xs),
    "with gaps": filled(lambda i: i * ROWS + 3, rows=50),
    "from the third": filled(lambda i: (7 - i) * ROWS, steps=(2, 7)),
    "counters": with_count,
    "in a grid": in_grid(lambda i: (lax.div(i, 3), lax.rem(i, 3))),
}
TOGETHER = {
    "overlapping": filled(lambda i: i * (ROWS - 1)),
    "clamped": filled(lambda i: (i + 3) * ROWS),
    "in one place": filled(lambda i: 5),
    "unevenly": filled(lambda i: i * i * 16),
    "wrapping": filled(lambda i: (i.astype(np.uint8) * ROWS).astype(np.int32)),
    "by quotient": in_grid(lambda i: (lax.div(i, 3), 1)),
    "by remainder": in_grid(lambda i: (1, lax.rem(i, 3))),
    "by two divisors": in_grid(lambda i: (lax.div(i, 3), lax.rem(i, 2))),
    "reading": filled(lambda i: i * ROWS, value=lambda out, y: y + out[:ROWS]),
    "carrying": lambda w, xs: lax.scan(lambda h, x: (y := layers(w, x + h), y), xs[0], xs),
}


def runs_at_once(function):
    return "while(" in compile_and_check(function, whole(80, 72), whole(7, ROWS, 80)).as_text()


@in_new_process(**MANY_THREADS)
def test_independent_trips_run_at_once():
    for name, function in APART.items():
        assert runs_at_once(function), name


@in_new_process(**MANY_THREADS)
def test_trips_that_meet_keep_their_order():
    for name, function in TOGETHER.items():
        assert not runs_at_once(function), name


def test_a_trip_may_overwrite_the_donated_array():
    w, xs = whole(80, 72), whole(7, ROWS, 80)
    mapped = jax.jit(APART["map"], donate_argnums=1)
    assert_array_equal(mapped(w, jnp.array(xs)), jax.vmap(layers, (None, 0))(w, xs))


@pytest.mark.parametrize("shape", [(1, 3000, 1, 64), (2, 1024, 5, 32), (6, 400, 9, 32)])
def test_strips_of_attention_run_at_once(shape):
    def attend(x):
        return jax.nn.dot_product_attention(x, x[:, ::-1], x + 1, is_causal=True)

    assert "while(" in compile_and_check(attend, whole(*shape) / 4, exact=False).as_text()


@in_new_process(KEEL_DEVICE_MEMORY="32MiB", KEEL_SIMULATED_CORES=64)
def test_the_temporaries_of_all_cores_stay_within_the_budget():
    def text(width):
        return compile_and_check(APART["map"], whole(80, width), whole(7, 512, 80)).as_text()

    assert "while(" in text(16)
    assert "while(" not in text(1024)


def test_trips_are_cancelled():
    w, x = whole(512, 512), whole(512, 512)
    many = jax.jit(lambda: lax.map(lambda i: layers(w, x + i).sum(), jnp.arange(10.0**6)))
    compiled = many.lower().compile()
    assert "while(" in compiled.as_text()
    threading.Timer(0.3, keel.cancel).start()
    with fails("CANCELLED"):
        compiled().block_until_ready()
