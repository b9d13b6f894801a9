import contextlib
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tilewright as tw
import tilewright.numpy as tnp
from support import run
from tilewright._cache import cached


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_an_entry_is_made_once_for_its_inputs():
    assert cached(["a", "b"], lambda: b"first") == b"first"
    assert cached(["a", "b"], lambda: b"second") == b"first"
    assert cached(["ab", ""], lambda: b"third") == b"third"


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + b"?"])
def test_a_damaged_entry_is_made_again(damage, folder):
    cached(["a"], lambda: b"contents")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cached(["a"], lambda: b"again") == b"again"
    assert cached(["a"], lambda: b"not again") == b"again"


def test_a_kill_while_writing_leaves_no_entry():
    script = (
        "import os, pathlib, tilewright._cache as cache\n"
        "def write(path, data): open(path, 'wb', 0).write(data[:40]); os.kill(os.getpid(), 9)\n"
        "pathlib.Path.write_bytes = write\n"
        "cache.cached(['a'], lambda: bytes(99))"
    )
    assert run(sys.executable, "-c", script, check=False).returncode == -signal.SIGKILL
    assert cached(["a"], lambda: b"whole") == b"whole"


def test_processes_can_share_it(folder):
    script = (
        "from tilewright._cache import cached\n"
        "for n in range(200): assert cached([str(n)], lambda: bytes(99 * n)) == bytes(99 * n)"
    )
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: run(sys.executable, "-c", script), range(4)))
    assert len(list(folder.iterdir())) == 200


@pytest.mark.parametrize("place", ["", os.devnull])
def test_it_works_with_no_place_to_write(place, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", place)
    assert [cached(["a"], lambda n=n: bytes([n])) for n in range(2)] == [b"\0", b"\1"]


WARM_START = """
import sys, torch
from tilewright import _core, _frameworks
from tilewright._torch import backend
_frameworks.offer_backend()
if sys.argv[2] == "warm":
    _core.compile = backend.Translation = None
def function(x, w):
    x[0] = 0
    return (x @ w).sin().i0().softmax(-1)[:, 0].sum()
compiled = torch.compile(function, backend="tilewright", dynamic=True)
w = torch.randn(8, 5, device=sys.argv[1], requires_grad=True)
for rows in (3, 9):
    x = torch.randn(rows, 8, device=w.device)
    losses = [f(x.clone(), w) for f in (compiled, function)]
    got, want = (torch.autograd.grad(loss, w, retain_graph=rows == 9) for loss in losses)
    torch.testing.assert_close(got, want)
"""


@pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_second_process_neither_traces_nor_compiles(place, tmp_path, monkeypatch):
    pytest.importorskip("torch", "2.11")
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "traces"))
    for start in ("cold", "warm"):
        assert run(sys.executable, "-c", WARM_START, place, start).returncode == 0


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Runs a function as a new process would, and says whether its trace was found."""
    torch = pytest.importorskip("torch", "2.11")
    from tilewright._torch.backend import backend

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "traces"))

    def check(function, make_arguments, **keywords):
        torch._dynamo.reset_code_caches()
        counts = torch._dynamo.utils.counters["aot_autograd"]
        before, ours, theirs = counts["autograd_cache_hit"], make_arguments(), make_arguments()
        got = torch.compile(function, backend=backend, dynamic=False, **keywords)(*ours)
        torch.testing.assert_close((got, ours), (function(*theirs), theirs))
        return counts["autograd_cache_hit"] > before

    return check


def test_a_trace_is_found_only_in_the_state_that_it_was_made_in(fresh):
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    def function(x):
        return x @ x, torch.ones(2) / 3

    @contextlib.contextmanager
    def doubles():
        torch.set_default_dtype(torch.float64)
        try:
            yield
        finally:
            torch.set_default_dtype(torch.float32)

    states = [
        contextlib.nullcontext,
        lambda: torch.autocast("cpu", torch.bfloat16),
        lambda: torch.autocast("cpu", torch.float16),
        doubles,
        lambda: sdpa_kernel(SDPBackend.MATH),
        lambda: tw.settings(fusion=False),
    ]
    for is_warm in (False, True):
        for state in states:
            with state():
                assert fresh(function, lambda: [torch.eye(3, dtype=torch.float32)]) == is_warm


def test_a_trace_is_found_only_for_inputs_that_share_memory_alike(fresh):
    import torch

    def function(x, y):
        return x.add_(1) * y

    def views(start):
        base = torch.arange(9.0)
        return base[:4], base[start : start + 4]

    for make in (lambda: (torch.ones(4), torch.ones(4)), lambda: views(1), lambda: views(2)):
        assert not fresh(function, make)


def test_every_stage_can_be_dumped(tmp_path):
    x = np.arange(70.0)
    with tw.settings(dump_dir=tmp_path / "dump", max_eager_volume=0, min_gpu_chunk=1 << 30):
        np.testing.assert_array_equal(tnp.asarray(x) * 2 + 1, x * 2 + 1)
    (folder,) = (tmp_path / "dump").iterdir()
    stages = {path.name: path.read_text() for path in folder.rglob("*.mlir")}
    assert "linalg.generic" in stages["input.mlir"]
    assert any("plan-workspace" in name and "tile.launch" in text for name, text in stages.items())
    assert "tile.launch" in run("pto-opt", folder / "input.mlir", "--pto-graph-pipeline").stdout
