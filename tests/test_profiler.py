"""jax.profiler and KEEL_TRACE."""

import gzip
import json
import re
import shutil
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import keel
from launches import per_device, split, total

ROWS = {f"Keel device {i}" for i in range(4)}


def layer(x):
    return total(jnp.tanh(x @ x.T).sum(1))


def run_with_a_slow_device():
    program, x = per_device(layer), split(np.ones((512, 64)))
    with keel.inject(device=3, at="execute", delay="100ms"):
        program(x).block_until_ready()


def check_events(events):
    rows = {
        (e["pid"], e["tid"]): e["args"]["name"] for e in events if e.get("name") == "thread_name"
    }
    bars = [e for e in events if e.get("ph") == "X" and rows.get((e["pid"], e["tid"])) in ROWS]
    assert {rows[e["pid"], e["tid"]] for e in bars} == ROWS
    names = {re.sub(r":\d+", "", e["name"]) for e in bars}
    assert {"dot_general (test_profiler.py)", "tanh+reduce (test_profiler.py)"} <= names
    waits = {
        rows[e["pid"], e["tid"]]
        for e in bars
        if "waiting for all_reduce" in e["name"] and e["dur"] > 2e4
    }
    assert waits == ROWS - {"Keel device 3"}
    return bars


def test_jaxs_profiler_shows_each_device(tmp_path):
    jax.devices()
    with jax.profiler.trace(tmp_path), jax.profiler.TraceAnnotation("around"):
        run_with_a_slow_device()
        time.sleep(0.01)
    (path,) = tmp_path.rglob("*.trace.json.gz")
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    (around,) = (e for e in events if e.get("name") == "around")
    assert all(0 < bar["ts"] - around["ts"] < around["dur"] for bar in check_events(events))
    is_beside_gpus = "/libcupti.so" in Path("/proc/self/maps").read_text()
    plane = b"/device:GPU:none, Keel" if is_beside_gpus else b"/device:CUSTOM:Keel"
    assert plane in next(tmp_path.rglob("*.xplane.pb")).read_bytes()


def test_the_devices_are_shown_beside_nvidias_profiler(tmp_path, run_python):
    shutil.copy(np.random.mtrand.__file__, tmp_path / "libcupti.so.13")
    run_python(
        f"""
        import ctypes, pathlib, test_profiler
        ctypes.CDLL("{tmp_path}/libcupti.so.13")
        test_profiler.test_jaxs_profiler_shows_each_device(pathlib.Path("{tmp_path}"))
        """
    )
    assert b"/device:GPU:none, Keel" in next(tmp_path.rglob("*.xplane.pb")).read_bytes()


def test_a_trace_file_is_written_at_exit(tmp_path, run_python):
    run_python(
        r"""
        import jax, test_profiler
        test_profiler.run_with_a_slow_device()
        jax.jit(eval(compile("lambda x: x * x", 'é"\\\n.py', "eval")))(2.0)
        """,
        KEEL_TRACE=tmp_path / "trace.json",
    )
    bars = check_events(json.loads((tmp_path / "trace.json").read_bytes())["traceEvents"])
    assert any('é"\\\ufffd.py:1' in bar["name"] for bar in bars)


def test_a_trace_that_cannot_be_written_is_an_error_at_the_start(run_python):
    process = run_python("import jax; jax.devices()", check=False, KEEL_TRACE="/no/folder/t.json")
    assert "KEEL_TRACE names /no/folder/t.json, which cannot be written" in process.stderr
