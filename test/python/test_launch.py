import os
from pathlib import Path

import numpy as np
import pytest
import tilewright as tw
import tilewright.numpy as tnp
from programs import plan_of
from support import EXAMPLES, launch, load_text
from tilewright._launch import Launch


@pytest.fixture(scope="module")
def scale():
    return tw.load(EXAMPLES / "scale_rows.pto")


def matrices(rows=20, cols=100):
    x = np.random.default_rng(0).standard_normal((rows, cols)).astype(np.float32)
    return x, np.full_like(x, np.nan), x / abs(x).max(1, keepdims=True)


def test_a_launch_can_work_in_place(scale, device):
    x, _, want = matrices()
    if device == "cuda":
        x = pytest.importorskip("torch").from_numpy(x).cuda()
    scale[3](x, x, 20, 100)
    np.testing.assert_allclose(x.tolist(), want, rtol=1e-6)


def test_a_launch_whose_output_overlaps_its_input_is_not_split(scale, device):
    """Each row lands on the next, which another part of the block would still have to read."""
    x = np.random.default_rng(0).standard_normal((9, 1024), np.float32)
    want = x[:8] / abs(x[:8]).max(axis=1, keepdims=True)
    assert Launch(scale._source, 1, [x[:8], x[1:], 8, 1024]).has_aliases()
    assert not Launch(scale._source, 1, [x[:8], want, 8, 1024]).has_aliases()
    if device == "cuda":
        x = pytest.importorskip("torch").from_numpy(x).cuda()
    scale[1](x[:8], x[1:], 8, 1024)
    np.testing.assert_allclose(x[1:].tolist(), want, rtol=1e-6)


def test_no_blocks_do_nothing(scale, device):
    x, y, _ = matrices()
    launch(scale, 0, device, x, y, 20, 100)
    assert np.isnan(y).all()


def test_anything_with_dlpack_is_a_tensor(scale):
    class Foreign:
        def __init__(self, array):
            self.__dlpack__ = array.__dlpack__

    x, y, want = matrices()
    scale[3](Foreign(x), Foreign(y), 20, 100)
    np.testing.assert_allclose(y, want, rtol=1e-6)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda x, y: (x, y, 20), TypeError, "takes 4 arguments, but 3"),
        (lambda x, y: (x.astype(float), y, 20, 100), TypeError, "'x'.*float32.*float64"),
        (lambda x, y: ([1.0], y, 20, 100), TypeError, "expected a tensor, but got list"),
        (lambda x, y: (x, y, 20.0, 100), TypeError, "'rows'.*expected an integer"),
        (lambda x, y: (x, y, 2**63, 100), ValueError, "does not fit in int64"),
        (lambda x, y: (x[:19], y, 20, 100), ValueError, "'x'.* too small.* 2000 .* 1900"),
        (lambda x, y: (x, y, 21, 100), ValueError, "too small"),
        (lambda x, y: (x[::-1], y, 20, 100), ValueError, "negative stride"),
        (lambda x, y: (x, np.broadcast_to(y, y.shape), 20, 100), ValueError, "read-only"),
    ],
)
def test_a_bad_argument_raises_before_anything_runs(scale, change, error, message):
    x, y, _ = matrices()
    with pytest.raises(error, match=message):
        scale[3](*change(x, y))
    with pytest.raises(error, match=message), tw.Program():
        scale[3](*change(x, y))
    assert np.isnan(y).all()


def test_blocks_must_be_a_count(scale):
    with pytest.raises(ValueError, match="blocks must be from 0"):
        scale[-1](*matrices()[:2], 20, 100)


def test_a_fault_on_the_cpu_gives_its_place(scale):
    x, y, _ = matrices(8, 2000)
    with pytest.raises(tw.Error, match=r"scale_rows.pto:\d+:\d+: error: 'pto.tload' op is out of"):
        scale[1](x, y, 8, 2000)


def test_load_reports_bad_files(tmp_path):
    with pytest.raises(FileNotFoundError):
        tw.load(tmp_path / "absent.pto")
    with pytest.raises(tw.Error, match=r"kernel.pto:2:1: error: .*pto.nonsense"):
        load_text("func.func @f() {\npto.nonsense\n}", tmp_path)
    with pytest.raises(tw.Error, match="expected one kernel"):
        load_text("", tmp_path)


