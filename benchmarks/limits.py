"""Large products as a share of the cores' peak, and one-token decoding of the memory's bandwidth.

It needs `./dev build machine_limits`.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import jax
import jax.numpy as jnp
import numpy as np

from efficiency import limit

PEERS = Path(__file__).resolve().parent / "peers"
PRODUCT_SECONDS = 4
DECODING_ROUNDS = 7
BEYOND_CACHES = 1 << 30


def product_seconds(dtype: str, size: int) -> float:
    pair = jax.device_put(
        list(np.random.default_rng(0).integers(-9, 9, (2, size, size)).astype(dtype))
    )
    sums = "int32" if dtype == "int8" else dtype
    product = jax.jit(partial(jnp.matmul, preferred_element_type=sums))
    times: list[float] = []
    while sum(times) < PRODUCT_SECONDS:
        start = perf_counter()
        product(*pair).block_until_ready()
        times.append(perf_counter() - start)
    return min(times)


def print_decoding(model: str, weights: str) -> None:
    """Takes turns with the measures of bandwidth, which changes by the second."""
    command = [sys.executable, str(PEERS / "decode.py"), model, weights]
    environment = os.environ | {"PYTHONPATH": str(PEERS / "workloads")}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as decoder:
        assert decoder.stdin is not None and decoder.stdout is not None
        size = int(decoder.stdout.readline())
        limits = {"memory": (BEYOND_CACHES, "read"), "read": (size, "read"), "copy": (size,)}
        rates = []
        shares: dict[str, list[float]] = {name: [] for name in limits}
        for _ in range(DECODING_ROUNDS):
            print(file=decoder.stdin, flush=True)
            rates.append(size / float(decoder.stdout.readline()))
            for name, arguments in limits.items():
                shares[name].append(rates[-1] / limit(*arguments))
    medians = (f"{name} {median(each):4.0%}" for name, each in shares.items())
    print(
        f"{model:15}{weights:5}{size / 1e6:5.0f} MB {median(rates) / 1e9:5.1f} GB/s",
        *medians,
        sep="  ",
    )


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    for dtype, lanes in (("float32", 1), ("float64", 0.5), ("int8", 1)):
        for size in (2000, 2048, 3072):
            rate = 2 * size**3 / product_seconds(dtype, size)
            share = rate / lanes / limit()
            print(f"{dtype:8}{size:5}^3 {rate / 1e9:6.1f} G/s {share:6.1%} of the peak")
    for model in ("SmolLM2-135M", "TinyLlama-1.1B"):
        for weights in ("f32", "bf16", "int8"):
            print_decoding(model, weights)


if __name__ == "__main__":
    main()
