"""Times the examples that are written in Python beside Triton's, and beside those in `.pto`.

Both sides are autotuned. Each time is that of one call in a CUDA graph, with a cold L2 cache.
"""

import argparse
import functools
import importlib
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import tilewright as tw
import timing
import torch
from gpu import EXAMPLES, normal, relative_error
from workers import Failure, run_tasks


class Contest(NamedTuple):
    name: str
    make: Callable[[], tuple[Any, ...]]
    ours: Callable[..., Any]
    peer: str
    theirs: Callable[..., Any]


def paged(batch: int, page: int, tokens: int) -> tuple[Any, ...]:
    pages = tokens // page
    k, v = (normal(batch * pages, 8, page, 128) for _ in range(2))
    table = torch.randperm(batch * pages, device="cuda").view(batch, pages).int()
    lengths = torch.randint(tokens // 2, tokens, (batch,), device="cuda").int()
    return normal(batch, 8, 4, 128), k, v, table, lengths


def labelled(rows: int, cols: int) -> tuple[Any, ...]:
    return normal(rows, cols), torch.randint(cols, (rows,), device="cuda")


def pto_matmul(kernel: tw.Kernel, a: Any, b: Any) -> Any:
    (m, k), n = a.shape, b.shape[1]
    kernel[-(-m // 128) * -(-n // 256)](a, b, c := a.new_empty(m, n), m, n, k)
    return c


def pto_attention(kernel: tw.Kernel, q: Any, k: Any, v: Any) -> Any:
    blocks, length = q.numel() // 128**2, q.shape[2]
    ring = q.new_empty((blocks, 32768), dtype=torch.float32)
    kernel[blocks](q, k, v, o := torch.empty_like(q), ring, length, length)
    return o


def contests() -> Iterator[Contest]:
    sys.path.append(str(EXAMPLES))
    names = "softmax matmul rms_norm_matmul flash_attention paged_attention cross_entropy"
    soft, matmul, norm, flash, decoding, loss = map(importlib.import_module, names.split())
    peer = importlib.import_module("triton_kernels")

    def softmax(x: Any) -> Any:
        soft.softmax[lambda size: -(-len(x) // size["rows"])](x, y := torch.empty_like(x))
        return y

    def of(*shapes: tuple[int, ...]) -> Callable[[], tuple[Any, ...]]:
        return lambda: tuple(normal(*each) for each in shapes)

    def against_triton(name: str, make: Any, ours: Any, theirs: Any) -> Contest:
        return Contest(name, make, ours, "Triton", theirs)

    for shape in (16384, 4096), (50000, 781):
        yield against_triton(f"softmax {shape}", of(shape), softmax, peer.softmax)
    for m, n, k in (4096, 4096, 4096), (3000, 5120, 1280):
        make = of((m, k), (k, n), (n,))
        yield against_triton(f"matmul {m, n, k}", make, matmul.linear, peer.linear)
        make = of((m, k), (k,), (n, k))
        yield against_triton(f"rms_norm_matmul {m, n, k}", make, norm.project, peer.project)
    for batch, length, size in (2, 4096, 128), (8, 1000, 64):
        make = of(*[(batch, heads, length, size) for heads in (32, 8, 8)])
        ours = functools.partial(flash.attend, causal=True)
        yield against_triton(f"flash_attention {batch, length, size}", make, ours, peer.attend)
    for sizes in (64, 64, 4096), (128, 32, 1024):
        make = functools.partial(paged, *sizes)
        yield against_triton(f"paged_attention {sizes}", make, decoding.decode, peer.decode)
    for shape in (4096, 128256), (8192, 50257):
        make, ours = functools.partial(labelled, *shape), loss.CrossEntropy.apply
        yield against_triton(f"cross_entropy {shape}", make, ours, peer.cross_entropy)

    theirs = functools.partial(pto_matmul, tw.load(EXAMPLES / "matmul.pto"))
    ours = functools.partial(matmul.linear, bias=None)
    yield Contest("matmul, no epilogue", of((4096, 4096), (4096, 4096)), ours, ".pto", theirs)
    theirs = functools.partial(pto_attention, tw.load(EXAMPLES / "flash_attention.pto"))
    ours = functools.partial(flash.attend, causal=False)
    yield Contest(
        "flash_attention, not causal", of(*[(4, 16, 4096, 128)] * 3), ours, ".pto", theirs
    )


def start(path: Path) -> Callable[[int], tuple[str, str, float, float, float]]:
    torch.cuda.set_stream(torch.cuda.Stream())
    lock, listed = timing.Lock(path), list(contests())

    def task(number: int) -> tuple[str, str, float, float, float]:
        name, make, ours, peer, theirs = listed[number]
        # This only fills the caches of code, since other processes disturb the autotuners.
        with lock.held(alone=False):
            args = make()
            theirs(*args)
        with lock.held(alone=True):
            for each in vars(sys.modules["triton_kernels"]).values():
                if isinstance(each, sys.modules["triton.runtime"].Autotuner):
                    each.cache.clear()
            began = time.perf_counter()
            got = ours(*args)
            first = time.perf_counter() - began
            if not (error := relative_error(got, theirs(*args).float())) < 0.01:
                raise ValueError(f"the results differ by {error}")
            steps = {"ours": ours, "theirs": theirs}
            rotations = {
                k: timing.Rotation([functools.partial(f, *args)]) for k, f in steps.items()
            }
            times = timing.time_cold(rotations, budget=100_000)
        return name, peer, times["ours"], times["theirs"], first

    return task


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=8, help="processes that compile at once")
    parser.add_argument(
        "--lock", type=Path, help="a file that is locked while timing, to share the GPU"
    )
    options = parser.parse_args()
    # CUDA must not start before the workers fork.
    if not torch.cuda.device_count():
        parser.error("this needs a CUDA GPU")
    speeds = []
    with tempfile.NamedTemporaryFile() as own:
        begin = functools.partial(start, options.lock or Path(own.name))
        count = len(list(contests()))
        for _, outcome in run_tasks(
            begin, count, processes=options.workers, timeout=200, seconds=3600
        ):
            if isinstance(outcome, Failure):
                sys.exit(f"error: {outcome}")
            name, peer, ours, theirs, first = outcome
            speeds += [theirs / ours] * (peer == "Triton")
            print(
                f"{name:<40}{ours:8.1f} us, {peer:<7}{theirs:8.1f} us, speed {theirs / ours:.3f}x, "
                f"first call {first:.2f} s",
                flush=True,
            )
    print(f"beside Triton: {statistics.geometric_mean(speeds):.3f}x in the geometric mean")


if __name__ == "__main__":
    main()
