"""The CPU target's accesses to global memory."""

import ctypes
import mmap

import numpy as np
import pytest
import tilewright as tw
from cpu_kernels import buffer
from tilewright import _core

PTR, TILE = "!tile.ptr<f32>", "tensor<4x32xf32>"
WINDOW = "[%offset] strides(%down, %across) valid(%rows, %cols) from(%top, %left)"
WHOLE = "[%c0] strides(%c32, %c1) valid(%c32, %c32)"
BOX = {
    "offset": 0,
    "down": 32,
    "across": 1,
    "rows": 4,
    "cols": 32,
    "top": 0,
    "left": 0,
    "begin": 0,
    "end": 1000,
}


def run(body, x, y, checked=True, **box):
    """Runs `body` on the buffers %x and %y, with a scalar for each key of `BOX`."""
    text = f"""func.func @f(%x: {PTR}, %y: {PTR}, {", ".join(f"%{key}: index" for key in BOX)}) {{
      {" ".join(f"%c{value} = arith.constant {value} : index" for value in (0, 1, 32))}
      {body}
      return
    }}"""
    _core.CpuModule(text, checked).run("f", 1, 1, [buffer(x), buffer(y), *(BOX | box).values()])


def load_box(attributes="", checked=True, **box):
    x, y = np.arange(1000, dtype=np.float32), np.zeros((4, 32), np.float32)
    body = f"""%t = tile.load %x{WINDOW} within(%begin, %end) {attributes} : {PTR}, {TILE}
      tile.store %t, %y{WHOLE} : {PTR}, {TILE}"""
    run(body, x, y, checked, **box)
    return y


def random_boxes():
    """Boxes, each with which elements it holds and where those are."""
    rng = np.random.default_rng(0)
    i, j = np.indices((4, 32))
    for _ in range(100):
        box = {
            "offset": 500,
            "down": rng.choice([32, 32, 100, -100, 1]),
            "across": rng.choice([1, 1, 1, -1, 2, 0]),
            "rows": rng.choice([4, 4, 99, 3, 1, -1]),
            "cols": rng.choice([32, 32, 2**62, 31, 1, 0]),
            "top": rng.choice([0, 0, -5, 1, 4]),
            "left": rng.choice([0, 0, -(2**62), 7]),
        }
        inside = (i >= box["top"]) & (i < box["rows"]) & (j >= box["left"]) & (j < box["cols"])
        offsets = 500 + i * box["down"] + j * box["across"]
        yield {key: int(value) for key, value in box.items()}, inside, offsets


@pytest.mark.parametrize("checked", [False, True])
def test_a_box_is_loaded(checked):
    for box, inside, offsets in random_boxes():
        got = load_box(checked=checked, **box)
        np.testing.assert_array_equal(got[inside], offsets[inside], str(box))
        assert not checked or np.isnan(got[~inside]).all(), box


@pytest.mark.parametrize("checked", [False, True])
def test_a_box_is_stored(checked):
    x = np.arange(1, 129, dtype=np.float32).reshape(4, 32)
    body = f"""%t = tile.load %x{WHOLE} : {PTR}, {TILE}
      %u = arith.negf %t : {TILE}
      tile.store %u, %y{WINDOW} : {PTR}, {TILE}"""
    for box, inside, offsets in random_boxes():
        y = np.zeros(1000, np.float32)
        run(body, x, y, checked, **box)
        assert set(np.flatnonzero(y)) == set(offsets[inside]), box
        for offset in np.flatnonzero(y):
            assert -y[offset] in x[inside & (offsets == offset)], box


def test_undefined_elements_do_not_spoil_those_that_replace_them():
    x = np.arange(1000, dtype=np.float32)
    body = f"""%t = tile.load %x{WINDOW} within(%begin, %end) : {PTR}, {TILE}
      %row = tile.load %x{WHOLE} from(%c0, %c0) within(%c0, %c32) : {PTR}, tensor<1x32xf32>
      %u = tile.broadcast %row : (tensor<1x32xf32>) -> {TILE}
      %sum = arith.addf %t, %u : {TILE}
      %negated = arith.negf %sum : {TILE}
      %masked = tile.mask %negated valid(%rows, %cols) else %u : {TILE}
      %size = math.absf %masked : {TILE}
      %r = arith.negf %size : {TILE}
      tile.store %r, %y{WHOLE} : {PTR}, {TILE}"""
    for box, inside, offsets in random_boxes():
        if box["top"] <= 0 and box["left"] <= 0:
            y = np.zeros((4, 32), np.float32)
            run(body, x, y, checked=False, **box)
            np.testing.assert_array_equal(-y, inside * offsets + x[:32], str(box))


