"""Runs one StableHLO op on NumPy arrays."""

import numpy as np

from backends import run_module

TYPE_NAMES = {
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
    "complex64": "complex<f32>",
    "complex128": "complex<f64>",
    "int8": "i8",
    "uint8": "ui8",
    "uint32": "ui32",
    "int64": "i64",
    "uint64": "ui64",
}


def run_op(op, attributes, operands, like_results, device=None):
    def types(arrays):
        return ", ".join(
            f"tensor<{''.join(f'{n}x' for n in x.shape)}{TYPE_NAMES[x.dtype.name]}>" for x in arrays
        )

    names = ", ".join(f"%x{i}" for i in range(len(operands)))
    results = ", ".join(f"%r{i}" for i in range(len(like_results)))
    parameters = ", ".join(f"%x{i}: {types([x])}" for i, x in enumerate(operands))
    text = f"""func.func @main({parameters}) -> ({types(like_results)}) {{
      {results} = "stablehlo.{op}"({names}) {{{attributes}}}
          : ({types(operands)}) -> ({types(like_results)})
      return {results} : {types(like_results)}
    }}"""
    return run_module(text, *operands, device=device)


def run_call(target, operands, like_results, config=""):
    attributes = f'call_target_name = "{target}", backend_config = "{config}"'
    return run_op("custom_call", attributes, operands, like_results)


def normal(shape, dtype=np.float32, seed=0):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)
