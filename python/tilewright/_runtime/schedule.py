"""What the compiler makes of a function on tensors: steps, and their loaded kernels.

Values are numbered, the function's arguments first. A size is Python source over integers and
`vN`, which is value N.
"""

import dataclasses
import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .. import _core
from .._code import Code, Target, read_code
from .._places import CPU
from .._progress import Progress

if TYPE_CHECKING:
    from .._device import Device

#: For tests: CPU tensors get this GPU's schedules, and run with every access checked.
stand_in: Target | None = None


@dataclass(frozen=True)
class Allocate:
    value: int
    sizes: Sequence[str]
    strides: Sequence[str]
    #: The IR's name for it, which has no sign.
    dtype: str
    place: str


@dataclass(frozen=True)
class Launch:
    kernel: int
    blocks: str
    arguments: Sequence[int]


@dataclass(frozen=True)
class Call:
    """Of an opaque op."""

    name: str
    operands: Sequence[int]
    results: Sequence[int]


Step = Allocate | Launch | Call
_STEPS: dict[str, type[Step]] = {"alloc": Allocate, "launch": Launch, "opaque": Call}


@dataclass(frozen=True)
class CpuKernel:
    module: "_core.CpuModule"
    name: str


@dataclass(frozen=True)
class GpuKernel:
    device: "Device"
    code: Code
    loaded: "_core.GpuKernel"


@dataclass(frozen=True)
class Schedule:
    steps: Sequence[Step]
    results: Sequence[int]
    kernels: Sequence[CpuKernel | GpuKernel]
    #: As the compiler describes them, for reports.
    segments: Sequence[Mapping[str, Any]]


def _gpu(place: str) -> "Device":
    # Imported late, since the CPU needs no CUDA bindings.
    from .._device import device_named

    return device_named(place)


def _describe(place: str) -> dict[str, Any]:
    if place != CPU:
        return dataclasses.asdict(_gpu(place).target)
    return dataclasses.asdict(stand_in) | {"interpret": True} if stand_in else {"arch": CPU}


def _read_step(step: Mapping[str, Any]) -> Step:
    kind = _STEPS[step["kind"]]
    return kind(**{field.name: step[field.name] for field in dataclasses.fields(kind)})


def _load(plan: Mapping[str, Any], is_checked: bool) -> list[CpuKernel | GpuKernel]:
    kernels = plan["kernels"]
    codes = {n: read_code(each["code"]) for n, each in enumerate(kernels) if "code" in each}
    for place in {kernels[n]["place"] for n in codes}:
        _gpu(place).load(code for n, code in codes.items() if kernels[n]["place"] == place)
    cpu_module = functools.cache(lambda: _core.CpuModule(plan["ir"], is_checked))

    def load(n: int) -> CpuKernel | GpuKernel:
        if n not in codes:
            return CpuKernel(cpu_module(), kernels[n]["name"])
        device = _gpu(kernels[n]["place"])
        return GpuKernel(device, codes[n], device.kernel(codes[n], kernels[n]["overlaps"]))

    return [load(n) for n in range(len(kernels))]


@functools.lru_cache(maxsize=256)
def _compile(text: str, options: str, is_checked: bool) -> Schedule:
    with Progress("planning a graph", 1) as progress:
        plan = json.loads(_core.compile_graph(text, options))
        progress.advance()
    steps = [_read_step(step) for step in plan["steps"]]
    return Schedule(steps, plan["results"], _load(plan, is_checked), plan["segments"])


def compile_schedule(text: str, places: Sequence[str], *, fuse: bool) -> Schedule:
    options = {"fuse": fuse, "places": {place: _describe(place) for place in places}}
    return _compile(text, json.dumps(options), stand_in is not None)
