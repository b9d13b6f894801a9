"""Launches of the CPU target on several threads."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tilewright as tw
from cpu_kernels import buffer
from tilewright import _core

WIDTH, BLOCKS = 256, 500
PTR, TILE = "!tile.ptr<f32>", f"tensor<1x{WIDTH}xf32>"
INDICES, FLAGS = (TILE.replace("f32", element) for element in ("index", "i1"))


def window(offset):
    return f"[{offset}] strides(%zero, %one) valid(%one, %width)"


def module(body):
    """In `body`, %t is this block's tile of %x."""
    text = f"""func.func @f(%x: {PTR}, %y: {PTR}, %scale: f32) {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %width = arith.constant {WIDTH} : index
      %block = tile.block_id
      %start = arith.muli %block, %width : index
      %t = tile.load %x{window("%start")} : {PTR}, {TILE}
      {body}
      return
    }}"""
    return _core.CpuModule(text, False)


SINE = f"""%s = tile.splat %scale : (f32) -> {TILE}
  %u = arith.mulf %t, %s : {TILE}
  %r = math.sin %u : {TILE}
  tile.store %r, %y{window("%start")} : {PTR}, {TILE}"""
SUM = f"tile.store %t, %y{window('%zero')} {{accumulate}} : {PTR}, {TILE}"
SCATTER = f"""%at = tile.iota 1 : {INDICES}
  %on = arith.constant dense<true> : {FLAGS}
  tile.store_each %y, %at, %on, %t ATTRIBUTES : {PTR}, {INDICES}, {FLAGS}, {TILE}"""
X = np.random.default_rng(0).normal(size=(BLOCKS, WIDTH)).astype(np.float32)


def launch(kernel, threads, x=X, scale=1.0):
    y = np.zeros_like(X)
    kernel.run("f", BLOCKS, threads, [buffer(x), buffer(y), scale])
    return y


@pytest.mark.parametrize(
    ("body", "want"),
    [
        (SINE, np.sin(X)),
        (SUM, X.cumsum(0)[-1:]),
        (SCATTER.replace("ATTRIBUTES", "{combiner = 0 : i32}"), X.cumsum(0)[-1:]),
        (SCATTER.replace("ATTRIBUTES", ""), X[-1:]),
    ],
    ids=["pointwise", "accumulate", "combine", "scatter"],
)
def test_the_result_is_the_same_on_any_number_of_threads(body, want):
    kernel = module(body)
    first, *others = (launch(kernel, threads) for threads in (1, 2, 5, 2**62))
    np.testing.assert_allclose(first[: len(want)], want, rtol=1e-6)
    assert all(other.tobytes() == first.tobytes() for other in others)


def test_a_tile_keeps_its_value_when_its_memory_is_written():
    body = f"""%u = arith.negf %t : {TILE}
      tile.store %u, %y{window("%start")} : {PTR}, {TILE}
      %r = arith.addf %t, %t : {TILE}
      tile.store %r, %y{window("%start")} : {PTR}, {TILE}"""
    x = X.copy()
    module(body).run("f", BLOCKS, 2, [buffer(x), buffer(x), 0])
    assert (x == 2 * X).all()


def test_an_integer_will_do_for_a_real():
    assert (launch(module(SINE), 1, scale=2) == launch(module(SINE), 1, scale=2.0)).all()


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_the_first_fault_is_the_one_reported(threads):
    kernel = module(SINE)
    for rows in range(0, BLOCKS, 13):
        with pytest.raises(tw.Error, match=rf"out of bounds.*\(in block {rows}\)"):
            launch(kernel, threads, X[:rows])


def test_a_fault_stops_the_launch():
    with pytest.raises(tw.Error, match=f"in block {BLOCKS}"):
        module(SINE).run("f", 2**63 - 1, 5, [buffer(X), buffer(y := X.copy()), 1])
    np.testing.assert_allclose(y, np.sin(X), rtol=1e-6)


def test_a_module_runs_for_several_callers_at_once():
    kernel = module(SINE)

    def call(scale):
        with pytest.raises(tw.Error, match=rf"in block {scale}\)"):
            launch(kernel, 2, X[:scale])
        return launch(kernel, 3, scale=scale)

    with ThreadPoolExecutor(4) as pool:
        for scale, got in enumerate(pool.map(call, range(24))):
            np.testing.assert_allclose(got, np.sin(X * scale), rtol=1e-6)


def test_a_forked_process_can_launch():
    script = """if True:
        import os
        from test_cpu_threads import SINE, launch, module
        kernel = module(SINE)
        want = launch(kernel, 5)
        if os.fork() == 0:
            raise SystemExit(not (launch(kernel, 5) == want).all())
        raise SystemExit(os.wait()[1] != 0)"""
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, check=True)


@pytest.mark.parametrize(
    ("blocks", "threads", "arguments", "message"),
    [
        (-1, 1, [(0, 0), (0, 0), 1], "cannot run -1 blocks on 1 threads"),
        (1, 0, [(0, 0), (0, 0), 1], "cannot run 1 blocks on 0 threads"),
        (1, 1, [(0, 0), 7, 1], "argument 1 of 'f' must be an address and a size"),
        (1, 1, [(0, 0), (0, 0), (0, 0)], "argument 2 of 'f' must be a number"),
        (1, 1, [(0, -4), (0, 0), 1], "out of bounds"),
    ],
)
def test_a_bad_launch_is_refused(blocks, threads, arguments, message):
    with pytest.raises(tw.Error, match=message):
        module(SINE).run("f", blocks, threads, arguments)
