#!/usr/bin/env python3
"""Compares the planner's addresses with those that each kernel came with.

Every .pto below FOLDER is compiled at level3: as given, and with --replan under both goals.
Modelled times are the timeline model's, not measurements. Compile times are CPU time of the
whole process, the report included.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import processes

GOALS = ("size", "speed")
TIMEOUT_SECONDS = 120


class Space(NamedTuple):
    peak: int
    optimal: bool


@dataclass(frozen=True)
class Plan:
    spaces: dict[tuple[str, str], Space]  # by function and space
    cycles: dict[str, int]  # by function
    seconds: float


class Comparison(NamedTuple):
    kernel: str
    given: Plan
    planned: Plan


class CompileError(Exception):
    pass


def compile_kernel(ptoas: Path, kernel: Path, flags: Sequence[str]) -> Plan:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "plan.json")
        command = [str(ptoas), str(kernel), "--pto-level=level3", "--emit-pto-ir"]
        command += [f"--plan-report={report}", *flags]
        try:
            result, seconds = processes.run(*command, timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired as error:
            raise CompileError(f"no answer in {TIMEOUT_SECONDS} s") from error
        if result.returncode:
            errors = (line for line in result.stderr.splitlines() if "error: " in line)
            raise CompileError(next(errors, f"exit {result.returncode}").split("error: ", 1)[-1])
        functions = json.loads(report.read_text())["functions"]
    spaces = {
        (function["name"], space["space"]): Space(space["peak"], space["optimal"])
        for function in functions
        for space in function["spaces"]
    }
    return Plan(spaces, {f["name"]: f["modelled_cycles"] for f in functions}, seconds)


def print_peaks(comparisons: Sequence[Comparison], verbose: bool) -> None:
    rows: dict[str, list[tuple[float, bool]]] = {}
    for kernel, given, planned in comparisons:
        for (function, space), new in planned.spaces.items():
            old = given.spaces.get((function, space))
            if old and old.peak:
                rows.setdefault(space, []).append((new.peak / old.peak, new.optimal))
                if verbose and new.peak > old.peak:
                    print(f"  higher: {kernel} @{function} {space}: {old.peak} -> {new.peak}")
    print(f"  {'space':8}{'plans':>7}{'peak ratio':>12}{'higher':>8}{'optimal':>9}")
    for space, row in rows.items():
        mean = statistics.geometric_mean(ratio for ratio, _ in row)
        higher = sum(ratio > 1 for ratio, _ in row)
        optimal = sum(proven for _, proven in row)
        print(f"  {space:8}{len(row):7}{mean:12.3f}{higher:8}{optimal:9}")


def print_modelled_times(comparisons: Sequence[Comparison], verbose: bool) -> None:
    ratios = []
    for kernel, given, planned in comparisons:
        for function, old in given.cycles.items():
            new = planned.cycles[function]
            ratios.append(new / old if old else 1.0)
            if verbose and new > old:
                print(f"  worse: {kernel} @{function}: {old} -> {new} cycles")
    print(
        f"  modelled time ratio of {len(ratios)} functions: "
        f"geometric mean {statistics.geometric_mean(ratios):.4f}, "
        f"from {min(ratios):.3f} to {max(ratios):.3f}; "
        f"{sum(r < 1 for r in ratios)} better, {sum(r > 1 for r in ratios)} worse"
    )


def print_compile_times(plans: Sequence[tuple[str, Plan]]) -> None:
    times = sorted((plan.seconds * 1000, kernel) for kernel, plan in plans)
    median, high = times[len(times) // 2][0], times[len(times) * 99 // 100][0]
    print(
        f"  compile time: median {median:.0f} ms, 99th percentile {high:.0f} ms, "
        f"longest {times[-1][0]:.0f} ms ({times[-1][1]})"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--ptoas", type=Path, default=processes.BIN / "ptoas")
    parser.add_argument(
        "--verbose",
        action="store_true",
        help="name each kernel that does worse than its input by the goal's own measure",
    )
    args = parser.parse_args()
    kernels = sorted(args.folder.rglob("*.pto"))
    if not kernels:
        parser.error(f"no .pto file below {args.folder}")
    if not args.ptoas.is_file():
        parser.error(f"{args.ptoas} is missing; run make, or pass --ptoas")

    results: dict[str, list[Comparison]] = {goal: [] for goal in GOALS}
    for kernel in kernels:
        name = str(kernel.relative_to(args.folder))
        try:
            given = compile_kernel(args.ptoas, kernel, [])
            plans = [
                compile_kernel(args.ptoas, kernel, ["--replan", f"--plan-goal={goal}"])
                for goal in GOALS
            ]
        except CompileError as error:
            print(f"failed: {name}: {error}", file=sys.stderr)
            continue
        for goal, plan in zip(GOALS, plans, strict=True):
            results[goal].append(Comparison(name, given, plan))

    compiled = results[GOALS[0]]
    print(f"{len(compiled)} of {len(kernels)} kernels compiled")
    if not compiled:
        return 1
    print("as given")
    print_compile_times([(each.kernel, each.given) for each in compiled])
    for goal, comparisons in results.items():
        print(f"--replan --plan-goal={goal} (ratios are planned / given)")
        print_peaks(comparisons, args.verbose and goal == "size")
        print_modelled_times(comparisons, args.verbose and goal == "speed")
        print_compile_times([(each.kernel, each.planned) for each in comparisons])
    return int(len(compiled) < len(kernels))


if __name__ == "__main__":
    sys.exit(main())
