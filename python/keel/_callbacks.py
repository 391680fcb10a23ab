"""What runs around each of JAX's host callbacks."""

from __future__ import annotations

import ctypes
import functools
import math
import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

_announcers: list[Callable[[], None]] = []
_running: set[object] = set()
_is_left_behind = False


def announce_to(runtime: ctypes.CDLL) -> None:
    _announcers.append(ctypes.PYFUNCTYPE(None)(("KeelCallbackEntered", runtime)))  # Keeps the GIL.


def wrap(callback: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(callback)
    def call(*args: Any) -> Any:
        _running.add(token := object())
        try:
            for announce in _announcers:
                announce()
            results = callback(*args)
        finally:
            _running.discard(token)
            if _is_left_behind:
                threading.Event().wait()
        # jaxlib's handler transposes other results with state that it offers to no plugin.
        return tuple(map(_row_major, results)) if isinstance(results, tuple) else results

    return call


def leave_behind() -> None:
    """Lets the interpreter end without the callbacks that are still running.

    From Python 3.15 on, jaxlib holds a guard on the interpreter for each, and exit would wait for
    ever. So the guards are closed here, and those callbacks never return to close them again.
    """
    global _is_left_behind
    if sys.version_info < (3, 15):
        return
    _is_left_behind = True
    api, word = ctypes.PyDLL(None), ctypes.c_void_p
    api.PyInterpreterState_Get.restype = api.PyMem_RawMalloc.restype = word
    interpreter = word(api.PyInterpreterState_Get())
    while _running and api._PyInterpreterState_GuardCountdown(interpreter) > 0:
        _running.pop()
        guard = word(api.PyMem_RawMalloc(ctypes.c_size_t(ctypes.sizeof(word))))
        ctypes.memmove(guard, ctypes.byref(interpreter), ctypes.sizeof(word))
        api.PyInterpreterGuard_Close(guard)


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
