"""Dropout on a GPU, with the mask that eager mode draws for the same state of the generator.

Eager's kernel has a fixed number of threads, each with a Philox stream. They take turns over the
elements, `width` of them at a time: as many as fit in 16 bytes, divide the tensor's size and suit
its address. With 3 threads, these are the threads of the first elements, and their places in those
threads' streams:

    width 1    thread  0 1 2 0 1 2 0 1 2      width 2    thread  0 0 1 1 2 2 0 0 1
               place   0 0 0 1 1 1 2 2 2                 place   0 1 0 1 0 1 4 5 4

A turn at width 2 wastes half of a group of four numbers. Elements are counted in the order of
memory, but at width 1 in that of their indices.

None of that is documented, so `_observe` holds the installed PyTorch to it. On the CPU the stream
is sequential, and dropout is left to PyTorch.
"""

import bisect
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from ..._linalg import scalars
from ..._linalg.elements import I64, INDEX, U32, DType
from ..._linalg.function import Opaque, Tensor
from ..._linalg.loops import Loops
from ..._linalg.philox import U64, philox
from ..._linalg.scalars import Scalar, UnsupportedError, cast, compare, constant, where
from ..._linalg.sizes import Size, contiguous_strides, is_dense, product
from ..._places import CPU, ordinal_of
from ..._runtime.host import ALIGNMENT
from .. import generator
from ..generator import GROUP
from .registry import Op, lowers

_BLOCK_THREADS = 256