def test_an_empty_box_may_be_anywhere():
    assert np.isnan(load_box(offset=-(2**63), down=2**62, left=32, end=-1)).all()


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ({"offset": 873}, "element 1000 of argument 0, which has 1000"),
        ({"down": -1}, "element -3 of argument 0"),
        ({"down": 2**62}, "out of bounds"),
        ({"begin": 1}, r"element 0, outside \[1, 1000\)"),
        ({"end": 127}, r"element 127, outside \[0, 127\)"),
        ({"end": 1001}, "element 1000 of argument 0"),
    ],
)
@pytest.mark.parametrize("checked", [False, True])
def test_a_box_must_be_in_bounds(box, message, checked):
    with pytest.raises(tw.Error, match=message):
        load_box(checked=checked, **box)


def test_a_claim_of_alignment_is_checked():
    claim = "{alignment = 4 : i32}"
    load_box(claim, offset=-4, left=5)
    load_box(claim, offset=3, down=33, top=1, rows=2)
    for box in ({"offset": 2}, {"down": 33}):
        with pytest.raises(tw.Error, match="not aligned to 4 elements"):
            load_box(claim, **box)


def test_an_assertion_fails_with_its_message():
    body = f"""%t = tile.load %x{WHOLE} : {PTR}, {TILE}
      %ok = arith.cmpf ord, %t, %t : {TILE}
      tile.assert %ok, "x holds a NaN" : tensor<4x32xi1>"""
    x = np.zeros(128, np.float32)
    run(body, x, x)
    x[-1] = np.nan
    with pytest.raises(tw.Error, match="failed: x holds a NaN"):
        run(body, x, x)


def at_the_end_of_memory(values):
    """A copy, after which any access is a fault."""
    pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
    array = np.frombuffer(pages, np.float32, values.size, mmap.PAGESIZE - values.nbytes)
    array[:] = values
    end = ctypes.c_void_p(array.ctypes.data + array.nbytes)
    assert ctypes.CDLL(None).mprotect(end, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return array


@pytest.mark.parametrize("cols", [1, 16, 37, 128, 129, 300, 512])
def test_arithmetic_on_a_partial_tile_stays_in_its_buffer(cols):
    x, y = at_the_end_of_memory(np.arange(cols, dtype=np.float32) % 9), np.zeros(513, np.float32)
    row = "tensor<1x512xf32>"
    body = f"""%t = tile.load %x{WINDOW} within(%begin, %end) : {PTR}, {row}
      %c512 = arith.constant 512 : index
      %twice = arith.addf %t, %t : {row}
      tile.store %twice, %y[%c1] strides(%c0, %c1) valid(%c1, %c512) : {PTR}, {row}
      %squares = arith.mulf %t, %t : {row}
      %iota = tile.iota 1 : tensor<1x512xi32>
      %count = arith.index_cast %cols : index to i32
      %counts = tile.splat %count : (i32) -> tensor<1x512xi32>
      %inside = arith.cmpi slt, %iota, %counts : tensor<1x512xi32>
      %zero = arith.constant 0.0 : f32
      %zeros = tile.splat %zero : (f32) -> {row}
      %terms = arith.select %inside, %squares, %zeros : tensor<1x512xi1>, {row}
      %sum = tile.reduce add %terms along 1 : {row} to tensor<1x1xf32>
      tile.store %sum, %y{WHOLE} : {PTR}, tensor<1x1xf32>"""
    run(body, x, y, checked=False, rows=1, cols=cols, end=cols)
    assert y[: cols + 1].tolist() == [x @ x, *(2 * x)]
