"""The format's public test inputs, each with the flags of its row in verdicts.csv."""

import csv
import os
import re
from pathlib import Path

import pytest
from support import SHARED, run

FOLDER = SHARED / "conformance"


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


#: For each file that is refused, the offending op and words of the message.
FAULTS = {row["file"]: row for row in read(Path(__file__).with_name("conformance_faults.csv"))}
#: The same for files that upstream accepts, but the library cannot do right, on `arch` if given.
REFUSALS = {row["file"]: row for row in read(Path(__file__).with_name("conformance_refusals.csv"))}


def verdict_on(row):
    refusal = REFUSALS.get(row["file"])
    return "refuse" if refusal and refusal["arch"] in row["flags"] else row["ours"]


def rows(verdict):
    """With no shared material there is one row, so that the skip is reported."""
    if not FOLDER.is_dir():
        return [pytest.param("", [])]
    return [
        pytest.param(
            row["file"],
            [flag for flag in row["flags"].split() if flag != "--emit-pto-ir"],
            id=f"{row['file']} {row['flags']}",
        )
        for row in read(FOLDER / "verdicts.csv")
        if verdict_on(row) == verdict
    ]


pytestmark = pytest.mark.shared


@pytest.mark.parametrize(("name", "flags"), rows("accept"))
def test_accepted(name, flags):
    assert run("ptoas", FOLDER / name, *flags).stdout


@pytest.mark.parametrize(("name", "flags"), rows("refuse"))
def test_refused_at_the_offending_op(name, flags):
    result = run("ptoas", FOLDER / name, "-o", os.devnull, *flags, check=False)
    assert result.returncode == 1
    found = re.search(rf"{re.escape(name)}:(\d+):\d+: error: (.*)", result.stderr)
    assert found, result.stderr
    line = (FOLDER / name).read_text().splitlines()[int(found[1]) - 1]
    fault = FAULTS.get(name) or REFUSALS[name]
    assert fault["op"] in line
    assert fault["words"] in found[2]


@pytest.mark.parametrize(("name", "flags"), rows("accept"))
def test_planned_ir_round_trips(name, flags, tmp_path):
    planned, binary = tmp_path / "planned.pto", tmp_path / "planned.mlirbc"
    run("ptoas", FOLDER / name, *flags, "--emit-pto-ir", "-o", planned)
    run("pto-opt", planned, "--emit-bytecode", "-o", binary)
    # The parser gives `left` tiles a3's layout, until the target is resolved.
    texts = [run("pto-opt", path, "--pto-resolve-target").stdout for path in (planned, binary)]
    assert re.sub(r"%[\w.$-]+", "%", texts[0]) == re.sub(r"%[\w.$-]+", "%", texts[1])
