"""Random kernels of mixed types and odd shapes, to compare a device with the executor.

A kernel takes a source and an output for each of its types, and then its run-time extents.
Reals stay within [-1, 1] and meet only continuous functions, so that one absolute tolerance
suits a whole kernel. Integers never depend on a rounded real, and so are exact.
"""

import itertools
import random
from dataclasses import dataclass, replace

import numpy as np
from small_kernels import DTYPES, LAYOUTS, group

#: By the coarsest real type in a kernel.
TOLERANCE = {"f32": 1e-4, "f16": 1e-2, "bf16": 5e-2}
LARGEST, SOURCE_SIDE, OUTPUT_PITCH = 64, 160, 72


@dataclass(frozen=True)
class Extent:
    size: int
    #: The valid part, as a type gives it and as a value.
    in_type: str
    value: str


@dataclass(frozen=True)
class Tile:
    name: str
    rows: Extent
    cols: Extent
    dtype: str
    space: str = "vec"

    @property
    def type(self):
        layout = LAYOUTS.get(self.space, ", blayout=col_major" if self.cols.size == 1 else "")
        return (
            f"!pto.tile_buf<{self.space}, {self.rows.size}x{self.cols.size}x{self.dtype}, "
            f"valid={self.rows.in_type}x{self.cols.in_type}{layout}>"
        )

    @property
    def is_real(self):
        return self.dtype in TOLERANCE


@dataclass(frozen=True)
class Scalar:
    name: str
    type: str


