"""The `keel` command."""

import json
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose, assert_array_equal

import keel
from keel import _jax_private
from plugins import faulty_plugin, xla_plugin
from processes import environment

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def command(*words, code=0, **variables):
    process = subprocess.run(
        [sys.executable, "-m", "keel", *map(str, words)],
        env=environment(**{"KEEL_NUM_DEVICES": None, **variables}),
        capture_output=True,
        text=True,
        timeout=280,
    )
    assert process.returncode == code, process.stdout + process.stderr
    return process


@pytest.fixture
def run(tmp_path):
    def run(function, inputs, *words, like=None, text=True, code=0):
        lowered = jax.jit(function).lower(*(like or inputs))
        program = tmp_path / "program"
        program.write_bytes(
            lowered.as_text().encode() if text else _jax_private.bytecode_of(lowered)
        )
        for i, array in enumerate(inputs):
            np.save(tmp_path / f"{i}.npy", array)
            words += ("--input", tmp_path / f"{i}.npy")
        process = command("run", program, "--output", tmp_path / "new/folder", *words, code=code)
        return process.stderr if code else list(map(np.load, sorted(tmp_path.glob("new/folder/*"))))

    return run


def test_help_version_and_misuse():
    assert "keel explain PROGRAM" in command("--help").stdout
    assert "--plugin" in command("run", "-h").stdout
    assert command("--version").stdout.split()[1] in jax.devices()[0].client.platform_version
    for words, message in [
        ((), "a command is needed"),
        (("fly",), 'no command "fly"'),
        (("run",), "needs a PROGRAM"),
        (("run", "p", "--devices", "0"), "from 1 to 1024"),
        (("run", "p", "--input"), "needs a value"),
        (("info", "--html=x"), "no option --html for info"),
    ]:
        assert message in command(*words, code=2).stderr
    assert (
        "cannot read /no/file"
        in json.loads(command("run", "/no/file", "--json", code=1).stdout)["error"]
    )


def test_info_shows_the_settings_in_force():
    info = json.loads(command("info", "--json", KEEL_NUM_DEVICES=3, KEEL_MAX_ISA="baseline").stdout)
    assert (info["devices"], info["vector_bits"], info["KEEL_TRACE"]) == (3, 128, None)
    assert "KEEL_NUM_THREADS" in command("info").stdout
    assert "KEEL_NUM_DEVICES" in command("info", code=1, KEEL_NUM_DEVICES="many").stderr


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">c8", ">i2", "|b1"])
def test_inputs_load_in_either_order_and_byte_order(run, order, dtype):
    x = np.arange(24).reshape(2, 3, 4) * (1 + 2j if "c" in dtype else 1)
    native = x.astype(np.dtype(dtype).newbyteorder("="))
    (found,) = run(
        lambda x: x[::-1], [x.astype(dtype, order=order)], like=[native], text=order == "C"
    )
    assert found.dtype == native.dtype
    assert_array_equal(found, native[::-1])


def test_bfloat16_goes_as_numpys_opaque_type(run):
    (found,) = run(lambda x: x * 2, [X.astype(jnp.bfloat16)])
    assert_array_equal(found.view(jnp.bfloat16), 2 * X)


def test_a_wrong_input_gets_a_message_with_both(run):
    assert "is f32[4,3], but argument 0 is f32[3,4]" in run(jnp.sin, [X.T], like=[X], code=1)
    assert "is f64[3,4], but argument 0 is f32[3,4]" in run(
        jnp.sin, [X.astype(float)], like=[X], code=1
    )
    assert "takes 2 arguments (f32[3,4], f32[3,4])" in run(jnp.add, [X], like=[X, X], code=1)
    assert "no number" in run(jnp.sin, [np.array(["text"])], like=[X], code=1)


def test_a_program_for_one_device_is_replicated(run):
    (found,) = run(jnp.add, [X, X[0]], "--devices", 3, like=[X[0], X[0]])
    assert_array_equal(found, X + X[0])


