"""What the processes of these tests share, on the stand-in and on a card alike."""

import contextlib
import os
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import hardware_utils
from numpy.testing import assert_allclose

import keel
from launches import endless, on_host

ON_STAND_IN = "STAND_IN_FAULT" in os.environ
ONES = np.ones(8, np.float32)
double = jax.jit(lambda x: x * 2)


def start(mode):
    """Call before JAX first uses a device. The mode is bare, wrapped, isolated or variable."""
    if ON_STAND_IN:
        hardware_utils.has_visible_nvidia_gpu = lambda: True  # It looks for /dev/nvidia0.
    if mode == "variable":
        import jax_plugins

        (plugin,) = (
            path
            for folder in jax_plugins.__path__
            for path in Path(folder).glob("xla_cuda*/xla_cuda_plugin.so")
        )
        os.environ["KEEL_DELEGATE"] = str(plugin)
        jax.config.update("jax_platforms", "keel")
    elif mode != "bare":
        keel.wrap("cuda", isolate=mode == "isolated")


def finished():
    result = double(jax.device_put(ONES)).block_until_ready()
    assert ON_STAND_IN or result.tolist() == [2] * 8
    return result


@contextlib.contextmanager
def kernels(behaviour):
    """Within the block, the stand-in's kernels do as its RunKernel describes."""
    path = Path(os.environ.get("STAND_IN_FAULT", os.devnull))
    path.write_text(behaviour)
    try:
        yield
    finally:
        path.write_text("")


def never_ending():
    """Call it within `kernels("hang")`."""
    return double(jax.device_put(ONES)) if ON_STAND_IN else endless()


def compute():
    """Uses generated kernels, cuBLAS, cuDNN, cuSOLVER and a callback."""
    x = np.random.default_rng(0).standard_normal((64, 64), np.float32)
    matrix = x @ x.T + 64 * np.eye(64, dtype=np.float32)
    solve = jax.jit(lambda a: on_host(np.negative, jnp.tanh(jnp.linalg.solve(a, x))))
    with jax.default_matmul_precision("highest"):
        assert_allclose(solve(matrix), -np.tanh(np.linalg.solve(matrix, x)), atol=1e-4)
        assert_allclose(jnp.matmul(x, matrix), x @ matrix, rtol=1e-4, atol=1e-2)
        assert_allclose(jnp.convolve(x[0], x[1, :5]), np.convolve(x[0], x[1, :5]), atol=1e-4)
