"""Whether a program fits, and where its memory goes."""

from __future__ import annotations

import ctypes
import json
import os
from collections.abc import Callable
from typing import Any

from keel._library import library


class Explanation:
    """What `explain` found. It prints as a table, and shows itself in a notebook.

    Attributes:
      fits: Whether a launch fits each device's budget and the machine's, with nothing else there.
      peak_bytes: What a launch holds on each device, with its arguments and results.
      limit_bytes: Each device's budget.
      live_at_peak: The tensors at the step where most is live, largest first. Each is a dictionary
        with `type`, `bytes`, `origin` and `source`.
      strips: The tensors that are computed in strips and never whole, as dictionaries with `type`,
        `bytes`, `count`, `added_bytes` and `source`.
      kernels, collectives: Dictionaries with `step`, `name`, `kind`, `bytes`, `loops` and `source`.
    """

    def __init__(self, text: str, facts: dict[str, Any], page: str) -> None:
        self._text, self._page = text, page
        self.fits: bool = facts["fits"]
        self.peak_bytes: tuple[int, ...] = tuple(facts["peak_bytes"])
        self.limit_bytes: int = facts["limit_bytes"]
        self.live_at_peak: list[dict[str, Any]] = facts["live_at_peak"]
        self.strips: list[dict[str, Any]] = facts["strips"]
        self.kernels: list[dict[str, Any]] = facts["kernels"]
        self.collectives: list[dict[str, Any]] = facts["collectives"]

    def __repr__(self) -> str:
        return self._text.rstrip()

    def _repr_html_(self) -> str:
        return self._page.partition("<body>")[2].rpartition("</body>")[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one self-contained page, with a picture of memory over the program's steps."""
        with open(path, "w", encoding="utf-8") as file:
            file.write(self._page)


def explain(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Says whether `fn(*args, **kwargs)` fits, without running it or allocating for it.

    Args:
      fn: A function, jitted or not. Shardings, donations and static arguments of `jit` count.
      args, kwargs: Arrays, or `jax.ShapeDtypeStruct`s with or without shardings.
    """
    import jax

    from keel import _jax_private

    device = jax.local_devices()[0]
    if "Keel" not in device.device_kind:
        raise RuntimeError(
            "keel.explain plans for Keel's CPU engine: set JAX_PLATFORMS=keel, and no KEEL_DELEGATE"
        )
    jitted: Any = fn if hasattr(fn, "lower") else jax.jit(fn)
    program = _jax_private.bytecode_of(jitted.lower(*args, **kwargs))
    answer = library().KeelExplain(program, len(program), 0, device.memory_stats()["bytes_limit"])
    error, text, facts, page = map(_take, (answer.error, answer.text, answer.json, answer.page))
    if error:
        raise jax.errors.JaxRuntimeError(error)
    return Explanation(text, json.loads(facts), page)


def _take(address: int | None) -> str:
    text = ctypes.string_at(address).decode(errors="replace") if address else ""
    library().KeelFree(address)
    return text
