from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

_T = TypeVar("_T")
_Given: TypeAlias = int | float | tuple[int, int]
#: Takes a region's arguments, and gives what it yields.
_Body: TypeAlias = Callable[..., Sequence[Value]]
_Extents: TypeAlias = Sequence[int | Value]

version: str
blocks_each: int
forked_message: str

class Error(RuntimeError): ...

class Footprint:
    reach: int
    unbounded: bool
    underruns: bool
    def views(self) -> list[tuple[int, list[int], list[int]]]: ...

class Source:
    def __init__(self, path: bytes, contents: bytes | None) -> None: ...
    def contents(self) -> bytes: ...
    def name(self) -> str: ...
    def parameters(self) -> list[tuple[str, str, bool, bool]]: ...
    def footprints(self, blocks: int, arguments: Sequence[_Given], /) -> list[Footprint]: ...
    def plan(self) -> str: ...
    def can_rehearse(self) -> bool: ...
    def run(self, blocks: int, arguments: Sequence[_Given], rehearses: bool, /) -> None: ...
    def is_open(self) -> bool: ...
    def compile(self, arch: str, emits_code: bool, report: bytes, /) -> str: ...
    def raised(self) -> str: ...

class Polynomial:
    """Never a constant: arithmetic gives an `int` for those, so `==` compares any two sizes."""

    @staticmethod
    def symbol(number: int, /) -> Polynomial: ...
    @property
    def terms(self) -> list[tuple[list[int], int]]:
        """The symbols that each multiplies, and its coefficient. The highest degree is first."""
    def __add__(self, other: int | Polynomial, /) -> int | Polynomial: ...
    def __radd__(self, other: int, /) -> int | Polynomial: ...
    def __sub__(self, other: int | Polynomial, /) -> int | Polynomial: ...
    def __rsub__(self, other: int, /) -> int | Polynomial: ...
    def __mul__(self, other: int | Polynomial, /) -> int | Polynomial: ...
    def __rmul__(self, other: int, /) -> int | Polynomial: ...

class Type: ...
class Attribute: ...
class Value: ...

class Builder:
    """Builds a module. `str` verifies and prints it.

    An attribute is an `Attribute`, an int, a str, a tuple of ints, a list of attributes, or True
    for a unit. One that is None or False is left out, but in a list None is a unit.
    """

    def locate(self, name: str, file: str, line: int, /) -> None:
        """Sets the location of the ops that follow. The file may be empty."""
    def rename(self, value: Value, /) -> None:
        """Gives a value the current location."""
    def replace(self, old: Value, value: Value, /) -> None: ...
    def before(self, mark: Value, body: Callable[[], _T], /) -> _T:
        """Calls `body`, whose ops go before the one that made `mark`."""
    def sweep(self) -> None:
        """Removes the arithmetic that nothing uses."""
    def attribute(self, text: str, /) -> Attribute: ...
    def scalar_type(self, name: str, /) -> Type: ...
    def tensor_type(self, shape: Sequence[int | None], element: Type, /) -> Type: ...
    def pointer_type(self, element: Type, /) -> Type: ...
    def symbol(self, name: str, /) -> Attribute: ...
    def fast_math(self, flags: str, /) -> Attribute: ...
    def indexing_map(self, loops: int, axes: Sequence[int | None], /) -> Attribute:
        """Each axis follows a loop, or with None stays at 0."""
    def size_map(self, symbols: Sequence[int], sizes: Sequence[int | Polynomial], /) -> Attribute:
        """`symbols` are those of the sizes, in the order in which the map takes them."""
    def create(
        self,
        name: str,
        operands: Sequence[Value],
        results: Sequence[Type],
        attributes: Mapping[str, object],
        /,
    ) -> list[Value]:
        """Any op that has no region."""
    def constant(self, type: Type, value: float, /) -> Value: ...
    def compare(self, predicate: str, a: Value, b: Value, /) -> Value: ...
    def fill(self, scalar: Value, tensor: Value, /) -> Value: ...
    def slice(
        self, type: Type, source: Value, offsets: _Extents, sizes: _Extents, strides: _Extents, /
    ) -> Value: ...
    def generic(
        self,
        inputs: Sequence[Value],
        start: Value,
        maps: Sequence[Attribute],
        reduces: Sequence[bool],
        body: _Body,
        attributes: Mapping[str, object],
        /,
    ) -> Value: ...
    def loop(
        self, begin: Value, end: Value, step: Value, starts: Sequence[Value], body: _Body, /
    ) -> list[Value]:
        """The body takes the index, and then the carried values."""
    def loop_while(self, starts: Sequence[Value], condition: _Body, body: _Body, /) -> list[Value]:
        """Both take the carried values. The condition gives a list of one."""
    def branch(
        self, condition: Value, results: Sequence[Type], yes: _Body, no: _Body, /
    ) -> list[Value]: ...
    def function(
        self,
        name: str,
        parameters: Sequence[Type],
        attributes: Sequence[Mapping[str, object]],
        body: _Body,
        /,
    ) -> None: ...
    def program(self, body: _Body, /) -> None: ...
    def add_kernel(self, raised: str, symbol: str, /) -> None: ...

