"""A Llama decoder with the widths of SmolLM2-135M: a prompt of 512 tokens, and one more token.

It has fewer than the 30 layers. Decoding reads 71 million weights, 28 million of them the head's.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from frameworks import F, jax, jnp, torch

from layers import map_arrays, torch_weights
from workload import HostArray, Inputs, Program, Tree, Workload

HEADS, KV_HEADS, HEAD = 9, 3, 64


class Sizes(NamedTuple):
    width: int
    hidden: int
    kv_heads: int
    vocabulary: int


SMOL = Sizes(HEADS * HEAD, 1536, KV_HEADS, 49152)


def data(
    inputs: Inputs, layers: int, past: int, tokens: int, int8: bool = False, sizes: Sizes = SMOL
) -> Tree:
    width, hidden, kv_heads, vocabulary = sizes
    matrices = {"q": (width, width), "o": (width, width), "down": (hidden, width)}
    matrices |= dict.fromkeys(("k", "v"), (width, kv_heads * HEAD))
    matrices |= dict.fromkeys(("gate", "up"), (width, hidden))

    def matrix(rows: int, columns: int) -> Tree:
        if not int8:
            return inputs.weights(rows, columns)
        scales = (1 + inputs.normal(columns, scale=0.1)) / np.float32(73 * rows**0.5)
        return inputs.rng.integers(-127, 128, (rows, columns), dtype=np.int8), scales

    params = {"norm": inputs.norm(width)[0], "head": matrix(width, vocabulary)}
    params["layers"] = [
        {name: matrix(*shape) for name, shape in matrices.items()}
        | {"norm1": inputs.norm(width)[0], "norm2": inputs.norm(width)[0]}
        for _ in range(layers)
    ]
    cache = inputs.normal(layers, 2, 1, past + tokens, kv_heads, HEAD)
    angles = np.outer(np.arange(past, past + tokens), 1e4 ** -np.linspace(0, 1, HEAD // 2))
    rope = tuple(np.tile(f(angles), 2).astype(np.float32) for f in (np.cos, np.sin))
    return params, cache, inputs.normal(1, tokens, width), rope, past


def with_jax(data: Tree, dtype: str = "float32") -> Program:
    """The cache has a fixed size, and is updated in place."""

    def linear(x: jax.Array, w: Tree) -> jax.Array:
        return x @ w[0].astype(x.dtype) * w[1] if isinstance(w, tuple) else x @ w

    def rms_norm(x: jax.Array, scale: jax.Array) -> jax.Array:
        wide = x.astype(jnp.float32)
        wide *= jax.lax.rsqrt(jnp.square(wide).mean(-1, keepdims=True) + 1e-5)
        return wide.astype(x.dtype) * scale

    def rotate(x: jax.Array, cos: jax.Array, sin: jax.Array) -> jax.Array:
        first, second = jnp.split(x, 2, axis=-1)
        return x * cos[:, None] + jnp.concatenate([-second, first], -1) * sin[:, None]

    def step(cache: Tree, params: Tree, x: jax.Array, rope: Tree, past: jax.Array) -> Tree:
        tokens, updated = x.shape[1], []
        mask = jnp.arange(cache[0][0].shape[1]) <= past + jnp.arange(tokens)[:, None]
        for p, (keys, values) in zip(params["layers"], cache, strict=True):
            h = rms_norm(x, p["norm1"])
            q, k, v = (linear(h, p[name]).reshape(1, tokens, -1, HEAD) for name in "qkv")
            keys = jax.lax.dynamic_update_slice_in_dim(keys, rotate(k, *rope), past, 1)
            values = jax.lax.dynamic_update_slice_in_dim(values, v, past, 1)
            updated.append((keys, values))
            mixed = jax.nn.dot_product_attention(rotate(q, *rope), keys, values, mask=mask)
            x += linear(mixed.reshape(x.shape), p["o"])
            h = rms_norm(x, p["norm2"])
            x += linear(jax.nn.silu(linear(h, p["gate"])) * linear(h, p["up"]), p["down"])
        logits = linear(rms_norm(x[:, -1], params["norm"]), params["head"])
        return logits.astype(jnp.float32), updated

    def cast(array: HostArray) -> HostArray:
        return array if array.dtype == np.int8 else array.astype(jnp.dtype(dtype), copy=False)

    params, cache, x, rope, past = map_arrays(cast, data)
    return Program(step, ([tuple(pair) for pair in cache], params, x, rope, past), stateful=True)


def torch_linear(x: torch.Tensor, w: Tree) -> torch.Tensor:
    if not isinstance(w, tuple):
        return F.linear(x, w)
    # The kernel behind torchao's and gpt-fast's int8 weights. Only its bf16 form is vectorized.
    rows = x.flatten(0, -2).bfloat16()
    return torch._weight_int8pack_mm(rows, w[0], w[1].bfloat16()).view(*x.shape[:-1], -1).float()


def onnx_int8_linear(x: torch.Tensor, w: Tree) -> torch.Tensor:
    """Exports as ONNX Runtime's operator for quantized weights, set as its model builder does."""
    block = 64
    columns, rows = map(int, w[0].shape)

    class MatMulNBits(torch.autograd.Function):
        @staticmethod
        def forward(_: Any, x: torch.Tensor, *weights: torch.Tensor) -> torch.Tensor:
            return x.new_zeros(*x.shape[:-1], columns)  # Tracing needs only the shape.

        @staticmethod
        def symbolic(graph: Any, x: Any, *weights: Any) -> Any:
            sizes = {"K_i": rows, "N_i": columns, "bits_i": 8, "block_size_i": block}
            out = graph.op("com.microsoft::MatMulNBits", x, *weights, accuracy_level_i=4, **sizes)
            return out.setType(x.type().with_sizes([*x.type().sizes()[:-1], columns]))

    unsigned = (w[0].numpy().view(np.uint8) ^ 128).reshape(columns, -1, block)
    scales = w[1].numpy().repeat(rows // block)
    apply: Callable[..., torch.Tensor] = MatMulNBits.apply
    return apply(x, torch.from_numpy(unsigned), torch.from_numpy(scales))


def with_torch(
    data: Tree, dtype: str = "float32", linear: Callable[..., torch.Tensor] = torch_linear
) -> Program:
    """The cache grows by concatenation, as in Hugging Face's models."""

    def cast(array: HostArray) -> torch.Tensor:
        return torch.from_numpy(array).to(getattr(torch, dtype))

    params, cache, x, rope, past = data
    params = torch_weights(params, getattr(torch, dtype))
    cos, sin = map(cast, rope)

    def rms_norm(x: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
        wide = x.float()
        return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)).to(x.dtype) * scale

    def rotate(x: torch.Tensor) -> torch.Tensor:
        return x * cos + torch.cat([-x[..., HEAD // 2 :], x[..., : HEAD // 2]], -1) * sin

    def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        if past:  # A group's queries go as rows, since `enable_gqa` cannot be exported.
            mixed = F.scaled_dot_product_attention(q.reshape(1, KV_HEADS, -1, HEAD), k, v)
            return mixed.reshape(1, HEADS, 1, HEAD)
        k, v = (x.repeat_interleave(HEADS // KV_HEADS, 1) for x in (k, v))
        return F.scaled_dot_product_attention(q, k, v, is_causal=True)

    def step(x: torch.Tensor, *cache: torch.Tensor) -> Tree:
        tokens, updated = int(x.shape[1]), []
        for i, p in enumerate(params["layers"]):
            h = rms_norm(x, p["norm1"])
            q, k, v = (linear(h, p[n]).view(1, tokens, -1, HEAD).transpose(1, 2) for n in "qkv")
            q, k = rotate(q), rotate(k)
            if past:
                k, v = torch.cat([cache[2 * i], k], 2), torch.cat([cache[2 * i + 1], v], 2)
            updated += [k, v]
            x = x + linear(attend(q, k, v).transpose(1, 2).flatten(2), p["o"])
            h = rms_norm(x, p["norm2"])
            x = x + linear(F.silu(linear(h, p["gate"])) * linear(h, p["up"]), p["down"])
        return linear(rms_norm(x[:, -1], params["norm"]), params["head"]).float(), *updated

    filled = cast(cache)[:, :, :, :past].flatten(0, 1).transpose(2, 3).contiguous()
    return Program(step, (cast(x), *(filled if past else ())))


prompt = partial(data, layers=6, past=0, tokens=512)
one_token = partial(data, layers=12, past=255, tokens=1)
PEERS = {"torch": with_torch, "onnx": with_torch}

PREFILL = Workload("llama_prefill", prompt, with_jax, PEERS)
DECODE_F32 = Workload("llama_decode_f32", one_token, with_jax, PEERS)
DECODE_BF16 = Workload(
    "llama_decode_bf16",
    one_token,
    partial(with_jax, dtype="bfloat16"),
    {"torch": partial(with_torch, dtype="bfloat16")},
    tolerance=5e-2,
)
DECODE_INT8 = Workload(
    "llama_decode_int8",
    partial(one_token, int8=True),
    with_jax,
    {"torch": with_torch, "onnx": partial(with_torch, linear=onnx_int8_linear)},
    tolerance=5e-2,
)
