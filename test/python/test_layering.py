"""Imports within the package point one way."""

import ast
import graphlib
from pathlib import Path

import pytest
import tilewright

PACKAGE = Path(tilewright.__file__).parent
LAUNCHES = {"_buffers", "_kernel", "_launch", "_plan", "_program", "_replay", "_single"}
#: The package's own modules, and the libraries, that each folder must not import.
BARRED = {
    "_linalg": ({"_runtime", "_torch", "numpy", *LAUNCHES}, {"torch", "cuda"}),
    "_runtime": ({"_torch", "numpy", *LAUNCHES}, {"torch", "cuda"}),
    "_torch": ({"numpy", *LAUNCHES}, {"cuda"}),
    "language": ({"_linalg", "_runtime", "_torch", "numpy"}, {"cuda"}),
    "numpy": ({"_torch", *LAUNCHES}, {"cuda"}),
}


def imports_of(path):
    """Their full names, as lists. Those inside functions count too."""
    folder = list(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name.split(".") for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = folder[: len(folder) + 1 - node.level] if node.level else []
            module = node.module.split(".") if node.module else []
            yield from ([*start, *module, each.name] for each in node.names)


@pytest.mark.parametrize("folder", BARRED)
def test_a_folder_imports_only_what_is_below_it(folder):
    modules, libraries = BARRED[folder]
    found = [(path, name) for path in (PACKAGE / folder).rglob("*.py") for name in imports_of(path)]
    assert found
    for path, name in found:
        is_barred = name[1] in modules if name[0] == "tilewright" else name[0] in libraries
        assert not is_barred, f"{path} imports {'.'.join(name)}"


def own_imports_of(path):
    """The files of this package that it imports. A folder's own `__init__.py` does not count."""
    for name in imports_of(path):
        for length in (len(name), len(name) - 1):
            target = PACKAGE.parent.joinpath(*name[:length])
            found = [p for p in (target.with_suffix(".py"), target / "__init__.py") if p.is_file()]
            if name[0] == "tilewright" and (found or target.with_suffix(".pyi").is_file()):
                is_above = target in path.parents
                yield from () if is_above else found
                break


def test_no_files_import_each_other_in_a_circle():
    graph = {path: set(own_imports_of(path)) for path in PACKAGE.rglob("*.py")}
    assert PACKAGE / "numpy/_state.py" in graph[PACKAGE / "numpy/_array.py"]
    graphlib.TopologicalSorter(graph).prepare()
