"""Times what the host spends on a launch, a program and a compiled call, beside PyTorch's own."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import tilewright as tw
import torch

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
#: Few enough that the GPU's queue never fills.
CALLS = 200


def microseconds(step: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        step()
    return (time.perf_counter() - start) / CALLS * 1e6


def compare(title: str, steps: dict[str, Callable[[], object]]) -> None:
    """The steps take turns. The first turn is not counted."""
    turns = [[microseconds(step) for step in steps.values()] for _ in range(16)]
    print(title)
    for label, times in zip(steps, zip(*turns[1:], strict=True), strict=True):
        print(f"  {label:<28}{statistics.median(times):7.1f} us", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("this needs a CUDA GPU")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    scale_rows = tw.load(EXAMPLES / "scale_rows.pto")
    x, y = torch.randn(2, 16, 64, device="cuda")
    ours, theirs = lambda: scale_rows[2](x, y, 16, 64), lambda: torch.neg(x, out=y)
    compare("a launch", {"tilewright": ours, "torch.neg": theirs})
    with tw.Program() as program:
        between = tw.empty((16, 64), torch.float32)
        scale_rows[2](x, between, 16, 64)
        scale_rows[2](between, y, 16, 64)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        torch.neg(-x, out=y)
    compare("a replay", {"tilewright": program, "torch.cuda.CUDAGraph": graph.replay})
    compiled = {
        backend: torch.compile(lambda x: (x * 2 + 1).relu(), backend=backend)
        for backend in ("tilewright", "inductor")
    }
    compare("a compiled call", {name: partial(f, x) for name, f in compiled.items()})


if __name__ == "__main__":
    main()
