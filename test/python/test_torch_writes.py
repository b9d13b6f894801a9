"""A write to a part of an input touches only that part."""

import pytest
from graphs import assert_close, make, run, torch

ROWS, WIDTH = 512, 24


@torch.library.custom_op("tilewright_tests::put_row", mutates_args=["cache"])
def put_row(cache: torch.Tensor, row: torch.Tensor) -> None:
    put_row.addresses.append(cache.data_ptr())
    cache[1, 3] = row


def set_item(key):
    return lambda cache, new, at: cache.__setitem__(key, new[0, 0])


def twice(cache, new, at):
    cache[:, 5:6] = new
    cache[:, 9] = cache[:, 5] * 2


WRITES = {
    "slice": lambda cache, new, at: cache.__setitem__((slice(None), slice(7, 8)), new * 2),
    "select": set_item((slice(None), -1)),
    "nested": set_item((1, slice(3, 9, 2))),
    "add_": lambda cache, new, at: cache[:, 4:5].add_(new).sum(),
    "transposed": lambda cache, new, at: cache.transpose(0, 1)[3].copy_(new[:, 0]).sum(),
    "index_copy": lambda cache, new, at: cache.index_copy_(1, at, new.sin())[0, 0] + 1,
    "index_put": lambda cache, new, at: cache.__setitem__((slice(None), at), new + 1),
    "index_add": lambda cache, new, at: cache.index_add_(1, at, new)[0, 0] + 1,
    "twice": twice,
}


def operands(place):
    return make((2, ROWS, WIDTH), place=place), make((2, 1, WIDTH), place=place), position(place)


def position(place):
    return torch.tensor([11], device=place)


def compare(function, place):
    def returning(cache, new, at):
        result = function(cache, new, at)
        return new + 1 if result is None else result

    ours = operands(place)
    theirs = [each.clone() for each in ours]
    (got,), report = run(returning, *ours)
    assert_close([got, ours], [returning(*theirs), theirs])
    return report


@pytest.mark.parametrize("name", WRITES)
def test_only_the_part_is_written(name, place):
    report = compare(WRITES[name], place)
    assert sum(each.bytes for each in report.segments) < ROWS * WIDTH
    assert [each.op for each in report.fallbacks] == ["index_add"] * (name == "index_add")


def test_a_reader_sees_the_cache_after_the_write(place):
    def attend(cache, new, at):
        cache.index_copy_(1, at, new)
        return (cache * new).sum(-1).softmax(-1)

    report = compare(attend, place)
    assert sum(each.bytes for each in report.segments) < 1.3 * 2 * ROWS * WIDTH * 4


READS = {
    "before": lambda cache, new, at: (cache.sum(1), cache[:, 2:3].copy_(new))[0],
    "old and new": lambda cache, new, at: cache.clone() - cache.index_copy_(1, at, new),
    "shifted": lambda cache, new, at: cache[:, 1:].copy_(cache[:, :-1] * 2).sum(1),
    "from itself": lambda cache, new, at: cache.index_copy_(1, at, cache[:, 11:12].flip(2) + 1) * 1,
}


@pytest.mark.parametrize("name", READS)
def test_a_write_follows_the_reads_of_what_it_replaces(name, place):
    compare(READS[name], place)


def test_a_custom_op_writes_the_input_itself(place):
    put_row.addresses = []
    cache, new, _ = operands(place)
    want = cache.clone()
    want[1, 3] = new[0, 0] + 1
    _, report = run(lambda cache, new: (put_row(cache, new[0, 0] + 1), new * 2)[1], cache, new)
    assert_close(cache, want)
    assert put_row.addresses == [cache.data_ptr()]
    assert sum(each.bytes for each in report.segments) < ROWS * WIDTH


@pytest.mark.parametrize("device", ["cpu", "tile"])
def test_the_last_of_two_writes_to_one_row_counts(place):
    cache, new, at = make((4, 3)), make((3, 3)), torch.tensor([2, 0, 2])
    run(lambda cache, new, at: cache.index_put_((at,), new)[0] + 1, cache, new, at)
    assert_close(cache[2], new[2])


def test_positions_and_sizes_may_change(place):
    def function(cache, new, n):
        cache[:, n : n + new.shape[1]] = new
        return cache.sum(1)

    compiled = torch.compile(function, backend="tilewright", dynamic=True, fullgraph=True)
    ours = make((2, 40, 6), place=place)
    theirs = ours.clone()
    for n, length in [(3, 4), (9, 2), (30, 7)]:
        new = make((2, length, 6), place=place)
        assert_close([compiled(ours, new, n), ours], [function(theirs, new, n), theirs])
