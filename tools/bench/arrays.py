"""Times `tilewright.numpy` beside NumPy, numexpr and CuPy, and finds the settings' crossovers."""

import argparse
import functools
import importlib
import math
import sys
import timeit
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tilewright as tw
import tilewright.numpy as tnp
from tilewright.numpy import _machine

NEVER = 1 << 62
ON_CPU = {"max_eager_volume": 0, "min_gpu_chunk": NEVER}
ON_GPU = {"max_eager_volume": 0, "min_gpu_chunk": 0}
EAGER_CALLS = [
    *("x + y", "x * 2.0", "x += y", "xp.exp(y)", "xp.where(x, y, 0.0)", "x.sum(0)", "x @ y"),
    *("x + row", "x[1:]", "x[1, 2]", "x[1] = 1.0", "x.T", "x.reshape(-1)", "xp.zeros(100)"),
]


def ten_ops(xp: Any, a: Any, b: Any, c: Any) -> Any:
    return (a * b + c) * (a - c) / (b * b + 1.5) + 2.5 * a - b


def black_scholes(xp: Any, price: Any, strike: Any, years: Any) -> Any:
    """A call's value. Neither NumPy nor numexpr has erf, so all use a polynomial."""

    def normal(d: Any) -> Any:
        k = 1 / (1 + 0.2316419 * abs(d))
        series = 0.31938153 + k * (
            -0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))
        )
        tail = 0.3989422804014327 * xp.exp(-0.5 * d * d) * k * series
        return xp.where(d > 0, 1 - tail, tail)

    rate, volatility = 0.02, 0.3
    spread = volatility * xp.sqrt(years)
    d = (xp.log(price / strike) + (rate + volatility**2 / 2) * years) / spread
    return price * normal(d) - strike * xp.exp(-rate * years) * normal(d - spread)


def neighbours(u: Any) -> list[Any]:
    return [u[1:-1, 1:-1], u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:]]


def stencil(xp: Any, centre: Any, north: Any, south: Any, west: Any, east: Any) -> Any:
    return 0.2 * (centre + north + south + west + east)


@dataclass(frozen=True)
class Case:
    function: Callable[..., Any]
    is_grid: bool = False

    def inputs(self, volume: int, dtype: str) -> list[Any]:
        random = np.random.default_rng(0)
        shapes = [(math.isqrt(volume),) * 2] if self.is_grid else [(volume,)] * 3
        return [random.uniform(0.5, 2, shape).astype(dtype) for shape in shapes]

    def operands(self, inputs: Sequence[Any]) -> Sequence[Any]:
        return neighbours(*inputs) if self.is_grid else inputs

    def run(self, xp: Any, inputs: Sequence[Any]) -> Any:
        return self.function(xp, *self.operands(inputs))


CASES = {
    "ten ops": Case(ten_ops),
    "Black-Scholes": Case(black_scholes),
    "stencil": Case(stencil, is_grid=True),
}


def seconds(call: Callable[[], object], wait: Callable[[], object] = lambda: None) -> float:
    """For one call, in the best of five batches. `wait` ends a batch."""

    def batch(count: int) -> float:
        wait()
        return timeit.timeit(lambda: (timeit.timeit(call, number=count), wait()), number=1) / count

    batch(2)
    count = math.ceil(0.03 / batch(1))
    return min(batch(count) for _ in range(5))


