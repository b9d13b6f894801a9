"""Every real kernel can be lifted, planned, synchronised and run."""

import pytest
from support import SHARED, plan, run
from sync_kernels import static_faults

pytestmark = pytest.mark.shared

KERNELS = sorted((SHARED / "corpus").rglob("*.pto"))
LEVEL = "--pto-level=level3"
SMALLEST = ["--replan", "--plan-goal=size"]


@pytest.mark.parametrize("path", KERNELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_kernel(path, tmp_path):
    given = plan(path, tmp_path, LEVEL)
    for name, space in plan(path, tmp_path, LEVEL, *SMALLEST).items():
        assert space["peak"] <= given[name]["peak"]
        assert space["optimal"]

    digests = set()
    for planning in ([], ["--replan"], SMALLEST):
        flags = [path, LEVEL, "--enable-insert-sync", *planning]
        assert static_faults(run("ptoas", *flags, "--emit-pto-ir").stdout) == ""
        assert "AICORE void" in run("ptoas", *flags).stdout
        digests.add(run("pto-run", *flags, "--check-sync").stdout)
    assert len(digests) == 1
