"""Loops and conditionals, and the drawing of whole blocks."""

import numpy as np
from jax import lax

from random_programs import idioms, reductions, steps
from random_programs.draft import I32, JAX, NUMPY, Draft, Refused, require, run

MAX_DEPTH = 2


def attempt(d, add):
    """Returns what `add` does, or None after taking back a step that was refused."""
    counts = len(d.steps), len(d.values), len(d.root.parameters)
    unused = [value for value in d.values if not value.used]
    try:
        return add(d)
    except Refused:
        del d.steps[counts[0] :], d.values[counts[1] :], d.root.parameters[counts[2] :]
        for value in unused:
            value.used = False
        return None


def extend(d, count):
    weights = steps.WEIGHTS | reductions.WEIGHTS | idioms.WEIGHTS
    if d.depth < MAX_DEPTH:
        weights |= {loop: 5, scan: 5, switch: 3}
    while count:
        (add,) = d.random.choices(list(weights), list(weights.values()))
        count -= attempt(d, add) is not None


def as_function(d, arguments, results):
    for value in results:
        value.used = True

    def call(side, known, *arrays):
        known = run(d.steps, known | dict(zip(arguments, arrays, strict=True)), side)
        return [known[value] for value in results]

    return call


def successor(d, x):
    """The next value of a loop's state, or a branch's version of `x`."""

    def from_the_rest(d):
        loose = [value for value in d.values if value.size and not value.used] or [x]
        require(loose[-1].size)
        y = d.convert(d.fit(loose[-1], x.shape), x.dtype)
        return steps.binary(d, x, y) if d.chance(0.6) else y

    def swapped(d):
        return d.random.choice([y for y in d.values if (y.shape, y.dtype) == (x.shape, x.dtype)])

    changes = [steps.update_slice, steps.update_slice, steps.scatter, steps.roll, steps.binary]
    change = d.random.choice(changes + idioms.WRITES)
    ways = [from_the_rest, lambda d: change(d, x), swapped]
    return attempt(d, d.random.choices(ways, [4, 4, 1])[0]) or x


def any_state(d):
    return [d.pick() for _ in range(d.random.randint(1, 3))]


def abandon_some(d, results):
    """What counts as used is not returned, so it may be dead."""
    for value in results[1:]:
        value.used = d.chance(0.3)
    return results


def loop(d):
    def in_numpy(known, count, *state):
        require(count <= 70)
        for i in range(count):
            state = body(NUMPY, known, *state, np.asarray(i, I32))
        return state

    def in_jax(known, count, *state):
        return lax.while_loop(
            lambda now: lax.lt(now[0], count),
            lambda now: [now[0] + 1, *body(JAX, known, *now[1:], now[0])],
            [np.int32(0), *state],
        )[1:]

    state = any_state(d)
    count = d.indices((), 70 if d.depth == 0 and d.chance(0.1) else 6)
    inner = Draft(d.random, d)
    arguments = [inner.define(x.sample) for x in state] + [inner.define(np.int32(0))]
    extend(inner, d.random.randrange(4))
    body = as_function(inner, arguments, [successor(inner, x) for x in arguments[:-1]])
    return abandon_some(d, d.emit_many(in_numpy, in_jax, count, *state))


def scan(d):
    def in_numpy(known, rows, *state):
        stacked = []
        for row in rows[::direction]:
            *state, emitted = body(NUMPY, known, *state, np.asarray(row))
            stacked.append(emitted)
        return *state, np.stack(stacked[::direction])

    def in_jax(known, rows, *state):
        def step(state, row):
            *state, emitted = body(JAX, known, *state, row)
            return state, emitted

        state, stacked = lax.scan(step, list(state), rows, reverse=direction < 0, unroll=unroll)
        return *state, stacked

    rows, state = d.pick(min_rank=1), any_state(d)
    require(0 < rows.shape[0] <= (130 if d.depth == 0 else 9))
    direction, unroll = d.random.choice([1, 1, -1]), d.random.choice([1, 1, 1, 2])
    inner = Draft(d.random, d)
    arguments = [inner.define(x.sample) for x in state] + [inner.define(rows.sample[0])]
    extend(inner, d.random.randrange(4))
    results = [successor(inner, x) for x in arguments[:-1]] + [inner.pick()]
    require(results[-1].size * rows.shape[0] <= d.root.max_elements)
    body = as_function(inner, arguments, results)
    return d.emit_many(in_numpy, in_jax, rows, *state)


def switch(d):
    def in_numpy(known, index):
        return branches[index.clip(0, len(branches) - 1)](NUMPY, known)

    def in_jax(known, index):
        return lax.switch(index, [lambda branch=branch: branch(JAX, known) for branch in branches])

    state, branches = any_state(d), []
    for _ in range(d.random.choice([2, 2, 3])):
        inner = Draft(d.random, d)
        extend(inner, d.random.randrange(3))
        branches.append(as_function(inner, [], [successor(inner, x) for x in state]))
    return abandon_some(d, d.emit_many(in_numpy, in_jax, d.indices((), len(branches))))
