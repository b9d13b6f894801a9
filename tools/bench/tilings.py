"""Times many tilings of each kernel of the sweep's cases, and checks that they all agree.

`fit-tilings` fits the model of pointwise nests and reductions, or that of matmuls, to the file
that this writes.
"""

import argparse
import functools
import json
import os
import random
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import sweep_cases
import sweep_matmuls
import timing
import torch
from case import TOLERANCES, Case, relative_error
from tilewright._compiler import Executable
from tilewright._runtime.dispatch import Dispatcher
from tilewright._runtime.runner import make_runner
from workers import Failure, run_tasks

Make = Callable[[Sequence[int]], Executable]
#: A kernel is timed if the model gives it this share of its graph's time.
_LEAST_SHARE = 0.25


def graphs_of(
    case: Case, device: str, *, matmuls: bool = False
) -> list[tuple[Dispatcher, Make, list[Any]]]:
    """The graphs of a step, each with what autotuning would be given."""
    graphs = []

    def keep(dispatcher: Dispatcher, make: Make, arguments: list[Any]) -> Executable:
        graphs.append((dispatcher, make, list(arguments)))
        return make([])

    inputs = case.make_inputs(device)
    compiled = torch.compile(
        case.function,
        backend="tilewright",
        dynamic=None if case.is_symbolic else False,
        options={"autotune": True, "library_matmuls": not matmuls},
    )
    with mock.patch.object(Dispatcher, "_tune", keep):
        case.step(compiled, inputs, case.make_output_gradients(inputs))
    return graphs


def sample_ranks(candidates: int, count: int, seed: str) -> list[int]:
    """The model's favourites, and ever fewer of those that it likes less."""
    chance = random.Random(seed)
    keys = [chance.random() ** (rank + 1) if rank > 2 else 1 for rank in range(candidates)]
    return sorted(sorted(range(candidates), key=lambda rank: -keys[rank])[:count])


def _copied(arguments: Sequence[Any]) -> list[Any]:
    def copy(x: Any) -> Any:
        storage = x.untyped_storage().clone()
        return x.new_empty(0).set_(storage, x.storage_offset(), x.shape, x.stride())

    return [copy(x) if isinstance(x, torch.Tensor) else x for x in arguments]


def _call(run: Callable[[list[Any]], Any], arguments: list[Any]) -> Any:
    """A run empties its list."""
    return run(list(arguments))


def _check(case: Case, runs: Sequence[Callable[[list[Any]], Any]], given: list[Any]) -> None:
    def outcome(run: Callable[[list[Any]], Any]) -> list[Any]:
        return [x for x in run(_copied(given)) if torch.is_tensor(x) and x.is_floating_point()]

    want = outcome(runs[0])
    for n, run in enumerate(runs):
        for got, wanted in zip(outcome(run), want, strict=True):
            if not relative_error(got, wanted) <= TOLERANCES[case.dtype]:
                raise ValueError(f"tiling {n} of those sampled gives other results")


def measure(
    case: Case, count: int, lock: timing.Lock, rate: float, *, matmuls: bool
) -> Iterator[dict[str, Any]]:
    for dispatcher, make, arguments in graphs_of(case, "cuda", matmuls=matmuls):
        segments = make([]).segments
        total = sum(each.get("microseconds", 0) for each in segments)
        for n, segment in enumerate(segments):
            if "problem" not in segment or segment["microseconds"] < _LEAST_SHARE * total:
                continue
            if (segment["scheduler"] == "matmul") != matmuls:
                continue
            ranks = sample_ranks(segment["candidates"], count, case.name)
            made = [make([0] * n + [rank]) for rank in ranks]
            runs = [make_runner(dispatcher._function, x, dispatcher._host).run for x in made]
            with lock.held(alone=False):
                _check(case, runs, arguments)
                sets = [_copied(arguments) for _ in range(timing.input_sets_for(segment["bytes"]))]
            pool = torch.cuda.graph_pool_handle()
            rotations = {
                str(rank): timing.Rotation([functools.partial(_call, run, x) for x in sets], pool)
                for rank, run in zip(ranks, runs, strict=True)
            }
            with lock.held(alone=True):
                # Other processes' first steps take no lock, and can only add to a time.
                times = timing.take_turns(rotations, turns=4, before=timing.evict_cache, pick=min)
            yield {
                "name": case.name,
                "alone": len(segments) == 1,
                "rate": round(rate),
                "problem": json.loads(segment["problem"]),
                # A tiling's last number is its time.
                "tilings": [
                    [
                        *json.loads(each.segments[n]["tiling"])[:-1],
                        round(time / rotations[rank].calls, 2),
                    ]
                    for each, (rank, time) in zip(made, times.items(), strict=True)
                ],
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("output", type=Path, help="a line of JSON for each kernel")
    add("--seed", type=int, default=1)
    add("--count", type=int, default=150, help="cases")
    add("--families", nargs="+", choices=sweep_cases.FAMILIES, metavar="FAMILY", help="draw these")
    add("--matmuls", action="store_true", help="draw the matmuls of real models instead")
    add("--tilings", type=int, default=20, help="to time for each kernel")
    add("--workers", type=int, default=os.cpu_count(), help="processes")
    add("--lock", type=Path, help="a file that is locked while timing, to share the GPU")
    add("--seconds", type=float, default=86400, help="stop after this long")
    options = parser.parse_args()
    if options.matmuls:
        cases = sweep_matmuls.draw(options.seed, options.count)
    else:
        cases = sweep_cases.draw(options.seed, options.count, options.families)

    def start() -> Callable[[int], list[dict[str, Any]]]:
        torch.cuda.set_stream(torch.cuda.Stream())
        torch.autograd.set_multithreading_enabled(False)
        lock = timing.Lock(options.lock or Path(scratch) / "lock")
        with lock.held(alone=True):
            rate = timing.copy_rate()

        def task(n: int) -> list[dict[str, Any]]:
            torch._dynamo.reset()
            torch.cuda.empty_cache()
            return list(measure(cases[n], options.tilings, lock, rate, matmuls=options.matmuls))

        return task

    failures = 0
    with tempfile.TemporaryDirectory() as scratch, options.output.open("w") as file:
        limits = {"processes": options.workers, "timeout": 300, "seconds": options.seconds}
        for n, records in run_tasks(start, len(cases), **limits):
            if isinstance(records, Failure):
                print(f"error: {cases[n].name}: {records.reason}", file=sys.stderr)
                failures += 1
                continue
            for record in records:
                print(json.dumps(record, separators=(",", ":")), file=file, flush=True)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
