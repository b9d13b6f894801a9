"""How variables pass through the loops and the branches that run in the kernel.

Each gets a *cell*: a tile or a struct of one number, which is made before the loop or the branch.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from .._core import Value
from . import _handles, _scalars, _tiles
from ._scalars import Scalar, is_number, kind_of, value_of
from ._tiles import Tile
from ._trace import MistakeError, Scope, current

Variables: TypeAlias = dict[str, Any]


class Gone:
    """Stands for a variable that has no value after a loop or a branch, and says why."""

    def __init__(self, why: str) -> None:
        self.why = why


def describe(x: Any) -> str:
    if isinstance(x, Tile):
        return f"a {x.dtype} tile of shape {x.shape}"
    return f"a number of type {kind_of(x).__name__}" if is_number(x) else repr(x)


class _NumberCell:
    def __init__(self, kind: type) -> None:
        self._kind, self._element = kind, "f32" if kind is float else "i64"
        self._struct = current().emit("pto.declare_struct", [], f"!pto.struct<{self._element}>")

    def takes(self, x: Any) -> bool:
        return is_number(x) and _scalars.common_kind(x, self._kind()) is self._kind

    def write(self, x: Any) -> None:
        value = _scalars.stored_value_of(_scalars.scalar(x, self._kind))
        current().emit("pto.struct_set", [self._struct, value], path=(0,))

    def read(self) -> Scalar:
        trace = current()
        value = trace.emit("pto.struct_get", [self._struct], self._element, path=(0,))
        if self._kind is float:
            return Scalar(value, float)
        number = Scalar(trace.emit("arith.index_cast", [value], "index"), int)
        return _scalars.scalar(number, self._kind)


class _TileCell:
    def __init__(self, like: Tile) -> None:
        self.shape, self.dtype = like.shape, like.dtype
        self._handle = _handles.allocate(*_tiles.as_matrix(like.shape), like.dtype.ir)

    def takes(self, x: Any) -> bool:
        return isinstance(x, Tile) and (x.shape, x.dtype) == (self.shape, self.dtype)

    def write(self, x: Any) -> None:
        _handles.write("tmov", [_tiles.spread(x, self.shape, self.dtype)], self._handle)

    def read(self, extents: Sequence[_tiles.Extents]) -> Tile:
        return Tile(self._handle, self.shape, self.dtype, extents)

    def copy(self, extents: Sequence[_tiles.Extents]) -> Tile:
        """One that the next write leaves alone."""
        return Tile(_handles.compute("tmov", self._handle), self.shape, self.dtype, extents)


def _leaves(x: Any) -> Iterator[Any]:
    if isinstance(x, list | tuple):
        for each in x:
            yield from _leaves(each)
    else:
        yield x


def _rebuilt(x: Any, leaves: Iterator[Any]) -> Any:
    if not isinstance(x, list | tuple):
        return next(leaves)
    items = [_rebuilt(each, leaves) for each in x]
    return getattr(x, "_make", type(x))(items)


def _outline(x: Any) -> Any:
    return [*map(_outline, x)] if isinstance(x, list | tuple) else None


def snapshot(x: Any) -> Any:
    """A copy whose lists can be changed."""
    return _rebuilt(x, _leaves(x))


class _Carried:
    """One value that a loop may change."""

    def __init__(self, start: Any) -> None:
        self.start = self.end = start
        self.cell: _TileCell | _NumberCell | None = None
        if isinstance(start, Tile) or is_number(start):
            self.cell = _TileCell(start) if isinstance(start, Tile) else _NumberCell(kind_of(start))
            self.cell.write(start)
        #: Its extents are known only once the body has been seen. Until then these stand in.
        self.pending: list[Scalar] = []

    def enter(self, scope: Scope) -> Any:
        if not isinstance(self.cell, _TileCell):
            return self.cell.read() if self.cell else self.start
        trace = current()
        self.pending = self.pending or [
            Scalar(trace.at_depth(scope.depth - 1, trace.mark), int, scope) for _ in self.cell.shape
        ]
        return self.cell.copy([(each,) for each in self.pending])

    def takes(self, x: Any) -> bool:
        return self.cell.takes(x) if self.cell else x is self.start


class Loop:
    """`starts` are the variables that its body assigns. It never reads the old `fresh` ones."""

    def __init__(self, starts: Mapping[str, Any], fresh: Iterable[str]) -> None:
        self._starts, self._fresh = dict(starts), set(fresh)
        self._carried = {name: list(map(_Carried, _leaves(x))) for name, x in starts.items()}
        self._gone: dict[str, Gone] = {}
        self.scope = current().new_scope()

    def enter(self) -> Variables:
        """The variables at the start of the body, or of a `while`'s test."""
        self.scope.known.clear()
        return {
            name: _rebuilt(self._starts[name], (each.enter(self.scope) for each in carried))
            for name, carried in self._carried.items()
        }

    def _give_up(self, name: str, why: str) -> None:
        if name not in self._fresh:
            raise MistakeError(f"`{name}` {why}")
        self._gone[name] = Gone(why)

    def leave(self, ends: Mapping[str, Any]) -> None:
        """At the end of the body."""
        for name, carried in self._carried.items():
            end = ends[name]
            if isinstance(end, Gone):
                self._give_up(name, end.why)
            elif _outline(end) != _outline(self._starts[name]):
                self._give_up(name, "has other items at the end of the loop than before it")
            else:
                for each, leaf in zip(carried, _leaves(end), strict=True):
                    self._pass_on(name, each, leaf)

    def _pass_on(self, name: str, carried: _Carried, end: Any) -> None:
        if not carried.takes(end):
            is_total = is_number(carried.start) and isinstance(end, Tile) and not end.shape
            self._give_up(
                name,
                f"is {describe(carried.start)} before the loop, but {describe(end)} at its end; "
                "start it as what it becomes" + ", as in `tl.zeros(())`" * is_total,
            )
        elif carried.cell:
            carried.end = end
            carried.cell.write(end)

    def _settle(self, name: str, extents: _tiles.Extents, seen: set[int]) -> _tiles.Extents:
        """The extents from outside the loop that these come down to."""
        sources = {
            pending._serial: (*each.start._extents[axis], *each.end._extents[axis])
            for carried in self._carried.values()
            for each in carried
            for axis, pending in enumerate(each.pending)
        }
        found: list[_tiles.Extents] = []
        for each in extents:
            if each._scope.depth < self.scope.depth:
                found.append((each,))
            elif (parts := sources.get(each._serial, each._choices)) is None:
                self._give_up(
                    name,
                    "is cut short by the end of a tensor in only some iterations; reduce it "
                    "inside the loop, or make the slice whole with tl.pad",
                )
            elif each._serial not in seen:
                seen.add(each._serial)
                found.append(self._settle(name, parts, seen))
        return _tiles.union(found)

    def _result(self, name: str, each: _Carried) -> Any:
        if not isinstance(each.cell, _TileCell):
            return each.cell.read() if each.cell else each.start
        trace = current()
        result = each.cell.read([self._settle(name, (x,), set()) for x in each.pending])
        with trace.inside(self.scope):
            for axis, pending in enumerate(each.pending):
                trace.builder.replace(pending._ir, value_of(_tiles.count_of(result, axis)))
        return result

    def results(self) -> Variables:
        found = {
            name: _rebuilt(self._starts[name], (self._result(name, each) for each in carried))
            for name, carried in self._carried.items()
        }
        return found | self._gone


