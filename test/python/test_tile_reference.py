"""The generated page of the tile dialect. test_manual.py also runs each of its examples."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, run

PAGE = ROOT / "docs/tile-ops.md"
SECTIONS = dict(
    re.findall(r"^### `(tile\.\w+)`\n((?:(?!##).*\n)*)", PAGE.read_text(), re.MULTILINE)
)


def test_it_is_current(tmp_path):
    build = Path(shutil.which("pto-opt")).parents[1]
    build = build if (build / "build.ninja").exists() else ROOT / "build"
    run(sys.executable, ROOT / "scripts/tile_reference.py", build, tmp_path / "page.md")
    is_current = (tmp_path / "page.md").read_text() == PAGE.read_text()
    assert is_current, "docs/tile-ops.md is stale: run `make docs`"


@pytest.mark.parametrize("op", SECTIONS)
def test_an_example_shows_its_op_and_prints_as_it_parses(op):
    [example] = re.findall(r"```mlir\n(.*?)```", SECTIONS[op], re.DOTALL)
    printed = run("pto-opt", text=example).stdout
    assert re.search(rf"(?<![!#]){op}\b", printed)
    generic = run("pto-opt", "--mlir-print-op-generic", text=printed).stdout
    assert run("pto-opt", text=generic).stdout == printed
