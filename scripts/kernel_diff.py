"""Shows what a change does to the generated CUDA. It needs PyTorch, but no GPU.

    python scripts/kernel_diff.py before           # write the kernels of this build
    python scripts/kernel_diff.py after before     # write them again, and compare

Each case is one file. Names are numbered in order of appearance, so that only real changes show.
"""

import argparse
import difflib
import functools
import importlib
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import tilewright as tw
import torch
from tilewright._compiler import Executable, Target, compile_program
from tilewright._plan import build_program
from tilewright._torch.decompositions import decompositions
from tilewright._torch.translation import Translation
from torch.fx.experimental.proxy_tensor import make_fx

F = torch.nn.functional
ROOT = Path(__file__).parents[1]
TARGETS = {"sm_90": Target("sm_90", 227 * 1024, 132), "sm_80": Target("sm_80", 163 * 1024, 108)}
PRELUDE = re.compile(r"\A.*?#endif // TILEWRIGHT_PRELUDE\n", re.DOTALL)
#: Gives the source of each kernel.
Case = Callable[[], Sequence[str]]


def linear_relu(x: Any, w: Any, bias: Any) -> Any:
    return F.linear(x, w, bias).relu()


def norm_backward(x: Any, w: Any, dy: Any) -> Any:
    unit = x.float() * torch.rsqrt(x.float().square().mean(-1, keepdim=True) + 1e-5)
    g = dy * w
    return g - unit * (g * unit).mean(-1, keepdim=True), (dy * unit).sum(0)


#: Each takes a matrix, a row and another matrix.
ROW_GRAPHS: dict[str, Callable[..., Any]] = {
    "pointwise": lambda x, w, y: F.silu(x * w) + y,
    "transpose": lambda x, w, y: (x + y).t().contiguous(),
    "concat": lambda x, w, y: torch.cat([-x[:, 8:], y[:, :8]], -1) * w,
    "gather": lambda x, w, y: x[(y[:, 0] > 0).long()] + y,
    "row_sum": lambda x, w, y: (x * w).sum(-1),
    "column_sum": lambda x, w, y: (x * y).sum(0),
    "total": lambda x, w, y: (x * y).sum(),
    "argmax": lambda x, w, y: x.argmax(-1),
    "variance": lambda x, w, y: x.var(-1),
    "softmax": lambda x, w, y: torch.softmax(x, -1),
    "layer_norm": lambda x, w, y: F.layer_norm(x, w.shape, w, w),
    "norm_backward": norm_backward,
}
ROW_SHAPES = [(1, 4096), (4096, 768), (1000, 1001), (16, 128256)]
#: M, N and K.
MATMUL_SHAPES = [(1, 8192, 2048), (16, 512, 8192), (128, 768, 3072), (4096, 4096, 4096)]
MATMUL_SHAPES += [(1000, 50257, 768), (8, 3001, 1001)]


def sources_of(executable: Executable) -> list[str]:
    symbols = dict.fromkeys(grid.symbol for grid in executable.grids)
    return [executable.core.binary(symbol).decode() for symbol in symbols]


