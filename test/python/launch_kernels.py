"""Kernels to make programs of. Each function takes the sizes of tiles, and returns a kernel."""

import functools
import tempfile
from pathlib import Path

from small_kernels import LAYOUTS, Tile, group
from support import load_text


class Writer:
    """Index operands are names or numbers. Parameters are `name` for an index, or `name:dtype`."""

    def __init__(self, name, parameters):
        self.name, self.lines = name, []
        self.dtypes = dict(f"%{each}".partition(":")[::2] for each in parameters.split())
        self.block = self.define(
            f"arith.index_cast {self.define('pto.get_block_idx')} : i64 to index"
        )

    def define(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def indices(self, *values):
        return ", ".join(
            each if isinstance(each, str) else self.define(f"arith.constant {each} : index")
            for each in values
        )

    def arith(self, op, a, b):
        return self.define(f"arith.{op} {self.indices(a, b)} : index")

    def real(self, value):
        return Tile(self.define(f"arith.constant {value:e} : f32"), "f32", "f32", ())

    def item(self, pointer, position):
        value = self.define(f"pto.load_scalar {pointer}[{position}] : !pto.ptr<i32> -> i32")
        return self.define(f"arith.index_cast {value} : i32 to index")

    def piece(self, start, end, step):
        return self.arith("minsi", self.arith("subi", end, start), step)

    def sweep(self, end, step, start=0):
        """Yields once, inside the loop: the position, and how much is valid there."""
        low, high, stride = (self.indices(each) for each in (start, end, step))
        at = f"%at{len(self.lines)}"
        self.lines.append(f"scf.for {at} = {low} to {high} step {stride} {{")
        yield at, self.piece(at, end, step)
        self.lines.append("}")

    def tile(self, shape, dtype, valid=None, space="vec", layout=None):
        layout = layout or LAYOUTS.get(space, ", blayout=col_major" if shape[1] == 1 else "")
        valid = valid or shape
        extents = "x".join("?" if isinstance(each, str) else str(each) for each in valid)
        kind = f"!pto.tile_buf<{space}, {shape[0]}x{shape[1]}x{dtype}, valid={extents}{layout}>"
        given = "".join(
            f" valid_{axis} = {each}"
            for axis, each in zip(("row", "col"), valid, strict=True)
            if isinstance(each, str)
        )
        return Tile(self.define(f"pto.alloc_tile{given} : {kind}"), kind, dtype, valid)

    def window(self, pointer, stride, at, valid, transposed=False):
        view, part = (
            f"!pto.{kind}<?x?x{self.dtypes[pointer]}>"
            for kind in ("tensor_view", "partition_tensor_view")
        )
        shape = self.indices(*(self.arith("addi", *pair) for pair in zip(at, valid, strict=True)))
        strides = self.indices(1, stride) if transposed else self.indices(stride, 1)
        layout = "{layout = #pto.layout<dn>}" if transposed else ""
        whole = self.define(
            f"pto.make_tensor_view {pointer}, shape = [{shape}], strides = [{strides}] {layout} "
            f": {view}"
        )
        place = f"offsets = [{self.indices(*at)}], sizes = [{self.indices(*valid)}]"
        return f"{self.define(f'pto.partition_view {whole}, {place} : {view} -> {part}')} : {part}"

    def load(self, pointer, stride, at, shape, valid=None, space="vec", transposed=False):
        dtype, layout = self.dtypes[pointer], ", slayout=col_major" if transposed else None
        tile = self.tile(shape, dtype, valid, "vec" if space == "vec" else "mat", layout)
        window = self.window(pointer, stride, at, tile.valid, transposed)
        self.lines.append(f"pto.tload ins({window}) outs({group([tile])})")
        if space == "vec":
            return tile
        return self.op("tmov", [tile], self.tile(shape, dtype, valid, space))

    def store(self, tile, pointer, stride, at):
        window = self.window(pointer, stride, at, tile.valid)
        self.lines.append(f"pto.tstore ins({group([tile])}) outs({window})")

    def op(self, mnemonic, inputs, dst):
        self.lines.append(f"pto.{mnemonic} ins({group(inputs)}) outs({group([dst])})")
        return dst

    def reshape(self, tile, like):
        name = self.define(f"pto.treshape {group([tile])} -> {like.type}")
        return Tile(name, like.type, like.dtype, like.valid)

    def accumulate(self, sums, a, b, at):
        self.lines.append(f"scf.if {self.arith('cmpi eq,', at, 0)} {{")
        self.op("tmatmul", [a, b], sums)
        self.lines.append("} else {")
        self.op("tmatmul.acc", [sums, a, b], sums)
        self.lines.append("}")

    def kernel(self):
        parameters = ", ".join(
            f"{name}: {f'!pto.ptr<{dtype}>' if dtype else 'index'}"
            for name, dtype in self.dtypes.items()
        )
        body = "\n".join(self.lines)
        with tempfile.TemporaryDirectory() as folder:
            text = f"func.func @{self.name}({parameters}) {{\n{body}\nreturn\n}}\n"
            return load_text(text, Path(folder))


@functools.cache
def project(width=128, step=128, *, peeled=False):
    """y = x w for 16 rows. If `peeled`, the loop's sum starts as the first step's product."""
    w = Writer("project", "x:bf16 w:bf16 y:f32 k n")
    col = w.arith("muli", w.block, width)
    sums = w.tile((16, width), "f32", space="acc")

    def factors(at, depth):
        return (
            w.load("%x", "%k", (0, at), (16, step), (16, depth), "left"),
            w.load("%w", "%n", (at, col), (step, width), (depth, width), "right"),
        )

    if peeled:
        w.op("tmatmul", factors(0, step), sums)
    for at, depth in w.sweep("%k", step, step if peeled else 0):
        if peeled:
            w.op("tmatmul.acc", [sums, *factors(at, depth)], sums)
        else:
            w.accumulate(sums, *factors(at, depth), at)
    w.store(sums, "%y", "%n", (0, col))
    return w.kernel()


@functools.cache
def product(rows, cols, dtype, *, transposed="", in_loop=True):
    """c = a b, a block for each `rows` rows. The factors named in `transposed` are stored so."""
    w = Writer("product", f"a:{dtype} b:{dtype} c:f32 a_stride b_stride k")
    row = w.arith("muli", w.block, rows)
    sums = w.tile((rows, cols), "f32", space="acc")
    for at, depth in w.sweep("%k", 64) if in_loop else [(0, 64)]:
        a = w.load(
            "%a", "%a_stride", (row, at), (rows, 64), (rows, depth), "left", "a" in transposed
        )
        b = w.load(
            "%b", "%b_stride", (at, 0), (64, cols), (depth, cols), "right", "b" in transposed
        )
        w.accumulate(sums, a, b, at) if in_loop else w.op("tmatmul", [a, b], sums)
    w.store(sums, "%c", cols, (row, 0))
    return w.kernel()


@functools.cache
def combine(op, width=128, dtype="f32", *, mirrored=False):
    """y = op(a, b) for 16 rows. If `mirrored`, the first block reads the last's piece of a."""
    w = Writer(op, f"a:f32 b:f32 y:{dtype} stride")
    col = source = w.arith("muli", w.block, width)
    if mirrored:
        count = w.define(f"arith.index_cast {w.define('pto.get_block_num')} : i64 to index")
        source = w.arith("subi", w.arith("muli", w.arith("subi", count, 1), width), col)
    a = w.load("%a", "%stride", (0, source), (16, width))
    b = w.load("%b", "%stride", (0, col), (16, width))
    y = w.tile((16, width), "f32")
    if op == "activate":
        w.op("texp", [w.op("tneg", [a], y)], y)
        w.op("tdiv", [a, w.op("tadds", [y, w.real(1)], y)], y)
        w.op("tmul", [y, b], y)
    else:
        w.op(f"t{op}", [a, b], y)
    if dtype != "f32":
        y = w.op("tcvt", [y], w.tile((16, width), dtype))
    w.store(y, "%y", "%stride", (0, col))
    return w.kernel()


@functools.cache
def stream(step=256, rows=8):
    """y = x / 2 + 1 for `cols` columns, in a loop. A block takes `rows` rows."""
    w = Writer("stream", "x:f32 y:f32 stride cols")
    row = w.arith("muli", w.block, rows)
    for at, count in w.sweep("%cols", step):
        x = w.load("%x", "%stride", (row, at), (rows, step), (rows, count))
        w.op("tadds", [w.op("tmuls", [x, w.real(0.5)], x), w.real(1)], x)
        w.store(x, "%y", "%stride", (row, at))
    return w.kernel()


@functools.cache
def shift(width):
    """Moves x one column to the left through one pointer, and copies the result to y."""
    w = Writer("shift", "x:f32 y:f32 stride")
    col = w.arith("muli", w.block, width)
    x = w.load("%x", "%stride", (0, w.arith("addi", col, 1)), (16, width))
    for pointer in ("%x", "%y"):
        w.store(x, pointer, "%stride", (0, col))
    return w.kernel()


# In these three, a block has 8 queries, and a length's worth of its `room` keys.


@functools.cache
def scores(step, head):
    w = Writer("scores", "q:bf16 k:bf16 lengths:i32 s:f32 room")
    row, first = w.arith("muli", w.block, 8), w.arith("muli", w.block, "%room")
    q = w.load("%q", head, (row, 0), (16, head), (8, head), "left")
    for at, count in w.sweep(w.item("%lengths", w.block), step):
        key = w.arith("addi", first, at)
        k = w.load("%k", head, (0, key), (head, step), (head, count), "right", True)
        s = w.op("tmatmul", [q, k], w.tile((16, step), "f32", (8, count), "acc"))
        w.store(s, "%s", "%room", (row, at))
    return w.kernel()


@functools.cache
def softmax(step, scale=0.125):
    w = Writer("softmax", "s:f32 lengths:i32 p:bf16 room")
    row, length = w.arith("muli", w.block, 8), w.item("%lengths", w.block)
    top, total = (w.op("texpands", [w.real(each)], w.tile((1, 8), "f32")) for each in (-3e38, 0))

    def load(at, count):
        return w.load("%s", "%room", (row, at), (8, step), (8, count))

    def by_rows(op, x, values):
        return w.op(f"trowexpand{op}", [x, w.reshape(values, w.tile((8, 1), "f32"))], x)

    def powers(at, count):
        x = by_rows("sub", load(at, count), top)
        return w.op("texp", [w.op("tmuls", [x, w.real(scale)], x)], x)

    def fold(reduction, op, x, into):
        part = w.op(reduction, [x, w.tile((8, step), "f32", x.valid)], w.tile((8, 1), "f32"))
        w.op(op, [into, w.reshape(part, into)], into)

    for at, count in w.sweep(length, step):
        fold("trowmax", "tmax", load(at, count), top)
    for at, count in w.sweep(length, step):
        fold("trowsum", "tadd", powers(at, count), total)
    for at, count in w.sweep(length, step):
        p = by_rows("div", powers(at, count), total)
        w.store(w.op("tcvt", [p], w.tile((8, step), "bf16", p.valid)), "%p", "%room", (row, at))
    return w.kernel()


@functools.cache
def weigh(step, head, *, biased=False):
    """If `biased`, the sum also takes a product that has nothing to do with the weights."""
    w = Writer("weigh", "p:bf16 v:bf16 lengths:i32 o:bf16 room")
    row, first = w.arith("muli", w.block, 8), w.arith("muli", w.block, "%room")
    sums = w.tile((16, head), "f32", (8, head), "acc")
    for at, count in w.sweep(w.item("%lengths", w.block), step):
        p = w.load("%p", "%room", (row, at), (16, step), (8, count), "left")
        v = w.load(
            "%v", head, (w.arith("addi", first, at), 0), (step, head), (count, head), "right"
        )
        w.accumulate(sums, p, v, at)
        if biased:
            other = w.load("%v", "%room", (0, at), (16, step), (8, count), "left")
            w.op("tmatmul.acc", [sums, other, v], sums)
    w.store(sums, "%o", head, (row, 0))
    return w.kernel()
