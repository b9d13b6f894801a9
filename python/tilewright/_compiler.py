"""From what a builder holds to an executable, through the caches."""

import functools
import hashlib
import os
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from . import _cache, _core, _settings
from ._progress import Progress

_MOST_KEPT = 256


@dataclass(frozen=True)
class Target:
    """A device, as the compiler sees it."""

    #: As for `--pto-arch`, or "cpu".
    arch: str
    shared_bytes: int = 0
    multiprocessors: int = 0
    #: What NVRTC compiles for. Without that, a kernel's binary is only its source.
    nvrtc_arch: str = ""
    #: The CPU runs its plan, in the checked mode. For a GPU's, that serves tests.
    is_checked: bool = False


CPU_TARGET = Target("cpu")


class Allocate(NamedTuple):
    slot: int
    place: str
    #: The IR's name for it, which has no sign.
    element: str
    #: If it is only a view: the slot of the tensor, no longer needed, whose memory it takes.
    over: int | None


class Workspace(NamedTuple):
    place: str
    holds_counters: bool


class Grid(NamedTuple):
    #: Of each of its launches. A count that depends on sizes is None.
    labels: Sequence[str]
    blocks: Sequence[int | None]
    arguments: Sequence[int]
    #: The positions of the grids that it waits for, or None for all earlier steps.
    after: Sequence[int] | None
    #: Each launch's position among the choices, and how many the grid has.
    origins: Sequence[int]
    choices: int
    symbol: str
    shared_bytes: int


class Call(NamedTuple):
    name: str
    operands: Sequence[int]
    results: Sequence[int]


class Require(NamedTuple):
    pass


Step = Allocate | Workspace | Grid | Call | Require
_STEPS = {kind.__name__.lower(): kind for kind in (Allocate, Workspace, Grid, Call, Require)}


class Executable:
    """The steps are those of `runtime::Description`, and name values by their slots."""

    def __init__(self, bytecode: bytes, *, is_checked: bool) -> None:
        self.core = _core.Executable(bytecode, is_checked)
        self.steps: list[Step] = [_STEPS[kind](*fields) for kind, *fields in self.core.steps()]
        self.results = self.core.results()

    @property
    def grids(self) -> list[Grid]:
        return [step for step in self.steps if isinstance(step, Grid)]

    @functools.cached_property
    def segments(self) -> Sequence[Mapping[str, Any]]:
        """Of a graph: what the compiler says of each, for reports."""
        return self.core.segments()


_kept: OrderedDict[str, Executable] = OrderedDict()
_keeping = threading.Lock()


def _assemble(
    targets: Mapping[str, Target], dump: Path | None, sources: Sequence[tuple[str, str]]
) -> list[bytes | str]:
    """Takes each grid's place and CUDA, and gives its binary or an error."""
    if dump:
        for number, (_, source) in enumerate(sources):
            (dump / f"kernel{number}.cu").write_text(source)
    if not any(target.nvrtc_arch for target in targets.values()):
        return [source.encode() for _, source in sources]
    # Imported late, since the CPU needs no CUDA bindings.
    from ._nvrtc import compile_all

    return compile_all([(source, targets[place].nvrtc_arch) for place, source in sources])


def _describe_tools(targets: Mapping[str, Target]) -> str:
    if not any(target.nvrtc_arch for target in targets.values()):
        return _cache.describe_package()
    from ._driver import nvrtc_version

    return f"{_cache.describe_package()} {nvrtc_version()}"


def _start_dump(builder: _core.Builder) -> Path | None:
    """A new folder for one compilation's stages, if they are wanted."""
    if not (parent := _settings.get("dump_dir")):
        return None
    os.makedirs(parent, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{len(os.listdir(parent)):03}-", dir=parent))
    (folder / "input.mlir").write_text(str(builder))
    return folder


def compile_program(
    builder: _core.Builder,
    targets: Mapping[str, Target],
    *,
    fuse: bool = False,
    fixes_strides: bool = False,
    uses_pdl: bool = False,
    choices: Sequence[int] = (),
) -> Executable:
    """Uses the builder up. `targets` are by place, and the rest is `ProgramOptions`."""
    options = fuse, fixes_strides, uses_pdl, list(choices)
    described = repr([_describe_tools(targets), sorted(targets.items()), options])
    key = hashlib.sha256(described.encode() + _core.bytecode(builder)).hexdigest()
    places = {
        place: (each.arch, each.shared_bytes, each.multiprocessors, each.is_checked)
        for place, each in targets.items()
    }

    def make(dump: Path | None = None) -> bytes:
        assemble = functools.partial(_assemble, targets, dump)
        with Progress("planning", 1) as progress:
            made = _core.compile(builder, places, *options, assemble, os.fsencode(dump or ""))
            progress.advance()
        return made

    if dump := _start_dump(builder):
        bytecode = make(dump)
    elif found := _kept.get(key):
        return found
    else:
        bytecode = _cache.cached(["executable", key], make)
    is_checked = any(each.is_checked for each in targets.values())
    executable = Executable(bytecode, is_checked=is_checked)
    with _keeping:
        _kept[key] = executable
        if len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)
    return executable
