"""Runs a kernel's statements once, to compile them.

Python itself evaluates each expression and assignment. Only control flow is ours: it is followed
at once if its condition is a constant, and otherwise becomes a loop or a branch of the kernel.
"""

import ast
import functools
import inspect
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._core import Value
from . import _operators, _scalars, _syntax
from ._flow import Branch, Gone, Loop, Variables, snapshot
from ._functions import cdiv
from ._scalars import Scalar, value_of
from ._tensors import Tensor
from ._trace import Line, MistakeError, Requirement, Symbolic, current

_LIBRARIES = {"tilewright", "numpy", "torch", *sys.stdlib_module_names}
_MOST_CALLS = 32
_RESULT = "the returned value"
_UNSUPPORTED = {
    ast.Break: "`break` is not supported; put the condition in a `while`",
    ast.Continue: "`continue` is not supported; put the rest of the body under an `if`",
}


class _Returned(NamedTuple):
    value: Any


class _Variables(dict[str, Any]):
    """They are the globals of each expression, so that its lambdas and comprehensions see them."""

    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name)
        if isinstance(value, Gone):
            raise MistakeError(f"`{name}` {value.why}")
        return value


def _callee(function: Any) -> Any:
    function = getattr(function, "python_function", function)
    if not isinstance(function, types.FunctionType):
        return _operators.builtin(function)
    is_plain = not inspect.isgeneratorfunction(function)
    is_users = (function.__module__ or "").partition(".")[0] not in _LIBRARIES
    if is_plain and is_users and _syntax.definition_of(function.__code__):
        return functools.partial(call, function)
    return function


_HOOKS = types.SimpleNamespace(**vars(_operators), callee=_callee)


def call(function: types.FunctionType, /, *args: Any, **kwargs: Any) -> Any:
    definition = _syntax.definition_of(function.__code__)
    assert definition
    outer = function.__globals__ | inspect.getclosurevars(function).nonlocals  # type: ignore[operator]
    return _call(definition, function, outer, *args, **kwargs)


def _call(
    definition: ast.FunctionDef, function: Any, outer: Variables, /, *args: Any, **kwargs: Any
) -> Any:
    trace = current()
    if len(trace.lines) > _MOST_CALLS:
        raise MistakeError(f"calls of {definition.name} nest too deeply: they are all inlined")
    bound = inspect.signature(function, follow_wrapped=False).bind(*args, **kwargs)
    bound.apply_defaults()
    variables = _Variables(outer, **{_syntax.HOOKS: _HOOKS})
    for name in {*function.__code__.co_varnames, *function.__code__.co_cellvars}:
        variables.pop(name, None)
    variables.update(bound.arguments)
    trace.lines.append(Line(function.__code__.co_filename, definition.lineno))
    returned = _Frame(trace.lines[-1].file, variables).run(definition.body)
    trace.lines.pop()
    trace.locate(trace.lines[-1])
    return returned.value if returned else None