def peer(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        print(f"{name} is not installed, and is skipped")
        return None


def wait_for_gpu() -> None:
    from tilewright.numpy._gpu import synchronize

    synchronize("cuda:0")


def time_ours(case: Case, inputs: Sequence[Any], settings: Mapping[str, int]) -> tuple[float, Any]:
    """Building the expression is timed too. The inputs are uploaded once, before that."""
    arrays = list(map(tnp.asarray, inputs))
    with tw.settings(**settings):
        result = case.run(tnp, arrays)
        waits = [] if result.device == "cpu" else [wait_for_gpu]
        return seconds(lambda: tnp.evaluate(case.run(tnp, arrays)), *waits), np.asarray(result)


def time_numexpr(numexpr: Any, case: Case, inputs: Sequence[Any]) -> tuple[float, Any]:
    """As one expression, whose constants have the inputs' type, lest they widen it."""
    operands = {f"x{n}": each for n, each in enumerate(case.operands(inputs))}
    dtype = inputs[0].dtype

    class Text(str):
        pass

    @functools.cache
    def constant(value: float) -> str:
        name = f"c{len(operands)}"
        operands[name] = dtype.type(value)
        return name

    def spell(template: str, *parts: Any) -> Text:
        return Text(template.format(*(x if isinstance(x, Text) else constant(x) for x in parts)))

    for name, sign in {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "gt": ">"}.items():
        setattr(Text, f"__{name}__", lambda a, b, sign=sign: spell(f"({{}} {sign} {{}})", a, b))
        setattr(Text, f"__r{name}__", lambda a, b, sign=sign: spell(f"({{}} {sign} {{}})", b, a))
    for name in ("__abs__", "exp", "log", "sqrt"):
        setattr(Text, name, lambda x, name=name: spell(f"{name.strip('_')}({{}})", x))
    setattr(Text, "where", lambda *parts: spell("where({}, {}, {})", *parts))  # noqa: B010
    text = str(case.function(Text, *map(Text, list(operands))))
    call = functools.partial(numexpr.evaluate, text, operands)
    return seconds(call), call()


def report_overhead() -> None:
    print("\nEager overhead on 10 by 10 elements, in microseconds (target: at most 3)")
    plain = {"xp": np, "x": np.ones((10, 10)), "y": np.ones((10, 10)), "row": np.ones(10)}
    ours = {"xp": tnp, "x": tnp.ones((10, 10)), "y": tnp.ones((10, 10)), "row": tnp.ones(10)}
    for call in EAGER_CALLS:
        before, after = (
            min(timeit.repeat(call, "x = globals()['x']", number=1000, repeat=50, globals=names))
            * 1e3
            for names in (plain, ours)
        )
        print(f"  {call:20} NumPy {before:5.2f}  added {after - before:5.2f}")


def report_speed(volume: int) -> None:
    machine = _machine.alone()
    print(f"\n{volume:,} elements, in milliseconds, on {machine.threads} threads")
    numexpr, cupy = peer("numexpr"), peer("cupy") if machine.gpus else None
    if numexpr:
        numexpr.set_num_threads(machine.threads)
    for name, case in CASES.items():
        for dtype in ("float32", "float64"):
            inputs = case.inputs(volume, dtype)
            want = case.run(np, inputs)
            cpu = {"ours": time_ours(case, inputs, ON_CPU)}
            cpu["NumPy"] = seconds(functools.partial(case.run, np, inputs)), want
            if numexpr:
                cpu["numexpr"] = time_numexpr(numexpr, case, inputs)
            gpu = {"ours": time_ours(case, inputs, ON_GPU)} if machine.gpus else {}
            if cupy:
                call = functools.partial(case.run, cupy, list(map(cupy.asarray, inputs)))
                gpu["CuPy"] = seconds(call, cupy.cuda.Device().synchronize), call().get()
            for place, results in {"CPU": cpu, "GPU": gpu}.items():
                if results:
                    print(f"  {name:14} {dtype} {place}", compare(results, want))


def compare(results: Mapping[str, tuple[float, Any]], want: Any) -> str:
    tolerance, parts = 200 * np.finfo(want.dtype).eps, []
    for name, (time, got) in results.items():
        if got.dtype != want.dtype or not np.allclose(got, want, tolerance, tolerance):
            sys.exit(f"error: {name} gave wrong values")
        ratio = f" ({time / results['ours'][0]:5.2f}x)" * (name != "ours")
        parts.append(f"{name} {time * 1e3:8.3f}{ratio}")
    return "  ".join(parts)


def report_crossover(
    title: str, volumes: Sequence[int], *sides: Callable[[Case, list[Any]], float]
) -> None:
    """Of the second side's time over the first's, in the geometric mean of the cases."""
    print(f"\n{title}, in microseconds, in float32")
    crossover = None
    for volume in volumes:
        times = [[side(c, c.inputs(volume, "float32")) for side in sides] for c in CASES.values()]
        ratio = math.prod(second / first for first, second in times) ** (1 / len(times))
        crossover = (crossover or volume) if ratio < 1 else None
        pairs = (
            f"{n} {a * 1e6:7.0f} {b * 1e6:7.0f}" for n, (a, b) in zip(CASES, times, strict=True)
        )
        print(f"  {volume:10,}  {'  '.join(pairs)}  ratio {ratio:.2f}")
    print(
        f"  the second is faster from {crossover:,} on" if crossover else "  there is no crossover"
    )


def report_crossovers() -> None:
    def under(**settings: int) -> Callable[[Case, list[Any]], float]:
        return lambda case, inputs: time_ours(case, inputs, settings)[0]

    def on_two_threads(case: Case, inputs: list[Any]) -> float:
        chunk = case.run(np, inputs).size // 2
        return time_ours(case, inputs, ON_CPU | {"min_cpu_chunk": chunk})[0]

    def with_transfers(case: Case, inputs: list[Any]) -> float:
        with tw.settings(**ON_GPU):
            return seconds(lambda: np.asarray(case.run(tnp, list(map(tnp.asarray, inputs)))))

    eager, one_thread = under(max_eager_volume=NEVER), under(**ON_CPU, min_cpu_chunk=NEVER)
    volumes = [1 << power for power in range(12, 25)]
    report_crossover("max_eager_volume: eager, and compiled", volumes[:8], eager, one_thread)
    title = "min_cpu_chunk is half of this: one thread, and two"
    report_crossover(title, volumes[1:9], one_thread, on_two_threads)
    if _machine.alone().gpus:
        title = "min_gpu_chunk: the CPU, and the GPU"
        report_crossover(title, volumes[1:11], under(**ON_CPU), under(**ON_GPU))
        title = "The same, if every input is uploaded and the result downloaded"
        report_crossover(title, volumes[4::2], under(**ON_CPU), with_transfers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["overhead", "speed", "crossovers"])
    parser.add_argument("--volume", type=int, default=10_000_000)
    options = parser.parse_args()
    if options.only in (None, "overhead"):
        report_overhead()
    if options.only in (None, "speed"):
        report_speed(options.volume)
    if options.only in (None, "crossovers"):
        report_crossovers()


if __name__ == "__main__":
    main()
