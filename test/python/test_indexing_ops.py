"""Gathers, scatters, sorts and tables against NumPy, on every device."""

import ml_dtypes
import numpy as np
import pytest
from small_kernels import DTYPES, Tile, assert_close, integers, padded, random_array

SHAPE, VALID = (16, 96), (13, 75)

PATTERNS = {"P0101": (0, 2), "P1010": (1, 2), "P0001": (0, 4), "P0100": (2, 4), "P1111": (0, 1)}


@pytest.mark.parametrize("name", ["tgather", "tscatter"])
@pytest.mark.parametrize("axis", ["row", "col"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns(pattern, axis, name, b, result):
    first, step = PATTERNS[pattern]
    taken = np.s_[:, first::step] if axis == "row" else np.s_[first::step]
    large = random_array(SHAPE, "f32", 0)
    small, spread = padded(large[taken]), np.zeros(SHAPE)
    spread[taken] = small
    given, want = (large, small) if name == "tgather" else (small, spread)
    src, dst = b.load(given, given.shape, "f32"), b.tile(want.shape, "f32")
    b.patterned(name, src, dst, pattern, axis)
    assert_close(result(dst), want, "f32")


def test_scatter_by_index_zeroes_the_rest(b, result):
    x = random_array((3, 20), "f32", 0)
    places = np.random.default_rng(1).permutation(16 * 96)[:60].reshape(3, 20).astype(np.int32)
    inputs = [b.load(x, SHAPE, "f32"), b.load(padded(places), SHAPE, "i32")]
    want = np.zeros(SHAPE)
    want.flat[places] = x
    assert_close(result(b.op("tscatter", inputs, b.tile(SHAPE, "f32"))), want, "f32")


def test_gather_blocks(b, result):
    x, blocks = random_array(SHAPE, "f32", 0), integers((4, 3), "i32", 1, 0, 192)
    inputs = [b.load(x, SHAPE, "f32"), b.load(padded(blocks * 32), (4, 8), "i32")]
    got = result(b.op("tgatherb", inputs, b.tile((4, 24), "f32")))
    assert_close(got, x.reshape(-1, 8)[blocks].reshape(4, 24), "f32")


def test_concat_by_lengths(b, result):
    x, y = random_array((8, 32), "f32", 0), random_array((8, 32), "f32", 1)
    lengths = integers((8, 1), "i32", 2, 0, 33)
    columns = [b.load(padded(4 * n), (8, 8), "i32") for n in (lengths, 32 - lengths)]
    inputs = [b.load(x, (8, 32), "f32"), b.load(y, (8, 32), "f32"), *columns]
    want = [np.concatenate([p[:n], q[: 32 - n]]) for p, q, (n,) in zip(x, y, lengths, strict=True)]
    assert_close(result(b.op("tconcatidx", inputs, b.tile((8, 32), "f32"))), np.array(want), "f32")


def test_insert_keeps_the_rest(b, result):
    x, y = random_array((3, 16), "f32", 0), random_array(VALID, "f32", 1)
    inputs = [b.load(x, (8, 16), "f32"), b.scalar(4, "index"), b.scalar(24, "index")]
    want = y.copy()
    want[4:7, 24:40] = x
    assert_close(result(b.op("tinsert", inputs, b.load(y, SHAPE, "f32"))), want, "f32")


def test_merge_of_several_lists_keeps_the_greatest(b, result):
    values = -np.sort(-np.random.default_rng(0).random((3, 32), np.float32))
    pairs = np.stack([values, np.arange(96, dtype=np.int32).view(np.float32).reshape(3, 32)], -1)
    lists = [b.load(padded(row.reshape(1, 64)), (1, 64), "f32") for row in pairs]
    dst = b.merge(lists, b.tile((1, 128), "f32"))
    order = np.argsort(-values.ravel())[:64]
    np.testing.assert_array_equal(result(dst).view(np.int32)[0, 1::2], order)


@pytest.mark.parametrize(
    ("mode", "reference"),
    [
        ("clamp", lambda table, i: table[np.minimum(i, len(table) - 1)]),
        ("wrap", lambda table, i: table[i % len(table)]),
        ("zero", lambda table, i: np.concatenate([table, 0 * table])[i]),
    ],
)
@pytest.mark.parametrize("coalesce", ["row", "elem"])
def test_table_gather(coalesce, mode, reference, b, result):
    table = random_array((20, 24), "f32", 0)
    by_row = coalesce == "row"
    indices = integers((1, 8), "i32", 1, 0, 40) if by_row else integers((8, 24), "i32", 1, 0, 960)
    options = f"{{coalesce = #pto<coalesce {coalesce}>, gatherOob = #pto<gather_oob {mode}>}}"
    inputs = [b.view(table, "f32"), b.load(indices, indices.shape, "i32")]
    want = reference(table, indices[0]) if by_row else reference(table.ravel(), indices)
    assert_close(result(b.op("mgather", inputs, b.tile((8, 24), "f32"), options)), want, "f32")


def test_table_scatter_accumulates_and_skips(b, device, tmp_path):
    x, table = integers((8, 24), "i32", 0, -99, 99), integers((5, 24), "i32", 1, -99, 99)
    rows = np.array([[4, 0, 4, 9, 2, 2, 5, 1]], np.int32)
    want = table.copy()
    np.add.at(want, rows[rows < 5], x[rows[0] < 5])
    options = (
        "{coalesce = #pto<coalesce row>, scatterAtomicOp = #pto<scatter_atomic_op add>, "
        "scatterOob = #pto<scatter_oob skip>}"
    )
    inputs = [b.load(x, (8, 24), "i32"), b.load(rows, (1, 8), "i32")]
    b.op("mscatter", inputs, b.view(table, "i32"), options)
    b.launch(device, tmp_path)
    np.testing.assert_array_equal(table, want)


def test_the_last_element_to_name_a_place_is_scattered(b, result):
    x, places = random_array(VALID, "f16", 0), integers(VALID, "i16", 1, 0, 200)
    inputs = [b.load(x, SHAPE, "f16"), b.load(places, SHAPE, "i16")]
    want = np.zeros((8, 32))
    for place, value in zip(places.flat, x.flat, strict=True):
        want.flat[place] = value
    np.testing.assert_array_equal(result(b.op("tscatter", inputs, b.tile((8, 32), "f16"))), want)


@pytest.mark.parametrize("dtype", ["i8", "i16", "i32"])
def test_blocks_may_start_at_any_byte(dtype, b, result):
    x, offsets = integers((4, 16), "i32", 0, -(2**31), 2**31), integers((4, 2), "i32", 1, 0, 225)
    inputs = [b.load(x, (4, 16), "i32"), b.load(offsets, (4, 8), "i32")]
    got = result(b.op("tgatherb", inputs, b.tile((4, 512 // int(dtype[1:])), dtype)))
    assert got.tobytes() == b"".join(x.tobytes()[start : start + 32] for start in offsets.flat)


def test_concat_by_lengths_keeps_the_rest_of_each_row(b, result):
    x, y, old = (random_array((8, 32), "f32", seed) for seed in range(3))
    lengths = [integers((8, 1), "i16", seed, -3, 24) for seed in (3, 4)]
    inputs = [b.load(each, (8, 32), "f32") for each in (x, y)]
    inputs += [b.load(padded(2 * each), (8, 16), "i16") for each in lengths]
    want = old.copy()
    for i, (first, second) in enumerate(np.hstack(lengths).clip(0)):
        joined = np.concatenate([x[i, :first], y[i, :second]])[:32]
        want[i, : len(joined)] = joined
    assert_close(result(b.op("tconcatidx", inputs, b.load(old, (8, 32), "f32"))), want, "f32")


def as_pairs(values, indices):
    pairs = np.zeros((*values.shape, 8 // values.itemsize), values.dtype)
    pairs[..., 0], pairs.view(np.uint32)[..., 1] = values, indices
    return pairs.reshape(len(values), -1)


def sorted_pairs(values, indices, run):
    """The bytes of each run in stable descending order, in which NaN is infinity."""
    runs = np.broadcast_to(np.arange(values.shape[1]) // run, values.shape)
    order = np.lexsort([-np.where(np.isnan(values), np.inf, values), runs])
    return as_pairs(*(np.take_along_axis(each, order, 1) for each in (values, indices))).tobytes()


def with_ties(shape, dtype):
    choices = np.array([*np.linspace(-3, 3, 41), -0.0, np.inf, -np.inf, np.nan], DTYPES[dtype])
    return np.random.default_rng(0).choice(choices, shape)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
@pytest.mark.parametrize(("valid", "index_rows"), [((4, 96), 4), ((3, 75), 1), ((1, 1), 1)])
def test_sort(valid, index_rows, dtype, b, result):
    x = padded(with_ties(valid, dtype))
    indices = integers((index_rows, valid[1]), "ui32", 1, 0, 2**32)
    inputs = [b.load(x, (4, 96), dtype), b.load(indices, (index_rows, 96), "ui32")]
    growth = 8 // x.itemsize
    dst = b.op("tsort32", inputs, b.tile((4, 96 * growth), dtype, (valid[0], valid[1] * growth)))
    assert result(dst).tobytes() == sorted_pairs(x, np.broadcast_to(indices, valid), 32)


@pytest.mark.parametrize("dtype", ["f32", "f16"])
@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(("length", "cols"), [(64, 256), (64, 1280), (192, 1536), (128, 1000)])
def test_merge_of_blocks(length, cols, constant, dtype, b, result):
    growth = 4 if dtype == "f16" else 2
    x = with_ties((2, cols // growth), dtype)
    indices = integers(x.shape, "ui32", 1, 0, 2**32)
    given = b.scalar(length, "i32")
    if constant:
        given = Tile(b.define(f"arith.constant {length} : i32"), "i32", "i32", ())
    inputs = [b.load(padded(as_pairs(x, indices)), (2, 1536), dtype), given]
    dst = b.op("tmrgsort", inputs, b.tile((2, 1536), dtype, (2, cols)))
    assert result(dst).tobytes() == sorted_pairs(x, indices, 4 * length // growth)


def test_sort_and_merge(b, result):
    x = random_array((1, 128), "f32", 0)
    order = b.op("tci", [b.scalar(0, "ui32")], b.tile((1, 128), "ui32"))
    runs = b.op("tsort32", [b.load(x, (1, 128), "f32"), order], b.tile((1, 256), "f32"))
    got = result(b.op("tmrgsort", [runs, b.scalar(64, "i32")], b.tile((1, 256), "f32")))
    np.testing.assert_array_equal(got[0, ::2], np.sort(x[0])[::-1])
    np.testing.assert_array_equal(got[0, 1::2].view(np.uint32), np.argsort(-x[0]))


def test_merge_of_uneven_lists(b, result):
    x, indices = with_ties((1, 42), "f16"), np.arange(42).reshape(1, 42)
    parts = np.split(as_pairs(x, indices), [4 * 5, 4 * 21, 4 * 22], axis=1)
    lists = [b.load(padded(part), (1, 96), "f16") for part in parts]
    got = result(b.merge(lists, b.tile((1, 192), "f16", (1, 168))))
    assert got.tobytes() == sorted_pairs(x, indices, 42)


@pytest.mark.parametrize("mode", ["clamp", "wrap", "skip"])
@pytest.mark.parametrize(
    ("coalesce", "listed"), [("row", (13, 1)), ("row", (1, 13)), ("elem", VALID)]
)
def test_the_last_write_to_a_table_stays(coalesce, listed, mode, b, device, tmp_path):
    x, table = random_array(VALID, "bf16", 0), random_array((6, 75), "bf16", 1)
    want = table.copy()
    places = want if coalesce == "row" else want.reshape(-1)
    indices = integers(listed, "i32", 2, -1, len(places) * 3 // 2)
    values = x.reshape(-1, *places.shape[1:])
    for index, value in zip(indices.view(np.uint32).flat, values, strict=True):
        if mode != "skip" or index < len(places):
            places[index % len(places) if mode == "wrap" else min(index, len(places) - 1)] = value
    options = f"{{coalesce = #pto<coalesce {coalesce}>, scatterOob = #pto<scatter_oob {mode}>}}"
    inputs = [b.load(x, SHAPE, "bf16"), b.load(indices, SHAPE, "i32")]
    b.op("mscatter", inputs, b.view(table, "bf16"), options)
    b.launch(device, tmp_path)
    assert table.tobytes() == want.tobytes()


@pytest.mark.parametrize("dtype", ["f32", "i32", "ui32"])
@pytest.mark.parametrize(("name", "reference"), [("max", np.maximum), ("min", np.minimum)])
def test_table_scatter_of_extremes(name, reference, dtype, b, device, tmp_path):
    x, table = random_array((8, 24), dtype, 0), random_array((3, 16), dtype, 1)
    indices, want = integers((8, 24), "i32", 2, 0, 48), table.copy()
    reference.at(want.reshape(-1), indices, x)
    options = (
        f"{{coalesce = #pto<coalesce elem>, scatterAtomicOp = #pto<scatter_atomic_op {name}>}}"
    )
    inputs = [b.load(x, (8, 24), dtype), b.load(indices, (8, 24), "i32")]
    b.op("mscatter", inputs, b.view(table, dtype), options)
    b.launch(device, tmp_path)
    np.testing.assert_array_equal(table, want)


@pytest.mark.parametrize("coalesce", ["row", "elem"])
def test_table_gather_into_mat(coalesce, b, result):
    table, by_row = random_array((20, 24), "f16", 0), coalesce == "row"
    indices = integers((1, 11), "i32", 1, 0, 20) if by_row else integers((11, 24), "i32", 1, 0, 480)
    inputs = [b.view(table, "f16"), b.view(indices, "i32")]
    inputs += [] if by_row else [b.view(np.zeros((16, 32), np.float16), "f16")]
    dst = b.tile((16, 32), "f16", (11, 24), "mat")
    got = result(b.op("mgather", inputs, dst, f"{{coalesce = #pto<coalesce {coalesce}>}}"))
    np.testing.assert_array_equal(got, table[indices[0]] if by_row else table.ravel()[indices])


@pytest.mark.parametrize("shape", [(480,), (4, 5, 24), (1, 2, 1, 10, 24)])
def test_a_table_of_any_rank(shape, b, result):
    table = np.random.default_rng(0).random([extent + 1 for extent in shape], np.float32)
    table, indices = table[tuple(map(slice, shape))], integers((1, 8), "i32", 1, 0, 60)
    options = "{coalesce = #pto<coalesce row>, gatherOob = #pto<gather_oob wrap>}"
    inputs = [b.view(table, "f32"), b.load(indices, (1, 8), "i32")]
    got = result(b.op("mgather", inputs, b.tile((8, 24), "f32"), options))
    np.testing.assert_array_equal(got, table.reshape(20, 24)[indices[0] % 20])


@pytest.mark.parametrize("accumulates", [False, True])
def test_rows_may_come_from_several_dimensions(accumulates, b, device, tmp_path):
    x = np.random.default_rng(0).random((3, 7, 40), np.float32)[:, :4, :33]
    whole = np.ones((2, 9, 35), np.float32)
    tile = b.op("tload", [b.view(x, "f32")], b.tile((16, 40), "f32", (12, 33)))
    atomic = "{atomicType = #pto<atomic_type atomic_add>}"
    b.store(tile, whole[:, :6, :33], attributes=atomic * accumulates)
    want = whole.copy()
    want[:, :6, :33] = x.reshape(2, 6, 33) + accumulates
    b.launch(device, tmp_path)
    np.testing.assert_array_equal(whole, want)


def test_narrow_floats_can_be_moved(b, result):
    x = padded(integers((32, 64), "ui8", 0, 0, 256).view(ml_dtypes.float8_e4m3fn))
    got = result(b.op("ttrans", [b.load(x, x.shape, "f8E4M3FN")], b.tile((64, 32), "f8E4M3FN")))
    assert got.tobytes() == x.T.tobytes()
