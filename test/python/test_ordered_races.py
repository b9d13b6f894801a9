"""The GPU's scans, sorts and bucket sums, thread by thread under the race checker."""

import re

import numpy as np
import pytest
from race_samples import check_races, lowered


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
    text = lowered(source, "sm_90")
    buffers = {f"%x{n}": each for n, each in enumerate(inputs)}
    launches = re.findall(r"tile\.launch @(\w+)\[(\d+)\] ?\((.*?)\)", text)
    for name, blocks, names in launches:
        blank = np.full(max(want.size, 1 << 12), -7, want.dtype)
        arguments = [buffers.setdefault(each, blank.copy()) for each in names.split(", ")]
        check_races(text, name, int(blocks), *arguments)
    (result,) = re.findall(r"tile\.output.* (%\w+) :", text)
    np.testing.assert_array_equal(buffers[result][: want.size].reshape(want.shape), want)
    return len(launches)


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
    [((5, 30), 30, np.int64), ((1, 1000), 1000, np.int32), ((2, 700), 5, np.int64)],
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
