"""Cancellation, shutdown and fault injection."""

from __future__ import annotations

import ctypes
import math
import operator
import re
import sys
from typing import Literal, get_args

from keel._library import (
    delegate,
    delegate_library_path,
    delegate_to,
    has_vendor,
    is_loaded,
    library,
    library_path,
    vendor_path,
)

Site = Literal["prepare", "allocate", "execute", "collective"]

_LARGEST_COUNT = 2**63 - 1
_MOST_DEVICES = 1024


def cancel() -> int:
    """Cancels every computation that is running or queued, and returns how many there were.

    Their results fail with CANCELLED. Finished results and later computations are not affected,
    except that stopping an isolated vendor's computation loses all its arrays.
    """
    runtimes = {_runtime("keel.cancel"), *([library()] if is_loaded(library_path()) else [])}
    return sum(runtime.KeelCancel() for runtime in runtimes)


def shutdown() -> None:
    """Lets work in flight end, cancels it after a second, and joins all of Keel's threads.

    Finished arrays can still be read. New work gets an error until
    `jax.extend.backend.clear_backends()` makes way for a new client.

    Under the delegate it waits for the vendor's work, and then destroys the vendor's client with
    all its arrays.
    """
    all_ended = not is_loaded(library_path()) or library().KeelShutdown()
    if is_loaded(delegate_library_path()):
        all_ended &= delegate().KeelShutdown()
    if backend := sys.modules.get("keel._backend"):
        backend.after_shutdown(all_ended)


class Injection:
    """A fault that is in force inside a `with` block. See `inject`."""

    def __init__(self, site: Site, device: int, after: int, times: int, nanoseconds: int) -> None:
        self._runtime = _runtime("keel.inject")
        self._rule = (site.encode(), device, after, times, nanoseconds)
        self._ids: list[int] = []
        self.hits = 0
        """How often the fault had struck when the block ended."""

    def __enter__(self) -> Injection:
        self._ids.append(self._runtime.KeelInject(*self._rule))
        return self

    def __exit__(self, *exception: object) -> None:
        self.hits = self._runtime.KeelEndInjection(self._ids.pop())


def inject(
    *,
    device: object = 0,
    at: Site,
    after: int = 0,
    times: int | None = 1,
    delay: float | str | None = None,
) -> Injection:
    """Makes a step of the computations that are launched inside a `with` block fail, or wait.

    Args:
      device: A JAX device or its id.
      at: "prepare" and "allocate" refuse the call, which then changes nothing. "execute" fails the
        device as it starts, and "collective" as it reaches one.
      after: How many times the device first passes that step unharmed.
      times: How many times the fault then strikes; None for every time.
      delay: Wait this long instead of failing: seconds, or a text such as "200ms".
    """
    if at not in get_args(Site):
        raise ValueError(f"at={at!r}: choose from {', '.join(map(repr, get_args(Site)))}")
    device_id = _count("device", getattr(device, "id", device), 0, _MOST_DEVICES - 1)
    if backend := sys.modules.get("keel._backend"):
        backend.check_device(device_id)
    return Injection(
        at,
        device_id,
        _count("after", after, 0, _LARGEST_COUNT),
        _LARGEST_COUNT if times is None else _count("times", times, 1, _LARGEST_COUNT),
        -1 if delay is None else _nanoseconds(delay),
    )


def _runtime(function: str) -> ctypes.CDLL:
    if vendor := vendor_path():
        delegate_to(path=vendor)
    if not has_vendor():
        return library()
    if not delegate().KeelIsIsolated():
        raise NotImplementedError(
            f"{function} needs Keel's CPU engine, or the vendor's plugin in a process of its own: "
            "the delegate cannot reach into its work here. Set KEEL_DELEGATE_ISOLATE=1."
        )
    return delegate()


def _count(name: str, value: object, least: int, most: int) -> int:
    try:
        number = operator.index(value)  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"{name}={value!r}: expected a whole number") from None
    if not least <= number <= most:
        limit = "or more" if most == _LARGEST_COUNT else f"to {most}"
        raise ValueError(f"{name}={value!r}: expected {least} {limit}")
    return number


def _nanoseconds(delay: float | str) -> int:
    seconds = math.nan
    if not isinstance(delay, str):
        seconds = float(delay)
    elif match := re.fullmatch(r"(\d+\.?\d*|\.\d+) *(ms|s|m)", delay.strip().lower()):
        seconds = float(match[1]) * {"ms": 1e-3, "s": 1, "m": 60}[match[2]]
    if not 0 <= seconds < math.inf:
        raise ValueError(f'delay={delay!r}: expected seconds, or a text such as "200ms" or "2s"')
    return min(round(seconds * 1e9), _LARGEST_COUNT)
