"""The GPU's synchronisation, run on the CPU under the race checker."""

import re

import numpy as np
import pytest
import tilewright as tw
from race_samples import SAMPLES, check_races, normal, sample
from support import LAYER, relative_error, run

ARCHES = ["sm_80", "sm_90"]
FINDING = r"error: '\S+' op (races|deadlocks|reads what was never written)"
every_sample = pytest.mark.parametrize(
    ("name", "arch"), [(name, arch) for name in SAMPLES for arch in ARCHES]
)


def without(text, line):
    lines = text.splitlines()
    return "\n".join(lines[:line] + lines[line + 1 :])


def planted_faults(text):
    """For each wait of the kernels that are launched: its line, and the options that drop it."""
    kernel, ring_waits, indent = "", 0, 0
    for number, line in enumerate(text.splitlines()):
        if start := re.match(r"( *)func\.func .*?@(\w+)", line):
            indent, kernel, ring_waits = len(start[1]), start[2], 0
        if kernel.endswith("_overlapping"):
            continue
        if re.search(r"tile\.(barrier|wait|mma_wait|pdl_wait)\b", line):
            yield line, {"text": without(text, number)}
        elif re.search(r"tile\.(take|fill) ", line):
            ring_waits += 1
            # Every slot starts empty, so a fill that is in no loop has nothing to wait for. Nor
            # need a graph's, whose parts may each take fewer steps than there are slots.
            is_once = line.startswith(" " * (indent + 4) + "tile.fill")
            is_once |= "tile.fill" in line and kernel.startswith("graph")
            if not is_once and "prefetch" not in line:
                yield line, {"skipped": {kernel: ring_waits - 1}}


def finding(case, **fault):
    """What the checker says of the first input with which it fails, or None."""
    for corner in [{}, *case.corners]:
        try:
            case.run(**fault, **corner)
        except tw.Error as error:
            return str(error)
    return None


@every_sample
def test_results_are_numpys(name, arch):
    got, want = sample(name, arch).run()
    assert relative_error(got, want) < (4e-3 if got.itemsize == 2 else 1e-5)


@every_sample
def test_every_wait_is_needed(name, arch):
    case = sample(name, arch)
    assert finding(case) is None
    findings = [(line, finding(case, **fault)) for line, fault in planted_faults(case.text)]
    assert findings
    assert [line for line, text in findings if not re.search(FINDING, text or "")] == []


def test_the_samples_have_every_kind_of_synchronisation():
    text = "".join(sample(name, arch).text for name in SAMPLES for arch in ARCHES)
    ops = "barrier wait arrive fill take release ping_pong pdl_wait mma mma_wait store_async"
    assert set(ops.split()) <= set(re.findall(r"tile\.(\w+)", text))


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("tile.release", r"(?s)'tile.take' op deadlocks: .*note: warp \d+ waits here.*tile.fill"),
        (
            "tile.ping_pong {pass}",
            r"(?s)'tile.ping_pong' op deadlocks: .*note: warp \d+ waits here",
        ),
    ],
)
def test_a_lost_signal_is_a_deadlock(op, message):
    case = sample("flash_attention", "sm_90")
    line = next(n for n, line in enumerate(case.text.splitlines()) if op in line)
    assert re.search(message, finding(case, text=without(case.text, line)))


def test_a_cluster_shares_its_rings():
    case = sample("paired_matmul", "sm_90")
    assert re.search(r"(?s)persistent = 2.*multicast", case.text)
    early = case.text.replace("pending = 1", "pending = 2")
    assert "releases a slot that a matmul may still be reading" in finding(case, text=early)


def test_a_wait_that_leaves_too_many_copies_pending():
    case = sample("matmul", "sm_80")
    text = re.sub(r"pending = (\d+)", lambda match: f"pending = {int(match[1]) + 1}", case.text)
    assert re.search(
        r"(?s)'tile.mma' op races: .* may still be in flight.*in 'tile.copy_async'",
        finding(case, text=text),
    )


@pytest.mark.parametrize("arch", ARCHES)
def test_buffers_that_are_planned_over_each_other(arch):
    case = sample("matmul", arch)
    assert re.search(FINDING, finding(case, text=re.sub(r" at \d+", " at 0", case.text)))


@pytest.mark.parametrize("arch", ARCHES)
def test_overlapping_pointers_need_the_second_kernel(arch):
    """Each step of the loop writes what the next one reads."""
    text, memory = sample("stream", arch).text, normal((8, 4096))
    want = memory.copy()
    for at in range(0, 3072, 256):
        want[:, at + 256 : at + 512] = want[:, at : at + 256] / 2 + 1
    arguments = [memory, memory.reshape(-1)[256:], 4096, 3072]
    check_races(text, "stream_overlapping", 1, *arguments)
    np.testing.assert_array_equal(memory, want)
    with pytest.raises(tw.Error, match=r"races: .* element \d+ of argument"):
        check_races(text, "stream", 1, *arguments)


@pytest.mark.parametrize("arch", ARCHES)
@pytest.mark.parametrize("name", ["input_norm", "project", "scores", "softmax", "swiglu", "weigh"])
def test_the_layers_kernels_agree_with_the_executor(name, arch, tmp_path):
    path = LAYER / "kernels" / f"{name}.pto"
    run("pto-run", path, f"--save={tmp_path / 'want'}")
    run("pto-run", path, f"--save={tmp_path / 'got'}", f"--pto-arch={arch}", "--check-sync")
    outputs = sorted((tmp_path / "want").iterdir())
    assert outputs
    for output in outputs:
        got, want = (
            np.load(each, mmap_mode="r") for each in (tmp_path / "got" / output.name, output)
        )
        differs = got.view(f"u{got.itemsize}") != want.view(f"u{got.itemsize}")
        kind = "bfloat16" if got.itemsize == 2 else got.dtype
        got, want = (each[differs].view(kind).astype(float) for each in (got, want))
        np.testing.assert_allclose(got, want, rtol=1e-2, atol=1e-4)


@pytest.mark.parametrize("arch", ARCHES)
def test_a_kernel_with_no_sums_gives_the_executors_bits(arch):
    path = LAYER / "kernels" / "rope_append.pto"
    digests = run("pto-run", path, f"--pto-arch={arch}", "--check-sync").stdout
    assert digests == run("pto-run", path).stdout
