#!/usr/bin/env python3
"""Benchmarks pto-pack: beside its peers, and as problems grow.

Times are CPU seconds over all threads. pto-pack and MiniMalloc are timed as whole processes;
SuperMalloc, which runs if omnimalloc can be imported, is timed from inside this one.
"""

import argparse
import csv
import importlib
import importlib.util
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import processes

KIB = 1024


class Buffer(NamedTuple):
    lower: int
    upper: int
    size: int
    alignment: int = 1


@dataclass(frozen=True)
class Instance:
    group: str
    buffers: list[Buffer]
    capacity: int


class Run(NamedTuple):
    solved: bool
    seconds: float


def tiling(count: int, rng: random.Random) -> list[Buffer]:
    """Fills 1 MiB exactly at all times: as buffers die, new ones divide their bytes."""
    done: list[Buffer] = []
    live: list[tuple[int, int]] = []  # (birth, size), by address
    now = 0

    def divide(room: int) -> Iterator[tuple[int, int]]:
        while room:
            size = min(room, KIB * max(1, int(rng.expovariate(1 / 85))))
            room -= size
            yield now, size

    live.extend(divide(KIB * KIB))
    while len(done) + len(live) < count:
        now += 1
        first = rng.randrange(len(live))
        dying = slice(first, first + rng.randint(1, 3))
        done += [Buffer(birth, now, size) for birth, size in live[dying]]
        live[dying] = divide(sum(size for _, size in live[dying]))
    done += [Buffer(birth, now + 1, size) for birth, size in live]
    rng.shuffle(done)
    return done


