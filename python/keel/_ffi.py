"""Gives the plugin the custom calls that JAX knows for CPUs: callbacks, LAPACK and users' own.

LAPACK's handlers are only addresses here. JAX loads the library when it first lowers a call of one.
"""

from __future__ import annotations

import ctypes
import enum
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from keel import _jax_private
from keel._library import capsule_address, library

_STAGES = ("instantiate", "prepare", "initialize", "execute")
_PYTHON_CALLBACKS = ("xla_ffi_python_cpu_callback", "xla_ffi_partitioned_python_cpu_callback")


class _Kind(enum.IntEnum):
    """KeelHandlerKind."""

    MAY_BLOCK = 0
    NEVER_BLOCKS = 1
    PYTHON_CALLBACK = 2


class _TypeInfo(ctypes.Structure):
    """XLA_FFI_TypeInfo."""

    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("extension_start", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
    )


def share_handlers() -> None:
    _jax_private.wrap_host_callbacks(_as_host_callback)
    _jax_private.explain_missing_stream()
    _jax_private.observe_ffi(_register_handler, _register_type)


def _register_handler(name: str, handler: Any) -> None:
    stages = handler if isinstance(handler, dict) else {"execute": handler}
    kind = _Kind.MAY_BLOCK
    if name in _PYTHON_CALLBACKS and "instantiate" not in stages:
        kind = _Kind.PYTHON_CALLBACK
    elif name.startswith(("lapack_", "tridiagonal_solve_", "cpu_csr_")) or name == "dce_sink":
        kind = _Kind.NEVER_BLOCKS
    addresses = (ctypes.c_void_p * len(_STAGES))(*(capsule_address(stages.get(s)) for s in _STAGES))
    if not library().KeelRegisterHandler(name.encode(), addresses, kind):
        raise ValueError(f"the FFI target {name!r} needs a name and an execute handler")


def _register_type(name: str, registration: Any) -> None:
    """After jaxlib, which has given the type its id."""
    parts = registration if isinstance(registration, dict) else {"type_id": registration}
    type_id, info = capsule_address(parts.get("type_id")), capsule_address(parts.get("type_info"))
    if type_id and info:
        number = ctypes.c_int64.from_address(type_id).value
        if not library().KeelRegisterType(
            name.encode(), number, _TypeInfo.from_address(info).deleter
        ):
            raise ValueError(f"the FFI type {name!r} is already registered with another id")


def _as_host_callback(callback: Callable[..., Any]) -> Callable[..., Any]:
    say_entered = ctypes.PYFUNCTYPE(None)(("KeelCallbackEntered", library()))  # Keeps the GIL.

    @functools.wraps(callback)
    def call(*args: Any) -> Any:
        say_entered()
        results = callback(*args)
        # jaxlib's handler transposes other results with state that it offers to no plugin.
        return tuple(map(_row_major, results)) if isinstance(results, tuple) else results

    return call


def _row_major(value: Any) -> Any:
    if value is None:  # A token.
        return None
    array = np.asarray(value)
    # NumPy calls an array contiguous whatever the strides of its dimensions of size 0 and 1.
    strides = tuple(array.itemsize * math.prod(array.shape[i + 1 :]) for i in range(array.ndim))
    if array.strides == strides:
        return array
    dense = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return np.ndarray(array.shape, array.dtype, buffer=dense, strides=strides)
