"""What became of a function's ops: the segments, and why they were cut so."""

import contextlib
import contextvars
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .._compiler import Executable
from .._linalg.function import Decision, Function, Tensor
from .._placement import NUMPY
from .._places import CPU
from .picture import Box, draw


@dataclass(frozen=True)
class Segment:
    """Ops that run as one kernel, or one op on arrays that ran at once."""

    ops: list[str]
    #: "cpu" or "cuda:N", or "numpy" if it ran at once.
    where: str
    #: Why it is not merged with its neighbours, if it has any. For arrays, first why it ran there.
    reason: str
    scheduler: str
    #: What the scheduler chose.
    parameters: dict[str, int]
    #: The elements of each buffer that stays on chip between passes over a row.
    buffers: list[int]
    #: Read from memory and written to it.
    bytes: int
    launches: int
    #: Only for arrays: the setting that chose the place, and the processors that were taken there.
    setting: str = ""
    threads: int = 0
    ranks: int = 0


@dataclass(frozen=True)
class Fallback:
    """An op that is not compiled, and runs in its own library."""

    op: str
    where: str
    reason: str


@dataclass(frozen=True)
class Collective:
    """An op that passes data between ranks, or the wait for one. `torch.distributed` runs it."""

    op: str
    where: str
    #: Why no kernel reaches across it.
    reason: str


_Step = Segment | Fallback | Collective


def _count(number: int, noun: str, plural: str = "s") -> str:
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def _describe(step: _Step) -> tuple[str, list[str]]:
    """A heading, and the lines under it."""
    if isinstance(step, Collective):
        return f"{step.op}, collective, on {step.where}", [step.reason]
    if isinstance(step, Fallback):
        return f"{step.op}, not compiled, on {step.where}", [step.reason]
    if not step.launches and step.setting:
        return f"{', '.join(step.ops)}, at once in {step.where}", [step.reason]
    facts = [_count(step.bytes, "byte"), _count(step.launches, "launch", "es")]
    facts += [f"{name} {value}" for name, value in step.parameters.items()]
    if step.buffers:
        facts.append(f"{' + '.join(f'{size:,}' for size in step.buffers)} elements kept on chip")
    lines = [", ".join(step.ops), ", ".join(facts)]
    heading = f"{step.scheduler} on {step.where}"
    if not step.setting:
        return heading, lines + [f"cut: {step.reason}"] * bool(step.reason)
    heading += f", {_count(step.threads, 'thread')}" * (step.where == CPU)
    return heading + f", {step.ranks} ranks" * (step.ranks > 1), [*lines, step.reason]


