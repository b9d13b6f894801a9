"""Times 13 functions at three fixed sizes beside eager PyTorch and Inductor, in one run on one GPU.

The schedulers have been tuned on these cases. sweep.py draws cases that they have not seen.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

import contest
import torch
from case import Case, Input

F = torch.nn.functional
ROWS = {"small": (16, 8192), "large": (32768, 4096), "odd": (4099, 3001)}
WEIGHTS = {"small": (2048, 2048), "large": (25600, 8192), "odd": (11003, 4099)}


def rms_norm(x: Any, w: Any) -> Any:
    scale = torch.rsqrt(x.float().square().mean(-1, keepdim=True) + 1e-6)
    return (x.float() * scale).to(x.dtype) * w


def layer_norm(x: Any, w: Any, b: Any) -> Any:
    return F.layer_norm(x, x.shape[-1:], w, b)


def layer_norm_backward(x: Any, w: Any, dy: Any) -> Any:
    variance, mean = torch.var_mean(x.float(), -1, keepdim=True, correction=0)
    scale = torch.rsqrt(variance + 1e-5)
    unit, g = (x - mean) * scale, dy.float() * w
    dx = scale * (g - g.mean(-1, keepdim=True) - unit * (g * unit).mean(-1, keepdim=True))
    return dx.to(x.dtype), (dy * unit).sum(0), dy.float().sum(0)


def rope(x: Any, cos: Any, sin: Any) -> Any:
    half = x.shape[-1] // 2
    return x * cos + torch.cat([-x[:, half:], x[:, :half]], -1) * sin


def swiglu(x: Any, gate: Any, up: Any) -> Any:
    return F.silu(F.linear(x, gate)) * F.linear(x, up)


def _case(family: str, size: str, function: Callable[..., Any], *given: Any) -> Case:
    """An input that is given as a shape holds bf16."""
    inputs = [x if isinstance(x, Input) else Input(x, torch.bfloat16) for x in given]
    return Case(f"{family} {size}", family, function, inputs, torch.bfloat16)


def cases() -> Iterator[Case]:
    for size, (m, n) in ROWS.items():
        x, v, labels = (m, n), (n,), Input((m,), torch.int64, below=n)
        yield _case("rms_norm", size, rms_norm, x, v)
        yield _case("layer_norm", size, layer_norm, x, v, v)
        yield _case("layer_norm_backward", size, layer_norm_backward, x, v, x)
        yield _case("softmax", size, lambda a: torch.softmax(a, -1), x)
        yield _case("cross_entropy", size, lambda a, y: F.cross_entropy(a.float(), y), x, labels)
        yield _case("bias_gelu", size, lambda a, b: F.gelu(a + b, approximate="tanh"), x, v)
        yield _case("rope", size, rope, x, v, v)
        yield _case("sin_cos", size, lambda a: (a.sin(), a.cos()), x)
        yield _case("column_sum", size, lambda a: a.float().sum(0), x)
    for size, (n, k) in WEIGHTS.items():
        for batch in (1, 16):
            yield _case(f"matvec_bias_{batch}", size, F.linear, (batch, k), (n, k), (n,))
            yield _case(f"swiglu_{batch}", size, swiglu, (batch, k), (n, k), (n, k))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    contest.add_arguments(parser)
    parser.set_defaults(peers=["inductor"])
    contest.run(list(cases()), parser.parse_args(), lambda result: result.name.split()[-1])


if __name__ == "__main__":
    main()
