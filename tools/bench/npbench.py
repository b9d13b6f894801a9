"""Runs NPBench's NumPy programs with only their import changed, beside NumPy, on one thread.

Usage: python npbench.py CHECKOUT [--size M] [NAME ...]

CHECKOUT is one of github.com/spcl/npbench. Its spmv needs SciPy.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tilewright.numpy as tnp

ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TILEWRIGHT_MIN_CPU_CHUNK": str(1 << 60),
    "TILEWRIGHT_MIN_GPU_CHUNK": str(1 << 60),
}
#: The runs after the first stop at either limit.
MOST_RUNS, MOST_SECONDS = 7, 1.0


def load(path: Path, name: str, package: str) -> Callable[..., Any]:
    text = re.sub(r"\b(import|from) numpy\b", rf"\1 {package}", path.read_text())
    namespace: dict[str, Any] = {"__name__": path.stem}
    exec(compile(text, path, "exec"), namespace)
    function: Callable[..., Any] = namespace[name]
    return function


def as_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple) else [] if results is None else [results]


class Program:
    """One benchmark, on one package."""

    def __init__(self, checkout: Path, info: dict[str, Any], size: str, package: str) -> None:
        folder = checkout / "npbench/benchmarks" / info["relative_path"]
        module, self._info = info["module_name"], info
        self._kernel = load(folder / f"{module}_numpy.py", info["func_name"], package)
        self._data = dict(info["parameters"][size])
        if init := info.get("init"):
            np.random.seed(0)
            initialize = load(folder / f"{module}.py", init["func_name"], package)
            made = initialize(*(self._data[name] for name in init["input_args"]))
            self._data.update(zip(init["output_args"], as_list(made), strict=True))
        if package != "numpy":
            # Those that SciPy made.
            plain = [name for name, x in self._data.items() if type(x) is np.ndarray]
            self._data.update({name: tnp.asarray(self._data[name]) for name in plain})

    def run(self) -> tuple[float, list[Any]]:
        """The seconds until every result and every argument is computed, and those."""
        given = dict(self._data)
        given.update({name: given[name].copy() for name in self._info["array_args"]})
        tnp.evaluate(*given.values())
        start = time.perf_counter()
        results = as_list(self._kernel(*(given[name] for name in self._info["input_args"])))
        results += [given[name] for name in self._info["array_args"]]
        tnp.evaluate(*results)
        return time.perf_counter() - start, results


def agree(got: Any, want: Any, info: dict[str, Any]) -> bool:
    """NPBench's own criterion."""
    got, want = np.asarray(got), np.asarray(want)
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return False
    if np.allclose(want, got, info.get("rtol", 1e-5), info.get("atol", 1e-8), equal_nan=True):
        return True
    return bool(np.linalg.norm(want - got) / np.linalg.norm(want) < info.get("norm_error", 1e-5))


def measure(checkout: Path, name: str, size: str) -> dict[str, Any]:
    info = json.loads((checkout / f"bench_info/{name}.json").read_text())["benchmark"]
    programs = [Program(checkout, info, size, each) for each in ("tilewright.numpy", "numpy")]
    (first, got), (_, want) = (program.run() for program in programs)
    is_right = all(agree(*pair, info) for pair in zip(got, want, strict=True))
    del got, want
    runs: list[list[float]] = []
    while len(runs) < MOST_RUNS and sum(map(sum, runs)) < MOST_SECONDS:
        runs.append([program.run()[0] for program in programs])
    ours, theirs = map(statistics.median, zip(*runs, strict=True))
    return {"is_right": is_right, "first": first, "ours": ours, "numpy": theirs}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--size", default="M", choices=["S", "M", "L", "paper"])
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    if options.worker:
        print(json.dumps(measure(options.checkout, options.names[0], options.size)))
        return 0
    names = options.names or sorted(p.stem for p in options.checkout.glob("bench_info/*.json"))
    if not names:
        parser.error(f"{options.checkout} is no checkout of NPBench")
    print(f"{'program':26}{'first, ms':>10}{'warm, ms':>10}{'NumPy, ms':>10}{'ratio':>7}")
    ratios = {}
    for name in names:
        command = [sys.executable, __file__, str(options.checkout), name, "--worker"]
        command += ["--size", options.size]
        done = subprocess.run(command, env=os.environ | ONE_THREAD, capture_output=True, text=True)
        result = None if done.returncode else json.loads(done.stdout.splitlines()[-1])
        if not result or not result["is_right"]:
            print(f"{name:26}{'wrong' if result else done.stderr.strip().splitlines()[-1:]}")
            continue
        ratios[name] = result["ours"] / result["numpy"]
        times = "".join(f"{result[key] * 1e3:10.1f}" for key in ("first", "ours", "numpy"))
        print(f"{name:26}{times}{ratios[name]:7.2f}", flush=True)
    if ratios:
        mean, worst = (
            statistics.geometric_mean(ratios.values()),
            max(ratios, key=ratios.__getitem__),
        )
        print(f"{len(ratios)} of {len(names)} give NumPy's results, in {mean:.2f} of its time")
        print(f"The slowest is {worst}, at {ratios[worst]:.2f}")
    return int(len(ratios) < len(names))


if __name__ == "__main__":
    sys.exit(main())
