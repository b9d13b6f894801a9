"""Measures how the time and memory of ptoas grow with the number of tiles in a kernel.

The kernels are random chains of loads, adds and stores in loops, on tiles of mixed sizes that
fit only with reuse. Times are the CPU time of the whole process, parsing and printing included.
"""

import argparse
import itertools
import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import processes

LIVE_TILES, TILES_PER_LOOP = 24, 50


def make_kernel(tiles: int) -> str:
    dice = random.Random(0)
    lines = [
        "func.func @chains(%in: !pto.partition_tensor_view<?x?xf32>,",
        "    %out: !pto.partition_tensor_view<?x?xf32>, %n: index) {",
        "%c0 = arith.constant 0 : index",
        "%c1 = arith.constant 1 : index",
    ]
    window = "!pto.partition_tensor_view<?x?xf32>"
    live: list[tuple[str, str]] = []

    def store(name: str, kind: str) -> None:
        lines.append(f"pto.tstore ins({name} : {kind}) outs(%out : {window})")

    for number in range(tiles):
        if number % TILES_PER_LOOP == 0:
            lines.append(f"scf.for %i{number} = %c0 to %n step %c1 {{")
        name, kind = f"%t{number}", f"!pto.tile_buf<vec, {dice.randint(1, 16)}x128xf32>"
        if live and dice.random() < 0.5:
            source, kind = dice.choice(live)
            op = f"pto.tadd ins({source}, {source} : {kind}, {kind})"
        else:
            op = f"pto.tload ins(%in : {window})"
        lines += [f"{name} = pto.alloc_tile : {kind}", f"{op} outs({name} : {kind})"]
        live.append((name, kind))
        if len(live) > LIVE_TILES:
            store(*live.pop(dice.randrange(len(live))))
        if (number + 1) % TILES_PER_LOOP == 0 or number + 1 == tiles:
            while live:
                store(*live.pop())
            lines.append("}")
    return "\n".join([*lines, "return", "}"])


def write_kernel(tiles: int, folder: str) -> None:
    Path(folder, f"{tiles}.pto").write_text(make_kernel(tiles))


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds and megabytes."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"error: {' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tiles", type=int, nargs="*", default=[1000, 10_000, 100_000])
    parser.add_argument("--ptoas", type=Path, default=processes.BIN / "ptoas")
    parser.add_argument("--sync", action="store_true", help="insert synchronisation too")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts at its parent's, so this process must stay small.
        with ProcessPoolExecutor(1) as pool:
            list(pool.map(write_kernel, args.tiles, itertools.repeat(folder)))
        for mode in ("speed", "size"):
            flags = [f"--plan-goal={mode}", *["--enable-insert-sync"] * args.sync]
            for count in args.tiles:
                command = [str(args.ptoas), f"{folder}/{count}.pto", "--emit-pto-ir", *flags]
                seconds, megabytes = measure(command)
                print(f"{mode:12}{count:8} tiles {seconds:8.2f} s {megabytes:7.0f} MB", flush=True)


if __name__ == "__main__":
    main()