class EagerKernel(NamedTuple):
    threads: int
    #: By width: for so many elements of each thread, it reserves as many numbers, or a whole group.
    units: Mapping[int, int]

    def reserved(self, elements: int, width: int) -> int:
        unit = self.units[width]
        return -(-elements // (self.threads * unit)) * max(unit, GROUP)


def _widths(itemsize: int) -> list[int]:
    return [width for width in (1, 2, 4, 8) if width * itemsize <= ALIGNMENT]


@functools.cache
def _observe(place: str, dtype: DType) -> EagerKernel | None:
    """Runs eager's kernel at each width, with a generator of its own. None if it is not as told."""
    if place == CPU or not generator.can_reserve():
        return None
    gpu = torch.cuda.get_device_properties(place)
    blocks = gpu.max_threads_per_multi_processor // _BLOCK_THREADS * gpu.multi_processor_count
    threads, turns, own = blocks * _BLOCK_THREADS, 2, torch.Generator(place)
    units: dict[int, int] = {}
    streams: Any = None
    for width in _widths(dtype.itemsize):
        # At width 1, enough to show every place that the wider ones use.
        count = (turns * 8 if width == 1 else turns * width) * threads + width
        with _disable_current_modes():
            x = torch.empty(count, dtype=getattr(torch, dtype.name), device=place)
            mask = torch._fused_dropout(x, 0.5, own.manual_seed(0))[1].cpu().numpy()[:-width]
        # Some of the threads will do.
        by_turn = mask.reshape(-1, threads, width)[:, ::257].transpose(0, 2, 1)
        if width == 1:
            streams = by_turn[:, 0]
        else:
            expected = streams.reshape(-1, max(width, GROUP), streams.shape[1])[:turns, :width]
            if not np.array_equal(by_turn, expected):
                return None
        for unit in (GROUP, width):
            if EagerKernel(threads, {width: unit}).reserved(count, width) == own.get_offset():
                units.setdefault(width, unit)
        if width not in units:
            return None
    return EagerKernel(threads, units)


def _reserve(
    gpu: int, kernel: EagerKernel, widest: int, start: int, elements: int, base: Any = None
) -> tuple[Any, Any]:
    """The tensor starts at element `start` of `base`, or else of aligned memory."""
    if base is not None:
        start += base.data_ptr() // base.itemsize
    bits = widest | start | elements
    return generator.reserve(gpu, kernel.reserved(elements, bits & -bits))


def _least_dropped(keep: float) -> int:
    """cuRAND makes a float in (0, 1] of each word, and eager keeps the element if that is small."""

    def uniform(word: int) -> float:
        return float(np.float32(word) * np.float32(2**-32) + np.float32(2**-33))

    return bisect.bisect_left(range(2**32), keep, key=uniform)


def _flat_position(strides: Sequence[Size]) -> Scalar:
    terms = (
        at * scalars.extent(stride)
        for at, stride in zip(scalars.positions(len(strides)), strides, strict=True)
    )
    return sum(terms, constant(0, INDEX))


def _random_word(
    x: Tensor, dtype: DType, threads: int, bits: Scalar, seed: Tensor, offset: Tensor
) -> Scalar:
    """The width is the lowest bit that is set in `bits`, which is mostly known when compiling.

    Elements are counted in `dtype`.
    """
    shift = constant(3, dtype)
    for bit in (2, 1, 0):
        shift = where(compare("ne", bits & (1 << bit), 0), bit, shift)
    is_narrowest, in_order = compare("eq", shift, 0), contiguous_strides(x.shape)
    flat = cast(_flat_position(in_order), dtype)
    if x.strides and x.strides != in_order:
        flat = where(is_narrowest, flat, cast(_flat_position(x.strides), dtype))
    vector = flat >> shift
    turn, within = vector / threads, flat & ((constant(1, dtype) << shift) - 1)
    place = (turn << where(compare("eq", shift, 1), 2, shift)) | within
    counter = (cast(scalars.element(offset), U64) >> 2) + cast(place >> 2, U64)
    return philox(scalars.element(seed), vector - turn * threads, counter, place & 3)


def _reserve_state(op: Op, kernel: EagerKernel, widest: int) -> list[Tensor]:
    """Adds the call that takes the numbers from the generator. Gives the seed and the offset."""
    base, start = op.start_of(0)
    if widest == 1 or len(set(kernel.units.values())) == 1:
        base, start = None, 0
    if not isinstance(start, int):
        raise UnsupportedError("where its operand starts depends on sizes")
    function, place = op.result.function, op.result.place
    run = functools.partial(_reserve, ordinal_of(place), kernel, widest, start)
    operands = [op.on_host(op.fake(0).numel()), *filter(None, [base])]
    state = [Tensor(function, (), I64, place, ()) for _ in range(2)]
    with function.located(f"{op.node.name}_seed", "seed"):
        function.add_opaque(
            Opaque(run, operands, state, ordered=True, place=place, is_capturable=True)
        )
    return state


@lowers("native_dropout")
def _dropout(op: Op, x: Tensor, p: Any, is_training: bool | None) -> tuple[Scalar, Tensor]:
    if is_training is False or not isinstance(p, float) or not 0 < p < 1 or not x.dtype.is_float:
        raise UnsupportedError("it has no lowering for these arguments")
    if not (kernel := _observe(x.place, x.dtype)):
        raise UnsupportedError("eager mode's random numbers cannot be drawn in parallel here")
    like, (base, start) = op.describe(op.fake(0)), op.start_of(0)
    widest = _widths(x.dtype.itemsize)[-1] if is_dense(like.shape, like.strides or ()) else 1
    address = cast(scalars.extent(start), I64)
    if base:
        address = address + scalars.Outside(I64, x.function.misalignment(base))
    bits = address | cast(scalars.extent(product(x.shape)), I64) | widest
    # A symbolic size gets a guard. A place may be twice an element's number.
    counter = U32 if op.fake(0).numel() < 2**31 else U64
    word = _random_word(like, counter, kernel.threads, bits, *_reserve_state(op, kernel, widest))
    wide = x.dtype.widened
    keep = wide.nearest(1 - p)
    mask = Loops.beside(x).compute(word < _least_dropped(keep))
    return op.operand(x) * op.scalar(mask, wide) * (1 / keep), mask
