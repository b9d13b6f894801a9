"""Compares the modelled time of kernels with that of their busiest pipe.

Each .pto that is named, or lies below a folder that is, is compiled with and without
--plan-as-written. Means are geometric, over the functions that take more than 5,000 cycles as
written.
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import processes

LEAST_CYCLES = 5000


class Times(NamedTuple):
    plain: int
    with_flags: int
    busiest: int


def compile_kernel(ptoas: Path, kernel: Path, flags: Sequence[str]) -> tuple[list[Times], float]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "plan.json")
        command = [str(ptoas), str(kernel), f"--plan-report={report}", *flags]
        result, seconds = processes.run(*command, timeout=120)
        if result.returncode:
            sys.exit(result.stderr)
        functions = json.loads(report.read_text())["functions"]
    keys = ("modelled_cycles", "modelled_cycles_with_sync", "busiest_pipe_cycles")
    return [Times(*(function[key] for key in keys)) for function in functions], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", metavar="PATH")
    parser.add_argument("--ptoas", type=Path, default=processes.BIN / "ptoas")
    parser.add_argument("--replan", action="store_true", help="the kernels are at level3")
    args = parser.parse_args()
    flags = ["--replan", "--pto-level=level3"] * args.replan
    kernels = [k for path in args.paths for k in (path.rglob("*.pto") if path.is_dir() else [path])]
    pairs: list[tuple[Times, Times]] = []
    seconds = []
    for kernel in kernels:
        written, _ = compile_kernel(args.ptoas, kernel, [*flags, "--plan-as-written"])
        planned, time = compile_kernel(args.ptoas, kernel, flags)
        pairs += zip(written, planned, strict=True)
        seconds.append(time)

    long = [pair for pair in pairs if pair[0].plain > LEAST_CYCLES]
    print(f"{len(long)} of {len(pairs)} functions, over their busiest pipe:")
    for name, times in zip(("as written", "pipelined"), zip(*long, strict=True), strict=True):
        plain = statistics.geometric_mean(each.plain / each.busiest for each in times)
        with_flags = statistics.geometric_mean(each.with_flags / each.busiest for each in times)
        print(f"  {name:11}{plain:.3f}, and {with_flags:.3f} with the flags")
    slower = sum(new.plain > old.plain or new.with_flags > old.with_flags for old, new in pairs)
    print(f"{sum(old != new for old, new in pairs)} functions changed, and {slower} are slower")
    median, longest = 1000 * statistics.median(seconds), 1000 * max(seconds)
    print(f"compile time: median {median:.0f} ms, longest {longest:.0f} ms")


if __name__ == "__main__":
    main()
