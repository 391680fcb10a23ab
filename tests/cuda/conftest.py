"""NVIDIA's own plugin, on the stand-in for its libraries or, with --card, on a real GPU."""

import importlib.util
from pathlib import Path

import pytest

import keel
from processes import run_python

STAND_IN = Path(keel.library_path()).resolve().with_name("stand_in")


def pytest_addoption(parser):
    parser.addoption("--card", action="store_true", help="use a real GPU, and check its values")


def stand_in_variables(fault_file):
    if not (STAND_IN / "libcuda.so.1").exists():
        pytest.skip("the stand-in driver is built only where the CUDA 13 toolkit is installed")
    # Kernels do nothing, so there is nothing to tune, and no graph to capture.
    flags = "--xla_gpu_enable_command_buffer= --xla_gpu_autotune_level=0"
    return {
        "LD_LIBRARY_PATH": STAND_IN,
        "STAND_IN_FAULT": fault_file,
        "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": 1,
        "XLA_FLAGS": f"{flags} --xla_gpu_cuda_data_dir={STAND_IN / 'toolkit'}",
    }


@pytest.fixture
def on_card(request):
    return request.config.getoption("card")


@pytest.fixture
def run(on_card, tmp_path):
    """Calls a function of a test's module in a new process."""
    usual = {} if on_card else stand_in_variables(tmp_path / "fault")
    if not any(importlib.util.find_spec(f"jax_cuda{major}_plugin") for major in (12, 13)):
        pytest.fail("JAX's CUDA plugin is not installed; ./dev test cuda does that")
    usual |= {"JAX_PLATFORMS": "cuda,cpu", "XLA_PYTHON_CLIENT_MEM_FRACTION": 0.25}

    def call(function, *arguments, **variables):
        module = function.__module__
        code = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); import {module}"
        code += f"; {module}.{function.__name__}(*{arguments!r})"
        return run_python(code, **(usual | variables))

    return call


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("card"):
        return
    terminalreporter.write_line("| Check | On the card |\n|---|---|")
    for outcome in ("passed", "failed", "skipped"):
        for report in terminalreporter.stats.get(outcome, []):
            name = report.nodeid.rpartition("::test_")[2].replace("_", " ")
            terminalreporter.write_line(f"| {name} | {outcome} |")
