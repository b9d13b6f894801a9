"""A function's statements, and what they do to its variables."""

import ast
import functools
import inspect
import types
from collections.abc import Iterator, Sequence

#: The global through which rewritten expressions reach `_operators`.
HOOKS = "__tilewright__"


def _hook(name: str, like: ast.AST, *arguments: ast.expr) -> ast.expr:
    callee = ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(callee, list(arguments), []), like)


def _later(node: ast.expr) -> ast.expr:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), node)


class _Rewriter(ast.NodeTransformer):
    """Python lets no class define these operators, so each becomes a call."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        name = "conjoin" if isinstance(node.op, ast.And) else "disjoin"
        operands: list[ast.expr] = list(map(self.visit, node.values))
        return functools.reduce(lambda a, b: _hook(name, node, a, _later(b)), operands)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return _hook("negate", node, node.operand) if isinstance(node.op, ast.Not) else node

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        return _hook("choose", node, node.test, _later(node.body), _later(node.orelse))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        links = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
        tests: list[ast.expr] = [ast.Compare(a, [op], [b]) for a, op, b in links]
        chain = functools.reduce(lambda a, b: _hook("conjoin", node, a, _later(b)), tests)
        return ast.copy_location(chain, node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func = _hook("callee", node, node.func)
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        text = ast.Constant(f"`{ast.unparse(node.test)}` does not hold")
        node.msg = node.msg or ast.copy_location(text, node)
        self.generic_visit(node)
        return node


@functools.cache
def definition_of(code: types.CodeType) -> ast.FunctionDef | None:
    """With the lines of its file. None for a lambda, or if Python has no source for it."""
    try:
        lines, first = inspect.getsourcelines(code)
    except OSError:
        return None
    if code.co_name == "<lambda>":
        return None
    # Under an `if`, any indentation parses.
    is_indented = lines[0][0].isspace()
    tree = ast.parse("if 1:\n" * is_indented + "".join(lines))
    ast.increment_lineno(tree, first - 1 - is_indented)
    found = next((each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef)), None)
    return found and ast.fix_missing_locations(_Rewriter().visit(found))


def _own_nodes(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """All inside them, but for what has variables of its own."""
    for node in nodes:
        yield node
        if not isinstance(node, ast.FunctionDef | ast.Lambda | ast.comprehension):
            yield from _own_nodes(list(ast.iter_child_nodes(node)))


def assigned_in(nodes: Sequence[ast.AST]) -> list[str]:
    """A list counts if an item of it is assigned."""
    names = []
    for node in _own_nodes(nodes):
        if isinstance(node, ast.FunctionDef):
            names.append(node.name)
        elif isinstance(node, ast.Name | ast.Subscript) and isinstance(node.ctx, ast.Store):
            base: ast.expr = node
            while isinstance(base, ast.Subscript):
                base = base.value
            names += [base.id] if isinstance(base, ast.Name) else []
    return list(dict.fromkeys(names))


def fresh_in(statements: Sequence[ast.stmt]) -> set[str]:
    """The variables that are assigned before anything reads them."""
    read: set[str] = set()
    fresh: set[str] = set()
    for statement in statements:
        if isinstance(statement, ast.For):
            inner = fresh_in(statement.body) | set(assigned_in([statement.target]))
            fresh |= inner - read - _read_in(statement.iter)
        read |= _read_in(statement)
        if isinstance(statement, ast.Assign):
            fresh |= set(assigned_in([statement])) - read
    return fresh


def _read_in(root: ast.AST) -> set[str]:
    updated = [each.target for each in ast.walk(root) if isinstance(each, ast.AugAssign)]
    loaded = (x for x in ast.walk(root) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load))
    return {each.id for each in loaded} | set(assigned_in(updated))


def returns_in(statement: ast.stmt) -> bool:
    return any(isinstance(each, ast.Return) for each in _own_nodes([statement]))
