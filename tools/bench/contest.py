"""Checks and times cases beside eager PyTorch and Inductor, on several processes and one GPU.

The processes compile at once, and take turns to time. A time is the device time of one step in a
CUDA graph, with none of its inputs in L2.
"""

import argparse
import contextlib
import functools
import gc
import importlib
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import results
import tilewright as tw
import timing
import torch
from case import Case, Input, Judge
from results import EAGER, OURS, Result
from tilewright._runtime import report
from workers import Failure, run_tasks

#: The arguments of `torch.compile` for each peer. Eager mode is always timed.
PEERS: dict[str, dict[str, Any]] = {
    "inductor": {"backend": "inductor"},
    "autotune": {"mode": "max-autotune-no-cudagraphs"},
}
#: Untimed work on inputs of more bytes than this waits until nobody is timing.
_DISTURBING_BYTES = 32e6


def _cpu_seconds() -> float:
    return sum(os.times()[:4])


def _warm_up_case() -> Case:
    def function(x: Any, w: Any) -> Any:
        return (x @ w).softmax(-1) + 1

    inputs = [Input((24, 40), torch.bfloat16), Input((40, 56), torch.bfloat16)]
    return Case("warm-up", "", function, inputs, torch.bfloat16, has_backward=True)


def _blame_faults_on(name: str) -> None:
    """CUDA reports a kernel's fault at some later call, and then at every one."""
    try:
        torch.cuda.synchronize()
    except RuntimeError as error:
        raise RuntimeError(f"a kernel of {name} has failed: {error}") from None


