"""Uses of JAX's private modules that reroute another plugin.

tests/test_delegate.py and tests/cuda cover them.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import logging
import sys
from collections.abc import Callable, Iterator
from typing import Any

from keel import _jax_private
from keel._library import capsule_address

_bridge: Any = importlib.import_module("jax._src.xla_bridge")
_jaxlib: Any = importlib.import_module("jax._src.lib")
_xla_client: Any = importlib.import_module("jaxlib.xla_client")

_GPU_LIBRARIES = ("gpu_linalg", "gpu_prng", "gpu_solver", "gpu_sparse")


def replace(
    name: str, replacement: Callable[[str | None, object], str], on_client: Callable[[Any], None]
) -> None:
    """Makes JAX load `replacement(path, table)` where it would load that plugin from either."""
    if _xla_client.pjrt_plugin_loaded(name):
        raise RuntimeError(
            f"JAX has already loaded the plugin {name!r}. Call keel.wrap before JAX first uses a "
            "device."
        )
    from_path = _xla_client.load_pjrt_plugin_dynamically
    from_table = _xla_client.load_pjrt_plugin_with_c_api
    errors: list[Exception] = []

    def load(path: str | None, table: object) -> Any:
        try:
            return from_path(name, replacement(path, table))
        except RuntimeError as error:
            errors.append(error)
            raise

    _xla_client.load_pjrt_plugin_dynamically = lambda plugin_name, library_path: (
        load(library_path, None)
        if plugin_name.lower() == name
        else from_path(plugin_name, library_path)
    )
    _xla_client.load_pjrt_plugin_with_c_api = lambda plugin_name, c_api: (
        load(None, c_api) if plugin_name.lower() == name else from_table(plugin_name, c_api)
    )
    with _failed_plugins() as failures:
        _bridge._discover_and_register_pjrt_plugins()
    # The TPU's is loaded only with its client.
    plugins = [n for n in _bridge._backend_factories if _xla_client.pjrt_plugin_loaded(n)]
    if not errors and name in (*plugins, "tpu"):
        _observe_clients(name, on_client)
        return
    _xla_client.load_pjrt_plugin_dynamically = from_path
    _xla_client.load_pjrt_plugin_with_c_api = from_table
    if errors:
        raise errors[0]
    for module, error in failures.items():
        if name in module.lower():
            raise RuntimeError(f"{module} is installed, but cannot start: {error}") from error
    raise ValueError(
        f"no JAX plugin named {name!r} is installed; there are: {', '.join(plugins) or 'none'}"
    )


@contextlib.contextmanager
def _failed_plugins() -> Iterator[dict[str, BaseException]]:
    """By module. JAX only logs what a plugin raises while it registers."""
    failures: dict[str, BaseException] = {}

    def note(record: logging.LogRecord) -> bool:
        if record.exc_info and record.exc_info[1]:
            failures[str(record.args[0]) if isinstance(record.args, tuple) else ""] = (
                record.exc_info[1]
            )
        return True

    _bridge.logger.addFilter(note)
    try:
        yield failures
    finally:
        _bridge.logger.removeFilter(note)


def _observe_clients(name: str, on_client: Callable[[Any], None]) -> None:
    registration = _bridge._backend_factories[name]
    create = registration.factory

    def create_and_tell() -> Any:
        client = create()
        on_client(client)
        return client

    registration.factory = create_and_tell


def observe_gpu_types(on_type: Callable[[str, Any], None]) -> None:
    """Reports the FFI types for the plugins that register from now on, once they have their ids."""
    register_handler = _xla_client.register_custom_type_handler

    def register_observed(platform: str, handler: Callable[[str, Any], None]) -> None:
        def register(name: str, registration: Any) -> None:
            handler(name, registration)
            on_type(name, registration)

        register_handler(platform, handler if platform == "cpu" else register)

    _xla_client.register_custom_type_handler = register_observed


def loaded_from(table: int | None) -> str | None:
    """The name of the plugin that has this table."""
    for name, registration in _bridge._backend_factories.items():
        if table and capsule_address(registration.c_api) == table:
            return str(name)
    return None


def take_over(installed: str, name: str, library_path: str, *, with_handlers: bool) -> Any:
    """A client of the library, with all that the installed plugin has set up for its own."""
    registration = _bridge._backend_factories[installed]
    if not _xla_client.pjrt_plugin_loaded(name):
        table = _xla_client.load_pjrt_plugin_dynamically(name, library_path)
        _bridge._topology_factories[installed] = functools.partial(
            _xla_client.make_c_api_device_topology, table
        )
        if with_handlers:
            _jaxlib._profiler.register_plugin_profiler(table)
            _register_handlers_again(installed.upper(), table)
            for register_partitioner in _bridge._plugin_callbacks:
                register_partitioner(c_api=table)
    options = getattr(registration.factory, "keywords", {}).get("options") or {}
    options = options() if callable(options) else options
    configured = _bridge._options_from_jax_configs(installed)
    return _jax_private.make_client(name, library_path, {**options, **configured})


def _register_handlers_again(platform: str, table: object) -> None:
    """JAX keeps no list of what it has given the plugin, so jaxlib's libraries are asked again."""
    if platform not in _xla_client._custom_callback_handler:
        return
    register = _xla_client._custom_callback_handler.pop(platform).func
    extension = sys.modules[register.__module__]
    del _xla_client._custom_type_id_handler[platform]
    _xla_client.register_custom_type_handler(
        platform, functools.partial(extension.register_custom_type, table)
    )
    _xla_client.register_custom_call_handler(platform, functools.partial(register, table))
    for name, registration in extension.ffi_types().items():
        _xla_client.register_custom_type(name, registration, platform)
    targets = [(name, handler, 1) for name, handler in extension.ffi_handlers().items()]
    for module in _GPU_LIBRARIES:
        if library := getattr(_jaxlib, module, None):
            targets += library.registrations()[platform]
    for name, handler, version in targets:
        _xla_client.register_custom_call_target(name, handler, platform, version)


def fill_in_platforms(client: Any, name: str, platforms: list[str]) -> None:
    """JAX looks a device's backend up by its platform, and runs callbacks on the one named cpu."""
    own = client._raw_platform
    if own not in platforms:
        _jax_private.answer_to(client, name, own)
    if own != "cpu" and "cpu" not in platforms:
        _bridge._backends["cpu"] = _bridge._init_backend("cpu")
