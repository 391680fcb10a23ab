"""Draws the program of a seed, runs it on JAX's default device and compares it with NumPy."""

import random
import warnings

import jax
import numpy as np

from random_programs.control import extend
from random_programs.draft import JAX, NUMPY, Draft, kind, run


def draw(seed):
    """Returns the draft and its results: all that nothing else uses, and some that are used."""
    d = Draft(random.Random(seed))
    with np.errstate(all="ignore"):
        d.pick()
        extend(d, d.random.choice([2, 3, 5, 8, 12]))
    share = d.random.choice([0.05, 0.05, 0.3, 1])
    results = [x for x in d.values if not x.used or d.chance(share)]
    return d, results + d.random.sample(results, bool(results) and d.chance(0.1))


def difference(actual, expected):
    """Empty if they agree. NaNs are all alike, and so are the two zeros."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"{actual.dtype}{actual.shape} instead of {expected.dtype}{expected.shape}"
    if kind(actual.dtype) == "c":
        return difference(actual.real, expected.real) or difference(actual.imag, expected.imag)
    wrong = np.argwhere((actual != expected) & ((actual == actual) | (expected == expected)))
    if not len(wrong):
        return ""
    first = tuple(map(int, wrong[0]))
    return f"{len(wrong)} of {actual.size} wrong; {first} is {actual[first]}, not {expected[first]}"


def as_function(d, results):
    def program(*arguments):
        known = run(d.steps, dict(zip(d.parameters, arguments, strict=True)), JAX)
        return [known[value] for value in results]

    return program


def take_effects(d):
    jax.effects_barrier()
    effects, d.effects = d.effects, []
    return effects


def problem_in(d, results, donated):
    take_effects(d)
    run(d.steps, {x: x.sample for x in d.parameters}, NUMPY)
    expected_effects = take_effects(d)
    compiled = jax.jit(as_function(d, results), donate_argnums=donated)
    for call in ("first", "second"):
        arguments = jax.device_put([x.sample.copy() for x in d.parameters])
        for i, (actual, value) in enumerate(zip(compiled(*arguments), results, strict=True)):
            if problem := difference(np.asarray(actual), value.sample):
                return f"result {i} of the {call} call: {problem}"
        effects = take_effects(d)
        if len(effects) != len(expected_effects):
            return f"the {call} call had {len(effects)} effects, not {len(expected_effects)}"
        for i, pair in enumerate(zip(effects, expected_effects, strict=True)):
            if problem := difference(*pair):
                return f"effect {i} of the {call} call: {problem}"
        for i, (argument, value) in enumerate(zip(arguments, d.parameters, strict=True)):
            if i not in donated and (problem := difference(np.asarray(argument), value.sample)):
                return f"argument {i} after the {call} call: {problem}"
    return ""


def check(seed, *, explain=False):
    """Returns what is wrong, or "". To explain is to add the smallest part that is wrong too."""
    d, results = draw(seed)
    donated = [i for i in range(len(d.parameters)) if d.chance(0.3)]
    with jax.enable_x64(), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Some donated buffers were not usable")
        problem = problem_in(d, results, donated)
        if not problem or not explain:
            return problem
        for value in (value for step in d.steps for value in step.results):
            if smaller := problem_in(d, [value], donated):
                problem, results = smaller, [value]
                break
        compiled = jax.jit(as_function(d, results), donate_argnums=donated)
        return f"{problem}\n{compiled.lower(*(x.sample for x in d.parameters)).as_text()}"