@pytest.mark.gpu
def test_tensors_must_share_a_device(scale):
    import torch

    x, y, _ = matrices()
    with pytest.raises(ValueError, match=r"'y'.* is on device cuda:0, but .*'x'.* is on cpu"):
        scale[3](x, torch.from_numpy(y).cuda(), 20, 100)


def record(scale, x, y):
    """Scales each half on its own, and then the whole again."""
    with tw.Program() as program:
        middle = tw.empty((20, 100), "float32")
        scale[2](x[:12], middle[:12], 12, 100)
        scale[1](x[12:], middle[12:, ...], 8, 100)
        scale[3](middle, y, 20, 100)
    return program


def test_a_program_runs_only_when_called_and_sees_new_data(scale, device):
    x, y, want = matrices()
    if device == "cuda":
        x, y = (pytest.importorskip("torch").from_numpy(each).cuda() for each in (x, y))
    program = record(scale, x, y)
    assert np.isnan(y.tolist()).all()
    for sign in (1, -1):
        program()
        np.testing.assert_allclose(y.tolist(), sign * want, rtol=2e-6)
        x *= -1


def test_only_launches_that_share_written_memory_are_ordered(scale):
    plan = plan_of(record(scale, *matrices()[:2]), fuse=False)
    assert [sorted(grid.after) for grid in plan.grids] == [[], [], [0, 1]]


@pytest.mark.gpu
def test_a_program_can_be_captured_in_a_larger_graph(scale):
    import torch

    x, y, want = (torch.from_numpy(each).cuda() for each in matrices())
    program = record(scale, x, y)
    program()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        x.neg_()
        program()
        y.mul_(2)
    graph.replay()
    torch.testing.assert_close(y, -2 * want)


def test_temporaries_stay_in_their_program(scale):
    x, y, _ = matrices()
    with pytest.raises(RuntimeError, match="only inside"):
        tw.empty(4, np.float32)
    with tw.Program():
        temporary = tw.empty((20, 100), np.float32)
        assert temporary[3, 10:50:2].shape == (20,)
        with pytest.raises(IndexError):
            temporary[20]
        with pytest.raises(ValueError, match="too small"):
            scale[3](x, temporary[1:], 20, 100)
    with pytest.raises(ValueError, match="outside its program"):
        scale[3](temporary, y, 20, 100)
    with pytest.raises(ValueError, match="outside its program"), tw.Program():
        scale[3](temporary, y, 20, 100)


def test_a_program_whose_recording_failed_does_not_run(scale):
    with pytest.raises(TypeError), tw.Program() as program:
        scale[1]()
    with pytest.raises(RuntimeError, match="only after"):
        program()


@pytest.mark.parametrize("kind", [str, Path])
@pytest.mark.parametrize("name", ["a b/é.pto", os.fsdecode(b"\xff/\xe9.pto"), "-"], ids=ascii)
def test_a_kernel_may_have_any_path(name, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes((EXAMPLES / "scale_rows.pto").read_bytes())
    x, y, want = matrices()
    tw.load(kind(name))[3](x, y, 20, 100)
    np.testing.assert_allclose(y, want, rtol=1e-6)
    Path(name).write_text("\nnonsense")
    with pytest.raises(tw.Error, match=f"{name[-4:]}:2:1: error"):
        tw.load(kind(name))


def test_a_program_holds_memory_that_came_through_dlpack(scale):
    x, y, want = matrices()
    lent = tnp.array(x)
    with tw.Program() as program:
        scale[3](lent, y, 20, 100)
    # The array moves to new memory, and the old must not be free for these to take.
    lent[0] = 0
    others = [np.full_like(x, 7) for _ in range(8)]
    program()
    np.testing.assert_allclose(y, want, rtol=1e-6)
    assert all((each == 7).all() for each in others)


def test_a_tensor_that_can_only_export_a_copy_is_refused(scale):
    x, y, _ = matrices()
    with pytest.raises(ValueError, match=r"argument 1.*without a copy"):
        scale[3](x, tnp.array(y)[::-1], 20, 100)
