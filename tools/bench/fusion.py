"""Times the fusion cases beside eager PyTorch and Inductor, in one run on one GPU."""

import argparse
import importlib
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tilewright  # noqa: F401
import torch

OURS = "tilewright"
MODES: dict[str, dict[str, str]] = {
    OURS: {"backend": OURS},
    "inductor": {"backend": "inductor"},
    "autotune": {"mode": "max-autotune-no-cudagraphs"},
}


@dataclass
class Result:
    name: str
    floor: float
    #: By mode: microseconds for a call, and seconds for the first.
    times: dict[str, float] = field(default_factory=dict)
    compiles: dict[str, float] = field(default_factory=dict)

    def speed(self) -> float:
        peers = (time for mode, time in self.times.items() if mode in MODES and mode != OURS)
        return min(peers, default=self.times["eager"]) / self.times[OURS]


def measure(
    cases: Any, case: tuple[str, Callable[..., Any], list[Any]], modes: Sequence[str], rate: float
) -> Result:
    """The inputs, the floor, the check and the timing are those of `cases.main`."""
    name, function, shapes = case
    first = [cases.make(shape) for shape in shapes]
    size = sum(t.nbytes for t in first)
    count = min(63, max(3, math.ceil(2e8 / size)))
    sets = [first] + [[cases.make(shape) for shape in shapes] for _ in range(count)]
    want = cases.tensors(function(*(t.float() if t.is_floating_point() else t for t in first)))
    result = Result(name, (size + sum(t.nbytes for t in cases.tensors(function(*first)))) / rate)
    result.times["eager"] = cases.microseconds(function, sets)
    for mode in modes:
        torch._dynamo.reset()
        compiled = torch.compile(function, dynamic=False, **MODES[mode])
        began = time.perf_counter()
        got = cases.tensors(compiled(*first))
        result.compiles[mode] = time.perf_counter() - began
        if not all(
            (g.float() - w).norm() <= 2e-2 * w.norm() for g, w in zip(got, want, strict=True)
        ):
            sys.exit(f"error: {mode} is wrong on {name}")
        result.times[mode] = cases.microseconds(compiled, sets)
    return result


def summarise(results: Sequence[Result], modes: Sequence[str]) -> None:
    mean = statistics.geometric_mean
    for size in dict.fromkeys(result.name.split()[-1] for result in results):
        own = [result for result in results if result.name.endswith(size)]
        print(
            f"{size:6} speed {mean(r.speed() for r in own):.2f}x,"
            f" time over floor {mean(r.times[OURS] / r.floor for r in own):.3f}"
        )
    worst = min(results, key=Result.speed)
    print(f"all    speed {mean(r.speed() for r in results):.2f}x", end=", ")
    print(f"at worst {worst.speed():.2f}x ({worst.name})")
    for mode in modes:
        print(f"cold compiles with {mode}: {sum(r.compiles[mode] for r in results):.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="the folder that holds cases.py")
    parser.add_argument("--peers", nargs="*", default=list(MODES)[1:], choices=list(MODES)[1:])
    parser.add_argument("--only", default="", help="run the cases whose names hold this")
    options = parser.parse_args()
    sys.path.insert(0, str(options.cases))
    cases = importlib.import_module("cases")
    modes = [OURS, *options.peers]
    with tempfile.TemporaryDirectory() as cold:
        for name in ("TILEWRIGHT_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
            os.environ[name] = str(Path(cold, name))
        os.environ["CUDA_CACHE_DISABLE"] = "1"
        streams = [[cases.make((2**29,)).float()] for _ in range(2)]
        rate = 2 * streams[0][0].nbytes / cases.microseconds(torch.neg, streams)
        del streams
        print(f"{torch.cuda.get_device_name()}, streaming at {rate / 1e6:.2f} TB/s")
        # No case pays for what a back end imports and starts once.
        measure(cases, ("", lambda x: x + 1, [(8,)]), modes, rate)
        results = []
        for case in cases.cases():
            if options.only not in case[0]:
                continue
            results.append(result := measure(cases, case, modes, rate))
            row = f"{result.name:26} floor {result.floor:6.1f}  eager {result.times['eager']:6.1f}"
            for mode in modes:
                row += f"  {mode} {result.times[mode]:6.2f} ({result.compiles[mode]:.2f} s)"
            print(f"{row}  {result.speed():.2f}x", flush=True)
        summarise(results, modes)


if __name__ == "__main__":
    main()
