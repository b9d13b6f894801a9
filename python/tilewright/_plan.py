"""Launches as a program for the compiler."""

from collections.abc import Sequence
from typing import NamedTuple

from . import _core
from ._buffers import Buffer, Scratch
from ._launch import Launch, Parameter, Scalar, Source

VECTOR_BYTES = 16


class Site(NamedTuple):
    """Where a buffer lies. Those in different allocations do not overlap."""

    allocation: int
    offset: int
    bytes: int
    is_temporary: bool = False


class ProgramWriter:
    """Adds the ops of a `tile.program`, and numbers its arguments in order."""

    def __init__(self, builder: _core.Builder, place: str) -> None:
        self._builder, self._place = builder, place
        self._arguments = 0
        self._symbols: dict[Source, str] = {}

    def _add(self, name: str, kind: _core.Type, **attributes: object) -> _core.Value:
        attributes["id"] = self._arguments
        self._arguments += not attributes.get("temporary")
        return self._builder.create(name, [], [kind], attributes)[0]

    def scalar(self, parameter: Parameter, known: Scalar) -> _core.Value:
        value = known if isinstance(known, int) else None
        return self._add("tile.scalar", self._builder.scalar_type(parameter.ir_type), value=value)

    def size(self) -> None:
        self._add("tile.scalar", self._builder.scalar_type("index"), size=True)

    def buffer(
        self, parameter: Parameter, site: Site, layout: _core.Attribute | None = None
    ) -> _core.Value:
        kind = self._builder.pointer_type(self._builder.scalar_type(parameter.ir_type))
        return self._add(
            "tile.buffer",
            kind,
            allocation=site.allocation,
            offset=site.offset,
            bytes=site.bytes,
            temporary=site.is_temporary,
            layout=layout,
            place=self._place,
        )

    def launch(
        self,
        source: Source,
        blocks: int,
        arguments: Sequence[_core.Value],
        count: _core.Attribute | None = None,
    ) -> None:
        if source not in self._symbols:
            self._symbols[source] = f"kernel{len(self._symbols)}"
            self._builder.add_kernel(source.raised(), self._symbols[source])
        kernel = self._builder.symbol(self._symbols[source])
        attributes = {"kernel": kernel, "blocks": blocks, "count": count, "label": source.name}
        self._builder.create("tile.launch", arguments, [], attributes | {"place": self._place})


def _find_sites(buffers: Sequence[Buffer]) -> dict[Buffer, Site]:
    found = {}
    numbers: dict[object, int] = {}
    start = end = -1
    for buffer in sorted(buffers, key=lambda buffer: buffer.start):
        if isinstance(buffer.owner, Scratch):
            found[buffer] = (numbers.setdefault(buffer.owner, len(numbers)), buffer.start)
            continue
        if buffer.start >= end:
            first, start = buffer, buffer.start // VECTOR_BYTES * VECTOR_BYTES
        end = max(end, buffer.start + buffer.size)
        found[buffer] = (numbers.setdefault(first, len(numbers)), buffer.start - start)
    # In order of use, so that the program does not depend on where tensors lie.
    order = {number: n for n, number in enumerate(dict.fromkeys(found[b][0] for b in buffers))}
    return {
        buffer: Site(order[number], offset, buffer.size, isinstance(buffer.owner, Scratch))
        for buffer, (number, offset) in found.items()
    }


def build_program(launches: Sequence[Launch], place: str) -> tuple[_core.Builder, list[Scalar]]:
    """A program of the launches, which holds no address, and the arguments to run it with."""
    builder = _core.Builder()
    writer = ProgramWriter(builder, place)
    sites = _find_sites([buffer for each in launches for _, buffer in each.buffers()])
    pointers: dict[tuple[Site, str], _core.Value] = {}
    given: list[Scalar] = []

    def take(parameter: Parameter, value: Buffer | Scalar) -> _core.Value:
        if not isinstance(value, Buffer):
            given.append(value)
            return writer.scalar(parameter, value)
        key = sites[value], parameter.ir_type
        if key not in pointers:
            pointers[key] = writer.buffer(parameter, sites[value])
            given.extend([] if sites[value].is_temporary else [value.address])
        return pointers[key]

    def body() -> list[_core.Value]:
        for launch in launches:
            values = list(map(take, launch.source.parameters, launch.arguments))
            writer.launch(launch.source, launch.blocks, values)
        return []

    builder.program(body)
    return builder, given
