import copy
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import tilewright as tw
import tilewright.numpy as tnp
from programs import H100, plan_of, sources
from support import EXAMPLES, launch, load_text, run
from tilewright import _capsules, _single, _strides
from tilewright._launch import Launch


@pytest.fixture(autouse=True)
def default_settings(monkeypatch):
    monkeypatch.delenv("TILEWRIGHT_CPU_EXECUTOR")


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


def test_a_tensor_whose_strides_contradict_the_views_is_refused(scale):
    x, y, _ = matrices(16, 16)
    wide = np.zeros((16, 32), np.float32)
    for arguments in [(x.T, y), (x, y.T), (x, wide[:, :16]), (wide[:, ::2], y)]:
        with pytest.raises(ValueError, match=r"strides .* views it with shape \(16, 16\)"):
            scale[2](*arguments, 16, 16)
    with pytest.raises(ValueError, match="views it"), tw.Program():
        scale[2](x, tw.empty((16, 32), np.float32)[:, :16], 16, 16)
    assert np.isnan(y).all() and not wide.any()


@pytest.mark.parametrize(
    ("tensor", "view", "is_held"),
    [
        (((8, 4), (16, 1)), (0, (8, 4), (16, 1)), True),
        (((8, 4), (16, 1)), (0, (4, 8), (1, 16)), True),
        (((8, 4), (16, 1)), (33, (2, 3, 3), (48, 16, 1)), True),
        (((8, 4), (16, 1)), (33, (2, 4), (16, 1)), False),
        (((8, 4), (16, 1)), (4, (), ()), False),
        (((2, 4, 4), (64, 16, 1)), (0, (8, 4), (16, 1)), True),
        (((4, 4), (1, 4)), (0, (4, 4), (1, 4)), True),
        (((4, 4), (1, 4)), (0, (4, 4), (4, 1)), False),
        (((4, 4), (1, 4)), (4, (4,), (1,)), False),
        (((4, 4, 8), (8, 32, 1)), (8, (4, 8), (32, 1)), True),
        (((4, 4, 8), (8, 32, 1)), (32, (4, 8), (8, 1)), False),
    ],
)
def test_which_views_a_strided_tensor_holds(tensor, view, is_held):
    assert _strides.holds(_strides.runs_of(*tensor), *view) == is_held


PICK = """
func.func private @pick(%from: !pto.ptr<f32>, %at: index) -> f32 {
  %value = pto.load_scalar %from[%at] : !pto.ptr<f32> -> f32
  return %value : f32
}
func.func @copy_one(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %at: index) {
  %c0 = arith.constant 0 : index
  %value = func.call @pick(%x, %at) : (!pto.ptr<f32>, index) -> f32
  pto.store_scalar %value, %y[%c0] : !pto.ptr<f32>, f32
  return
}"""


def test_a_callees_accesses_are_checked_too(tmp_path):
    copy_one = load_text(PICK, tmp_path)
    x, y = np.arange(8, dtype=np.float32), np.zeros(1, np.float32)
    copy_one[1](x, y, 7)
    assert y[0] == 7
    with pytest.raises(ValueError, match="too small"):
        copy_one[1](x, y, 8)
    with pytest.raises(ValueError, match="from element 1"):
        copy_one[1](x[::2], y, 1)


def test_autograd_learns_of_each_write(scale, device):
    torch = pytest.importorskip("torch")
    x, y = (torch.ones(20, 100, device=device.replace("tile", "cpu")) for _ in range(2))
    weights, program = torch.ones_like(x, requires_grad=True), record(scale, x, y)
    for write in (lambda: scale[3](x, y, 20, 100), program, program):
        of_input, of_output = (weights * x).sum(), (weights * y).sum()
        write()
        of_input.backward()
        with pytest.raises(RuntimeError, match="inplace"):
            of_output.backward()


def test_tensors_whose_memory_is_not_their_elements_are_refused(scale):
    torch = pytest.importorskip("torch")
    x, y = torch.ones(20, 100), torch.ones(20, 100)
    for odd in (x._neg_view(), x.to_sparse()):
        with pytest.raises(ValueError, match="does not hold its elements"):
            scale[3](odd, y, 20, 100)
    program = record(scale, x, y)
    x.resize_(2000, 1000)
    with pytest.raises(ValueError, match="resized"):
        program()


class Producer:
    """Lends an array, and lets `relabel` change the capsule."""

    def __init__(self, array, relabel=lambda tensor, managed: None):
        self._array, self._relabel = array, relabel
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, **options):
        capsule = self._array.__dlpack__(**options)
        self._relabel(*_capsules.contents(capsule))
        return capsule


def test_dlpacks_version_flags_and_offset_are_read(scale):
    def shift(tensor, _):
        tensor.data, tensor.byte_offset = tensor.data - 64, 64

    x, y, want = matrices()
    x.flags.writeable = False
    scale[3](Producer(x, shift), Producer(y), 20, 100)
    np.testing.assert_allclose(y, want, rtol=1e-6)
    for output, message in [
        (Producer(x), "read-only"),
        (Producer(y, lambda _, managed: setattr(managed, "major", 2)), "DLPack 2"),
        (Producer(y, lambda _, managed: setattr(managed, "flags", 2)), "without a copy"),
    ]:
        with pytest.raises(ValueError, match=message):
            scale[3](x, output, 20, 100)


