"""Puts the delegate between JAX and a vendor's plugin, by its name or by its path."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from typing import Any, NoReturn

from keel import _backend, _ffi, _jax_plugins, _jax_private
from keel._library import (
    capsule_address,
    delegate,
    delegate_library_path,
    delegate_to,
    has_vendor,
    installed_file,
    is_loaded,
    library,
    library_path,
)

_wrapped: set[str] = set()


def wrap(platform: str, isolate: bool | None) -> None:
    def through_delegate(path: str | None, table: object) -> str:
        chosen = delegate_to(path=path or "", table=capsule_address(table), isolate=isolate)
        _prepare()
        return chosen

    platform = platform.lower()
    if platform not in _wrapped:
        _jax_plugins.replace(platform, through_delegate, _on_client)
        _wrapped.add(platform)
    if has_vendor() and isolate not in (None, delegate().KeelIsIsolated()):
        raise RuntimeError(f"the plugin is already wrapped with isolate={not isolate}")


def create_client(name: str, vendor: str, platforms: list[str]) -> Any:
    """For KEEL_DELEGATE. JAX may have loaded that plugin itself by now, but has made no client."""
    path = delegate_to(path=vendor)
    _prepare()
    is_isolated = delegate().KeelIsIsolated()
    installed = _jax_plugins.loaded_from(_table_of(vendor))
    if installed:
        client = _jax_plugins.take_over(installed, name, path, with_handlers=is_isolated)
    else:
        client = _jax_private.make_client(name, path, {})
    if not is_isolated and is_loaded(library_path()):  # The vendor is Keel's own engine.
        _ffi.share_handlers(library())
    _on_client(client)
    _jax_plugins.fill_in_platforms(client, name, platforms)
    return client


def _table_of(plugin: str) -> int | None:
    if not is_loaded(plugin):
        return None
    get = ctypes.CDLL(plugin).GetPjrtApi
    get.restype = ctypes.c_void_p
    return int(get())


@functools.cache
def _prepare() -> None:
    if not delegate().KeelIsIsolated():
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(_given_up))
        delegate().KeelSetCallbackStandIn(_given_up)
        return
    # jaxlib's handlers are in extension modules, which only an interpreter can load.
    words = [sys.executable, "-S", "-P", installed_file("_child.py"), delegate_library_path()]
    encoded = [os.fsencode(word) for word in (*words, *map(os.path.abspath, sys.path))]
    delegate().KeelSetChildCommand((ctypes.c_char_p * (len(encoded) + 1))(*encoded))
    _jax_plugins.observe_gpu_types(functools.partial(_ffi.register_type, delegate()))


def _on_client(client: Any) -> None:
    if delegate().KeelIsIsolated():
        _backend.attend_to(client, delegate())
    else:
        _backend.guard_forks(client)


def _given_up(*_: object) -> NoReturn:
    raise TimeoutError("the computation has been given up at its deadline")
