"""Launches as a program for the compiler, and the grids that it makes of them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._buffers import Buffer, Scratch
from ._code import Code, Target, read_code
from ._launch import Launch, Parameter, Source

VECTOR_BYTES = 16


@dataclass(frozen=True)
class Argument:
    """One of the given values, by its position, or else a place in the workspace."""

    given: int | None = None
    offset: int = 0


@dataclass(frozen=True)
class Part:
    """The blocks of a grid that run one kernel."""

    kernel: str
    blocks: int
    arguments: Sequence[Argument]


@dataclass(frozen=True)
class Grid:
    name: str
    parts: Sequence[Part]
    #: The positions of the grids that it waits for.
    after: Sequence[int]
    #: How many ways to split it are worth trying.
    choices: int
    code: Code | None


@dataclass(frozen=True)
class Plan:
    grids: Sequence[Grid]
    #: In bytes. The last `counters` of the workspace must start as zero.
    workspace: int
    counters: int
    #: The tile dialect, if the grids have no code.
    ir: str

    @property
    def codes(self) -> list[Code]:
        return [grid.code for grid in self.grids if grid.code]


def given_values(launches: Sequence[Launch]) -> list[np.ndarray[Any, Any]]:
    """The arguments of all the launches, as a kernel takes them."""
    return [
        np.array(value.address, np.uint64)
        if isinstance(value, Buffer)
        else np.array(value).astype(parameter.dtype)
        for launch in launches
        for parameter, value in zip(launch.source.parameters, launch.arguments, strict=True)
    ]


def _find_allocations(buffers: Sequence[Buffer]) -> dict[Buffer, tuple[int, int]]:
    """A number and an offset for each, such that those with different numbers do not overlap."""
    places = {}
    numbers: dict[object, int] = {}
    start = end = -1
    for buffer in sorted(buffers, key=lambda buffer: buffer.start):
        if isinstance(buffer.owner, Scratch):
            places[buffer] = (numbers.setdefault(buffer.owner, len(numbers)), buffer.start)
            continue
        if buffer.start >= end:
            first, start = buffer, buffer.start // VECTOR_BYTES * VECTOR_BYTES
        end = max(end, buffer.start + buffer.size)
        places[buffer] = (numbers.setdefault(first, len(numbers)), buffer.start - start)
    # In order of use, so that the text does not depend on where tensors lie.
    order = {number: n for n, number in enumerate(dict.fromkeys(places[b][0] for b in buffers))}
    return {buffer: (order[number], offset) for buffer, (number, offset) in places.items()}


def _type_of(parameter: Parameter) -> str:
    return f"!tile.ptr<{parameter.ir_type}>" if parameter.is_pointer else parameter.ir_type


def describe(launches: Sequence[Launch], *, shares_pointers: bool = True) -> str:
    """The launches and their kernels in the tile dialect. The text holds no address.

    Without `shares_pointers`, each argument keeps its own position, even if it equals another.
    """
    places = _find_allocations([buffer for each in launches for _, buffer in each.buffers()])
    symbols: dict[Source, str] = {}
    pointers: dict[str, str] = {}
    lines, position = [], 0
    for launch in launches:
        names = []
        for parameter, value in zip(launch.source.parameters, launch.arguments, strict=True):
            name, kind = f"%{position}", _type_of(parameter)
            if not isinstance(value, Buffer):
                known = f" is {value}" if isinstance(value, int) else ""
                lines.append(f"{name} = tile.scalar {position}{known} : {kind}")
            else:
                number, offset = places[value]
                temporary = " temporary" if isinstance(value.owner, Scratch) else ""
                where = f"{number}[{offset}, {value.size}]{temporary} : {kind}"
                if not shares_pointers or where not in pointers:
                    pointers[where] = name
                    lines.append(f"{name} = tile.buffer {position} in {where}")
                name = pointers[where]
            names.append(name)
            position += 1
        symbol = symbols.setdefault(launch.source, f"kernel{len(symbols)}")
        types = ", ".join(map(_type_of, launch.source.parameters))
        call = f"@{symbol}[{launch.blocks}]({', '.join(names)})"
        lines.append(f"tile.launch {call} : {types}" if types else f"tile.launch {call}")
    kernels = [source.raised(symbol) for source, symbol in symbols.items()]
    return "\n".join([*kernels, "tile.program {", *lines, "}"])


def _read_grid(grid: dict[str, Any]) -> Grid:
    parts = [
        Part(part["kernel"], part["blocks"], [Argument(**each) for each in part["arguments"]])
        for part in grid["launches"]
    ]
    code = read_code(grid["code"]) if "code" in grid else None
    return Grid(grid["name"], parts, grid["after"], grid["choices"], code)


def compile_plan(
    text: str,
    target: Target,
    *,
    fuse: bool = True,
    is_recorded: bool = True,
    keep_values: bool = False,
    choices: Sequence[int] = (),
) -> Plan:
    """The options are those of `ProgramOptions`."""
    plan = json.loads(
        _core.compile_program(
            text,
            target.arch,
            target.shared_bytes,
            target.multiprocessors,
            fuse,
            is_recorded,
            keep_values,
            choices,
        )
    )
    return Plan(**plan | {"grids": [_read_grid(grid) for grid in plan["grids"]]})
