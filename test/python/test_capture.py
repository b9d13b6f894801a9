"""Programs and launches among CUDA's streams, captures and forks."""

import contextlib
import gc
import inspect
import sys
import threading
import types
import weakref

import pytest
import tilewright as tw
from support import EXAMPLES, run

pytestmark = pytest.mark.gpu
torch = pytest.importorskip("torch")
ROWS, COLUMNS = 8192, 1024


@pytest.fixture
def scale():
    return tw.load(EXAMPLES / "scale_rows.pto")


def scaled(x):
    return x / x.abs().amax(1, keepdim=True)


def two_steps(scale, x, y, **settings):
    """It has a workspace."""
    with tw.settings(fusion=False, **settings), tw.Program() as program:
        between = tw.empty((ROWS, COLUMNS), torch.float32)
        scale[ROWS // 8](x, between, ROWS, COLUMNS)
        scale[ROWS // 8](between, y, ROWS, COLUMNS)
    return program


def tensors(count):
    return [torch.randn(ROWS, COLUMNS, device="cuda") for _ in range(count)]


def clear_finished_frames():
    """For its backtraces, compute-sanitizer keeps every frame that called CUDA, with its locals."""
    for frame in (each for each in gc.get_objects() if type(each) is types.FrameType):
        module = frame.f_globals.get("__name__", "")
        is_suspect = module.startswith(("tilewright", "torch.cuda", __name__))
        if is_suspect and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            # One that is running refuses.
            with contextlib.suppress(RuntimeError):
                frame.clear()


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_programs_memory_lasts_as_long_as_a_graph_that_captured_it(scale, is_warm):
    x, y = tensors(2)
    want, program = scaled(x), two_steps(scale, x, y, autotune=True)
    if is_warm:
        program()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        program()
    released = threading.Event()
    weakref.finalize(program._launches[0], released.set)
    del program, x
    clear_finished_frames()
    gc.collect()
    others = [torch.full_like(y, 7.0) for _ in range(4)]
    y.zero_()
    graph.replay()
    torch.testing.assert_close(y, want)
    assert all((each == 7).all() for each in others) and not released.is_set()
    del graph
    clear_finished_frames()
    assert released.wait(30)


def test_a_program_is_dropped_during_a_capture(scale):
    x, y = tensors(2)
    program, released = two_steps(scale, x, y), threading.Event()
    program()
    weakref.finalize(program._launches[0], released.set)
    clear_finished_frames()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y.copy_(x)
        del program
        assert released.wait(30)
        y.neg_()
    graph.replay()
    assert torch.equal(y, -x)


def test_a_program_is_dropped_while_its_work_is_queued(scale):
    x, y = tensors(2)
    want, program = scaled(x), two_steps(scale, x, y)
    program()
    y.zero_()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        stream.wait_stream(torch.cuda.default_stream())
        torch.cuda._sleep(500_000_000)
        program()
    del program, x
    others = [torch.full_like(y, 7.0) for _ in range(4)]
    torch.cuda.synchronize()
    torch.testing.assert_close(y, want)
    assert all((each == 7).all() for each in others)


def test_a_kernel_is_first_launched_during_a_capture(scale):
    x, y = tensors(2)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        scale[3](x, y, 24, COLUMNS)
    graph.replay()
    torch.testing.assert_close(y[:24], scaled(x[:24]))


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_dlpack_producer_is_told_the_stream_of_each_run(scale, is_recorded):
    x, y, fresh = tensors(3)

    class Producer:
        __dlpack_device__ = x.__dlpack_device__

        def __dlpack__(self, *, stream, **_):
            if stream != 1:
                torch.cuda.ExternalStream(stream).wait_stream(torch.cuda.default_stream())
            return torch.utils.dlpack.to_dlpack(x)

    def launch():
        scale[ROWS // 8](Producer(), y, ROWS, COLUMNS)

    call = two_steps(scale, Producer(), y) if is_recorded else launch
    call()
    torch.cuda._sleep(500_000_000)
    x.copy_(fresh)
    with torch.cuda.stream(torch.cuda.Stream()):
        call()
    torch.cuda.synchronize()
    torch.testing.assert_close(y, scaled(fresh))


def test_after_a_fork_arrays_use_the_cpu():
    program = """
import os, numpy as np, tilewright as tw, tilewright.numpy as tnp
stored = tnp.ones(1 << 20) * 2
tnp.evaluate(stored)
pending = tnp.asarray(np.ones(1 << 20)) + 2
if os.fork() == 0:
    fresh = tnp.ones(1 << 20) * 4
    print(stored.device, fresh.device, float(fresh.mean()), float(pending.mean()))
    try:
        float(stored.mean())
    except tw.Error as error:
        print(error, flush=True)
    del stored
    os._exit(0)
os.wait()
print(float(stored.mean()))
"""
    result = run(sys.executable, "-W", "ignore", "-c", program)
    first, reason, parents = result.stdout.splitlines()
    assert (first, parents, result.stderr) == ("cuda:0 cpu 4.0 3.0", "2.0", "")
    assert "forked after CUDA had started" in reason
