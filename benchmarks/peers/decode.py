"""Times one token of a decoder. Prints the bytes of its weights and cache, and then the seconds of
the fastest call in a second for each line that it reads. Started by limits.py."""

import sys
from time import perf_counter

import llama
from frameworks import jax
from sides import jax_call

from workload import Inputs

# Each in 12 layers.
SIZES = {"SmolLM2-135M": llama.SMOL, "TinyLlama-1.1B": llama.Sizes(2048, 5632, 4, 32000)}


def main() -> None:
    model, weights = sys.argv[1:]
    data = llama.one_token(Inputs(), int8=weights == "int8", sizes=SIZES[model])
    program = llama.with_jax(data, "bfloat16" if weights == "bf16" else "float32")
    call = jax_call(program)
    call()
    print(sum(array.nbytes for array in jax.tree.leaves(program.args[:2])), flush=True)
    for _ in sys.stdin:
        times: list[float] = []
        while sum(times) < 1:
            start = perf_counter()
            call()
            times.append(perf_counter() - start)
        print(min(times), flush=True)


if __name__ == "__main__":
    main()
