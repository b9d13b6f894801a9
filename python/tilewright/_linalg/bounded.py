"""Ops that are chosen for each variant of a function, once its sizes' bounds are known."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import cast

from .. import _core
from .function import Emitter, Operation, Tensor
from .sizes import Size

#: Gives the most that a size can be.
Most = Callable[[Size], int]
#: Takes that and the operands, and adds ops that give the result. It can be pickled.
Recipe = Callable[[Most, Sequence[Tensor]], Tensor]


def _most(bounds: Mapping[int, int], size: Size) -> int:
    if isinstance(size, int):
        return size
    terms = (term for term in size.terms if term[1] > 0 or not term[0])
    return max(sum(scale * math.prod(bounds[n] for n in symbols) for symbols, scale in terms), 0)


def _build(recipe: Recipe, emitter: Emitter, operation: Operation) -> list[_core.Value]:
    inner = cast(Tensor, operation.results[0]).function.inner()
    operands = [replace(cast(Tensor, each), function=inner) for each in operation.operands]
    for own, given in zip(operands, operation.operands, strict=True):
        emitter.values[own] = emitter.values[given]
    result = recipe(functools.partial(_most, emitter.bounds), operands)
    inner.finish([result])
    inner.emit(emitter, operation.location)
    return [emitter.values[result]]


def bounded(recipe: Recipe, operands: Sequence[Tensor], like: Tensor) -> Tensor:
    """What `recipe` makes of the operands, which must have the shape and the type of `like`."""
    result = Tensor(like.function, like.shape, like.dtype, like.place)
    return like.function.add(result, operands, functools.partial(_build, recipe))
