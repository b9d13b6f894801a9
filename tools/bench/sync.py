"""Measures the synchronisation that ptoas inserts into every .pto below FOLDER, at level3.

Modelled times are the timeline model's, not measurements. Compile times are the least CPU time
of several runs of the whole process.
"""

import argparse
import json
import re
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import processes

FLAG = re.compile(r"pto\.(?:set|wait)_flag(_dyn)?\[(<\w+>, <\w+>), (.*?)\] (loc.*)")
REPEATS = 5


def succeed(*command: object) -> processes.Finished:
    finished = processes.run(*command)
    if finished.result.returncode:
        sys.exit(f"error: {' '.join(map(str, command))} failed:\n{finished.result.stderr}")
    return finished


def seconds(*command: object) -> float:
    return min(succeed(*command).seconds for _ in range(REPEATS))


def without_each_pair(text: str) -> Iterator[str]:
    """The sets and waits of one pair have the location of the op that they were made for."""
    lines = text.splitlines()
    found = {n: match for n, line in enumerate(lines) if (match := FLAG.search(line))}
    rotating = {(match[2], match[4]) for match in found.values() if match[1]}
    pairs: dict[tuple[str, str, str], set[int]] = {}
    for number, match in found.items():
        event = "" if (match[2], match[4]) in rotating else match[3]
        pairs.setdefault((match[2], match[4], event), set()).add(number)
    for numbers in pairs.values():
        yield "\n".join(line for number, line in enumerate(lines) if number not in numbers)


def full_barriers_in_loops(text: str) -> int:
    """Those that run only when pointer parameters overlap do not count."""
    text = re.sub(r"pto\.barrier.*(?=\s*} {pto\.if_overlap)", "", text)
    count, loops = 0, list[int]()
    for line in text.splitlines():
        indent = len(line) - len(line.lstrip())
        loops = [outer for outer in loops if outer < indent or "do {" in line]
        if re.search(r"scf\.(for|while)", line):
            loops.append(indent)
        count += bool(loops) and "barrier <PIPE_ALL>" in line
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--bin", type=Path, default=processes.BIN)
    parser.add_argument("--replan", action="store_true", help="plan the kernels afresh")
    parser.add_argument("--needed", action="store_true", help="take each pair away in turn (slow)")
    args = parser.parse_args()
    kernels = sorted(args.folder.rglob("*.pto"))
    if not kernels:
        parser.error(f"no .pto file below {args.folder}")

    slowdowns, compile_ratios, longest = [], [], 0.0
    barriers = pairs = needed = 0
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "plan.json")
        for kernel in kernels:
            plain = [args.bin / "ptoas", kernel, "--pto-level=level3", *["--replan"] * args.replan]
            compile_ = [*plain, "--enable-insert-sync"]
            locations = ["--mlir-print-debuginfo", "--mlir-print-local-scope"]
            result, _ = succeed(*compile_, "--emit-pto-ir", f"--plan-report={report}", *locations)
            slowdowns += [
                function["modelled_cycles_with_sync"] / function["modelled_cycles"]
                for function in json.loads(report.read_text())["functions"]
                if function["modelled_cycles"]
            ]
            barriers += full_barriers_in_loops(result.stdout)
            barriers -= full_barriers_in_loops(succeed(*plain, "--emit-pto-ir").result.stdout)
            for broken in without_each_pair(result.stdout):
                pairs += 1
                if args.needed:
                    check, _ = processes.run(
                        args.bin / "pto-opt", "--pto-check-hazards", text=broken
                    )
                    needed += "error: race" in check.stderr
            time = seconds(*compile_)
            compile_ratios.append(time / seconds(args.bin / "pto-opt", kernel))
            longest = max(longest, time)

    mean = statistics.geometric_mean
    print(f"{len(kernels)} kernels, {pairs} pairs, {barriers} all-pipe barriers added in loops")
    if args.needed:
        print(f"needed pairs: {needed} ({needed / max(pairs, 1):.2%})")
    print(
        f"modelled time / conflicts alone: mean {mean(slowdowns):.4f}, worst {max(slowdowns):.3f}"
    )
    print(
        f"compile time / parse and print: mean {mean(compile_ratios):.2f}, "
        f"worst {max(compile_ratios):.1f}; longest compile {longest * 1000:.0f} ms"
    )


if __name__ == "__main__":
    main()
