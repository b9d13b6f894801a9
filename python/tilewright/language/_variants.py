"""A kernel's code for one kind of arguments."""

import linecache
import types
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from .. import _core
from .._buffers import as_buffer
from .._core import Error, Value
from .._kernel import Kernel
from .._launch import Launch, Source
from . import _interpreter, _scalars, _syntax, _types
from ._functions import identity
from ._hints import with_hint
from ._printing import Log
from ._scalars import Scalar
from ._tensors import Tensor
from ._trace import CURRENT, Line, MistakeError, Trace


class _Form(NamedTuple):
    """Of a tensor."""

    dtype: _types.DType
    #: For each axis: whether its stride is 1.
    is_dense: tuple[bool, ...]


class Arguments:
    """Those of a launch, other than its constants."""

    def __init__(self, named: Mapping[str, Any], grid: Sequence[int]) -> None:
        self.named, self.axes = named, len(grid)
        #: For each: a `_Form`, a number's type, or None.
        self.kinds: list[Hashable] = []
        #: The kernel's parameters that follow the named ones: sizes, strides and the grid.
        self.hidden: dict[str, int] = {}
        self.devices = set()
        for name, value in named.items():
            if value is None or _scalars.is_number(value):
                self.kinds.append(None if value is None else _scalars.kind_of(value))
                continue
            try:
                buffer = as_buffer(value)
                form = _Form(_types.resolve(buffer.dtype), tuple(n == 1 for n in buffer.strides))
            except (TypeError, ValueError, MistakeError) as error:
                kind = ValueError if isinstance(error, ValueError) else TypeError
                raise kind(f"argument '{name}': {error}") from None
            self.kinds.append(form)
            self.devices.add(buffer.device)
            self.hidden |= {f"{name}.size{n}": size for n, size in enumerate(buffer.shape)}
            self.hidden |= {f"{name}.stride{n}": s for n, s in enumerate(buffer.strides) if s != 1}
        if self.axes > 1:
            self.hidden |= {f"blocks.{n}": count for n, count in enumerate(grid)}

    def values(self) -> list[Any]:
        """For the kernel's parameters."""
        return [*(x for x in self.named.values() if x is not None), *self.hidden.values()]


class _Source(Source):
    def __init__(self, name: str, trace: Trace) -> None:
        super().__init__(name.encode(), _core.bytecode(trace.builder))
        # Even if it has no tile at all.
        self.is_open = True
        self.log: Log | None = trace.log

    def check(self, launch: Launch) -> None:
        """It knows its tensors' shapes, and stays inside them."""

    def after_cpu_run(self, launch: Launch) -> None:
        if self.log:
            self.log.flush(launch.buffers()[-1][1].owner)  # type: ignore[arg-type]


def located(lines: Sequence[Line], message: str) -> Error:
    """The last line has the mistake, and the others call it."""
    notes = [("error", message), *[("note", "called from here")] * (len(lines) - 1)]
    parts = (
        f"{line.file}:{line.number}: {kind}: {text}\n    {linecache.getline(*line).strip()}"
        for line, (kind, text) in zip(reversed(lines), notes, strict=True)
    )
    return Error(with_hint("\n".join(parts)))


class Variant:
    def __init__(
        self,
        function: types.FunctionType,
        arguments: Arguments,
        constants: Mapping[str, Any],
        *,
        is_checked: bool,
    ) -> None:
        definition = _syntax.definition_of(function.__code__)
        if not definition:
            raise Error(f"Python has no source for {function.__name__}: put a `def` in a file")
        trace = Trace(arguments.values(), is_checked=is_checked)
        start = Line(function.__code__.co_filename, definition.lineno)
        trace.lines.append(start)
        token = CURRENT.set(trace)
        try:
            _write(trace, function, arguments, constants)
        except Exception as error:
            is_ours = isinstance(error, MistakeError | Error)
            message = str(error) if is_ours else f"{type(error).__name__}: {error}"
            raise located(trace.lines[1:] or [start], message) from (None if is_ours else error)
        finally:
            CURRENT.reset(token)
            trace.scopes[0].is_open = False
        trace.builder.sweep()
        self.guards, self.requirements, self.log = trace.guards, trace.requirements, trace.log
        self.source = _Source(function.__name__, trace)
        self.kernel = Kernel(self.source)

    def serves(self, values: Sequence[Any]) -> bool:
        return all(formula(values) == value for formula, value in self.guards)

    def check(self, values: Sequence[Any]) -> None:
        for requirement in self.requirements:
            if not requirement.holds(values):
                raise located([requirement.line], requirement.message)


def _write(
    trace: Trace, function: types.FunctionType, arguments: Arguments, constants: Mapping[str, Any]
) -> None:
    kinds: dict[str, Any] = dict(zip(arguments.named, arguments.kinds, strict=True))
    kinds = {name: kind for name, kind in kinds.items() if kind}
    kinds |= dict.fromkeys(arguments.hidden, int)
    texts = [
        f"!pto.ptr<{kind.dtype.ir}>" if isinstance(kind, _Form) else _scalars.IR_TYPES[kind]
        for kind in kinds.values()
    ] + ["!pto.ptr<f64>"] * trace.is_checked
    start = trace.lines[0]

    def body(*parameters: Value) -> list[Value]:
        found: dict[str, Any] = {}
        for position, ((name, kind), value) in enumerate(
            zip(kinds.items(), parameters, strict=False)
        ):
            trace.locate(start, name.replace(".", "_"))
            trace.builder.rename(value)
            if isinstance(kind, _Form):
                found[name] = value
                continue
            found[name] = Scalar(value, kind, formula=lambda given, n=position: given[n])  # type: ignore[misc]
            found[name]._is_natural = name in arguments.hidden
            found[name]._name = name.replace(".size", ".shape[") + "]" * (".size" in name)
        trace.locate(start)
        for name, kind in kinds.items():
            if isinstance(kind, _Form):
                axes = range(len(kind.is_dense))
                shape = [found[f"{name}.size{n}"] for n in axes]
                strides = [found.get(f"{name}.stride{n}", 1) for n in axes]
                found[name] = Tensor(name, found[name], kind.dtype, shape, strides)
        trace.log = Log(parameters[-1]) if trace.is_checked else None
        trace.grid = [found.get(f"blocks.{n}") for n in range(arguments.axes)]
        if arguments.axes == 1:
            trace.grid = [identity("get_block_num")]
        given = [found.get(name) for name in arguments.named]
        if _interpreter.call(function, *given, **constants) is not None:
            raise MistakeError("a kernel returns nothing: store its results to a tensor")
        if not trace.has_effect:
            raise MistakeError("this kernel stores nothing; a store is written `y[:, :] = tile`")
        return []

    trace.locate(start)
    types_ = list(map(trace.builder.scalar_type, texts))
    trace.builder.function(function.__name__, types_, [{} for _ in texts], body)


Constants: TypeAlias = Mapping[str, Any]


class Call(NamedTuple):
    """A launch with all its choices made."""

    variant: Variant
    arguments: Arguments
    blocks: int
    constants: Constants
