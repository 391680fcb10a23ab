"""Large products as a share of the cores' peak, and one-token decoding of the memory's bandwidth.

It needs `./dev build machine_limits`.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from time import perf_counter

import jax
import jax.numpy as jnp
import numpy as np

from efficiency import limit

PEERS = Path(__file__).resolve().parent / "peers"
ROUNDS = 3
BEYOND_CACHES = 1 << 30
# The weights and the cache of the peers' decoder.
DECODER_WEIGHTS, DECODER_CACHE = 70_778_880, 1_179_648


def product_seconds(dtype: str, size: int) -> float:
    pair = jax.device_put(
        list(np.random.default_rng(0).integers(-9, 9, (2, size, size)).astype(dtype))
    )
    sums = "int32" if dtype == "int8" else dtype
    product = jax.jit(partial(jnp.matmul, preferred_element_type=sums))
    times = []
    for _ in range(ROUNDS + 2):
        start = perf_counter()
        product(*pair).block_until_ready()
        times.append(perf_counter() - start)
    return min(times)


def decoding_seconds(dtype: str) -> float:
    measure = [sys.executable, str(PEERS / "measure.py"), str(PEERS / "workloads")]
    printed = subprocess.check_output([*measure, f"llama_decode_{dtype}", "jax"])
    return float(printed.split()[0]) / 1e3


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    for dtype, lanes in (("float32", 1), ("float64", 0.5), ("int8", 1)):
        for size in (2000, 2048, 3072):
            rate = 2 * size**3 / product_seconds(dtype, size)
            share = rate / lanes / limit()
            print(f"{dtype:8}{size:5}^3 {rate / 1e9:6.1f} G/s {share:6.1%} of the peak")
    far = limit(BEYOND_CACHES)
    for dtype, weight, cache in (("f32", 4, 4), ("bf16", 2, 2), ("int8", 1, 4)):
        size = DECODER_WEIGHTS * weight + DECODER_CACHE * cache
        rate = size / min(decoding_seconds(dtype) for _ in range(ROUNDS))
        copy, read = limit(size), limit(size, "read")
        print(
            f"decoding {dtype:5} {rate / 1e9:5.1f} GB/s"
            f" {rate / copy:5.0%} of a copy's {copy / 1e9:.1f},"
            f" {rate / read:.0%} of a read's {read / 1e9:.1f},"
            f" {rate / far:.0%} of a large copy's {far / 1e9:.1f}"
        )


if __name__ == "__main__":
    main()
