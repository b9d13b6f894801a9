"""Each shared case states its result on its first line."""

import itertools

import pytest
from support import SHARED, plan, run

pytestmark = pytest.mark.shared


@pytest.mark.parametrize(
    "path", sorted((SHARED / "cases" / "plan").glob("*.pto")), ids=lambda path: path.stem
)
def test_case(path, tmp_path):
    expected = path.read_text().splitlines()[0].removeprefix("// expect: ")
    result = run("ptoas", path, "--emit-pto-ir", check=False)
    if expected.startswith("error "):
        assert (result.returncode, result.stdout, result.stderr.count("error:")) == (1, "", 1)
        for text in expected.removeprefix("error ").split("|"):
            assert text in result.stderr.splitlines()[0]
        return
    assert (result.returncode, result.stderr) == (0, "")
    run("ptoas", "--pto-level=level3", "--emit-pto-ir", text=result.stdout)
    assert run("pto-run", path).stdout == run("pto-run", path, "--capacity=vec=9999872").stdout
    if expected == "fits without reuse":
        for space in plan(path, tmp_path).values():
            places = sorted((b["offset"], b["offset"] + b["size"]) for b in space["buffers"])
            assert all(low[1] <= high[0] for low, high in itertools.pairwise(places))
