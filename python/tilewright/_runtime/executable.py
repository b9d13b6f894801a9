"""A function on tensors that can be called, and is compiled for the calls that it gets."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _settings
from .._linalg.function import Function, Tensor
from .._places import CPU
from . import report
from .host import ALIGNMENT, Host
from .runner import span, write_runner
from .schedule import compile_schedule
from .script import Script, as_tuple

_LEAST_BOUND = 64


def _overlapped(extents: Sequence[tuple[int, int, int, bool]]) -> set[int]:
    """Of (address, bytes, position, is written), the unwritten that share bytes with a written."""
    found = set()
    reaching: list[tuple[int, int, bool]] = []
    for start, size, position, is_written in sorted(extents):
        reaching = [each for each in reaching if each[0] > start]
        for _, other, is_other_written in reaching:
            if size and is_written != is_other_written:
                found.add(other if is_written else position)
        reaching.append((start + size, position, is_written))
    return found


class Executable:
    """`run` takes a list of a finished function's arguments, empties it, and returns the results.

    There is a schedule for each combination of the sizes' bounds, which are powers of two, and of
    the tensors' misalignments. The settings are those under which the executable was made.
    """

    def __init__(self, function: Function, host: Host) -> None:
        self._function, self._host = function, host
        self._fuse = _settings.get("fusion")
        self._settings = _settings.chosen()
        self._tensors = {n: x for n, x in enumerate(function.arguments) if isinstance(x, Tensor)}
        self._addressed = [n for n, x in self._tensors.items() if x in function.touched]
        self._runners: dict[tuple[int, ...], Callable[..., Sequence[Any]]] = {}
        self.run: Callable[[list[Any]], Sequence[Any]] = self._write_dispatch()

    def _write_dispatch(self) -> Callable[..., Any]:
        script, sizes = Script(), self._function.size_positions
        address = script.bind(self._host.address)
        script.lines += [f"v{n} = arguments[{n}]" for n in sizes]
        if self._function.updated:
            extents = (
                f"({address}(arguments[{n}]), {span(x.shape, x.strides, x.dtype)}, {n}, "
                f"{x in self._function.updated})"
                for n, x in self._tensors.items()
            )
            script.lines.append(
                f"for n in {script.bind(_overlapped)}({as_tuple(extents)}): "
                f"arguments[n] = {script.bind(self._host.copy)}(arguments[n])"
            )
        script.lines += [f"p{n} = {address}(arguments[{n}])" for n in self._addressed]
        key = [f"(max(v{n}, {_LEAST_BOUND}) - 1).bit_length()" for n in sizes]
        key += [f"p{n} % {ALIGNMENT}" for n in self._addressed]
        script.lines += [
            f"key = {as_tuple(key)}",
            f"runner = {script.bind(self._runners.get)}(key) or {script.bind(self._compile)}(key)",
            f"return runner(arguments, {', '.join(f'p{n}' for n in self._addressed)})",
        ]
        return script.define(["arguments"])

    def _compile(self, key: tuple[int, ...]) -> Callable[..., Sequence[Any]]:
        function, sizes = self._function, self._function.size_positions
        bounds = {n: 1 << bits for n, bits in zip(sizes, key, strict=False)}
        offsets = {}
        for n, misalignment in zip(self._addressed, key[len(sizes) :], strict=True):
            tensor = self._tensors[n]
            offsets[n], left_over = divmod(misalignment, tensor.dtype.itemsize)
            # Weights that are mapped from a file can lie anywhere, which the CPU does not mind.
            if left_over and tensor.place != CPU:
                raise ValueError("a GPU tensor's address is not a multiple of its element size")
        text = function.text(bounds, offsets)
        with _settings.settings(**self._settings):
            schedule = compile_schedule(text, function.places, fuse=self._fuse)
        report.record(function, schedule)
        self._runners[key] = write_runner(function, schedule, self._host, offsets)
        return self._runners[key]