class Bench:
    """One process's means to measure cases. `compilers` has the arguments of `torch.compile`."""

    def __init__(self, compilers: Mapping[str, Mapping[str, Any]], lock: Path) -> None:
        self._compilers, self._lock = compilers, timing.Lock(lock)
        # A graph cannot be captured on the default stream.
        torch.cuda.set_stream(torch.cuda.Stream())
        # Our report is collected on this thread.
        torch.autograd.set_multithreading_enabled(False)
        if compilers.keys() & PEERS.keys():
            self._set_up_inductor()
        # No case pays for what a back end imports and starts once.
        case = _warm_up_case()
        inputs = case.make_inputs("cuda")
        for how in compilers.values():
            compiled = torch.compile(case.function, **how)
            case.step(compiled, inputs, case.make_output_gradients(inputs))
        timing.evict_cache()
        gc.freeze()
        with self._lock.held(alone=True):
            self._copy_rate = timing.copy_rate()

    def _set_up_inductor(self) -> None:
        """It compiles in this process, and has the GPU to itself when it times its candidates."""
        from torch._inductor import config
        from torch._inductor.runtime.benchmarking import benchmarker

        config.compile_threads = 1
        benchmark = benchmarker.benchmark_gpu

        def benchmark_alone(*args: Any, **kwargs: Any) -> Any:
            with self._lock.held(alone=True):
                return benchmark(*args, **kwargs)

        benchmarker.benchmark_gpu = benchmark_alone

    def measure(self, case: Case) -> Result:
        result = self._measure(case)
        torch._dynamo.reset()
        gc.collect()
        torch.cuda.empty_cache()
        return result

    def _untimed(self, case: Case) -> contextlib.AbstractContextManager[None]:
        is_light = sum(each.touched_bytes for each in case.inputs) < _DISTURBING_BYTES
        return contextlib.nullcontext() if is_light else self._lock.held(alone=False)

    def _measure(self, case: Case) -> Result:
        result = Result(case.name, case.family)
        torch.manual_seed(1)
        with self._untimed(case):
            inputs = case.make_inputs("cuda")
            gradients = case.make_output_gradients(inputs)
        _blame_faults_on(EAGER)
        functions, outcomes = {EAGER: case.function}, {}
        for name, how in self._compilers.items():
            dynamic = None if case.is_symbolic else False
            compiled = torch.compile(case.function, dynamic=dynamic, **how)
            first_step = functools.partial(case.outcome, compiled, inputs, gradients)
            try:
                outcomes[name] = self._compile(name, first_step, result)
                functions[name] = compiled
            except Exception as error:
                result.faults[name] = f"{type(error).__name__}: {error}"
            _blame_faults_on(name)
        with self._untimed(case):
            judge = Judge(case, inputs, gradients)
            _blame_faults_on(EAGER)
            for name in outcomes:
                # Inductor draws other random numbers than eager mode.
                is_judged = name == OURS or not case.is_random
                if is_judged and (complaint := judge.complaint(outcomes[name])):
                    result.faults[name] = complaint
            result.bytes = judge.moved_bytes
            del judge, outcomes
            sets = [(inputs, gradients)]
            for _ in range(1, self._input_sets(case, result.bytes)):
                sets.append((case.make_inputs("cuda"), list(map(torch.randn_like, gradients))))
        torch.cuda.empty_cache()
        pool = torch.cuda.graph_pool_handle()
        rotations = {
            name: timing.Rotation([functools.partial(case.step, f, *each) for each in sets], pool)
            for name, f in functions.items()
        }
        result.memory_floor = result.bytes / self._copy_rate
        with self._lock.held(alone=True):
            result.times = timing.time_cold(rotations)
            result.matmul_floor = case.flops and case.flops / timing.matmul_rate(case.dtype)
        return result

    @staticmethod
    def _input_sets(case: Case, moved_bytes: int) -> int:
        """A table counts whole, though few of its rows are read, since each set has its own."""
        held = sum(math.prod(each.shape) * each.dtype.itemsize for each in case.inputs)
        return timing.input_sets_for(max(moved_bytes, held // 8))

    def _compile(self, name: str, first_step: Callable[[], list[Any]], result: Result) -> list[Any]:
        clock, cpu = time.perf_counter() - self._lock.waited, _cpu_seconds()
        with report.collect() as collected:
            outcome = first_step()
        clock, cpu = time.perf_counter() - self._lock.waited - clock, _cpu_seconds() - cpu
        result.compiles[name] = clock, cpu
        result.grids += collected.grids
        result.segments += map(asdict, collected.segments)
        result.fallbacks += (each.op for each in collected.fallbacks)
        return outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--peers", nargs="*", choices=PEERS, help="besides eager mode")
    add("--only", nargs="+", default=[""], help="run the cases whose names hold one of these")
    add("--mode", default="default", help="our mode of torch.compile")
    add("--workers", type=int, default=min(os.cpu_count() or 1, 14), help="processes")
    add("--lock", type=Path, help="a file that is locked while timing, to share the GPU")
    add("--timeout", type=float, default=120, help="seconds after which a case has failed")
    add("--seconds", type=float, default=86400, help="stop after this long, and report")
    add("--json", type=Path, help="write each result here as it comes, as a line of JSON")
    add("--read", type=Path, help="run nothing, and report on such a file")


def _run(cases: Sequence[Case], options: argparse.Namespace, scratch: Path) -> list[Result]:
    for name in ("TILEWRIGHT_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
        os.environ[name] = str(scratch / name)
    # A process that has started CUDA cannot fork, so this one must not, even to look for a GPU.
    os.environ.update(CUDA_CACHE_DISABLE="1", PYTORCH_NVML_BASED_CUDA_CHECK="1")
    limits = {"timeout": options.timeout, "seconds": options.seconds}
    card = dict(run_tasks(lambda: torch.cuda.get_device_name, 1, processes=1, **limits)).get(0)
    if not isinstance(card, str):
        sys.exit("error: this needs a CUDA GPU")
    importlib.import_module("torch._dynamo")
    ours = {"backend": OURS, "mode": options.mode}
    compilers = {OURS: ours} | {peer: PEERS[peer] for peer in options.peers}

    def start() -> Callable[[int], Result]:
        bench = Bench(compilers, options.lock or scratch / "lock")
        return lambda n: bench.measure(cases[n])

    print(f"{len(cases)} cases, {card}, PyTorch {torch.__version__}", flush=True)
    measured = []
    with (options.json or scratch / "results").open("w") as file:
        for n, result in run_tasks(start, len(cases), processes=options.workers, **limits):
            if isinstance(result, Failure):
                result = Result(cases[n].name, cases[n].family, faults={"the run": result.reason})
            print(result, flush=True)
            print(result.to_json(), file=file, flush=True)
            measured.append(result)
    return measured


def run(
    cases: Sequence[Case],
    options: argparse.Namespace,
    group: Callable[[Result], str],
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Measures the cases under our `settings`, and reports. It exits with 1 if we had a fault."""
    if options.read:
        measured = results.read(options.read)
    else:
        chosen = [case for case in cases if any(text in case.name for text in options.only)]
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
            tw.settings(**settings or {}),
        ):
            measured = _run(chosen, options, Path(scratch))
    results.summarise(measured, group)
    sys.exit(any(each.faults.keys() - PEERS.keys() for each in measured))
