"""Every real kernel can be lifted, planned, synchronised and run."""

import re

import pytest
from support import SHARED, plan, run, sampled
from sync_kernels import static_faults

pytestmark = pytest.mark.shared

KERNELS = sorted((SHARED / "corpus").rglob("*.pto"))
AUTOMATIC = sorted((SHARED / "corpus-level2").glob("a[35]/*.pto"))
#: One that runs only if pointers overlap does not count.
INNER_BARRIER = re.compile(r"^ {6,}pto.barrier <PIPE_ALL>(?!\s*} {pto.if_overlap)", re.MULTILINE)
LEVEL = "--pto-level=level3"
SMALLEST = ["--replan", "--plan-goal=size"]


def short_name(path):
    return f"{path.parent.name}/{path.stem}"


@pytest.mark.parametrize("path", sampled(KERNELS, 5), ids=short_name)
def test_kernel(path, tmp_path):
    given = plan(path, tmp_path, LEVEL)
    for name, space in plan(path, tmp_path, LEVEL, *SMALLEST).items():
        assert space["peak"] <= given[name]["peak"]
        assert space["optimal"]

    own_barriers = INNER_BARRIER.findall(run("ptoas", path, LEVEL, "--emit-pto-ir").stdout)
    digests = set()
    for planning in ([], ["--replan"], SMALLEST):
        flags = [path, LEVEL, "--enable-insert-sync", *planning]
        text = run("ptoas", *flags, "--emit-pto-ir").stdout
        assert static_faults(text) == ""
        # Only such a barrier keeps a5 from overwriting a row that it is broadcasting.
        if not ('"a5"' in text and "pto.tcolexpand" in text):
            assert len(INNER_BARRIER.findall(text)) == len(own_barriers)
        assert "AICORE void" in run("ptoas", *flags).stdout
        digests.add(run("pto-run", *flags, "--check-sync").stdout)
    assert len(digests) == 1


@pytest.mark.parametrize("path", sampled(AUTOMATIC, 5), ids=short_name)
def test_kernel_without_addresses(path):
    digests = set()
    for goal in ("speed", "size"):
        flags = [
            path,
            f"--pto-arch={path.parent.name}",
            "--enable-insert-sync",
            f"--plan-goal={goal}",
        ]
        assert static_faults(run("ptoas", *flags, "--emit-pto-ir").stdout) == ""
        assert "AICORE void" in run("ptoas", *flags).stdout
        digests.add(run("pto-run", *flags, "--check-sync").stdout)
    assert len(digests) == 1