class Executable:
    def __init__(self, bytecode: bytes, is_checked: bool, /) -> None: ...
    def steps(self) -> list[tuple[Any, ...]]: ...
    def results(self) -> list[int]: ...
    def segments(self) -> list[dict[str, Any]]: ...
    def workspace(self) -> tuple[int, int]:
        """The bytes of its temporaries and of its counters, at the sizes' bounds."""
    def binary(self, symbol: str, /) -> bytes: ...

class Runner:
    """An executable with a host. There is an action for each step:

    - For an allocation or a workspace: a function of sizes and strides that makes a tensor. A
      GPU's workspace may have None, and then comes from the runtime. An allocation that takes over
      a tensor's memory passes that tensor first.
    - For a call: a tuple of the function, whether that gives a sequence, and for each result None
      or a function of it, its sizes and its strides, which gives the tensor to use.
    - For a grid on the CPU: its threads, or None to ask `threads` if it is large.

    Without `address`, tensors are their addresses. `stream` takes a GPU's ordinal.
    """

    def __init__(
        self,
        executable: Executable,
        actions: Sequence[object],
        address: Callable[[Any], int] | None,
        stream: Callable[[int], int],
        threads: Callable[[], int],
    ) -> None: ...
    def run(self, arguments: list[Any], /) -> list[Any]:
        """It empties the list."""
    def overlapped(self, arguments: list[Any], written: Sequence[int], /) -> list[int]:
        """The unwritten arguments that share bytes with a written one. `written` is sorted."""
    def largest(self, arguments: list[Any], slots: Sequence[int], /) -> int:
        """The bytes of the largest among these tensors and the workspaces."""

class CapturedRun:
    """A run that the caller captures, whose arguments and `renewed` allocations can change.

    The `deferred` calls are not recorded, and `finish` makes the `redone` ones. All three hold the
    positions of steps.
    """

    def __init__(
        self,
        runner: Runner,
        renewed: Sequence[int],
        deferred: Sequence[int],
        redone: Sequence[int],
        /,
    ) -> None: ...
    def bind(self, arguments: list[Any], /) -> list[Any]:
        """Takes the arguments, and gives a new tensor for each step that is renewed."""
    def record(self, arguments: list[Any], tensors: list[Any], kept: Sequence[int], /) -> list[Any]:
        """Runs with those tensors, and gives the values of the `kept` slots."""
    def update(self, graph: int, /) -> None:
        """Passes what was last bound on to the instantiated CUDA graph."""
    def expect(self, slots: Sequence[int], /) -> None:
        """Names the values that `finish` will get, after those that `bind` gave."""
    def finish(self, arguments: list[Any], values: list[Any], /) -> list[Any]:
        """Empties `arguments`, and gives the results."""

class Replay:
    def __init__(self, runner: Runner, arguments: list[Any], gpu: int, token: int, /) -> None: ...
    def launch(self, stream: int, /) -> None: ...

class CpuModule:
    def __init__(self, ir_text: str, checked: bool, /) -> None: ...
    def run(
        self, function: str, blocks: int, threads: int, arguments: Sequence[_Given], /
    ) -> None: ...

def nearest_arch(name: str, shared_bytes: int, /) -> str: ...
def bytecode(builder: Builder, /) -> bytes: ...
def compile(
    builder: Builder,
    places: Mapping[str, tuple[str, int, int, bool]],
    fuse: bool,
    fixes_strides: bool,
    uses_pdl: bool,
    choices: Sequence[int],
    assemble: Callable[[list[tuple[str, str]]], Sequence[bytes | str]],
    dump_folder: bytes,
    /,
) -> bytes: ...
def interpret(ir_text: str, function: str, blocks: int, arguments: Sequence[_Given], /) -> None: ...
def check_races(
    ir_text: str,
    function: str,
    blocks: int,
    arguments: Sequence[_Given],
    skipped_ring_wait: int | None = None,
) -> None: ...