def from_ptoas(path: Path, arch: str) -> list[str]:
    command = ["ptoas", str(path), f"--pto-arch={arch}"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return [result.stdout or result.stderr.replace(str(path.parent), "")]


def from_graph(
    function: Callable[..., Any], shapes: Sequence[Any], dtype: Any, arch: str, mode: str = "fake"
) -> list[str]:
    """A shape that is a list stands for labels."""
    inputs = [
        torch.empty(shape[0], dtype=torch.int64)
        if isinstance(shape, list)
        else torch.empty(shape, dtype=dtype)
        for shape in shapes
    ]

    def flat(*tensors: Any) -> Any:
        results = function(*tensors)
        return results if isinstance(results, tuple) else (results,)

    graph = make_fx(flat, decompositions(), tracing_mode=mode)(*inputs)
    built = Translation(graph).function
    builder = built.build(dict.fromkeys(built.size_positions, 4096), {})
    return sources_of(compile_program(builder, {"cpu": TARGETS[arch]}, fuse=True, uses_pdl=True))


def from_layer(folder: Path, arch: str) -> list[str]:
    reference = importlib.import_module("reference")
    kernels = {path.stem: tw.load(path) for path in (folder / "kernels").glob("*.pto")}
    with tw.Program() as layer:
        inputs = reference.make_inputs(reference.LENGTHS["ragged"], "cpu")
        reference.launch_layer(kernels, inputs, tw.empty)
    builder, _ = build_program(layer._launches, "")
    targets = {"": TARGETS[arch]}
    return sources_of(
        compile_program(builder, targets, fuse=True, fixes_strides=True, uses_pdl=True)
    )


def own_cases() -> Iterator[tuple[str, Case]]:
    examples = ROOT / "docs" / "examples"
    for arch in TARGETS:
        for path in sorted([*examples.glob("*.pto"), *examples.glob("*.mlir")]):
            yield f"{path.stem}.{arch}", functools.partial(from_ptoas, path, arch)
        for m, n, k in MATMUL_SHAPES:
            operands = [(m, k), (n, k), (n,)]
            case = functools.partial(from_graph, linear_relu, operands, torch.bfloat16, arch)
            yield f"linear.{m}x{n}x{k}.{arch}", case
    for name, function in ROW_GRAPHS.items():
        for n, (rows, cols) in enumerate(ROW_SHAPES):
            dtype = torch.float32 if n % 2 else torch.bfloat16
            shapes = [(rows, cols), (cols,), (rows, cols)]
            case = functools.partial(from_graph, function, shapes, dtype, "sm_90")
            yield f"{name}.{rows}x{cols}", case
            if n == 1:
                yield f"{name}.symbolic", functools.partial(case, "symbolic")


def benchmark_cases() -> Iterator[tuple[str, Case]]:
    layer = ROOT / "tools" / "bench" / "decode_layer"
    sys.path += [str(layer), str(layer.parent)]
    for path in sorted((layer / "kernels").glob("*.pto")):
        yield f"layer.{path.stem}", functools.partial(from_ptoas, path, "sm_90")
    yield "layer", functools.partial(from_layer, layer, "sm_90")
    for each in importlib.import_module("fusion").cases():
        given = [x.shape if x.dtype.is_floating_point else list(x.shape) for x in each.inputs]
        case = functools.partial(from_graph, each.function, given, each.dtype, "sm_90")
        yield f"fusion.{each.name.replace(' ', '.')}", case


def renumbered(source: str) -> str:
    names: dict[str, str] = {}
    pattern = r"\b(?:\w+_\d+(?=next\b|\b)|\w+_kernel\b|\w+_block\d+\b|(?:Tile|View)\d+\b)"
    return re.sub(pattern, lambda name: names.setdefault(name[0], f"v{len(names)}"), source)


def compare(folder: Path, before: Path, *, shows_lines: bool) -> int:
    """Returns how many cases differ."""
    changed = 0
    for path in sorted(folder.glob("*.cu")):
        old = before / path.name
        a, b = (each.read_text().splitlines() if each.exists() else [] for each in (old, path))
        if lines := list(difflib.unified_diff(a, b, str(old), str(path), n=1, lineterm="")):
            changed += 1
            added, removed = (sum(line.startswith(sign) for line in lines) - 1 for sign in "+-")
            print("\n".join(lines) if shows_lines else f"{path.stem}: +{added} -{removed}")
    return changed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("folder", type=Path, help="where to write")
    parser.add_argument("before", type=Path, nargs="?", help="an earlier folder, to compare with")
    parser.add_argument("--only", default="", help="take the cases whose names hold this")
    parser.add_argument("--lines", action="store_true", help="show the lines that differ")
    options = parser.parse_args()
    os.environ["TILEWRIGHT_CACHE_DIR"] = ""
    cases = dict(own_cases()) | dict(benchmark_cases())
    options.folder.mkdir(parents=True, exist_ok=True)
    chosen = {name: case for name, case in cases.items() if options.only in name}
    for name, case in chosen.items():
        sources = case()
        if sources and (prelude := PRELUDE.match(sources[0])):
            (options.folder / "prelude.cu").write_text(prelude[0].partition("\n")[2])
        text = "".join(renumbered(PRELUDE.sub("", source)) for source in sources)
        (options.folder / f"{name}.cu").write_text(text)
    if options.before:
        changed = compare(options.folder, options.before, shows_lines=options.lines)
        print(f"{changed} of {len(chosen) + 1} files differ")
        sys.exit(changed > 0)


if __name__ == "__main__":
    main()
