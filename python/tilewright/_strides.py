"""Whether a kernel's views agree with a tensor that is not contiguous.

A kernel sees a pointer. To a contiguous tensor it may give any shape, as `reshape` would. With any
other, each of its views must be a part of that tensor, or it would touch the elements in the gaps,
or take columns for rows. All strides count elements.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple


class Run(NamedTuple):
    """Neighbouring axes that step through memory as one."""

    extent: int
    stride: int


def runs_of(shape: Sequence[int], strides: Sequence[int]) -> tuple[Run, ...]:
    """Outermost first, and without the axes that go nowhere. A contiguous tensor has none."""
    runs: list[Run] = []
    for extent, stride in zip(shape, strides, strict=True):
        if extent > 1 and stride:
            is_joined = runs and runs[-1].stride == extent * stride
            runs.append(Run(extent * runs.pop().extent if is_joined else extent, stride))
    return () if 0 in shape or [run.stride for run in runs] == [1] else tuple(runs)


def holds(runs: Sequence[Run], offset: int, shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether a tensor has every element of a view, and in the order that the view expects."""
    if min(shape, default=1) <= 0:
        return True
    by_stride = sorted(range(len(runs)), key=lambda n: -runs[n].stride)
    furthest = [0] * len(runs)
    for n in by_stride:
        furthest[n], offset = divmod(offset, runs[n].stride)
    followed = []
    for extent, stride in zip(shape, strides, strict=True):
        if extent == 1 or not stride:
            continue
        along = next((n for n in by_stride if runs[n].stride <= stride), None)
        if along is None or stride % runs[along].stride:
            return False
        furthest[along] += (extent - 1) * stride // runs[along].stride
        followed.append(along)
    if offset or any(not 0 <= at < run.extent for at, run in zip(furthest, runs, strict=True)):
        return False
    if by_stride == sorted(by_stride):
        return True
    # A square matrix holds the same elements as its transpose. Only the order of the axes tells
    # whether the kernel knows that it was given the one and not the other.
    steps = {b - a for a, b in itertools.pairwise(followed)}
    return steps <= {0, 1} and followed[-1:] == [len(runs) - 1]
