"""Keel as a backend of JAX: creating the client, and ending it before the interpreter does."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import re
import sys
import time
import weakref
from typing import Any

from keel import _jax_private
from keel._library import capsule_address, delegate_to, library, library_path, vendor_path

NAME = "keel"
_FORKED = (
    "FAILED_PRECONDITION: this process was made by fork() from the one that created the Keel "
    "client, and has none of the threads that compile for it. Start it with multiprocessing's "
    '"spawn" or "forkserver" method, or fork before the first computation.'
)
_SECONDS_BEFORE_NOTICE = 2

_device_count: int | None = None
_wrapped: set[str] = set()


def register() -> None:
    _jax_private.register_backend(NAME, _create_client)


def wrap(platform: str) -> None:
    platform = platform.lower()
    if platform in _wrapped:
        return

    def through_delegate(path: str | None, table: object) -> str:
        return delegate_to(path=path or "", table=capsule_address(table))

    _jax_private.replace_plugin(platform, through_delegate)
    _wrapped.add(platform)


def after_shutdown(all_ended: bool) -> None:
    from keel import _interrupt

    _interrupt.join_watcher()
    _jax_private.forget_cancelled_effects(all_ended)


def check_device(device_id: int) -> None:
    if _device_count is not None and _jax_private.has_backend(NAME) and device_id >= _device_count:
        raise ValueError(f"device={device_id}: Keel has only {_device_count} (KEEL_NUM_DEVICES)")


def _create_client() -> Any:
    global _device_count
    # Without JAX_PLATFORMS, JAX tries every backend and keeps this error for whoever asks for Keel.
    platforms = (_jax_private.option("jax_platforms") or "").split(",")
    if NAME not in platforms:
        raise RuntimeError("Keel is used only on request: set JAX_PLATFORMS=keel")

    if vendor := vendor_path():
        client = _jax_private.make_client(NAME, delegate_to(path=vendor), {})
        _guard_forks(client)
        if client.platform not in platforms:
            _jax_private.answer_to(client, NAME, client.platform)
        return client

    from keel import _interrupt

    client = _jax_private.make_client(NAME, library_path(), _create_options() | _job_options())
    _prepare_process()
    _guard_forks(client)
    _interrupt.start_watcher(client)
    if "cpu" not in platforms:
        _jax_private.answer_to(client, NAME, "cpu")
    _device_count = client.device_count()
    return client


def _guard_forks(client: Any) -> None:
    """jaxlib compiles on threads of its own, and in a child it would wait for them for ever."""
    refuse = functools.partial(_jax_private.refuse_to_compile, weakref.ref(client), _FORKED)
    os.register_at_fork(after_in_child=refuse)


def _create_options() -> dict[str, int | str]:
    """The number of CPU devices that the program asked JAX for, unless Keel's setting is set."""
    if os.environ.get("KEEL_NUM_DEVICES", "").strip():
        return {}
    if (count := _jax_private.option("jax_num_cpu_devices")) >= 0:
        return {"num_devices": count}
    flags = os.environ.get("XLA_FLAGS", "")
    counts = re.findall(r"--xla_force_host_platform_device_count=(\d{1,9})\b", flags)
    return {"num_devices": int(counts[-1])} if counts else {}


def _job_options() -> dict[str, int | str]:
    coordinator = _jax_private.coordinator_address()
    return {"coordinator": coordinator} if coordinator else {}


@functools.cache
def _prepare_process() -> None:
    from keel import _ffi

    _ffi.share_handlers()
    _jax_private.report_stopped_effects_once()
    atexit.register(_before_exit, _ShutdownWhenDropped())


def _before_exit(_: _ShutdownWhenDropped) -> None:
    """Runs before JAX's own exit handler, which would wait for more than the effects."""
    if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) or hasattr(sys, "ps1"):
        with contextlib.suppress(KeyboardInterrupt):
            _await_effects()
    _jax_private.forget_cancelled_effects(all_ended=library().KeelDrainHostCalls())


def _await_effects() -> None:
    notice_at: float | None = time.monotonic() + _SECONDS_BEFORE_NOTICE
    while library().KeelHasPendingEffects():
        if notice_at is not None and time.monotonic() > notice_at:
            notice_at = None
            print(
                "keel: waiting for computations with effects. Ctrl-C stops them.", file=sys.stderr
            )
        time.sleep(0.01)


class _ShutdownWhenDropped:
    """Python drops the arguments of its exit handlers after the last has run.

    So the user's handlers can still compute, and yet no callback meets a dying interpreter.
    """

    def __del__(self) -> None:
        from keel import _interrupt

        library().KeelShutdown()
        _interrupt.join_watcher()