class Report:
    """What `explain` returns. Print it, or show it in a notebook."""

    def __init__(self) -> None:
        #: In order of running, each with the positions of those that it reads.
        self._steps: list[tuple[_Step, list[int]]] = []
        self._graph_starts: list[int] = []
        #: How often a kernel of ours is launched. Segments that share a grid count once.
        self.grids = 0
        #: The report of the backward graphs, if a result needs a gradient.
        self.backward: Report | None = None

    @property
    def segments(self) -> list[Segment]:
        """Our kernels, in order of running."""
        return [step for step, _ in self._steps if isinstance(step, Segment)]

    @property
    def fallbacks(self) -> list[Fallback]:
        """The other ops, but for views and arithmetic on sizes."""
        return [step for step, _ in self._steps if isinstance(step, Fallback)]

    @property
    def collectives(self) -> list[Collective]:
        """With their waits, in order of running, which is the same on every rank."""
        return [step for step, _ in self._steps if isinstance(step, Collective)]

    def __repr__(self) -> str:
        counts = [_count(len(self.segments), "segment"), _count(len(self.fallbacks), "fallback")]
        counts += [_count(len(self.collectives), "collective")] * bool(self.collectives)
        graphs = _count(len(self._graph_starts), "graph")
        lines = [f"{', '.join(counts[:-1])} and {counts[-1]} in {graphs}"]
        if self.grids < (launches := sum(each.launches for each in self.segments)):
            lines[0] += f"; {launches:,} launches share {_count(self.grids, 'grid')}"
        for n, (step, inputs) in enumerate(self._steps):
            if n and n in self._graph_starts:
                lines.append("-- graph break --")
            heading, details = _describe(step)
            after = f", after {', '.join(map(str, inputs))}" if inputs else ""
            lines.append(f"{n:3}  {heading}{after}")
            for detail in details:
                lines += textwrap.wrap(
                    detail, 100, initial_indent=" " * 7, subsequent_indent=" " * 9
                )
        return "\n".join(lines + [f"\nbackward: {self.backward}"] * bool(self.backward))

    def svg(self) -> str:
        """A picture of the segments, and of the values that pass between them."""
        boxes = []
        for n, (step, inputs) in enumerate(self._steps):
            heading, details = _describe(step)
            boxes.append(Box(f"{n}  {heading}", details, inputs, isinstance(step, Segment)))
        return draw(boxes)

    _repr_svg_ = svg

    def _add(self, function: Function, executable: Executable) -> None:
        self._graph_starts.append(len(self._steps))
        self.grids += len(executable.grids)
        # What stands for each of its segments: itself, or its inputs if it is not shown.
        shown: list[list[int]] = []
        for segment in executable.segments:
            inputs = sorted({n for position in segment["inputs"] for n in shown[position]})
            step = _read_segment(segment, function)
            shown.append([len(self._steps)] if step else inputs)
            if step:
                self._steps.append((step, inputs))
        for n in range(self._graph_starts[-1], len(self._steps)):
            for source in self._steps[n][1]:
                self._note_cut(n, source)
                self._note_cut(source, n)

    def _note_cut(self, position: int, neighbour: int) -> None:
        (step, inputs), (other, _) = self._steps[position], self._steps[neighbour]
        if isinstance(step, Segment) and isinstance(other, Collective):
            clauses = [f"apart from {other.op}: {other.reason}", *step.reason.split("; ")]
            reason = "; ".join(filter(None, dict.fromkeys(clauses)))
            self._steps[position] = replace(step, reason=reason), inputs


def _without_collectives(reason: str, function: Function) -> str:
    """To the compiler they are opaque ops like any other, so the report gives its own reasons."""
    heads = tuple(f"apart from {key}:" for key, op in function.opaques.items() if op.is_collective)
    return "; ".join(clause for clause in reason.split("; ") if not clause.startswith(heads))


def _read_segment(segment: Mapping[str, Any], function: Function) -> _Step | None:
    ops = [function.labels[name] for name in dict.fromkeys(segment["ops"]) if name]
    decision = function.decision_for(segment["ops"])
    if segment["scheduler"] != "opaque":
        if decision and not segment["launches"]:
            return None
        reason = _without_collectives(segment["reason"], function)
        keys = ("scheduler", "parameters", "buffers", "bytes", "launches")
        kernel = Segment(ops, segment["place"], reason, *(segment[key] for key in keys))
        return _with_decision(kernel, decision) if decision else kernel
    opaque = function.opaques[segment["ops"][0]]
    values = [*opaque.result_list, *opaque.operands]
    place = next((each.place for each in values if isinstance(each, Tensor)), opaque.place)
    kind = Collective if opaque.is_collective else Fallback
    reason = opaque.reason
    if decision and not opaque.is_collective:
        reason = f"{decision.reason}; {reason}"
    return kind(ops[0], place, reason) if opaque.reason else None


def _with_decision(segment: Segment, decision: Decision) -> Segment:
    reason = decision.reason + f"; cut: {segment.reason}" * bool(segment.reason)
    return replace(segment, **decision._replace(reason=reason)._asdict())


_collecting: contextvars.ContextVar[Report | None] = contextvars.ContextVar("report", default=None)


@contextlib.contextmanager
def collect() -> Iterator[Report]:
    """A report of the executables that dispatchers take up inside the block."""
    report = Report()
    token = _collecting.set(report)
    try:
        yield report
    finally:
        _collecting.reset(token)


def is_collecting() -> bool:
    return _collecting.get() is not None


def record_eager(op: str, where: str, decision: Decision) -> None:
    if report := _collecting.get():
        segment = Segment([op], where, "", "eager", {}, [], 0, 0)
        report._steps.append((_with_decision(segment, decision), []))


def record_fallback(op: str, reason: str) -> None:
    """Of a call on arrays that NumPy has taken."""
    if report := _collecting.get():
        report._steps.append((Fallback(op, NUMPY, reason), []))


def record(function: Function, executable: Executable) -> None:
    if report := _collecting.get():
        report._add(function, executable)
