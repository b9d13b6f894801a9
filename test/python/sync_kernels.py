"""Writes small kernels for the tests of synchronisation, and checks them both ways.

A kernel takes (source, output, trips, pattern). Its tiles are 8x32 of f32: 1,024 bytes.
"""

import contextlib
import itertools
import random
import re

from support import run

TILE = "!pto.tile_buf<vec, 8x32xf32>"
VIEW, WINDOW = "!pto.tensor_view<?x?xf32>", "!pto.partition_tensor_view<8x32xf32>"
ARITH = {"+": "addi", "-": "subi", "*": "muli", "%": "remsi", "/": "divsi", "&": "andi"}


class Kernel:
    def __init__(self):
        self.lines, self.numbers = [], itertools.count()
        for name in ("source", "output"):
            rows, cols, one = map(self.index, (4096, 128, 1))
            self.lines.append(
                f"%{name}_view = pto.make_tensor_view %{name}, shape = [{rows}, {cols}], "
                f"strides = [{cols}, {one}] : {VIEW}"
            )

    def define(self, text):
        name = f"%v{next(self.numbers)}"
        self.lines.append(f"{name} = {text}")
        return name

    def index(self, value):
        """A number, a name, or a tuple such as (i, "+", 1, "%", 2), taken from the left."""
        if isinstance(value, int):
            return self.define(f"arith.constant {value} : index")
        if isinstance(value, str):
            return value
        *rest, sign, last = value
        left = self.index(tuple(rest) if len(rest) > 1 else rest[0])
        return self.define(f"arith.{ARITH[sign]} {left}, {self.index(last)} : index")

    def address(self, at):
        return "" if at is None else "addr = " + self.define(f"arith.constant {at} : i64")

    def tile(self, at=None):
        return self.define(f"pto.alloc_tile {self.address(at)} : {TILE}")

    def ring(self, count, at=None):
        kind = f"!pto.multi_tile_buf<{TILE}, count={count}>"
        name = self.define(f"pto.alloc_multi_tile {self.address(at)} : {kind}")
        return lambda slot: self.define(
            f"pto.multi_tile_get {name}[{self.index(slot)}] : {kind} -> {TILE}"
        )

    def window(self, name, row, col=0):
        offsets, sizes = (", ".join(map(self.index, pair)) for pair in ((row, col), (8, 32)))
        return self.define(
            f"pto.partition_view %{name}_view, offsets = [{offsets}], sizes = [{sizes}] "
            f": {VIEW} -> {WINDOW}"
        )

    def load(self, tile, row=0, col=0, name="source"):
        window = self.window(name, row, col)
        self.lines.append(f"pto.tload ins({window} : {WINDOW}) outs({tile} : {TILE})")
        return tile

    def store(self, tile, row=0, col=0):
        window = self.window("output", row, col)
        self.lines.append(f"pto.tstore ins({tile} : {TILE}) outs({window} : {WINDOW})")

    def add(self, a, b, dst):
        self.lines.append(f"pto.tadd ins({a}, {b} : {TILE}, {TILE}) outs({dst} : {TILE})")
        return dst

    @contextlib.contextmanager
    def loop(self, end="%trips", start=0, step=1):
        name, bounds = f"%i{next(self.numbers)}", list(map(self.index, (start, end, step)))
        self.lines.append("scf.for {} = {} to {} step {} {{".format(name, *bounds))
        yield name
        self.lines.append("}")

    @contextlib.contextmanager
    def branch(self, value):
        test = self.define(f"arith.cmpi ne, {self.index(value)}, {self.index(0)} : index")
        self.lines.append(f"scf.if {test} {{")
        yield lambda: self.lines.append("} else {")
        self.lines.append("}")

    def text(self):
        body = "\n".join(self.lines)
        return (
            "func.func @kernel(%source: !pto.ptr<f32>, %output: !pto.ptr<f32>, "
            f"%trips: index, %pattern: index) {{\n{body}\nreturn\n}}\n"
        )


def synchronise(text, *flags):
    return run("ptoas", "--enable-insert-sync", "--emit-pto-ir", *flags, text=text).stdout


def static_faults(text):
    return run("pto-opt", "--pto-check-hazards", text=text, check=False).stderr


def dynamic_faults(text, *scalars):
    return run("pto-run", "-", "--check-sync", "_", "_", *scalars, text=text, check=False).stderr


def assert_clean(text, trips=range(4), patterns=(0,)):
    assert static_faults(text) == ""
    for scalars in itertools.product(trips, patterns):
        assert dynamic_faults(text, *scalars) == "", scalars


def with_one_buffer(text):
    """The printed kernel, as if its output had been passed for its source too."""
    head, brace, body = text.partition(") {\n")
    return head + brace + re.sub(r"%source\b", "%output", body)


def flags_between(text, first, second):
    return len(re.findall(rf"set_flag\w*\[<PIPE_{first}>, <PIPE_{second}>", text))


def random_pipeline(seed, scalars=False):
    """Loads, stores and adds on tiles that overlap, ring slots, and windows of the output."""
    dice, kernel = random.Random(seed), Kernel()
    tiles = [kernel.tile(512 * dice.randrange(12)) for _ in range(dice.randint(2, 7))]
    rings = [(n := dice.randint(2, 4), kernel.ring(n, at)) for at in (5120, 16384)]

    def tile(counters):
        if dice.random() < 0.5:
            return dice.choice(tiles)
        count, get = dice.choice(rings)
        turn = (dice.choice(counters), "*", dice.choice([1, 1, 1, 2]), "+", dice.randrange(4))
        return get(dice.choice([(*turn, "%", count)] * 4 + [(*turn, "%", 2), 0]))

    def place(counters):
        row = (
            dice.choice(counters),
            "*",
            dice.choice([0, 4, 8, 8, 16]),
            "+",
            4 * dice.randrange(5),
        )
        if dice.random() < 0.3:
            row = (*row, "+", (dice.choice(counters), "*", 32))
        return row, 16 * dice.randrange(5)

    def block(counters, depth):
        for _ in range(dice.randint(2, 6)):
            choice = dice.random()
            if choice < 0.2 and depth < 3:
                end = dice.choice(["%trips", "%trips", dice.randrange(6)])
                with kernel.loop(end, dice.choice([0, 0, 1]), dice.choice([1, 1, 2])) as counter:
                    block([*counters[-1:], counter, counter], depth + 1)
            elif choice < 0.32 and depth < 3:
                with kernel.branch(("%pattern", "+", counters[-1], "&", 1 << depth)) as otherwise:
                    block(counters, depth + 1)
                    if dice.random() < 0.6:
                        otherwise()
                        block(counters, depth + 1)
            elif choice < 0.55:
                kernel.load(tile(counters), *place(counters), dice.choice(["source", "output"]))
            elif choice < 0.72:
                kernel.store(tile(counters), *place(counters))
            elif choice < 0.85 and scalars:
                name = dice.choice(["source", "output"])
                at = f"%{name}[{kernel.index((place(counters)[0], '*', 128))}] : !pto.ptr<f32>"
                value = kernel.define(f"pto.load_scalar {at} -> f32")
                if dice.random() < 0.5:
                    kernel.lines.append(f"pto.store_scalar {value}, {at}, f32")
            elif choice < 0.77:
                kernel.define(
                    f"pto.tgetval ins({tile(counters)}, {kernel.index(0)} : {TILE}, index) "
                    "outs : f32"
                )
            else:
                kernel.add(tile(counters), tile(counters), tile(counters))

    with kernel.loop() as outer:
        block([outer], 1)
    block([0], 0)
    return kernel.text()