class _Frame:
    def __init__(self, file: str, variables: _Variables) -> None:
        self._file, self._variables, self._trace = file, variables, current()
        #: The loops of the kernel that it is in.
        self._loops = 0

    def _evaluate(self, node: ast.expr) -> Any:
        return eval(compile(ast.Expression(node), self._file, "eval"), self._variables)

    def _execute(self, node: ast.stmt) -> None:
        module = ast.fix_missing_locations(ast.Module([node], []))
        exec(compile(module, self._file, "exec"), self._variables)

    def _bind(self, target: ast.expr, value: Any) -> None:
        self._variables[_RESULT] = value
        self._execute(
            ast.copy_location(ast.Assign([target], ast.Name(_RESULT, ast.Load())), target)
        )
        self._name([target])

    def _name(self, nodes: Sequence[ast.AST]) -> None:
        for name in _syntax.assigned_in(nodes):
            if isinstance(value := self._variables.get(name), Symbolic):
                value._name = value._name or name

    def _locate(self, node: ast.stmt) -> None:
        is_simple = isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign)
        names = _syntax.assigned_in([node]) if is_simple else []
        self._trace.locate(Line(self._file, node.lineno), *names[:1])

    def run(self, statements: Sequence[ast.stmt]) -> _Returned | None:
        for position, node in enumerate(statements):
            self._locate(node)
            match node:
                case ast.Assign() | ast.AugAssign() | ast.Expr() | ast.Pass() | ast.Raise():
                    self._execute(node)
                    self._name([node])
                case ast.AnnAssign(target=target, value=value) if value:
                    self._bind(target, self._evaluate(value))
                case ast.Return(value=value) if not self._loops:
                    return _Returned(value and self._evaluate(value))
                case ast.If() if _syntax.returns_in(node) and not self._loops:
                    return self._if(node, statements[position + 1 :])
                case ast.If():
                    self._if(node, [])
                case ast.For(orelse=[]) if not _syntax.returns_in(node):
                    self._for(node)
                case ast.While(orelse=[]) if not _syntax.returns_in(node):
                    self._while(node)
                case ast.For() | ast.While():
                    raise MistakeError("a loop in a kernel has no `else`, and holds no `return`")
                case ast.Assert():
                    self._assert(node)
                case ast.FunctionDef():
                    self._define(node)
                case _:
                    word = type(node).__name__.lower()
                    raise MistakeError(_UNSUPPORTED.get(type(node), f"`{word}` is not supported"))
        return None

    def _define(self, node: ast.FunctionDef) -> None:
        self._execute(node)
        function = self._variables[node.name]
        self._variables[node.name] = functools.partial(_call, node, function, self._variables)

    def _assert(self, node: ast.Assert) -> None:
        assert node.msg
        holds, trace = self._evaluate(node.test), self._trace
        if not isinstance(holds, Scalar):
            if not holds:
                raise MistakeError(self._evaluate(node.msg))
        elif holds._formula and len(trace.scopes) == 1 and not trace.conditions:
            requirement = Requirement(holds._formula, trace.lines[-1], self._evaluate(node.msg))
            trace.requirements.append(requirement)
            if not requirement.holds(trace.numbers):
                raise MistakeError(requirement.message)
        else:
            _scalars.require(holds, self._evaluate(node.msg))

    def _values_of(self, names: Sequence[str]) -> Variables:
        found = {name: self._variables.get(name, Gone("")) for name in names}
        return {name: x for name, x in found.items() if not isinstance(x, Gone | Tensor)}

    def _if(self, node: ast.If, rest: Sequence[ast.stmt]) -> _Returned | None:
        """If an arm may return, the `rest` of the function goes into both."""
        condition, arms = self._evaluate(node.test), [[*node.body, *rest], [*node.orelse, *rest]]
        if not isinstance(condition, Scalar):
            return self.run(arms[not condition])
        names = _syntax.assigned_in([node, *rest])
        before = {name: self._variables[name] for name in self._values_of(names)}
        unchanged = dict(self._variables)

        def run(arm: int) -> Variables:
            self._variables.clear()
            self._variables.update(unchanged | {name: snapshot(x) for name, x in before.items()})
            returned = self.run(arms[arm])
            self._locate(node)
            return {**self._variables, _RESULT: returned and returned.value}

        branch = Branch(condition, [functools.partial(run, arm) for arm in (0, 1)])
        if _syntax.returns_in(node):
            self._variables[_RESULT] = branch.result(_RESULT)
            return _Returned(self._variables[_RESULT])
        self._variables.update({name: branch.result(name) for name in names})
        self._name([node])
        return None

    def _loop(self, node: ast.For | ast.While, build: Callable[[Loop, Any], object]) -> None:
        """`build` takes the loop, and a function that fills its body."""
        own = _syntax.assigned_in([node.target]) if isinstance(node, ast.For) else []
        names = [name for name in _syntax.assigned_in(node.body) if name not in own]
        starts = self._values_of(names)
        fresh = _syntax.fresh_in(node.body) if isinstance(node, ast.For) else set()
        loop = Loop(starts, fresh)

        def body(prepare: Callable[[], object]) -> list[Value]:
            with self._trace.inside(loop.scope):
                self._variables.update(loop.enter())
                self._name([node])
                prepare()
                self._loops += 1
                self.run(node.body)
                self._loops -= 1
                self._locate(node)
                loop.leave(dict(self._variables))
            return []

        tensors = {name for name in names if isinstance(self._variables.get(name), Tensor)}
        before = {name: self._variables[name] for name in tensors}
        build(loop, body)
        if any(self._variables.get(name) is not each for name, each in before.items()):
            raise MistakeError("a variable that holds a tensor cannot change in a loop")
        gone = Gone("has a value only inside the loop; give it one before")
        self._variables.update(dict.fromkeys([*names, *own], gone) | before | loop.results())
        self._name([node])

    def _for(self, node: ast.For) -> None:
        iterable = self._evaluate(node.iter)
        if not isinstance(iterable, range | _operators.Range):
            for item in iterable:
                self._bind(node.target, item)
                self.run(node.body)
            return
        start, stop, step = iterable.start, iterable.stop, iterable.step
        runs_down = not isinstance(step, Scalar) and step < 0
        if isinstance(step, Scalar):
            _scalars.require(step > 0, "a step that is no constant must be positive")
            step = _scalars.apply(max, step, 1)
        ends = (0, cdiv(start - stop, -step), 1) if runs_down else (start, stop, step)
        begin, end, stride = (value_of(each, int) for each in ends)

        def count(value: Value) -> None:
            index = Scalar(value, int)
            index._is_natural = _scalars.is_natural(ends[0])
            self._bind(node.target, start + index * step if runs_down else index)

        def build(_: Loop, body: Any) -> None:
            self._trace.builder.loop(begin, end, stride, [], lambda i: body(lambda: count(i)))

        self._loop(node, build)

    def _while(self, node: ast.While) -> None:
        def build(loop: Loop, body: Any) -> None:
            def test() -> list[Value]:
                with self._trace.inside(loop.scope):
                    self._variables.update(loop.enter())
                    holds = self._evaluate(node.test)
                    if not isinstance(holds, Scalar) and holds:
                        raise MistakeError("this loop never ends")
                    return [value_of(holds, bool)]

            self._trace.builder.loop_while([], test, lambda: body(list))

        self._loop(node, build)
