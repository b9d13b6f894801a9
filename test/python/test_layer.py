"""One Qwen3-32B decode layer, in our form and in PyPTO's."""

import pytest
import tilewright as tw
from programs import STAND_IN, interpret_plan, names, plan_of, sources
from support import LAYER, SHARED, import_layer, nvcc_complaints, run

OURS = sorted((LAYER / "kernels").glob("*.pto"))
PYPTO = sorted((SHARED / "corpus" / "Qwen3DecodeA3").glob("*.pto"))
GRIDS = [
    "input_norm",
    "project, project, project",
    "rope_append",
    "scores+softmax+weigh",
    "out_project",
    "post_norm",
    "project+project+swiglu",
    "down_project",
]


@pytest.fixture(scope="module")
def reference():
    pytest.importorskip("torch")
    return import_layer("reference")


@pytest.fixture(scope="module")
def on_cpu(reference):
    inputs = reference.make_inputs(reference.LENGTHS["ragged"], "cpu")
    return inputs, reference.expected(inputs)


def record_layer(launch_layer, paths, inputs):
    with tw.Program() as layer:
        launch_layer({path.stem: tw.load(path) for path in paths}, inputs, tw.empty)
    return layer


def run_layer(launch_layer, paths, inputs):
    inputs.out.fill_(float("nan"))
    layer = record_layer(launch_layer, paths, inputs)
    layer()
    return layer


def test_our_form_on_the_cpu(reference, on_cpu):
    inputs, want = on_cpu
    run_layer(reference.launch_layer, OURS, inputs)
    assert reference.error(inputs.out, want) < reference.TOLERANCE


@pytest.mark.shared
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


@pytest.fixture(scope="module")
def layer(reference, on_cpu):
    return record_layer(reference.launch_layer, OURS, on_cpu[0])


def test_our_form_has_eight_grids(layer):
    assert names(plan_of(layer)) == GRIDS


def test_our_form_fused_and_split_on_the_interpreter(reference, on_cpu, layer):
    inputs, want = on_cpu
    inputs.out.fill_(float("nan"))
    interpret_plan(plan_of(layer, STAND_IN))
    assert reference.error(inputs.out, want) < reference.TOLERANCE


@pytest.mark.nvcc
@pytest.mark.parametrize("name", GRIDS)
def test_no_grid_spills(name, layer, tmp_path):
    source = sources(plan_of(layer))[GRIDS.index(name)]
    assert nvcc_complaints(source, tmp_path) == []


@pytest.mark.nvcc
@pytest.mark.parametrize("path", OURS, ids=lambda path: path.stem)
def test_no_kernel_spills(path, tmp_path):
    assert nvcc_complaints(run("ptoas", path, "--pto-arch=sm_90").stdout, tmp_path) == []
