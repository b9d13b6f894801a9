"""The GPU's scans, sorts and bucket sums, thread by thread under the race checker."""

import numpy as np
import pytest
from race_samples import check_races, lowered_values, run_graph


def type_of(array):
    element = f"{array.dtype.kind}{8 * array.itemsize}"
    return f"tensor<{''.join(f'{n}x' for n in array.shape)}{element}>"


def check_graph(op, inputs, want):
    """`op` takes %x0, %x1... and its types are appended. Gives the number of launches."""
    types = [type_of(each) for each in inputs]
    parameters = ", ".join(f"%x{n}: {each}" for n, each in enumerate(types))
    signature = types[0] if "scan" in op else f"({', '.join(types)}) -> {type_of(want)}"
    source = f"""func.func @graph({parameters}) -> {type_of(want)} {{
        %y = {op} : {signature}
        return %y : {type_of(want)}
    }}"""
    got, launches = run_graph(source, inputs, want.shape, want.dtype)
    np.testing.assert_array_equal(got, want)
    return launches


def integers(shape, dtype=np.int32):
    return np.random.default_rng(shape).integers(-999, 999, shape).astype(dtype)


@pytest.mark.parametrize(
    ("shape", "axis", "launches"),
    [((9, 20), 1, 1), ((2, 3001), 1, 1), ((1, 17000), 1, 1), ((40000,), 0, 2), ((600, 20), 0, 1)],
    ids=str,
)
def test_a_scan(shape, axis, launches):
    x = integers(shape)
    want = x.cumsum(axis, x.dtype)
    assert check_graph(f'graph.scan "add" %x0 along {axis}', [x], want) == launches


@pytest.mark.parametrize(
    ("shape", "kept", "dtype"),
    [
        ((5, 30), 30, np.int64),
        ((1, 1000), 1000, np.int32),
        ((2, 700), 5, np.int64),
        ((1, 2000), 40, np.int32),
        ((1, 1000), 300, np.int32),
        ((3, 200), 1, np.int32),
    ],
    ids=str,
)
def test_a_sort(shape, kept, dtype):
    x = integers(shape, dtype)
    check_graph("graph.sort %x0 along 1", [x], np.sort(x)[:, :kept])


@pytest.mark.parametrize("length", [3, 12])
def test_a_bucket_sum_with_a_long_bucket(length):
    x = integers((200, 40))
    buckets = np.sort(np.r_[np.full(150, 1), np.arange(50) % (length + 1)]).astype(np.int32)
    starts = np.searchsorted(buckets, np.arange(length + 1)).astype(np.int32)
    want = np.stack([x[buckets == each].sum(0, x.dtype) for each in range(length)])
    op = "graph.bucket_sum %x0, %x1, %x2 along 0"
    assert check_graph(op, [x, buckets, starts], want) == 2


RECURRENCE = """
!t = tensor<2x3000xi32>
func.func @f(%a: !tile.ptr<i32>, %b: !tile.ptr<i32>, %y: !tile.ptr<i32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 3000 : index
  %gains = tile.load %a[%c0] strides(%n, %c1) valid(%n, %n) : !tile.ptr<i32>, !t
  %terms = tile.load %b[%c0] strides(%n, %c1) valid(%n, %n) : !tile.ptr<i32>, !t
  %gain, %h = tile.scan %gains, %terms along 1 identities [1 : i32, 0 : i32] : !t, !t {
  ^bb0(%a0: i32, %b0: i32, %a1: i32, %b1: i32):
    %both = arith.muli %a0, %a1 : i32
    %kept = arith.muli %b0, %a1 : i32
    %sum = arith.addi %kept, %b1 : i32
    tile.yield %both, %sum : i32, i32
  }
  %some = tile.extract %h, %c0, %c0 : (!t, index, index) -> tensor<2x2048xi32>
  %least = tile.sort %some : (tensor<2x2048xi32>) -> tensor<2x100xi32>
  tile.store %least, %y[%c0] strides(%n, %c1) valid(%n, %n) : !tile.ptr<i32>, tensor<2x100xi32>
  return
}
"""


def test_a_kernel_without_a_grid_scans_in_order_and_sorts():
    gains, terms = integers((2, 3000)) % 2 * 2 - 1, integers((2, 3000)) // 9
    got, h = np.zeros_like(terms), terms.copy()
    for n in range(1, 3000):
        h[:, n] += gains[:, n] * h[:, n - 1]
    check_races(lowered_values(RECURRENCE, "sm_90"), "f", 1, gains, terms, got)
    np.testing.assert_array_equal(got[:, :100], np.sort(h[:, :2048])[:, :100])
