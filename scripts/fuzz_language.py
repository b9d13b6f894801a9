"""Fuzzes the front end of kernels in Python, by editing the syntax trees of our own kernels.

A kernel must run and compile, or be refused at one of its lines and in its own terms.
"""

import argparse
import ast
import collections
import contextlib
import copy
import faulthandler
import io
import random
import re
import runpy
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tilewright as tw
import tilewright.language as tl

ROOT = Path(__file__).resolve().parent.parent
HEAD = "import math\nimport numpy as np\nimport tilewright.language as tl\n"
CONSTANTS = [0, 1, -1, 3, 17, 64, 1 << 31, 1 << 70, 0.0, 0.5, 1e400, True, None, "a", ...]
OPERATORS = [kind() for kind in ast.operator.__subclasses__()]
RELATIONS = [kind() for kind in ast.cmpop.__subclasses__()]
#: Raised inside the package, these show a case that it has not thought of.
SLIPS = AssertionError, AttributeError, LookupError, RecursionError, StopIteration, NameError
#: An op's name in a message means that the front end has let something through.
JARGON = re.compile(r"'(arith|scf|math|tile|cf|func)\.\w+' op|internal error|failed to legalize")
SECONDS_FOR_ONE = 20


def seeds() -> Iterator[ast.FunctionDef]:
    for pattern in ("docs/examples/*.py", "test/python/test_language*.py"):
        for path in sorted(ROOT.glob(pattern)):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.FunctionDef) and "tw.kernel" in "".join(
                    map(ast.unparse, node.decorator_list)
                ):
                    node.name, node.decorator_list = "kernel", []
                    yield node


def arguments_for(kernel: ast.FunctionDef, choose: random.Random) -> dict[str, Any]:
    """What is indexed is a tensor, with as many axes as its longest index."""
    ranks: dict[str, int] = {}
    for node in ast.walk(kernel):
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name):
            count = len(node.slice.elts) if isinstance(node.slice, ast.Tuple) else 1
            ranks[node.value.id] = max(ranks.get(node.value.id, 0), count)
    dtype = choose.choice(["f4", "f4", "f4", "f2", "i4"])
    given: dict[str, Any] = {each.arg: 16 for each in kernel.args.kwonlyargs}
    for name in (each.arg for each in kernel.args.args):
        given[name] = np.ones((32,) * ranks[name], dtype) if name in ranks else 3
    return given


class Editor:
    def __init__(self, kernels: list[ast.FunctionDef], choose: random.Random) -> None:
        self._choose = choose
        nodes = [node for kernel in kernels for each in kernel.body for node in ast.walk(each)]
        self._statements = [node for node in nodes if isinstance(node, ast.stmt)]
        self._expressions = [node for node in nodes if isinstance(node, ast.expr)]
        attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        self._attributes = sorted(attributes | set(tl.__all__))

    def edit(self, kernel: ast.FunctionDef) -> None:
        choose = self._choose
        nodes = [node for each in kernel.body for node in ast.walk(each)]
        node = choose.choice([kernel, *nodes])
        if isinstance(node, ast.Constant):
            node.value = choose.choice(CONSTANTS)
        elif isinstance(node, ast.Attribute):
            node.attr = choose.choice(self._attributes)
        elif isinstance(node, ast.BinOp | ast.AugAssign) and choose.random() < 0.5:
            node.op = choose.choice(OPERATORS)
        elif isinstance(node, ast.Compare) and choose.random() < 0.5:
            node.ops[0] = choose.choice(RELATIONS)
        else:
            self._replace_a_child(node, nodes)

    def _replace_a_child(self, node: ast.AST, own: list[ast.AST]) -> None:
        choose = self._choose
        children = [x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr | ast.stmt)]
        if not children:
            return
        old = choose.choice(children)
        kind = ast.stmt if isinstance(old, ast.stmt) else ast.expr
        others = self._statements if kind is ast.stmt else self._expressions
        pool: Any = others if choose.random() < 0.3 else [x for x in own if isinstance(x, kind)]
        new = copy.deepcopy(choose.choice(pool))
        names = [x.id for x in own if isinstance(x, ast.Name)] or ["tl"]
        for each in ast.walk(new):
            if isinstance(each, ast.Name) and each.id not in [*names, "tl", "range"]:
                each.id = choose.choice(names)
        for field, value in ast.iter_fields(node):
            if value is old:
                setattr(node, field, new)
            elif isinstance(value, list) and old in value:
                at = value.index(old)
                value[at : at + choose.choice([0, 1, 1])] = [new]


def is_a_slip(error: BaseException | None) -> bool:
    frames = traceback.extract_tb(error.__traceback__) if error else []
    if not isinstance(error, SLIPS) or "/tilewright/" not in frames[-1].filename:
        return False
    # The interpreter runs the user's expressions, and modules raise for names that they lack.
    return frames[-1].name not in ("__getattr__", "_evaluate")


def judge(path: Path, arguments: dict[str, Any]) -> str:
    """What became of the kernel, or raises."""
    try:
        kernel = tw.kernel(runpy.run_path(str(path))["kernel"])
    except (SyntaxError, NameError):
        return "no Python"
    outcome = "refused"
    try:
        traced = kernel[2].trace(**arguments)
        outcome = "refused by a target"
        traced.code("sm_90")
        traced.code("a3")
        outcome = "failed as it ran"
        kernel[2](**arguments)
    except tw.Error as error:
        if JARGON.search(str(error)) or is_a_slip(error.__cause__):
            raise
        if not re.match(rf"\S*{path.name}:\d+", str(error)):
            raise
        return outcome
    except TimeoutError:
        # An edit may have made a loop endless. Compiling must still end.
        if outcome != "failed as it ran" or "while " not in path.read_text():
            raise
        return "endless"
    return "ran"


def interrupt(*_: object) -> None:
    raise TimeoutError("it takes too long")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the kernel under way, and the findings")
    parser.add_argument("--seconds", type=int, default=1800)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    faulthandler.enable()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, interrupt)
    choose, kernels = random.Random(options.seed), list(seeds())
    editor, counts, found = Editor(kernels, choose), collections.Counter[str](), set()
    names, end = dict(vars(tl)), time.monotonic() + options.seconds
    while time.monotonic() < end:
        kernel = copy.deepcopy(choose.choice(kernels))
        arguments = arguments_for(kernel, choose)
        for _ in range(choose.randint(1, 3)):
            editor.edit(kernel)
        # Python remembers sources by their paths.
        path = options.folder / f"kernel_{options.seed}_{counts.total()}.py"
        path.write_text(f"{HEAD}{ast.unparse(ast.fix_missing_locations(kernel))}\n")
        signal.alarm(SECONDS_FOR_ONE)
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                counts[judge(path, arguments)] += 1
        except Exception as error:
            counts["findings"] += 1
            message = re.sub(r"\S*kernel_\S*|\d+", "", str(error).partition("\n")[0])
            if message not in found:
                found.add(message)
                print(f"{path}: {type(error).__name__}: {error}".partition("\n")[0], flush=True)
                continue
        finally:
            signal.alarm(0)
            # A kernel may have assigned to one.
            vars(tl).update(names)
        path.unlink()
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
