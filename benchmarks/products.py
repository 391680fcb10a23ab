"""Square matrix products at powers of two, where rows share cache sets, and at sizes beside."""

import math
from time import perf_counter

import jax
import jax.numpy as jnp
import numpy as np

PLATFORMS = ("keel", "cpu")
SIZES = ((1024, 1000, 1048), (2048, 2000, 2096))  # A power of two, and its neighbours.
ROUNDS = 7
SECONDS_A_TURN = 0.25


def rates(sizes: tuple[int, ...], dtype: str) -> dict[tuple[str, int], float]:
    """GFLOP/s of the fastest call. The cases take turns, so that they meet the same noise."""
    product = jax.jit(jnp.matmul)
    numbers = np.random.default_rng(0)
    operands = {
        (platform, n): jax.device_put(
            list(numbers.normal(size=(2, n, n)).astype(dtype)), jax.devices(platform)[0]
        )
        for platform in PLATFORMS
        for n in sizes
    }
    best = dict.fromkeys(operands, math.inf)
    for _ in range(ROUNDS):
        for case, pair in operands.items():
            end = perf_counter() + SECONDS_A_TURN
            while (start := perf_counter()) < end:
                product(*pair).block_until_ready()
                best[case] = min(best[case], perf_counter() - start)
    return {case: 2e-9 * case[1] ** 3 / seconds for case, seconds in best.items()}


def main() -> None:
    jax.config.update("jax_platforms", ",".join(PLATFORMS))
    jax.config.update("jax_enable_x64", True)
    print("type     size  GFLOP/s  to the neighbours  to XLA:CPU")
    for dtype in ("float32", "float64"):
        for size, *beside in SIZES:
            rate = rates((size, *beside), dtype)
            ours = rate["keel", size]
            neighbours = np.mean([rate["keel", n] for n in beside])
            peer = rate["cpu", size]
            print(f"{dtype} {size:5} {ours:8.0f} {ours / neighbours:18.2f} {ours / peer:11.2f}")


if __name__ == "__main__":
    main()
