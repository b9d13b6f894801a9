"""A launch whose arguments have been checked."""

import functools
import itertools
import numbers
import operator
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core, _dtypes, _strides
from ._buffers import Buffer, Owners, as_buffer

MAX_BLOCKS = 2**31 - 1

Scalar = int | float


@dataclass(frozen=True)
class Parameter:
    label: str
    ir_type: str
    dtype: np.dtype[Any]
    is_pointer: bool
    is_written: bool

    def accept(self, value: Any) -> Buffer | Scalar:
        if not self.is_pointer:
            return self._accept_scalar(value)
        buffer = as_buffer(value)
        if buffer.dtype != self.dtype:
            raise TypeError(f"expected elements of {self.dtype}, but got {buffer.dtype}")
        if buffer.start % self.dtype.itemsize:
            raise ValueError("its address is not a multiple of its element size")
        if self.is_written and not buffer.writable:
            raise ValueError("the kernel writes to it, but it is read-only")
        return buffer

    def _accept_scalar(self, value: Any) -> Scalar:
        if self.dtype.kind not in "iub":
            if not isinstance(value, numbers.Real | np.generic):
                raise TypeError(f"expected a number, but got {type(value).__name__}")
            return float(np.float64(value))
        if not isinstance(value, numbers.Integral | np.bool_):
            raise TypeError(f"expected an integer, but got {type(value).__name__}")
        number = int(value)
        limits = None if self.dtype.kind == "b" else np.iinfo(self.dtype)
        if not (limits.min <= number <= limits.max if limits else number in (0, 1)):
            raise ValueError(f"{number} does not fit in {self.dtype}")
        return number - 2**64 if number >= 2**63 else number


class Source:
    """A parsed kernel, with what is needed to check launches of it."""

    def __init__(self, path: bytes, contents: bytes | None = None) -> None:
        """With `contents`, the file is not read."""
        self.path, self.core = path, _core.Source(path, contents)
        self.name = self.core.name()
        self.parameters = [
            Parameter(
                f"{self.name}: argument {position}" + (f" ('{name}')" if name else ""),
                dtype,
                _dtypes.from_ir(dtype),
                is_pointer,
                is_written,
            )
            for position, (name, dtype, is_pointer, is_written) in enumerate(self.core.parameters())
        ]
        self.footprints = functools.lru_cache(maxsize=256)(self.core.footprints)
        self.raised = functools.cache(self.core.raised)
        #: Its tiles have no memory yet, so Ascend's limits do not bind it on the CPU.
        self.is_open = self.core.is_open()

    def plan_for_cpu(self) -> None:
        if messages := self.core.plan():
            warnings.warn(messages, stacklevel=5)

    def check(self, launch: "Launch") -> None:
        """Raises if a launch would not stay within its tensors."""
        launch.check_footprints()

    def after_cpu_run(self, launch: "Launch") -> None:
        """Shows what the run has left for the user to see."""


@functools.lru_cache(maxsize=256)
def _find_objection(footprint: _core.Footprint, runs: tuple[_strides.Run, ...]) -> str:
    """Why a tensor that is not contiguous will not do, if so."""
    for offset, shape, strides in footprint.views():
        if not _strides.holds(runs, offset, shape, strides):
            return (
                f"the kernel views it with shape {tuple(shape)} and strides {tuple(strides)}, "
                f"from element {offset}"
            )
    return "the kernel's offsets into it depend on data" if footprint.unbounded else ""


class Launch:
    """Making one raises if anything about the arguments is wrong."""

    def __init__(self, source: Source, blocks: Any, values: Sequence[Any]) -> None:
        self.source = source
        self.blocks = operator.index(blocks)
        if not 0 <= self.blocks <= MAX_BLOCKS:
            raise ValueError(f"{source.name}: blocks must be from 0 to {MAX_BLOCKS}, not {blocks}")
        if len(values) != len(source.parameters):
            raise TypeError(
                f"{source.name} takes {len(source.parameters)} arguments, "
                f"but {len(values)} were given"
            )
        self.arguments: list[Buffer | Scalar] = []
        for parameter, value in zip(source.parameters, values, strict=True):
            try:
                self.arguments.append(parameter.accept(value))
            except (TypeError, ValueError) as error:
                raise type(error)(f"{parameter.label}: {error}") from None
        self.device = common_device((p.label, buffer.device) for p, buffer in self.buffers())
        source.check(self)

    def check_footprints(self) -> None:
        scalars = tuple(0 if isinstance(each, Buffer) else each for each in self.arguments)
        footprints = self.source.footprints(self.blocks, scalars)
        for parameter, buffer, footprint in zip(
            self.source.parameters, self.arguments, footprints, strict=True
        ):
            if not isinstance(buffer, Buffer):
                continue
            if footprint.underruns:
                raise ValueError(f"{parameter.label}: the launch reaches before its first element")
            if footprint.reach > (held := buffer.size // buffer.dtype.itemsize):
                raise ValueError(
                    f"{parameter.label} is too small: the launch needs {footprint.reach} elements, "
                    f"but it has {held}"
                )
            runs = _strides.runs_of(buffer.shape, buffer.strides)
            if runs and (objection := _find_objection(footprint, runs)):
                raise ValueError(
                    f"{parameter.label} has shape {tuple(buffer.shape)} and strides "
                    f"{tuple(buffer.strides)}, but {objection}: pass a contiguous tensor"
                )

    def buffers(self) -> list[tuple[Parameter, Buffer]]:
        pairs = zip(self.source.parameters, self.arguments, strict=True)
        return [(parameter, each) for parameter, each in pairs if isinstance(each, Buffer)]

    def values(self) -> list[Scalar]:
        """Its arguments with addresses for tensors, and then its blocks."""
        values = [each.address if isinstance(each, Buffer) else each for each in self.arguments]
        return [*values, self.blocks]

    def has_aliases(self) -> bool:
        """Whether a written argument overlaps another. Temporaries must have been placed."""
        return any(
            (first.is_written or second.is_written) and a.overlaps(b)
            for (first, a), (second, b) in itertools.combinations(self.buffers(), 2)
        )


def owners_of(launches: Iterable[Launch]) -> Owners:
    return Owners((buffer, p.is_written) for each in launches for p, buffer in each.buffers())


def common_device(labelled: Iterable[tuple[str, str | None]]) -> str | None:
    """The one device that all are on, ignoring those that have none."""
    placed = [(label, device) for label, device in labelled if device]
    for label, device in placed[1:]:
        if device != placed[0][1]:
            raise ValueError(
                f"{label} is on device {device}, but {placed[0][0]} is on {placed[0][1]}"
            )
    return placed[0][1] if placed else None