def test_a_sharded_program_takes_and_gives_whole_arrays(run):
    mesh = Mesh(np.array(jax.devices()[:4]).reshape(2, 2), ("a", "b"))
    x = np.arange(48, dtype=np.float32).reshape(4, 12)
    like = [jax.device_put(x, NamedSharding(mesh, P("b", "a")))]
    product = jax.jit(lambda x: x.T @ x, out_shardings=NamedSharding(mesh, P(None, "b")))
    assert_allclose(run(product, [x], like=like, text=False)[0], x.T @ x)
    assert "written for 4 devices, not 2" in run(product, [x], "--devices=2", like=like, code=1)


def test_another_plugin_is_asked_for_its_shardings(run):
    mesh = Mesh(np.array(jax.devices()[:4]).reshape(2, 2), ("a", "b"))
    x = np.arange(48, dtype=np.float32).reshape(4, 12)
    like = [jax.device_put(x, NamedSharding(mesh, P("b", "a")))]
    double = jax.jit(lambda x: x + x, out_shardings=NamedSharding(mesh, P(None, "b")))
    words = "--plugin", xla_plugin(), "--option", "cpu_device_count=4"
    assert_array_equal(run(double, [x], *words, like=like)[0], x + x)


def test_explain_exits_with_1_for_a_program_that_does_not_fit(tmp_path):
    program = tmp_path / "program.mlir"
    program.write_text(
        jax.jit(jnp.outer).lower(np.ones(1024, np.float32), np.ones(1024, np.float32)).as_text()
    )
    assert "4.00 MiB  results" in command("explain", program, "--html", tmp_path / "page").stdout
    assert "<svg" in (tmp_path / "page").read_text()
    report = json.loads(
        command("explain", program, "--json", code=1, KEEL_DEVICE_MEMORY="1MiB").stdout
    )
    assert (report["fits"], report["peak_bytes"]) == (False, [2**22 + 2**13])


def results_of_check(plugin, *words, code, **variables):
    report = json.loads(command("check", plugin, "--json", *words, code=code, **variables).stdout)
    return {check["name"]: check["result"] for check in report["checks"]}


def test_check_passes_the_cpu_engine():
    assert command("check", keel.library_path()).stdout.endswith("10 of 10 pass\n")


def test_check_finds_each_fault_of_a_faulty_plugin():
    faults = {
        "ignores_sizes": ("all_or_nothing", "crash"),
        "loses_messages": ("first_failure_wins", "fail"),
        "waits_in_collectives": ("stuck_collective", "hang"),
        "hangs_on_huge_tensors": ("too_large_is_an_error", "hang"),
        "abandons_work_at_exit": ("exit_without_destroy", "fail"),
        "changes_rounding": ("thread_left_as_it_was", "fail"),
        "frees_under_work": ("destroy_client_last", "crash"),
        "needs_client_to_free": ("destroy_client_first", "crash"),
        "refuses_short_structs": ("short_structs", "fail"),
        "is_not_reentrant": ("concurrent_launches", "crash"),
    }
    found = results_of_check(
        faulty_plugin(), "--timeout=8s", code=1, TEST_VENDOR_FAULTS=",".join(faults)
    )
    assert found == dict(faults.values())


@pytest.mark.parametrize("isolate", ["0", "1"])
def test_check_passes_xlas_plugin_behind_the_delegate(isolate):
    variables = {"KEEL_DELEGATE": xla_plugin(), "KEEL_EXECUTION_TIMEOUT": "5s"}
    variables["KEEL_DELEGATE_ISOLATE"] = isolate
    assert set(results_of_check(keel.delegate_library_path(), code=0, **variables).values()) == {
        "pass"
    }


def test_check_says_when_there_is_nothing_to_check():
    assert "no PJRT plugin" in command("check", "libm.so.6", code=1).stderr
