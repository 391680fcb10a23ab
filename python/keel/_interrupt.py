"""Tells the plugin when Ctrl-C means KeyboardInterrupt.

Python's handler is never replaced: asyncio and others look at it, and IPython sets it anew for each
cell. The plugin counts the signal in front of the interpreter's C handler, and any call of
`signal.signal` removes that hook. A thread renews it while work runs under the default handler.
"""

from __future__ import annotations

import contextlib
import ctypes
import signal
import sys
import threading
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

from keel import _jax_private

_lock = threading.Lock()  # Guards the two below.
_watcher: threading.Thread | None = None
_has_new_client = False
_client: Callable[[], Any]
_runtime: Any = None


def start_watcher(client: Any, runtime: ctypes.CDLL) -> None:
    global _watcher, _has_new_client, _client, _runtime
    if _runtime not in (None, runtime):  # Only one library can hook the signal.
        return
    _runtime = runtime
    _client = weakref.ref(client)
    _runtime.KeelHoldInterrupts(
        ctypes.pythonapi.Py_AddPendingCall,
        ctypes.pythonapi.PyErr_CheckSignals,
        _position_callback,
        _jax_private.deletes_donated_arguments(),
    )
    _renew_hook()
    with _lock:
        _has_new_client = True
        if _watcher is None or not _watcher.is_alive():
            _watcher = threading.Thread(target=_watch, name="keel-interrupt", daemon=True)
            _watcher.start()


def _position() -> int:
    """A number for the instruction that the main thread is at, or 0 if JAX is on its stack."""
    frame = top = sys._getframe().f_back
    while frame is not None:
        if _belongs_to_jax(frame):
            return 0
        frame = frame.f_back
    return id(top) + top.f_lasti if top else 0


_position_callback = ctypes.CFUNCTYPE(ctypes.c_int64)(_position)


def _belongs_to_jax(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("jax.")


def join_watcher() -> None:
    """After a shutdown, which ends the thread unless a new client has followed at once."""
    if watcher := _watcher:
        watcher.join(timeout=1)


def _watch() -> None:
    global _watcher, _has_new_client
    while True:
        while _runtime.KeelWatchInterrupts():
            _renew_hook()
            _release_arrays_in_traceback()
            # The newer jaxlibs keep the buffer of a dropped array while it is copied to the host.
            if _raises_keyboard_interrupt() and not _holds_unfinished_array():
                _runtime.KeelCancelInterrupted()
        with _lock:
            if not _has_new_client:
                _watcher = None
                return
            _has_new_client = False


def _raises_keyboard_interrupt() -> bool:
    return signal.getsignal(signal.SIGINT) is signal.default_int_handler


def _renew_hook() -> None:
    if _raises_keyboard_interrupt():
        _runtime.KeelHookInterrupts(ctypes.pythonapi.PyOS_setsig)
        if not _raises_keyboard_interrupt():  # The main thread has set another meanwhile.
            _runtime.KeelUnhookInterrupts()


def _release_arrays_in_traceback() -> None:
    """A shell keeps the last traceback, where JAX's own frames hold the array that was awaited."""
    error = getattr(sys, "last_value", None)
    entry = error.__traceback__ if isinstance(error, KeyboardInterrupt) else None
    while entry is not None:
        frame, entry = entry.tb_frame, entry.tb_next
        if _belongs_to_jax(frame):
            with contextlib.suppress(RuntimeError):  # The frame is still running.
                frame.clear()
                _ = frame.f_locals  # Before Python 3.13, refreshes a copy of the variables.


def _holds_unfinished_array() -> bool:
    client = _client()
    if client is None:
        return True
    try:
        return not all(x.is_deleted() or x.is_ready() for x in client.live_arrays())
    except RuntimeError:  # One was deleted meanwhile.
        return True
