"""What the delegate costs under JAX: the vendor's plugin bare, wrapped, and isolated.

Each runs in a new process, in turns, and the best of the rounds counts.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import distribution

import jax
import jax.numpy as jnp
import numpy as np

import keel

MODES = ("bare", "wrapped", "isolated")
TRANSFER_BYTES = 256 << 20
ROWS = {
    "tiny": ("A tiny call, awaited", 1e6, "µs"),
    "step": ("A training step with donation", 1e3, "ms"),
    "upload": ("256 MiB to the device", 1e3, "ms"),
    "download": ("256 MiB to the host", 1e3, "ms"),
}


def fastest(work: Callable[[], object], calls: int, batches: int) -> float:
    """The seconds of one call in the fastest batch."""
    times = []
    for _ in range(batches):
        start = time.perf_counter()
        for _ in range(calls):
            work()
        times.append((time.perf_counter() - start) / calls)
    return min(times)


def time_step(width: int) -> float:
    def loss(weights: list[jax.Array], x: jax.Array) -> jax.Array:
        for weight in weights:
            x = jnp.tanh(x @ weight)
        return jnp.mean(x * x)

    def descend(weights: list[jax.Array], x: jax.Array) -> list[jax.Array]:
        return [w - 0.01 * g for w, g in zip(weights, jax.grad(loss)(weights, x), strict=True)]

    normal = np.random.default_rng(0).standard_normal
    weights = [jnp.array(normal((width, width), np.float32) / width**0.5) for _ in range(4)]
    x = jnp.array(normal((width // 2, width), np.float32))
    step = jax.jit(descend, donate_argnums=0)

    def train() -> None:
        weights[:] = jax.block_until_ready(step(weights, x))

    return fastest(train, calls=10, batches=15)


def time_transfers() -> dict[str, float]:
    """A CPU plugin could share the host's memory. Here each has to copy, as a device does."""
    misaligned = np.ones(TRANSFER_BYTES // 4 + 1, np.float32)[1:]

    def upload() -> jax.Array:
        array: jax.Array = jax.device_put(misaligned).block_until_ready()
        return array

    def download_time() -> float:
        array = upload()
        start = time.perf_counter()
        host = np.asarray(array)
        if host.base is not None and not isinstance(host.base, np.ndarray):  # The plugin's memory.
            host.copy()
        return time.perf_counter() - start

    return {"upload": fastest(upload, 1, 6), "download": min(download_time() for _ in range(6))}


def measure(platform: str, mode: str, width: int) -> dict[str, float]:
    if mode != "bare":
        keel.wrap(platform, isolate=mode == "isolated")
    x, double = jnp.ones(8), jax.jit(lambda a: a * 2)
    tiny = fastest(lambda: double(x).block_until_ready(), calls=500, batches=40)
    return {"tiny": tiny, "step": time_step(width), **time_transfers()}


def environment(vendor: str) -> dict[str, str]:
    if vendor == "cuda":
        return {"JAX_PLATFORMS": "cuda,cpu"}
    path = keel.library_path()
    if vendor == "xla":
        files = distribution("xla-cpu-pjrt")
        path = str(files.locate_file("xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"))
    return {"JAX_PLATFORMS": vendor, "PJRT_NAMES_AND_LIBRARY_PATHS": f"{vendor}:{path}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vendor", choices=("xla", "engine", "cuda"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--width", type=int, default=576, help="of the trained layers")
    parser.add_argument("--mode", choices=MODES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.mode:
        print(json.dumps(measure(args.vendor, args.mode, args.width)))
        return
    runs: dict[str, list[dict[str, float]]] = {mode: [] for mode in MODES}
    for mode in MODES * args.rounds:
        command = [sys.executable, *sys.argv, "--mode", mode]
        output = subprocess.check_output(command, env=os.environ | environment(args.vendor))
        runs[mode].append(json.loads(output))
    print("| | Bare | Wrapped | Isolated | Bare / isolated |\n|---|--:|--:|--:|--:|")
    for key, (title, scale, unit) in ROWS.items():
        best = [min(run[key] for run in runs[mode]) for mode in MODES]
        cells = " | ".join(f"{seconds * scale:.1f} {unit}" for seconds in best)
        print(f"| {title} | {cells} | {best[0] / best[-1]:.2f} |")


if __name__ == "__main__":
    main()
