"""Gives the plugin the custom calls that JAX knows for CPUs: callbacks, LAPACK and users' own.

LAPACK's handlers are only addresses here. JAX loads the library when it first lowers a call of one.
"""

from __future__ import annotations

import ctypes
import enum
import functools
from collections.abc import Callable
from typing import Any

from keel import _callbacks, _jax_private
from keel._library import capsule_address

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


# A library that comes second is told of all that the first has been.
_runtimes: list[ctypes.CDLL] = []
_registrations: list[tuple[Callable[..., None], str, Any]] = []


def share_handlers(runtime: ctypes.CDLL) -> None:
    if runtime in _runtimes:
        return
    _runtimes.append(runtime)
    _callbacks.announce_to(runtime)
    for register, name, item in _registrations:
        register(runtime, name, item)
    if len(_runtimes) == 1:
        _jax_private.wrap_host_callbacks(_callbacks.wrap)
        _jax_private.explain_missing_stream()
        _jax_private.observe_ffi(
            functools.partial(_share, _register_handler), functools.partial(_share, register_type)
        )


def _share(register: Callable[..., None], name: str, item: Any) -> None:
    for runtime in _runtimes:
        register(runtime, name, item)
    _registrations.append((register, name, item))


def _register_handler(runtime: ctypes.CDLL, name: str, handler: Any) -> None:
    stages = handler if isinstance(handler, dict) else {"execute": handler}
    kind = _Kind.MAY_BLOCK
    if name in _PYTHON_CALLBACKS and "instantiate" not in stages:
        kind = _Kind.PYTHON_CALLBACK
    elif name.startswith(("lapack_", "tridiagonal_solve_", "cpu_csr_")) or name == "dce_sink":
        kind = _Kind.NEVER_BLOCKS
    addresses = (ctypes.c_void_p * len(_STAGES))(*(capsule_address(stages.get(s)) for s in _STAGES))
    if not runtime.KeelRegisterHandler(name.encode(), addresses, kind):
        raise ValueError(f"the FFI target {name!r} needs a name and an execute handler")


def register_type(runtime: ctypes.CDLL, name: str, registration: Any) -> None:
    """After jaxlib, which has given the type its id."""
    parts = registration if isinstance(registration, dict) else {"type_id": registration}
    type_id, info = capsule_address(parts.get("type_id")), capsule_address(parts.get("type_info"))
    if type_id and info:
        deleter = _TypeInfo.from_address(info).deleter
        if not runtime.KeelRegisterType(name.encode(), type_id, deleter):
            raise ValueError(f"the FFI type {name!r} is already registered with another id")
