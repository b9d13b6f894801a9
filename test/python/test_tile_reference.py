"""The generated page of the tile dialect. test_manual.py also runs each of its examples."""

import re

import pytest
from support import ROOT, run

PAGE = ROOT / "docs/tile-ops.md"
SECTIONS = dict(
    re.findall(r"^### `(tile\.\w+)`\n((?:(?!##).*\n)*)", PAGE.read_text(), re.MULTILINE)
)


@pytest.mark.parametrize("op", SECTIONS)
def test_an_example_shows_its_op_and_prints_as_it_parses(op):
    [example] = re.findall(r"```mlir\n(.*?)```", SECTIONS[op], re.DOTALL)
    printed = run("pto-opt", text=example).stdout
    assert re.search(rf"(?<![!#]){op}\b", printed)
    generic = run("pto-opt", "--mlir-print-op-generic", text=printed).stdout
    assert run("pto-opt", text=generic).stdout == printed
