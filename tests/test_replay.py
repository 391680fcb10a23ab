"""The dependencies between steps, as a trace records them and benchmarks/replay.py uses them."""

import runpy
from pathlib import Path

import pytest

from processes import run_python

TOOL = runpy.run_path(str(Path(__file__).parent.parent / "benchmarks/replay.py"))
SUMS = """
    import jax, numpy as np
    random = np.random.default_rng(0)
    segments = random.integers(0, 100, 40_000, np.int32)
    rows = random.integers(-4, 5, (40_000, 4), np.int32)

    def sums(sum_by):
        def both(segments, rows):
            first = sum_by(rows, segments, len(rows))
            return first, sum_by(first if {dependent} else rows * 2, segments, 100)
        return both

    def add_at(rows, segments, count):
        np.add.at(total := np.zeros((count, 4), np.int32), segments, rows)
        return total

    results = jax.jit(sums(jax.ops.segment_sum))(segments, rows)
    jax.tree.map(np.testing.assert_array_equal, results, sums(add_at)(segments, rows))
"""


@pytest.mark.parametrize("dependent", [False, True])
def test_only_independent_scatters_run_side_by_side(dependent, tmp_path):
    code, trace = SUMS.format(dependent=dependent), tmp_path / "trace.json"
    run_python(code, KEEL_NUM_THREADS=4)
    run_python(code, KEEL_NUM_THREADS=1, KEEL_SIMULATED_CORES=2, KEEL_TRACE=trace)
    steps = TOOL["read_launch"](trace)
    first, second = (i for i, step in enumerate(steps) if "scatter" in step.name)
    assert (steps[second].may_pass >> (second - first - 1) & 1) != dependent


@pytest.mark.parametrize(
    "expression", ["x.T", "jnp.sort(x[:128, :128])", "jax.lax.top_k(x, 4)", "jnp.fft.fft(x + 0j)"]
)
def test_a_short_routine_has_chunks_for_many_cores(expression, tmp_path):
    code = f"""
        import jax, jax.numpy as jnp, numpy as np
        jax.block_until_ready(jax.jit(lambda x: {expression})(np.ones((512, 512), np.float32)))
    """
    trace = tmp_path / "trace.json"
    run_python(code, KEEL_NUM_THREADS=1, KEEL_SIMULATED_CORES=64, KEEL_TRACE=trace)
    routines = ("transpose", "sort", "top_k", "fft")
    steps = [step for step in TOOL["read_launch"](trace) if step.name.startswith(routines)]
    assert max(len(step.microseconds) for step in steps) >= 12


def test_a_replay_shares_chunks_and_waits_for_what_a_step_may_not_pass():
    step = TOOL["Step"]
    steps = [step("wide", 0, [2, 2, 2]), step("beside", 1, [1]), step("after both", 0, [5])]
    assert TOOL["replay"](steps, 2) == [4, 3, 9]
    assert TOOL["replay"](steps, 1) == [6, 7, 12]
