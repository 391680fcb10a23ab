"""JAX on other plugins, through the delegate. src/delegate has the tests through the C API."""

import ctypes
import os

import jax
import jax.extend.backend
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import keel
from launches import endless, fails, per_device, split, total
from plugins import DESTROYED, XLA_LOGS, faulty_plugin, xla_plugin
from processes import run_python


def run_wrapped(body, vendor=None, **variables):
    code = f"import {body.__module__} as tests; tests.{body.__name__}()"
    return run_python(code, KEEL_DELEGATE=vendor or xla_plugin(), **variables)


def sum_on_four_devices():
    assert_array_equal(per_device(total)(split([1, 2, 3, 4])), [10] * 4)


def sum_and_leak():
    assert "Keel" not in jax.devices()[0].device_kind
    sum_on_four_devices()
    step = jax.jit(lambda x: x @ x.T + 1, donate_argnums=0)
    assert step(split(np.ones((4, 4)))).sum() == 80
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(jnp.ones(3)))


def test_xlas_plugin_runs_and_is_destroyed_once_though_jax_leaks_it():
    assert run_wrapped(sum_and_leak, **XLA_LOGS).stderr.count(DESTROYED) == 1


def shut_down_and_start_again():
    old = jnp.arange(4.0) + 1
    device = old.device
    keel.shutdown()
    assert (old.shape, old.is_deleted()) == ((4,), True)
    assert device.device_kind and str(device)
    with pytest.raises((RuntimeError, ValueError), match="shut down"):
        jnp.ones(5).block_until_ready()
    jax.extend.backend.clear_backends()
    sum_on_four_devices()
    with pytest.raises(RuntimeError, match="deleted"):
        np.asarray(old)


def test_a_new_client_follows_a_shutdown():
    assert run_wrapped(shut_down_and_start_again, **XLA_LOGS).stderr.count(DESTROYED) == 2


def sum_too_much():
    huge = jax.jit(lambda key: jax.random.uniform(key, (1024,) * 5).sum())
    key = jax.random.key(0)
    os.environ["TEST_VENDOR_FAULTS"] = "compile_never_returns"
    with fails("RESOURCE_EXHAUSTED.*limit for one tensor"):
        huge(key)
    del os.environ["TEST_VENDOR_FAULTS"]
    sum_on_four_devices()


def test_a_huge_program_never_reaches_the_vendors_compiler():
    run_wrapped(sum_too_much, faulty_plugin())


def test_a_vendor_that_is_newer_than_keel_works():
    run_wrapped(sum_on_four_devices, faulty_plugin(), TEST_VENDOR_FAULTS="is_newer")


def wait_too_long():
    with fails("DEADLINE_EXCEEDED.*may still be running"):
        np.asarray(endless())
    for function in (keel.cancel, lambda: keel.inject(at="prepare")):
        with pytest.raises(NotImplementedError, match="CPU engine"):
            function()
    keel.shutdown()
    os._exit(0)  # XLA's own exit handlers would wait for the loop.


def test_a_deadline_ends_the_wait_and_the_client_is_leaked():
    process = run_wrapped(wait_too_long, KEEL_EXECUTION_TIMEOUT="1s", KEEL_DELEGATE_DRAIN="100ms")
    assert "its client is leaked" in process.stderr


@pytest.mark.parametrize(
    ("vendor", "faults", "message"),
    [
        (lambda: "/no/such/plugin.so", None, "does not exist"),
        (lambda: __file__, None, "cannot be loaded as a shared library"),
        (lambda: "libm.so.6", None, "no PJRT plugin"),
        (keel.delegate_library_path, None, "cannot wrap itself"),
        (faulty_plugin, "version_1", "incompatible PJRT version 1."),
    ],
)
def test_a_vendor_that_cannot_be_wrapped_is_an_error_that_says_why(vendor, faults, message):
    process = run_python(
        "import jax; jax.devices()", check=False, KEEL_DELEGATE=vendor(), TEST_VENDOR_FAULTS=faults
    )
    assert process.returncode == 1
    assert message in process.stderr


def wrap_by_name():
    keel.wrap("vendor")
    keel.wrap("vendor")
    assert jax.devices() == jax.devices("vendor")
    sum_on_four_devices()
    with pytest.raises(NotImplementedError, match="KEEL_DELEGATE_ISOLATE"):
        keel.cancel()
    keel.shutdown()
    with pytest.raises((RuntimeError, ValueError), match="shut down"):
        jnp.ones(5).block_until_ready()


def wrap_in_vain():
    with pytest.raises(ValueError, match=r"no JAX plugin named 'cuda'.*vendor"):
        keel.wrap("cuda")
    with pytest.raises(RuntimeError, match="before JAX first uses a device"):
        keel.wrap("vendor")


@pytest.mark.parametrize("body", [wrap_by_name, wrap_in_vain])
def test_an_installed_plugin_is_wrapped_under_its_own_name(body):
    run_python(
        f"import test_delegate; test_delegate.{body.__name__}()",
        JAX_PLATFORMS="vendor",
        PJRT_NAMES_AND_LIBRARY_PATHS=f"vendor:{xla_plugin()}",
    )


def test_a_plugin_that_cannot_start_says_why(tmp_path):
    (tmp_path / "jax_plugins").mkdir()
    (tmp_path / "jax_plugins/xla_vendor.py").write_text(
        "def initialize(): raise OSError('no driver')"
    )
    process = run_python("import keel; keel.wrap('vendor')", check=False, PYTHONPATH=tmp_path)
    assert "xla_vendor is installed, but cannot start: no driver" in process.stderr
