"""Random kernels over i32 tiles, whose results are exact on every target.

A kernel takes (source, output, trips). It reads no undefined element, so any correct plan
and any correct lowering give the same output.
"""

import itertools
import random
from dataclasses import dataclass

ROWS, COLS = 8, 32
SOURCE_SHAPE, OUTPUT_SHAPE = (64, COLS), (4096, COLS)
VIEW = "!pto.tensor_view<?x?xi32>"


@dataclass(frozen=True)
class Tile:
    name: str
    rows: int = ROWS
    cols: int = COLS
    #: The allocations that it may be part of.
    roots: frozenset = frozenset()
    #: It is all of one of them.
    whole: bool = True

    @property
    def type(self):
        layout = ", blayout=col_major" if self.cols == 1 else ""
        return f"!pto.tile_buf<vec, {self.rows}x{self.cols}xi32{layout}>"


class Generator:
    def __init__(self, seed, size):
        self.random = random.Random(seed)
        self.lines, self.numbers = [], itertools.count()
        self.left, self.output_row = size, 0
        self.free_addresses = [4096, 9216, 20480]

    def name(self):
        return f"%v{next(self.numbers)}"

    def define(self, text):
        name = self.name()
        self.lines.append(f"{name} = {text}")
        return name

    def index(self, value):
        return self.define(f"arith.constant {value} : index")

    def varying(self, counters, modulus):
        total = self.define(
            f"arith.addi {self.random.choice(counters)}, "
            f"{self.index(self.random.randrange(4))} : index"
        )
        return self.define(f"arith.remsi {total}, {self.index(modulus)} : index")

    def condition(self, counters):
        left = self.random.choice([self.varying(counters, 2), counters[-1]])
        return self.define(f"arith.cmpi eq, {left}, {self.index(0)} : index")

    def allocate(self, rows=ROWS, cols=COLS):
        address = ""
        if self.free_addresses and self.random.random() < 0.1:
            address = "addr = " + self.define(f"arith.constant {self.free_addresses.pop()} : i64")
        name = self.define(f"pto.alloc_tile {address} : {Tile('', rows, cols).type}")
        return Tile(name, rows, cols, frozenset([name]))

    def window(self, view, row, tile):
        kind = f"!pto.partition_tensor_view<{tile.rows}x{tile.cols}xi32>"
        name = self.define(
            f"pto.partition_view {view}, offsets = [{row}, {self.index(0)}], "
            f"sizes = [{self.index(tile.rows)}, {self.index(tile.cols)}] : {VIEW} -> {kind}"
        )
        return f"{name} : {kind}"

    def op(self, mnemonic, inputs, dst):
        names = ", ".join(each.name if isinstance(each, Tile) else each[0] for each in inputs)
        types = ", ".join(each.type if isinstance(each, Tile) else each[1] for each in inputs)
        self.lines.append(f"pto.{mnemonic} ins({names} : {types}) outs({dst.name} : {dst.type})")
        return dst

    def load(self, dst, counters):
        window = self.window("%source_view", self.varying(counters, 40), dst)
        self.lines.append(f"pto.tload ins({window}) outs({dst.name} : {dst.type})")
        return dst

    def store(self, tile):
        """Adds to the output, so that every iteration shows."""
        window = self.window("%output_view", self.index(self.output_row), tile)
        self.output_row = (self.output_row + tile.rows) % (OUTPUT_SHAPE[0] - 2 * ROWS)
        self.lines.append(
            f"pto.tstore ins({tile.name} : {tile.type}) outs({window}) "
            "{atomicType = #pto<atomic_type atomic_add>}"
        )

    def destination(self, tiles, sources, in_place):
        def is_safe(tile):
            return all(
                not tile.roots & source.roots or (in_place and tile.whole and source.whole)
                for source in sources
            )

        safe = [tile for tile in tiles if is_safe(tile)]
        return self.random.choice(safe) if safe and self.random.random() < 0.4 else self.allocate()

    def compute(self, tiles, counters):
        a, b = self.random.choice(tiles), self.random.choice(tiles)
        kind = self.random.randrange(9)
        if kind == 0:
            return self.load(self.destination(tiles, [], False), counters)
        if kind == 1:
            return self.op("tmov", [a], self.destination(tiles, [a], False))
        if kind == 2:
            sums = self.op("trowsum", [a, self.allocate()], self.allocate(cols=1))
            return self.op("trowexpandadd", [b, sums], self.destination(tiles, [b], True))
        if kind == 3:
            tops = self.op("tcolmax", [a], self.allocate(rows=1))
            return self.op("tcolexpandsub", [b, tops], self.destination(tiles, [b], True))
        if kind == 4:
            return self.view(a, counters)
        if kind == 5:
            return self.slot(counters)
        mnemonic = self.random.choice(["tadd", "tsub", "tmul", "tmax"])
        return self.op(mnemonic, [a, b], self.destination(tiles, [a, b], True))

    def view(self, source, counters):
        if source.whole and self.random.random() < 0.3:
            flat = Tile("", ROWS * 2, COLS // 2)
            name = self.define(f"pto.treshape {source.name} : {source.type} -> {flat.type}")
            self.store(Tile(name, flat.rows, flat.cols))
            return source
        parent = self.load(self.allocate(rows=2 * ROWS), counters)

        def part():
            row = self.random.choice([self.index(self.random.randrange(9)), None])
            name = self.define(
                f"pto.subview {parent.name}[{row or self.varying(counters, 9)}, {self.index(0)}] "
                f"sizes [{ROWS}, {COLS}] : {parent.type} -> {source.type}"
            )
            return Tile(name, roots=parent.roots, whole=False)

        self.op("tmov", [source], part())
        return self.op("tmov", [part()], self.allocate())

    def slot(self, counters):
        tile = Tile("")
        kind = f"!pto.multi_tile_buf<{tile.type}, count=2>"
        ring = self.define(f"pto.alloc_multi_tile : {kind}")

        def get(slot):
            name = self.define(f"pto.multi_tile_get {ring}[{slot}] : {kind} -> {tile.type}")
            return Tile(name, roots=frozenset([ring]))

        for slot in range(2):
            self.load(get(self.index(slot)), counters)
        return get(self.varying(counters, 2))

    def yields(self, tiles, counters, depth, count, before=""):
        inner = self.block(list(tiles), counters, depth + 1)
        chosen = [self.random.choice(inner) for _ in range(count)]
        names, types = ", ".join(t.name for t in chosen), ", ".join(t.type for t in chosen)
        self.lines.append(f"scf.yield {before}{names} : {'index, ' if before else ''}{types}")

    def control(self, tiles, counters, depth):
        """Its results may be any allocation at all."""
        anything = frozenset(f"%v{number}" for number in range(5000))
        a, b = self.random.choice(tiles), self.random.choice(tiles)
        x, y, result = (Tile(self.name(), roots=anything) for _ in range(3))
        counter, pair = self.name(), f"{a.type}, {b.type}"
        trips = self.random.choice(["%trips", self.index(self.random.randrange(4))])
        zero, one = self.index(0), self.index(1)
        kind = self.random.randrange(4)
        if kind == 0:
            test = self.condition(counters)
            self.lines.append(f"{result.name} = arith.select {test}, {a.name}, {b.name} : {a.type}")
            return result
        if kind == 1:
            self.lines.append(f"{result.name} = scf.if {self.condition(counters)} -> {a.type} {{")
            self.yields(tiles, counters, depth, 1)
            self.lines.append("} else {")
            self.yields(tiles, counters, depth, 1)
            self.lines.append("}")
            return result
        carried = f"{x.name} = {a.name}, {y.name} = {b.name}"
        if kind == 2:
            self.lines.append(
                f"{result.name}:2 = scf.for {counter} = {zero} to {trips} step {one} "
                f"iter_args({carried}) -> ({pair}) {{"
            )
            self.yields([*tiles, x, y], [*counters, counter], depth, 2)
        else:
            types = f"index, {pair}"
            self.lines.append(
                f"{result.name}:3 = scf.while ({counter} = {zero}, {carried}) "
                f": ({types}) -> ({types}) {{"
            )
            test = self.define(f"arith.cmpi slt, {counter}, {trips} : index")
            self.lines.append(f"scf.condition({test}) {counter}, {x.name}, {y.name} : {types}")
            self.lines.append(
                f"}} do {{ ^body({counter}: index, {x.name}: {x.type}, {y.name}: {y.type}):"
            )
            following = self.define(f"arith.addi {counter}, {one} : index")
            self.yields([*tiles, x, y], [*counters, counter], depth, 2, f"{following}, ")
        self.lines.append("}")
        return Tile(f"{result.name}#1", roots=anything)

    def block(self, tiles, counters, depth):
        for _ in range(self.random.randint(1, 5) if depth else self.left):
            if self.left <= 0:
                break
            self.left -= 1
            choice = self.random.random()
            if choice < 0.25 and depth < 3:
                tiles.append(self.control(tiles, counters, depth))
            elif choice < 0.45:
                self.store(self.random.choice(tiles))
            else:
                tiles.append(self.compute(tiles, counters))
            if len(tiles) > 5:
                self.store(tiles.pop(self.random.randrange(len(tiles))))
        return tiles

    def program(self):
        for name, (rows, cols) in (("source", SOURCE_SHAPE), ("output", OUTPUT_SHAPE)):
            rows, cols, one = self.index(rows), self.index(cols), self.index(1)
            self.lines.append(
                f"%{name}_view = pto.make_tensor_view %{name}, shape = [{rows}, {cols}], "
                f"strides = [{cols}, {one}] : {VIEW}"
            )
        for number in range(self.random.randrange(3)):
            self.define(
                f'pto.reserve_buffer {{name = "r{number}", size = {self.random.randint(1, 900)}, '
                "location = #pto.address_space<vec>, auto = true} -> i32"
            )
        tiles = [self.load(self.allocate(), ["%trips"]) for _ in range(2)]
        for tile in self.block(tiles, ["%trips"], 0)[-2:]:
            self.store(tile)
        body = "\n".join(self.lines)
        return (
            "func.func @random(%source: !pto.ptr<i32>, %output: !pto.ptr<i32>, %trips: index) {\n"
            f"{body}\nreturn\n}}\n"
        )


def random_program(seed, size=24):
    return Generator(seed, size).program()