def holed(count: int, rng: random.Random) -> list[Buffer]:
    """A tiling less a tenth of its buffers. The slack lets mistakes go unnoticed for longer."""
    return tiling(count * 10 // 9, rng)[:count]


def tile_size(rng: random.Random) -> int:
    return rng.choice([32, 256, 1024, 2048, 4096, 4096, 8192, 16384, 32 * rng.randint(1, 200)])


def kernel(count: int, rng: random.Random) -> list[Buffer]:
    """One tile per op. Most die soon, some late, and a few last throughout."""
    buffers = [Buffer(0, count, tile_size(rng), 32) for _ in range(4)]
    for now in range(count - len(buffers)):
        life = 2 + int(rng.expovariate(1 / (4 if rng.random() < 0.85 else 40)))
        buffers.append(Buffer(now, now + life, tile_size(rng), 32))
    return buffers


def all_live(count: int, rng: random.Random) -> list[Buffer]:
    return [Buffer(now, count + now, tile_size(rng), 32) for now in range(count)]


def pressure(buffers: list[Buffer]) -> int:
    events = [(b.lower, b.size) for b in buffers] + [(b.upper, -b.size) for b in buffers]
    live = highest = 0
    for _, change in sorted(events):
        live += change
        highest = max(highest, live)
    return highest


def read_instances(folder: Path) -> Iterator[Instance]:
    """Files named NAME.CAPACITY.csv, with the columns lower, upper and size."""
    for path in sorted(folder.glob("*.*.csv")):
        name, capacity = path.stem.rsplit(".", 1)
        with path.open(newline="") as file:
            rows = list(csv.DictReader(file))
        buffers = [Buffer(int(r["lower"]), int(r["upper"]), int(r["size"])) for r in rows]
        yield Instance(name, buffers, int(capacity))


def generate_instances(seeds: range, with_omnimalloc: bool) -> Iterator[Instance]:
    """Each is known to fit in 1 MiB."""
    for make in (tiling, holed):
        for count in (100, 200, 300):
            for seed in seeds:
                buffers = make(count, random.Random(seed))
                yield Instance(f"{make.__name__}-{count}", buffers, KIB * KIB)
    if not with_omnimalloc:
        return
    for kind, count in (("tiling", 400), ("pinwheel", 257)):
        module = importlib.import_module(f"omnimalloc.benchmark.sources.{kind}")
        for seed in seeds:
            source = getattr(module, f"{kind.title()}Source")(count, KIB * KIB, seed=seed)
            buffers = [Buffer(a.start, a.end, a.size) for a in source.get_allocations()]
            yield Instance(f"omni-{kind}-{count}", buffers, KIB * KIB)


def run_tool(command: list[str], instance: Instance, limit: float) -> Run:
    """Runs pto-pack or MiniMalloc, which take the same flags."""
    with tempfile.TemporaryDirectory() as folder:
        problem, answer = Path(folder, "in.csv"), Path(folder, "out.csv")
        with problem.open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(("id", *Buffer._fields))
            writer.writerows((i, *buffer) for i, buffer in enumerate(instance.buffers))
        flags = [f"--capacity={instance.capacity}", f"--timeout={limit}s"]
        flags += [f"--input={problem}", f"--output={answer}"]
        result, seconds = processes.run(*command, *flags)
        return Run(result.returncode == 0 and answer.exists(), seconds)


def run_supermalloc(instance: Instance, limit: float) -> Run:
    """Asks only for a fit: its public entry point would minimise the peak, step by step.

    Its default orders run side by side, as they do there.
    """
    allocation = importlib.import_module("omnimalloc").Allocation
    native = importlib.import_module("omnimalloc._cpp")
    orders = importlib.import_module("omnimalloc.allocators.supermalloc").DEFAULT_HEURISTICS
    allocations = [
        allocation(id=i, size=b.size, start=b.lower, end=b.upper)
        for i, b in enumerate(instance.buffers)
    ]
    # It searches on until it meets its lower bound, so a lone buffer raises that to the capacity.
    end = max(b.upper for b in instance.buffers)
    allocations.append(
        allocation(id=len(allocations), size=instance.capacity, start=end, end=end + 1)
    )
    start = time.process_time()
    base = native.Partition.from_allocations(allocations)
    above = instance.capacity + 1
    searches = [base.reorder("".join(order)).with_bound(above) for order in orders]
    solution = native.try_solve_many(
        searches,
        above,
        None,
        canonical=True,
        dominance=True,
        floor_inference=True,
        monotonic_floor=True,
        decompose=True,
        timeout=limit,
        num_threads=len(searches),
    )
    return Run(solution is not None, time.process_time() - start)


def compare(args: argparse.Namespace) -> None:
    solvers: dict[str, Callable[[Instance, float], Run]] = {
        "pto-pack": partial(run_tool, [args.pto_pack])
    }
    if args.minimalloc:
        solvers["MiniMalloc"] = partial(run_tool, [args.minimalloc])
    with_omnimalloc = importlib.util.find_spec("omnimalloc") is not None
    if with_omnimalloc:
        solvers["SuperMalloc"] = run_supermalloc

    seeds = range(args.seed, args.seed + args.count)
    groups: dict[str, list[Instance]] = {}
    for instance in (
        read_instances(args.folder) if args.folder else generate_instances(seeds, with_omnimalloc)
    ):
        groups.setdefault(instance.group, []).append(instance)
    if not groups:
        sys.exit("error: no instances; files must be named NAME.CAPACITY.csv")

    def print_row(label: str, runs: dict[str, list[Run]]) -> None:
        cells = (
            f"{sum(r.solved for r in each)}/{len(each)} {sum(r.seconds for r in each):8.3f} s"
            for each in runs.values()
        )
        print(f"{label:20}" + "".join(f"{cell:>20}" for cell in cells), flush=True)

    print(f"{'solved, CPU time':20}" + "".join(f"{name:>20}" for name in solvers))
    totals: dict[str, list[Run]] = {name: [] for name in solvers}
    for group, instances in groups.items():
        runs = {name: [run(i, args.limit) for i in instances] for name, run in solvers.items()}
        print_row(group, runs)
        for name, each in runs.items():
            totals[name] += each
    print_row("total", totals)


def scale(args: argparse.Namespace) -> None:
    # A child's peak memory includes that of its parent at the fork, so a small one must start it.
    timer = shutil.which("time")
    if not timer:
        sys.exit("error: measuring memory needs GNU time")
    print(f"{'shape':10}{'buffers':>10}{'CPU s':>10}{'growth':>8}{'MiB':>8}{'growth':>8}")
    for make in (kernel, all_live):
        before = None
        for count in (1_000, 10_000, 100_000):
            buffers = make(count, random.Random(args.seed))
            instance = Instance(make.__name__, buffers, pressure(buffers))
            with tempfile.NamedTemporaryFile("r") as report:
                command = [timer, "--format=%M", f"--output={report.name}", args.pto_pack]
                runs = [run_tool(command, instance, args.limit) for _ in range(3)]
                if not all(run.solved for run in runs):
                    sys.exit(f"error: {count} {instance.group} buffers were not placed")
                now = min(run.seconds for run in runs), int(report.read()) / KIB
            growth = (
                [f"{a / b:.1f}x" for a, b in zip(now, before, strict=True)] if before else ["", ""]
            )
            print(
                f"{instance.group:10}{count:10}{now[0]:10.3f}{growth[0]:>8}"
                f"{now[1]:8.1f}{growth[1]:>8}"
            )
            before = now


def main() -> None:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--pto-pack", default="pto-pack", help="the binary (default: on PATH)")
    common.add_argument("--limit", type=float, default=120, help="seconds allowed for each run")
    common.add_argument("--seed", type=int, default=0, help="the first seed")
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    peers = commands.add_parser("compare", parents=[common], help="time pto-pack beside peers")
    peers.add_argument("folder", nargs="?", type=Path, help="instances (default: generate some)")
    peers.add_argument("--minimalloc", help="MiniMalloc's binary")
    peers.add_argument("--count", type=int, default=5, help="generated instances of each kind")
    peers.set_defaults(run=compare)
    sizes = commands.add_parser("scale", parents=[common], help="pack ever more buffers tightly")
    sizes.set_defaults(run=scale)
    args = parser.parse_args()
    for tool in filter(None, (args.pto_pack, getattr(args, "minimalloc", None))):
        if not shutil.which(tool):
            parser.error(f"cannot run {tool}")
    args.run(args)


if __name__ == "__main__":
    main()