def test_a_producer_from_before_dlpack_1(scale):
    class Old(Producer):
        def __dlpack__(self, stream=None):
            return self._array.__dlpack__()

    x, y, want = matrices()
    scale[3](Old(x), Old(y), 20, 100)
    np.testing.assert_allclose(y, want, rtol=1e-6)


def test_a_kernel_can_be_copied_and_pickled(tmp_path):
    kernel = load_text((EXAMPLES / "scale_rows.pto").read_text(), tmp_path)
    pickled = pickle.dumps(kernel)
    (tmp_path / "kernel.pto").unlink()
    for twin in (copy.copy(kernel), copy.deepcopy([kernel])[0], pickle.loads(pickled)):
        x, y, want = matrices()
        twin[3](x, y, 20, 100)
        np.testing.assert_allclose(y, want, rtol=1e-6)


COUNT_UP = """
!tile = !pto.tile_buf<vec, 8x64xf32>
!view = !pto.tensor_view<?x?xf32>
!window = !pto.partition_tensor_view<?x?xf32>
func.func @count_up(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %unused: !pto.ptr<f32>, %times: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %one = arith.constant 1.0 : f32
  %xs = pto.make_tensor_view %x, shape = [%c8, %c64], strides = [%c64, %c1] : !view
  %ys = pto.make_tensor_view %y, shape = [%c8, %c64], strides = [%c64, %c1] : !view
  %from = pto.partition_view %xs, offsets = [%c0, %c0], sizes = [%c8, %c64] : !view -> !window
  %to = pto.partition_view %ys, offsets = [%c0, %c0], sizes = [%c8, %c64] : !view -> !window
  scf.for %i = %c0 to %times step %c1 {
    %before = pto.alloc_tile : !tile
    %after = pto.alloc_tile : !tile
    pto.tload ins(%from : !window) outs(%before : !tile)
    pto.tadds ins(%before, %one : !tile, f32) outs(%after : !tile)
    pto.tstore ins(%after : !tile) outs(%to : !window)
  }
  return
}"""


def test_a_launchs_code_does_not_depend_on_the_launches_before_it(tmp_path):
    def code_of(launch):
        facts = _single.facts_of(launch, H100)
        return sources(_single.compile_single(launch.source, facts, "cuda:0", H100))

    x, y, z = (np.zeros(1024, np.float32) for _ in range(3))
    calls = [(x, y, y, 8), (x, x, z, 8), (x, y, z, 3), (x[1:], y, z, 0), (x, x[512:], z, 16)]
    codes = []
    for order in (calls, calls[::-1]):
        source = load_text(COUNT_UP, tmp_path)._source
        codes.append([code_of(Launch(source, 1, each)) for each in order])
    assert codes[0] == codes[1][::-1]
    assert codes[0][1] != codes[0][2]


@pytest.mark.gpu
def test_an_aliased_launch_after_another_overlap(tmp_path):
    import torch

    count_up = load_text(COUNT_UP, tmp_path)
    x, y, z = (torch.zeros(8, 64, device="cuda") for _ in range(3))
    count_up[1](x, y, y, 8)
    count_up[1](x, x, z, 8)
    assert (x == 8).all()


@pytest.mark.parametrize("uses_executor", [False, True])
def test_the_cpu_target_runs_unless_the_executor_is_asked_for(uses_executor):
    scale, (x, y, want) = tw.load(EXAMPLES / "scale_rows.pto"), matrices()
    with tw.settings(cpu_executor=uses_executor):
        scale[3](x, y, 20, 100)
    np.testing.assert_allclose(y, want, rtol=1e-6)
    assert bool(_single._runners.get(scale._source, {}).get("cpu")) != uses_executor


def test_the_cpu_target_keeps_the_executors_checks(scale):
    """The rows are longer than the kernel's tiles."""
    x, y, _ = matrices(8, 5000)
    messages = []
    for uses_executor in (False, True):
        with tw.settings(cpu_executor=uses_executor), pytest.raises(tw.Error) as caught:
            scale[1](x, y, 8, 5000)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


@pytest.mark.gpu
def test_a_repeated_launch_is_still_checked(scale):
    import torch

    x, y, want = (torch.from_numpy(each).cuda() for each in matrices())
    for _ in range(3):
        version, y = y._version, y.fill_(0)
        scale[3](x.clone(), y, 20, 100)
        torch.testing.assert_close(y, want)
        assert y._version == version + 2
    with pytest.raises(ValueError, match="too small"):
        scale[3](x, y[:10], 20, 100)
    with pytest.raises(TypeError, match="expected elements of float32"):
        scale[3](x, y.view(torch.int32), 20, 100)
    both = torch.cat([x, x])
    scale[1](both[:8], both[20:28], 8, 100)
    scale[1](both[:8], both[4:12], 8, 100)
    torch.testing.assert_close(both[4:12], want[:8])


ENDLESS = {
    "executor": "tw.load(sys.argv[1])[1](x := np.zeros(512, np.float32), x, x, 1 << 60)",
    "threads": "x = tnp.arange(1e7); float(tnp.sin(x[:, None] - x).sum())",
}


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_stops_work_on_the_cpu(name, tmp_path, monkeypatch):
    """Uninterrupted, either would run for days."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (path := tmp_path / "kernel.pto").write_text(COUNT_UP)
    program = f"""
import os, signal, sys, threading, numpy as np, tilewright as tw, tilewright.numpy as tnp
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    {ENDLESS[name]}
except KeyboardInterrupt:
    print("stopped", int(tnp.ones(1 << 20).sum()))
"""
    assert run(sys.executable, "-c", program, path).stdout == "stopped 1048576\n"
