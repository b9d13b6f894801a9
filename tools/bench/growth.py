"""Measures how much longer ptoas takes over a program that is ten times the size.

Times are the CPU time of the whole process, the least of three runs.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import processes

TYPES = """!t = !pto.tile_buf<vec, 8x128xf32>
!v = !pto.tensor_view<?x?xf32>
!p = !pto.partition_tensor_view<8x128xf32>
"""


def function(name: str, body: Iterable[str]) -> str:
    return f"""func.func @{name}(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index) {{
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c8 = arith.constant 8 : index
%c128 = arith.constant 128 : index
%from = pto.make_tensor_view %x, shape = [%n, %c128], strides = [%c128, %c1] : !v
%to = pto.make_tensor_view %y, shape = [%n, %c128], strides = [%c128, %c1] : !v
{"".join(body)}return
}}
"""


def work(k: int, row: str) -> str:
    window = f"offsets = [{row}, %c0], sizes = [%c8, %c128] : !v -> !p"
    return f"""%in{k} = pto.partition_view %from, {window}
%out{k} = pto.partition_view %to, {window}
%a{k} = pto.alloc_tile : !t
%b{k} = pto.alloc_tile : !t
pto.tload ins(%in{k} : !p) outs(%a{k} : !t)
pto.texp ins(%a{k} : !t) outs(%b{k} : !t)
pto.tstore ins(%b{k} : !t) outs(%out{k} : !p)
"""


def loop(k: int, inner: str = "") -> str:
    return f"scf.for %i{k} = %c0 to %n step %c8 {{\n{work(k, f'%i{k}')}{inner}}}\n"


def branch(k: int) -> str:
    return f"""%k{k} = arith.constant {8 * k} : index
%if{k} = arith.cmpi slt, %k{k}, %n : index
scf.if %if{k} {{\n{work(k, f"%k{k}")}}}
"""


def functions(count: int) -> str:
    return "".join(function(f"f{k}", [loop(0)]) for k in range(count))


def branches(count: int) -> str:
    return function("f", map(branch, range(count)))


def loops(count: int) -> str:
    return function("f", map(loop, range(count)))


def nest(depth: int) -> str:
    inner = ""
    for k in range(depth):
        inner = loop(k, inner)
    return function("f", [inner])


class Shape(NamedTuple):
    make: Callable[[int], str]
    size: int
    flags: tuple[str, ...] = ()


SHAPES = {
    "functions": Shape(functions, 300),
    "branches": Shape(branches, 300),
    "loops": Shape(loops, 100),
    "loops for CUDA": Shape(loops, 100, ("--pto-arch=sm_90",)),
    "depth of loops": Shape(nest, 5),
}


def measure(ptoas: Path, text: str, flags: Iterable[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "kernel.pto")
        source.write_text(TYPES + text)
        runs = [processes.run(str(ptoas), str(source), *flags, timeout=600) for _ in range(3)]
    if runs[0][0].returncode:
        sys.exit(runs[0][0].stderr)
    return min(seconds for _, seconds in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ptoas", type=Path, default=processes.BIN / "ptoas")
    args = parser.parse_args()
    for name, (make, size, flags) in SHAPES.items():
        small, large = (measure(args.ptoas, make(count), flags) for count in (size, 10 * size))
        print(
            f"{name:16}{size:5}: {small:6.3f} s {10 * size:6}: {large:7.3f} s {large / small:6.1f}x"
        )


if __name__ == "__main__":
    main()
