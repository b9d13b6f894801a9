"""A schedule as straight-line Python."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .._linalg.elements import DTYPES, DType
from .._linalg.function import Decision, Function, Tensor, Value
from .host import Host
from .schedule import Allocate, Call, CpuKernel, GpuKernel, Launch, Schedule, Step
from .script import Script, as_tuple

#: A launch on fewer bytes than this is over before other threads would wake.
_BYTES_FOR_THREADS = 1 << 17
#: Any sign will do for a tensor that only kernels see.
_SOME_DTYPE = {dtype.ir: dtype for dtype in DTYPES.values()}


def span(sizes: Sequence[object], strides: Sequence[object] | None, dtype: DType) -> str:
    """Source for the bytes from a tensor's first element to the end of its last."""
    steps = "".join(f"(({n}) - 1) * ({s}) + " for n, s in zip(sizes, strides or (), strict=True))
    is_occupied = " * ".join(["1", *(f"({n})" for n in sizes)])
    return f"(({steps}1) * {dtype.itemsize} if {is_occupied} else 0)"


def _values_of(step: Step) -> Iterable[int]:
    if isinstance(step, Allocate):
        return [step.value]
    return step.arguments if isinstance(step, Launch) else [*step.operands, *step.results]


class _Writer:
    """Value N is `vN`. If kernels take it, its address is `pN`, rounded down to alignment."""

    def __init__(self, function: Function, schedule: Schedule, host: Host) -> None:
        self.script = Script()
        self._function, self._schedule, self._host = function, schedule, host
        self._address = self.script.bind(host.address)
        self._streams: set[int] = set()
        self._addressed: set[int] = set()
        #: Source for the bytes of each tensor, from its `pN` on.
        self._spans: dict[int, str] = {}
        #: Of each launch to come.
        self._decisions = (
            function.decision_for(segment["ops"])
            for segment in schedule.segments
            for _ in range(segment.get("launches", 0))
        )
        #: What the function calls the values that the host sees.
        self._known: dict[int, Value] = dict(zip(schedule.results, function.results, strict=True))
        for step in schedule.steps:
            if isinstance(step, Call):
                self._known.update(
                    zip(step.operands, function.opaques[step.name].operands, strict=True)
                )

    def take_arguments(self, offsets: dict[int, int]) -> None:
        arguments = self._function.arguments
        self.script.lines += [
            f"{as_tuple(f'v{n}' for n in range(len(arguments)))} = arguments",
            "arguments.clear()",
        ]
        for n, each in enumerate(arguments):
            if isinstance(each, Tensor) and n in offsets:
                skipped = offsets[n] * each.dtype.itemsize
                self._spans[n] = f"{skipped} + {span(each.shape, each.strides, each.dtype)}"
                self._addressed.add(n)
                if skipped:
                    self.script.lines.append(f"p{n} -= {skipped}")

    def run_steps(self) -> None:
        steps, results = self._schedule.steps, self._schedule.results
        last_uses = {value: n for n, step in enumerate(steps) for value in _values_of(step)}
        for value in [*results, *self._function.size_positions]:
            last_uses.pop(value, None)
        for n, step in enumerate(steps):
            if isinstance(step, Allocate):
                self._allocate(step)
            elif isinstance(step, Call):
                self._call(step)
            else:
                self._launch(step)
            if dead := sorted({v for v in _values_of(step) if last_uses.get(v) == n}):
                self.script.lines.append(f"del {', '.join(f'v{value}' for value in dead)}")
        self.script.lines.append(f"return {as_tuple(f'v{value}' for value in results)}")

    def _allocate(self, step: Allocate) -> None:
        known = self._known.get(step.value)
        dtype = known.dtype if isinstance(known, Tensor) else _SOME_DTYPE[step.dtype]
        allocate = self.script.bind(self._host.allocator(dtype, step.place))
        layout = f"{as_tuple(step.sizes)}, {as_tuple(step.strides)}"
        self.script.lines.append(f"v{step.value} = {allocate}({layout})")
        self._spans[step.value] = span(step.sizes, step.strides, dtype)

    def _call(self, step: Call) -> None:
        opaque, lines = self._function.opaques[step.name], self.script.lines
        results = [f"v{value}" for value in step.results]
        target = results[0] if isinstance(opaque.results, Value) else as_tuple(results)
        operands = ", ".join(f"v{value}" for value in step.operands)
        lines.append(f"{target} = {self.script.bind(opaque.run)}({operands})")
        for value, result in zip(step.results, opaque.result_list, strict=True):
            if not isinstance(result, Tensor):
                continue
            bind, is_relied_on = self.script.bind, result in self._function.relied_on
            if opaque.check and (is_relied_on or opaque.checks_all):
                described = f"{as_tuple(result.shape)}, {bind(result)}"
                lines.append(f"v{value} = {bind(opaque.check)}(v{value}, {described})")
            if is_relied_on:
                conform = bind(self._host.conform, "conform")
                lines.append(f"v{value} = {conform}(v{value}, {as_tuple(result.strides or ())})")
                self._spans[value] = span(result.shape, result.strides, result.dtype)

    def _launch(self, step: Launch) -> None:
        for value in step.arguments:
            if value in self._spans and value not in self._addressed:
                self._addressed.add(value)
                self.script.lines.append(f"p{value} = {self._address}(v{value})")
        kernel, decision = self._schedule.kernels[step.kernel], next(self._decisions)
        if isinstance(kernel, CpuKernel):
            self._launch_on_cpu(step, kernel, decision)
        else:
            self._launch_on_gpu(step, kernel)

    def _launch_on_cpu(self, step: Launch, kernel: CpuKernel, decision: Decision | None) -> None:
        bind, spans = self.script.bind, self._spans
        arguments = [f"(p{n}, {spans[n]})" if n in spans else f"v{n}" for n in step.arguments]
        work = " + ".join(["0", *(spans[n] for n in step.arguments if n in spans)])
        threads = (
            decision.threads
            if decision
            else f"{bind(self._host.threads, 'threads')}() if {work} >= {_BYTES_FOR_THREADS} else 1"
        )
        self.script.lines.append(
            f"if (blocks := {step.blocks}) > 0: {bind(kernel.module)}.run("
            f"{bind(kernel.name)}, blocks, {threads}, {as_tuple(arguments)})"
        )

    def _launch_on_gpu(self, step: Launch, kernel: GpuKernel) -> None:
        bind, ordinal = self.script.bind, kernel.device.ordinal
        if ordinal not in self._streams:
            self._streams.add(ordinal)
            self.script.lines.append(
                f"stream{ordinal} = {bind(self._host.stream_getter(ordinal))}()"
            )
        arguments = [f"p{n}" if n in self._spans else f"v{n}" for n in step.arguments]
        for each in kernel.code.maps:
            scale = 1 if each.stride_parameter is None else arguments[each.stride_parameter]
            arguments.append(
                f"{bind(kernel.device.describe_matrix)}({arguments[each.pointer]}, "
                f"{each.stride_factor} * {scale}, {each.element_bytes}, {each.box_rows})"
            )
        self.script.lines.append(
            f"{bind(kernel.loaded.launch)}(stream{ordinal}, {step.blocks}, {', '.join(arguments)})"
        )


def write_runner(
    function: Function, schedule: Schedule, host: Host, offsets: dict[int, int]
) -> Callable[..., Sequence[Any]]:
    """It takes a list of the arguments, and the addresses of those in `offsets`.

    It empties the list, so that each value can be freed after its last use.
    """
    writer = _Writer(function, schedule, host)
    writer.take_arguments(offsets)
    writer.run_steps()
    return writer.script.define(["arguments", *(f"p{n}" for n in offsets)])
