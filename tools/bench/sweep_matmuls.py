"""The matmuls of real models, drawn from a seed."""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from case import Case, Input

F = torch.nn.functional


class Model(NamedTuple):
    hidden: int
    #: The width of the MLP, and that of the queries, keys and values together.
    inner: int
    qkv: int
    #: Or the number of classes.
    vocabulary: int
    #: The tokens of one sequence or image in training.
    tokens: int


MODELS = {
    "gpt2": Model(768, 3072, 2304, 50257, 1024),
    "gpt2-xl": Model(1600, 6400, 4800, 50257, 1024),
    "bert-large": Model(1024, 4096, 3072, 30522, 384),
    "vit-b": Model(768, 3072, 2304, 1000, 197),
    "vit-h": Model(1280, 5120, 3840, 1000, 257),
    "whisper-large": Model(1280, 5120, 3840, 51866, 1500),
    "dit-xl": Model(1152, 4608, 3456, 32, 256),
    "qwen2.5-0.5b": Model(896, 4864, 1152, 151936, 2048),
    "llama3.2-1b": Model(2048, 8192, 3072, 128256, 2048),
    "gemma2-2b": Model(2304, 9216, 4096, 256000, 1024),
    "phi3-mini": Model(3072, 8192, 9216, 32064, 2048),
    "qwen2.5-7b": Model(3584, 18944, 4608, 152064, 2048),
    "llama2-7b": Model(4096, 11008, 12288, 32000, 2048),
    "llama3-8b": Model(4096, 14336, 6144, 128256, 2048),
    "qwen3-32b": Model(5120, 25600, 10240, 151936, 2048),
    "llama3-70b": Model(8192, 28672, 10240, 128256, 2048),
}
#: Larger matmuls only take longer to measure.
_MOST_FLOPS, _MOST_ELEMENTS = 1.2e12, 2**28

#: The matmuls of a linear layer, by the layouts of their operands: forward, for the gradient of
#: its input, and for that of its weight.
_MATMULS: dict[str, Callable[[Any, Any], Any]] = {
    "nt": lambda a, b: a @ b.T,
    "nn": lambda a, b: a @ b,
    "tn": lambda a, b: a.T @ b,
}


def _draw_shape(rng: random.Random) -> tuple[str, str, int, int, int]:
    """Where it is from, its layout, and M, N and K."""
    name = rng.choice(list(MODELS))
    model = MODELS[name]
    layers = {
        "qkv": (model.qkv, model.hidden),
        "out": (model.hidden, model.hidden),
        "up": (model.inner, model.hidden),
        "down": (model.hidden, model.inner),
        "head": (model.vocabulary, model.hidden),
    }
    layer = rng.choice(list(layers))
    outputs, inputs = layers[layer]
    use = rng.choices(["decode", "prefill", "train"], [3, 2, 5])[0]
    if use == "decode":
        rows, layout = rng.choice([1, 8, 16, 32, 48, 64, 96, 128, 192, 256, 384, 512]), "nt"
    elif use == "prefill":
        rows, layout = rng.randint(100, 6000), "nt"
    else:
        rows, layout = model.tokens * rng.choice([1, 2, 4, 8, 16]), rng.choice(list(_MATMULS))
    sizes = {
        "nt": (rows, outputs, inputs),
        "nn": (rows, inputs, outputs),
        "tn": (outputs, inputs, rows),
    }
    return f"{name} {layer}", layout, *sizes[layout]


def _cases(rng: random.Random) -> list[Case]:
    while True:
        origin, layout, m, n, k = _draw_shape(rng)
        if 2 * m * n * k <= _MOST_FLOPS and max(m * n, m * k, n * k) <= _MOST_ELEMENTS:
            break
    dtype = rng.choices([torch.bfloat16, torch.float16], [3, 1])[0]
    matmul = _MATMULS[layout]
    operands = [
        Input((k, m) if layout == "tn" else (m, k), dtype),
        Input((n, k) if layout == "nt" else (k, n), dtype, deviation=k**-0.5),
    ]
    # Each epilogue is one kernel in eager mode, where cuBLAS adds a bias itself.
    epilogues: dict[str, tuple[Any, list[Input]]] = {
        "add": (lambda a, b, c: matmul(a, b) + c, [Input((m, n), dtype)]),
        "multiply": (lambda a, b, c: matmul(a, b) * c, [Input((m, n), dtype)]),
    }
    if layout == "nt":
        bias = Input((n,), dtype)
        epilogues["bias_gelu"] = lambda *x: F.gelu(F.linear(*x), approximate="tanh"), [bias]
        epilogues["silu"] = lambda a, b: F.silu(matmul(a, b)), []
    epilogue = rng.choice(list(epilogues))
    fused, extra = epilogues[epilogue]
    name = f"{origin} {m}x{n}x{k} {layout} {str(dtype).removeprefix('torch.')}"
    flops = 2 * m * n * k
    return [
        Case(f"{name} plain", "plain", matmul, operands, dtype, flops=flops),
        Case(f"{name} {epilogue}", "epilogue", fused, operands + extra, dtype, flops=flops),
    ]


def draw(seed: int, count: int) -> list[Case]:
    """Two cases for each of `count` shapes: plain, and with an epilogue."""
    return [case for n in range(count) for case in _cases(random.Random(f"{seed} {n}"))]
