"""One Qwen3-32B decode layer, in our form and in PyPTO's."""

import re

import pytest
import tilewright as tw
from support import SHARED, import_layer, run
from tilewright import _core

pytestmark = pytest.mark.shared

OURS = sorted((SHARED / "qwen3-decode" / "kernels").glob("*.pto"))
PYPTO = sorted((SHARED / "corpus" / "Qwen3DecodeA3").glob("*.pto"))


@pytest.fixture(scope="module")
def reference():
    pytest.importorskip("torch")
    return import_layer("reference")


@pytest.fixture(scope="module")
def on_cpu(reference):
    inputs = reference.make_inputs(reference.LENGTHS["ragged"], "cpu")
    return inputs, reference.expected(inputs)


def run_layer(launch_layer, paths, inputs):
    inputs.out.fill_(float("nan"))
    with tw.Program() as layer:
        launch_layer({path.stem: tw.load(path) for path in paths}, inputs, tw.empty)
    layer()
    return layer


def test_our_form_on_the_cpu(reference, on_cpu):
    inputs, want = on_cpu
    run_layer(reference.launch_layer, OURS, inputs)
    assert reference.error(inputs.out, want) < reference.TOLERANCE


def test_pypto_form_on_the_cpu_as_given_and_replanned(reference, on_cpu, tmp_path):
    inputs, want = on_cpu
    launch_layer = import_layer("pypto_launches").launch_layer
    run_layer(launch_layer, PYPTO, inputs)
    assert reference.error(inputs.out, want) < reference.TOLERANCE
    given = [tensor.clone() for tensor in (inputs.out, inputs.k_cache, inputs.v_cache)]

    flags = ["--pto-level=level3", "--replan", "--plan-goal=size", "--emit-pto-ir"]
    for path in PYPTO:
        run("ptoas", path, *flags, "-o", tmp_path / path.name)
    run_layer(launch_layer, [tmp_path / path.name for path in PYPTO], inputs)
    for before, after in zip(given, (inputs.out, inputs.k_cache, inputs.v_cache), strict=True):
        assert before.equal(after)


@pytest.mark.gpu
@pytest.mark.parametrize("lengths", ["full", "ragged"])
def test_our_form_on_the_gpu(reference, lengths):
    inputs = reference.make_inputs(reference.LENGTHS[lengths], "cuda")
    want = reference.expected(inputs)
    layer = run_layer(reference.launch_layer, OURS, inputs)
    assert reference.error(inputs.out, want) < reference.TOLERANCE
    first = inputs.out.clone()
    layer()
    assert inputs.out.equal(first)


@pytest.mark.nvcc
@pytest.mark.parametrize("path", OURS, ids=lambda path: path.stem)
@pytest.mark.parametrize("split_for", [None, 32, 128])
def test_no_kernel_spills(path, split_for, tmp_path):
    source = tmp_path / "kernel.cu"
    run("ptoas", path, "--pto-arch=sm_90", "-o", source)
    if split_for:
        source.write_text(_core.Source(str(path)).emit_cuda("sm_90", 227 * 1024, split_for, 132)[0])
    flags = ["-gencode=arch=compute_90a,code=sm_90a", "-cubin", "-Xptxas=-v"]
    log = run("nvcc", *flags, source, "-o", tmp_path / "kernel.cubin").stderr
    assert re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", log) == ["0"] * 3
