"""Counts how many kernels fit that were made from a nearly full placement.

Each kernel's tiles were placed in program order, by an allocator that keeps vec about nine tenths
full, and then lost their addresses.
"""

import argparse
import random
import statistics
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import processes

CAPACITY, UNIT = 196_608, 32


class Bytes(NamedTuple):
    offset: int
    size: int


Allocator = Callable[[Sequence[Bytes], random.Random], Bytes]
ALLOCATORS: dict[str, Allocator] = {
    "first fit": lambda holes, _: holes[0],
    "best fit": lambda holes, _: min(holes, key=lambda hole: hole.size),
    "any hole": lambda holes, dice: dice.choice(holes),
}


def holes_of(live: dict[int, Bytes], size: int) -> list[Bytes]:
    holes, end = [], 0
    for offset, length in [*sorted(live.values()), Bytes(CAPACITY, 0)]:
        if offset - end >= size:
            holes.append(Bytes(end, offset - end))
        end = offset + length
    return holes


def make_kernel(tiles: int, allocator: Allocator, dice: random.Random) -> str:
    live: dict[int, Bytes] = {}
    lines = ["func.func @planted(%f: f32) {"]

    def kind(number: int) -> str:
        return f"!pto.tile_buf<vec, 1x{live[number].size // 4}xf32>"

    def free(number: int) -> None:
        tile = f"%t{number} : {kind(number)}"
        lines.append(f"pto.tmuls ins(%t{number}, %f : {kind(number)}, f32) outs({tile})")
        del live[number]

    for number in range(tiles):
        size = UNIT * dice.randint(1, dice.choice([60, 300, 700]))
        for _ in range(4):
            if holes_of(live, size):
                break
            size = max(UNIT, size // (2 * UNIT) * UNIT)
        while (
            not holes_of(live, size) or sum(each.size for each in live.values()) > 0.94 * CAPACITY
        ):
            free(dice.choice(list(live)))
        live[number] = Bytes(allocator(holes_of(live, size), dice).offset, size)
        lines.append(f"%t{number} = pto.alloc_tile : {kind(number)}")
        lines.append(f"pto.texpands ins(%f : f32) outs(%t{number} : {kind(number)})")
        if dice.random() < 0.5 and len(live) > 30:
            free(dice.choice(list(live)))
    while live:
        free(dice.choice(list(live)))
    return "\n".join([*lines, "return", "}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ptoas", type=Path, default=processes.BIN / "ptoas")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=20, help="kernels for each allocator")
    parser.add_argument("--plan-as-written", action="store_true", help="let no op move")
    args = parser.parse_args()
    flags = ["--plan-as-written"] * args.plan_as_written
    dice = random.Random(args.seed)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "planted.pto")
        for name, allocator in ALLOCATORS.items():
            runs = []
            for _ in range(args.count):
                source.write_text(make_kernel(dice.randint(200, 600), allocator, dice))
                runs.append(processes.run(str(args.ptoas), str(source), *flags, timeout=600))
            fitted = sum(result.returncode == 0 for result, _ in runs)
            median = statistics.median(seconds for _, seconds in runs)
            print(f"{name:10} {fitted} of {args.count} fit, in a median {median:.2f} s", flush=True)


if __name__ == "__main__":
    main()
