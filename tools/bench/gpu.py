"""Times a decode layer, a matmul and attention beside PyTorch, in one run on one GPU."""

import argparse
import importlib
import statistics
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tilewright as tw
import timing
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
LAYER = Path(__file__).with_name("decode_layer")
OURS = "tilewright"
#: M, N and K: a cube, a short K, a small matrix, and ragged edges.
MATMULS = [(4096, 4096, 4096), (8192, 8192, 512), (1024, 1024, 1024), (4000, 4008, 4040)]
#: The tokens of a sequence. Each batch has as many as the longest.
LENGTHS = [512, 1024, 2048, 4096, 8192, 16384]
Step = Callable[[], Any]


def show_kernels(step: Step) -> None:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        step()
        torch.cuda.synchronize()
    events = [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    origin = min(event.time_range.start for event in events)
    for event in sorted(events, key=lambda event: event.time_range.start):
        start, end = event.time_range.start - origin, event.time_range.end - origin
        print(f"    {event.name:<36}{start:7.1f} to {end:7.1f} us")


def compare(steps: Mapping[str, Step], errors: Mapping[str, float], flops: float = 0) -> float:
    """Gives our speed over that of the fastest other."""
    if not errors[OURS] < 0.01:
        sys.exit(f"error: our result is wrong, by {errors[OURS]}")
    times = timing.take_turns(steps, repeats=10, budget=100_000)
    fastest = min(time for label, time in times.items() if label != OURS)
    for label, time in times.items():
        rate = f"{flops / time / 1e6:5.0f} TFLOP/s" if flops else ""
        print(
            f"  {label:<16}{time:7.1f} us {rate}  speed {fastest / time:5.3f}x"
            f"  error {errors[label]:.4f}",
            flush=True,
        )
    return fastest / times[OURS]


def relative_error(got: Any, want: Any) -> float:
    return float((got.float() - want).norm() / want.norm())


def normal(*shape: int) -> Any:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def time_layer(options: argparse.Namespace) -> None:
    sys.path.append(str(options.folder))
    reference = importlib.import_module("reference")
    kernels = {path.stem: tw.load(path) for path in (options.folder / "kernels").glob("*.pto")}
    for name, lengths in reference.LENGTHS.items():
        inputs = reference.make_inputs(lengths, "cuda")
        want = reference.expected(inputs)
        with tw.Program() as layer:
            reference.launch_layer(kernels, inputs, tw.empty)
        layer()
        steps: dict[str, Step] = {OURS: layer}
        errors = {OURS: reference.error(inputs.out, want)}
        for label, step in reference.baselines(inputs, autotune=True).items():
            errors[label] = reference.error(step(), want)
            steps[label] = reference.as_graph(step)
        print(f"layer, {name}: floor {reference.bytes_read(lengths) / timing.copy_rate():.0f} us")
        compare(steps, errors)
        if options.profile:
            show_kernels(layer)


def time_one_matmul(m: int, n: int, k: int) -> float:
    a, b, ours, theirs = normal(m, k), normal(k, n), normal(m, n), normal(m, n)
    with tw.Program() as program:
        tw.load(EXAMPLES / "matmul.pto")[-(-m // 128) * -(-n // 256)](a, b, ours, m, n, k)
    program()
    want = a.float() @ b.float()
    errors = {OURS: relative_error(ours, want), "cuBLAS": relative_error(a @ b, want)}
    # A program replays a CUDA graph, so the library gets one too.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.mm(a, b, out=theirs)
    print(f"matmul, {m} x {n} x {k}")
    return compare({OURS: program, "cuBLAS": graph.replay}, errors, 2 * m * n * k)


def time_matmul(_: argparse.Namespace) -> None:
    speeds = [time_one_matmul(*sizes) for sizes in MATMULS]
    print(f"matmul: {statistics.geometric_mean(speeds):.3f}x in the geometric mean")


def time_one_attention(tokens: int) -> float:
    batch, heads, size = max(LENGTHS) // tokens, 16, 128
    q, k, v, ours = (normal(batch, heads, tokens, size) for _ in range(4))
    blocks = batch * heads * tokens // 128
    with tw.Program() as program:
        ring = tw.empty((blocks, 32768), torch.float32)
        tw.load(EXAMPLES / "flash_attention.pto")[blocks](q, k, v, ours, ring, tokens, tokens)
    program()
    attend = torch.nn.functional.scaled_dot_product_attention
    want = attend(q.float(), k.float(), v.float())
    steps: dict[str, Step] = {OURS: program}
    errors = {OURS: relative_error(ours, want)}
    for label in ("CUDNN", "FLASH"):
        step = sdpa_kernel(getattr(SDPBackend, f"{label}_ATTENTION"))(lambda: attend(q, k, v))
        steps[label.lower()], errors[label.lower()] = step, relative_error(step(), want)
    print(f"attention, {batch} x {tokens} tokens")
    return compare(steps, errors, 4 * batch * heads * tokens**2 * size)


def time_attention(_: argparse.Namespace) -> None:
    speeds = list(map(time_one_attention, LENGTHS))
    print(f"attention: {statistics.geometric_mean(speeds):.3f}x in the geometric mean")


def main() -> None:
    benchmarks = {"layer": time_layer, "matmul": time_matmul, "attention": time_attention}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, nargs="?", default=LAYER, help="a layer: reference.py and kernels/"
    )
    parser.add_argument("--only", choices=benchmarks, action="append", help="run just this")
    parser.add_argument("--profile", action="store_true", help="show when each kernel runs")
    options = parser.parse_args()
    if not (options.folder / "reference.py").is_file():
        parser.error(f"there is no reference.py in {options.folder}")
    if not torch.cuda.is_available():
        parser.error("this needs a CUDA GPU")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    for name in options.only or benchmarks:
        benchmarks[name](options)


if __name__ == "__main__":
    main()