class Program:
    def __init__(self, seed, size=12):
        self.random, self.seed = random.Random(seed), seed
        self.lines, self.numbers = [], itertools.count()
        self.left, self.stores, self.given = size, 0, []
        self.blocks = self.random.choice([1, 2, 3, 5])
        self.reals = list(TOLERANCE)[: seed % 3 + 1]
        self.tolerance = TOLERANCE[self.reals[-1]]
        self.dtypes = [*self.reals, self.random.choice(["i32", "i16"])]
        block = self.define("pto.get_block_idx")
        self.counters = [self.define(f"arith.index_cast {block} : i64 to index")]
        self.one = Extent(1, "1", self.index(1))
        self.extents = [self.extent() for _ in range(3)]
        for tile in self.block([self.load(self.anything())], 0):
            self.store(tile)

    def text(self):
        parameters = [
            f"%{role}_{dtype}: !pto.ptr<{dtype}>"
            for role in ("source", "output")
            for dtype in self.dtypes
        ] + [f"%given{number}: index" for number in range(len(self.given))]
        body = "\n".join(self.lines)
        return f"func.func @mixed{self.seed}({', '.join(parameters)}) {{\n{body}\nreturn\n}}\n"

    def arguments(self):
        """The sources, the outputs and the scalars."""
        values = np.random.default_rng(self.seed).uniform(-1, 1, (SOURCE_SIDE, SOURCE_SIDE))
        shape = (self.stores * self.blocks * LARGEST, OUTPUT_PITCH)
        return (
            [(values * (1 if d in TOLERANCE else 50)).astype(DTYPES[d]) for d in self.dtypes],
            [np.full(shape, 7, DTYPES[dtype]) for dtype in self.dtypes],
            self.given,
        )

    # Scalars.

    def define(self, text):
        name = f"%v{next(self.numbers)}"
        self.lines.append(f"{name} = {text}")
        return name

    def index(self, value):
        return self.define(f"arith.constant {value} : index")

    def parameter(self, value):
        self.given.append(value)
        return f"%given{len(self.given) - 1}"

    def arith(self, name, a, b):
        return self.define(
            f"arith.{name} {a}, {self.index(b) if isinstance(b, int) else b} : index"
        )

    def varying(self, modulus):
        scaled = self.arith("muli", self.random.choice(self.counters), self.random.randrange(1, 9))
        return self.arith("remsi", self.arith("addi", scaled, self.random.randrange(9)), modulus)

    def scalar(self, value, tile):
        text = f"{value:.6f}" if tile.is_real else round(20 * value)
        return Scalar(self.define(f"arith.constant {text} : {tile.dtype}"), tile.dtype)

    def extent(self):
        size = self.random.choice([16, 32, 48, LARGEST])
        valid = self.random.choice([size, size - 1, self.random.randint(1, size)])
        if self.random.random() < 0.4:
            return Extent(size, str(valid), self.index(valid))
        value = self.parameter(valid)
        if valid > self.blocks and self.random.random() < 0.4:
            value = self.arith("subi", value, self.counters[0])
        return Extent(size, "?", value)

    # Tiles.

    def anything(self):
        return Tile("", *self.random.choices(self.extents, k=2), self.random.choice(self.dtypes))

    def allocate(self, like, **changes):
        tile = replace(like, **changes)
        valid = "".join(
            f"valid_{axis} = {extent.value} "
            for axis, extent in (("row", tile.rows), ("col", tile.cols))
            if extent.in_type == "?"
        )
        return replace(tile, name=self.define(f"pto.alloc_tile {valid}: {tile.type}"))

    def into(self, dst, mnemonic, *inputs):
        self.lines.append(f"pto.{mnemonic} ins({group(inputs)}) outs({group([dst])})")
        return dst

    def op(self, mnemonic, *inputs, **changes):
        like = next(each for each in inputs if isinstance(each, Tile))
        return self.into(self.allocate(like, **changes), mnemonic, *inputs)

    def window(self, role, tile, rows, strides, offsets):
        view, part = (f"!pto.{kind}tensor_view<?x?x{tile.dtype}>" for kind in ("", "partition_"))
        shape = ", ".join(map(self.index, (rows, max(strides))))
        whole = self.define(
            f"pto.make_tensor_view %{role}_{tile.dtype}, shape = [{shape}], "
            f"strides = [{', '.join(map(self.index, strides))}] : {view}"
        )
        name = self.define(
            f"pto.partition_view {whole}, offsets = [{', '.join(offsets)}], "
            f"sizes = [{tile.rows.value}, {tile.cols.value}] : {view} -> {part}"
        )
        return Scalar(name, part)

    def load(self, like, dst=None):
        strides = (SOURCE_SIDE, 1)[:: self.random.choice([1, 1, -1])]
        offsets = self.varying(29), self.random.choice([self.index(0), self.varying(29)])
        window = self.window("source", like, SOURCE_SIDE, strides, offsets)
        return self.into(dst or self.allocate(like), "tload", window)

    def store(self, tile):
        """Each store has rows of its own, for each block."""
        slot = self.arith("addi", self.counters[0], self.stores * self.blocks)
        self.stores += 1
        offsets = self.arith("muli", slot, LARGEST), self.index(self.random.choice([0, 0, 3, 8]))
        rows = self.stores * self.blocks * LARGEST
        self.into(self.window("output", tile, rows, (OUTPUT_PITCH, 1), offsets), "tstore", tile)

    def convert(self, tile, dtype):
        if tile.dtype == dtype:
            return tile
        if not tile.is_real:
            small = self.op("trems", tile, self.scalar(3, tile))
            return self.bounded(self.op("tcvt", small, dtype=dtype), 1 / 60)
        return self.op("tcvt", tile, dtype=dtype)

    def bounded(self, tile, factor=0.7):
        for mnemonic, value in [("tmuls", factor), ("tmins", 1), ("tmaxs", -1)] * tile.is_real:
            self.into(tile, mnemonic, tile, self.scalar(value, tile))
        return tile

    def find(self, tiles, like):
        """A tile with the extents and the type of `like`."""
        fitting = [
            tile
            for tile in tiles
            if (tile.rows, tile.cols) == (like.rows, like.cols) and like.is_real >= tile.is_real
        ]
        if fitting and self.random.random() < 0.8:
            return self.convert(self.random.choice(fitting), like.dtype)
        return self.load(like)

    # Each of these makes a new tile from `a`, and perhaps from others.

    def unary(self, a, tiles):
        names = ["tabs", "tneg", "trelu", *(["texp", "tlog", "trsqrt"] if a.is_real else ["tnot"])]
        name = self.random.choice(names)
        if name in ("tlog", "trsqrt"):
            a = self.op("tadds", a, self.scalar(2, a))
        return self.bounded(self.op(name, a), 0.36 if name == "texp" else 0.9)

    def binary(self, a, tiles):
        names = ["add", "sub", "mul", "div", "max", "min"] + ["and", "xor", "rem"] * (not a.is_real)
        name, b = self.random.choice(names), self.find(tiles, a)
        if self.random.random() < 0.3:
            return self.bounded(
                self.op(f"t{name}s", a, self.scalar(self.random.uniform(0.5, 1), a))
            )
        if name == "div" and a.is_real:
            b = self.op("tadds", b, self.scalar(2, b))
        return self.bounded(self.op(f"t{name}", a, b))

    def retype(self, a, tiles):
        return self.op("tmov", self.convert(a, self.random.choice(self.reals)))

    def fold(self, a, axis):
        name = self.random.choice(["sum", "max", "min"])
        folded = self.op(f"t{axis}{name}", a, **{"cols" if axis == "row" else "rows": self.one})
        return self.bounded(folded, 0.15) if name == "sum" else folded

    def broadcast(self, a, tiles):
        axis, name = self.random.choice(["row", "col"]), self.random.choice(["sub", "mul", "max"])
        other = replace(
            a, **{"cols" if axis == "row" else "rows": self.random.choice(self.extents)}
        )
        vector = self.fold(self.find(tiles, other), axis)
        if self.random.random() < 0.3:
            self.store(vector)
        return self.bounded(self.op(f"t{axis}expand{name}", a, vector))

    def transpose(self, a, tiles):
        return self.op("ttrans", a, rows=a.cols, cols=a.rows)

    def product(self, a, tiles):
        a = self.convert(a, self.random.choice(self.reals))
        b = self.find(tiles, replace(a, rows=a.cols, cols=self.random.choice(self.extents)))
        factors = [
            self.op("tmov", self.op("tmov", tile, space="mat"), space=space)
            for tile, space in ((a, "left"), (b, "right"))
        ]
        sums = self.op("tmatmul", *factors, cols=b.cols, dtype="f32", space="acc")
        if self.random.random() < 0.3:
            self.into(sums, "tmatmul.acc", sums, *factors)
        return self.bounded(self.op("tmov", sums, space="vec"), 0.25)

    def select(self, a, tiles):
        exact = [self.load(replace(a, dtype=self.dtypes[-1])) for _ in range(2)]
        mask = self.allocate(a, cols=Extent(32, "32", ""), dtype="i8")
        self.lines.append(
            f"pto.tcmp ins({group(exact)}) outs({group([mask])}) {{cmpMode = #pto<cmp lt>}}"
        )
        return self.into(self.allocate(a), "tsel", mask, a, self.find(tiles, a))

    def subview(self, a, tiles):
        """Writes one window of a larger tile, and reads another."""
        rows, cols = (Extent(n, str(n), self.index(n)) for n in (a.rows.size + 8, a.cols.size))
        parent = self.load(replace(a, rows=rows, cols=cols))

        def part():
            row = self.random.choice([self.index(self.random.randrange(9)), self.varying(9)])
            name = self.define(
                f"pto.subview {parent.name}[{row}, {self.index(0)}] "
                f"sizes [{a.rows.size}, {a.cols.size}] valid [{a.rows.value}, {a.cols.value}] "
                f": {parent.type} -> {a.type}"
            )
            return replace(a, name=name)

        self.into(part(), "tmov", a)
        return self.op("tmov", part())

    # Control flow changes `a` in place.

    def update(self, a, tiles, depth):
        inner = self.block(list(tiles), depth + 1)
        if self.random.random() < 0.3:
            self.store(inner[-1])
        last = inner[-1]
        if a.is_real >= last.is_real and (last.rows == a.rows or last.cols == a.cols):
            axis = "row" if last.rows == a.rows else "col"
            vector = self.fold(self.convert(last, a.dtype), axis)
            self.bounded(self.into(a, f"t{axis}expandadd", a, vector))
        self.bounded(self.into(a, "tsub", a, self.find([t for t in inner if t != a], a)))

    def loop(self, a, tiles, depth):
        trips = self.random.choice([self.index, self.parameter])(self.random.randrange(4))
        counter = f"%v{next(self.numbers)}"
        self.lines.append(
            f"scf.for {counter} = {self.index(0)} to {trips} step {self.one.value} {{"
        )
        self.counters.append(counter)
        self.update(a, tiles, depth)
        self.counters.pop()
        self.lines.append("}")

    def branch(self, a, tiles, depth):
        self.lines.append(f"scf.if {self.arith('cmpi eq,', self.varying(2), 0)} {{")
        self.update(a, tiles, depth)
        if self.random.random() < 0.5:
            self.lines.append("} else {")
            self.update(self.random.choice(tiles), tiles, depth)
        self.lines.append("}")

    def block(self, tiles, depth):
        steps = [self.unary, self.binary, self.binary, self.retype, self.broadcast]
        steps += [self.transpose, self.product, self.select, self.subview]
        for _ in range(self.random.randint(1, 3) if depth else self.left):
            if self.left <= 0:
                break
            self.left -= 1
            a, choice = self.random.choice(tiles), self.random.random()
            if choice < 0.2 and depth < 2:
                self.random.choice([self.loop, self.branch])(a, tiles, depth)
            elif choice < 0.3:
                tiles.append(self.load(self.anything()))
            else:
                tiles.append(self.random.choice(steps)(a, tiles))
            if len(tiles) > 3 + depth:
                self.store(tiles.pop(0))
        return tiles
