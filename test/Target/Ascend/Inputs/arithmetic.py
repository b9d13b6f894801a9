"""Compares emitted scalar arithmetic, built for the host, with the executor.

Usage: arithmetic.py PREFIX COMPILER...

Each op runs in each type on every pair of awkward operands, read from memory, and again
with literals, since those have narrower C++ types.
"""

import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np

WORDS = 1 << 14  # As in main.inc.
WIDTHS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64}
TOTAL = "addi subi muli andi ori xori maxsi minsi maxui minui"
DIVISIONS = "divsi remsi divui remui floordivsi ceildivsi"
INTEGER_TESTS = "eq ne slt sle sgt sge ult ule ugt uge"
REAL_OPS = "addf subf mulf divf maximumf minimumf maxnumf minnumf"
REAL_TESTS = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"


class Kernel:
    def __init__(self):
        self.lines, self.results = [], []

    def op(self, text):
        self.lines.append(f"%{len(self.lines)} = {text}")
        return f"%{len(self.lines) - 1}"

    def literal(self, value, type):
        return self.op(f"arith.constant {value} : {type}")

    def hidden(self, value, type):
        """The value, where no compiler pass can see it: word 0 holds 0."""
        zero = self.op(f"pto.load_scalar %words[{self.literal(0, 'index')}] : <i64> -> i64")
        wide = self.op(f"arith.addi {zero}, {self.literal(value, 'i64')} : i64")
        return wide if type == "i64" else self.op(f"arith.trunci {wide} : i64 to {type}")

    def keep(self, what, value, type):
        if type != "i64":
            value = self.op(f"arith.extsi {value} : {type} to i64")
        self.results.append(what)
        place = self.literal(len(self.results), "index")
        self.lines.append(f"pto.store_scalar {value}, %words[{place}] : <i64>, i64")

    def text(self):
        return "\n".join(["func.func @kernel(%words: !pto.ptr<i64>) {", *self.lines, "return", "}"])


def add_integers(kernel, type, width):
    lowest = -(1 << (width - 1))
    numbers = [-1, 0] if width == 1 else [lowest, -7, 3, -lowest - 1]
    hidden = {n: kernel.hidden(n, type) for n in numbers}
    for a, b in product(numbers, repeat=2):
        forms = [(hidden[a], hidden[b])]
        if a != b:
            forms.append(
                (hidden[a], kernel.literal(b, type))
                if a < b
                else (kernel.literal(a, type), hidden[b])
            )
        for x, y in forms:
            for name in TOTAL.split() + (DIVISIONS.split() if width > 1 else []):
                kernel.keep((name, type, a, b), kernel.op(f"arith.{name} {x}, {y} : {type}"), type)
            for name in INTEGER_TESTS.split():
                value = kernel.op(f"arith.cmpi {name}, {x}, {y} : {type}")
                kernel.keep((name, type, a, b), value, "i1")
    for a, name in product(numbers, ["shli", "shrsi", "shrui"]):
        count = kernel.hidden(width - 1, type)
        for x in hidden[a], kernel.literal(a, type):
            kernel.keep((name, type, a), kernel.op(f"arith.{name} {x}, {count} : {type}"), type)
    for a, name in product(numbers, ["index_cast", "index_castui"]):
        index = kernel.op(f"arith.{name} {hidden[a]} : {type} to index")
        kernel.keep((name, type, a), kernel.op(f"arith.index_cast {index} : index to i64"), "i64")
    for a, name in product(numbers, ["sitofp", "uitofp"]):
        real = kernel.op(f"arith.{name} {hidden[a]} : {type} to f32")
        kernel.keep((name, type, a), kernel.op(f"arith.bitcast {real} : f32 to i32"), "i32")


def add_reals(kernel):
    def keep(what, real):
        # NaNs have many patterns, so all count as zero.
        bits = kernel.op(f"arith.bitcast {real} : f32 to i32")
        is_nan = kernel.op(f"arith.cmpf uno, {real}, {real} : f32")
        zero = kernel.literal(0, "i32")
        kernel.keep(what, kernel.op(f"arith.select {is_nan}, {zero}, {bits} : i32"), "i32")

    # 0.1, the least subnormal, the lowest number, infinity and a NaN.
    patterns = ["0x3DCCCCCD", "0x00000001", "0xFF7FFFFF", "0x7F800000", "0x7FC00000"]
    reals = {pattern: kernel.literal(pattern, "f32") for pattern in patterns}
    for (a, x), (b, y) in product(reals.items(), repeat=2):
        for name in REAL_OPS.split():
            keep((name, a, b), kernel.op(f"arith.{name} {x}, {y} : f32"))
        for name in REAL_TESTS.split():
            kernel.keep((name, a, b), kernel.op(f"arith.cmpf {name}, {x}, {y} : f32"), "i1")


def main():
    prefix, *compiler = sys.argv[1:]
    kernel = Kernel()
    for type, width in WIDTHS.items():
        add_integers(kernel, type, width)
    add_reals(kernel)
    source = f"{prefix}.pto"
    Path(source).write_text(kernel.text())

    np.save(f"{prefix}.npy", np.arange(WORDS))
    subprocess.run(["pto-run", source, f"{prefix}.npy", f"--save={prefix}.out"], check=True)
    expected = np.load(f"{prefix}.out/words.npy")

    subprocess.run(["ptoas", source, "-o", f"{prefix}.cpp"], check=True)
    driver = Path(__file__).with_name("main.inc")
    subprocess.run([*compiler, f"{prefix}.cpp", driver, "-o", prefix], check=True)
    actual = np.arange(WORDS)
    for line in subprocess.check_output([prefix], text=True).splitlines():
        place, value = map(int, line.split(":"))
        actual[place] = value

    for place in np.flatnonzero(actual != expected):
        print(kernel.results[place - 1], "is", actual[place], "and not", expected[place])
    print(np.count_nonzero(actual != expected), "of", len(kernel.results), "differ")


if __name__ == "__main__":
    main()