class Branch:
    """Each arm gives its variables."""

    def __init__(self, condition: Scalar, arms: Sequence[Callable[[], Variables]]) -> None:
        trace = self._trace = current()
        test, self._mark = value_of(condition, bool), trace.mark()
        self._scopes = [Scope(len(trace.scopes), self._mark) for _ in arms]
        self._ends: list[Value] = []
        self._variables: list[Variables] = []

        def run(arm: int) -> list[Value]:
            with trace.inside(self._scopes[arm]):
                self._variables.append(arms[arm]())
                self._ends.append(trace.mark())
            return []

        trace.builder.branch(test, [], lambda: run(0), lambda: run(1))

    def _before(self, make: Callable[[], Any]) -> Any:
        return self._trace.builder.before(self._mark, make)

    def _in_each_arm(self, action: Callable[[int], object]) -> None:
        for arm, (scope, end) in enumerate(zip(self._scopes, self._ends, strict=True)):
            with self._trace.inside(scope):
                self._trace.builder.before(end, lambda arm=arm: action(arm))  # type: ignore[misc]

    def _join_extents(self, pair: Sequence[Any], axis: int, length: int) -> _tiles.Extents:
        extents = [x._extents[axis] if isinstance(x, Tile) else () for x in pair]
        if len(choices := _tiles.union(extents)) == len(extents[0]) == len(extents[1]):
            return choices
        cell = self._before(lambda: _NumberCell(int))
        self._in_each_arm(
            lambda n: cell.write(_tiles.count_of(pair[n], axis) if extents[n] else length)
        )
        chosen = cell.read()
        chosen._choices = choices
        return (chosen,)

    def _join(self, a: Any, b: Any) -> Any:
        pair = a, b
        if a is b or (not isinstance(a, Scalar | Tile) and type(a) is type(b) and a == b):
            return a
        if is_number(a) and is_number(b):
            cell = self._before(lambda: _NumberCell(_scalars.common_kind(a, b)))
            self._in_each_arm(lambda arm: cell.write(pair[arm]))
            return cell.read()
        if not all(isinstance(x, Tile) for x in pair) or (a.shape, a.dtype) != (b.shape, b.dtype):
            raise MistakeError(f"is {describe(a)} after one arm, but {describe(b)} after the other")
        cell = self._before(lambda: _TileCell(a))
        self._in_each_arm(lambda arm: cell.write(pair[arm]))
        return cell.read([self._join_extents(pair, *each) for each in enumerate(a.shape)])

    def result(self, name: str) -> Any:
        a, b = (
            each.get(name, Gone("gets a value in only one arm of an `if`"))
            for each in self._variables
        )
        if isinstance(a, Gone) or isinstance(b, Gone):
            return a if isinstance(a, Gone) else b
        if _outline(a) != _outline(b):
            return Gone("has other items after one arm of an `if` than after the other")
        try:
            return _rebuilt(a, iter([*map(self._join, _leaves(a), _leaves(b))]))
        except MistakeError as mistake:
            return Gone(str(mistake))
