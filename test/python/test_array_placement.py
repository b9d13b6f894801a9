"""Where each operation runs, just below, at and just above every setting."""

import numpy as np
import pytest
import tilewright as tw
import tilewright.numpy as tnp
from arrays import assert_same, describe, make
from tilewright import _core, _placement
from tilewright._compiler import Grid
from tilewright._placement import Machine
from tilewright._runtime import dispatch
from tilewright._settings import Limits

LIMITS = Limits(max_eager_volume=10, min_cpu_chunk=100, min_gpu_chunk=1000)
NO_GPU, ONE_GPU, FOUR_GPUS = (Machine(8, gpus, local_rank=2) for gpus in (0, 1, 4))
MACHINES = {NO_GPU: None, ONE_GPU: "cuda:0", FOUR_GPUS: "cuda:2"}
#: By volume: the threads, or 0 for NumPy. From 1000 on, a GPU takes over if there is one.
THREADS = {0: 0, 9: 0, 10: 0, 11: 1, 99: 1, 100: 1, 101: 1, 199: 1, 200: 2, 201: 2, 799: 7, 800: 8}
THREADS |= dict.fromkeys((801, 999, 1000, 1001, 2000), 8)


def expected(volume, machine):
    if not THREADS[volume]:
        return "numpy", "max_eager_volume", 1, 1
    if machine.gpus and volume >= 1000:
        return MACHINES[machine], "min_gpu_chunk", 1, 1
    return "cpu", "min_cpu_chunk", THREADS[volume], 1


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("volume", THREADS)
def test_the_work_runs_where_the_settings_say(volume, machine, monkeypatch):
    driver, a, results, launches = describe(monkeypatch, machine), make(volume), [], []

    def watch(function, executable, host):
        def note(core, actions, *rest):
            steps = zip(executable.steps, actions, strict=True)
            launches.extend(action for step, action in steps if isinstance(step, Grid))
            return runner(core, actions, *rest)

        with monkeypatch.context() as inner:
            inner.setattr(_core, "Runner", note)
            return make_runner(function, executable, host)

    runner, make_runner = _core.Runner, dispatch.make_runner
    monkeypatch.setattr(dispatch, "make_runner", watch)
    with tw.settings(**LIMITS._asdict()):
        (step,) = tw.explain(lambda x: results.append(x * 3) or results, tnp.asarray(a)).segments
        results.append(tnp.asarray(a) * 3)
    for result in results:
        assert_same(result, a * 3)
    where, setting, threads, _ = want = expected(volume, machine)
    assert _placement.choose(volume, LIMITS, machine) == want
    assert (step.where, step.setting, step.threads, step.ranks) == want
    assert f"{setting} ({getattr(LIMITS, setting):,})" in step.reason
    assert launches == ([] if where == "numpy" else [threads] * 2)
    assert bool(driver and driver.calls) == where.startswith("cuda")


@pytest.mark.parametrize(
    ("volume", "gpus", "want"),
    [
        (10, 0, ("numpy", 1, 1)),
        (199, 0, ("cpu", 1, 1)),
        (200, 0, ("cpu", 1, 2)),
        (201, 0, ("cpu", 1, 2)),
        (300, 0, ("cpu", 1, 3)),
        (599, 0, ("cpu", 1, 3)),
        (600, 0, ("cpu", 2, 3)),
        (999, 3, ("cpu", 3, 3)),
        (1000, 3, ("cuda:1", 1, 1)),
        (1999, 3, ("cuda:1", 1, 1)),
        (2000, 3, ("cuda:1", 1, 2)),
        (2001, 1, ("cuda:0", 1, 2)),
        (9000, 3, ("cuda:1", 1, 3)),
    ],
)
def test_ranks_each_get_a_full_chunk(volume, gpus, want):
    site = _placement.choose(volume, LIMITS, Machine(4, gpus, ranks=3, local_rank=1))
    assert (site.place, site.threads, site.ranks) == want


@pytest.mark.parametrize("volume", [0, 1])
def test_zero_turns_eager_execution_off(volume):
    assert _placement.choose(volume, LIMITS._replace(max_eager_volume=0), NO_GPU).place == "cpu"


def test_the_eager_limit_comes_before_the_gpu():
    limits = Limits(max_eager_volume=50, min_cpu_chunk=0, min_gpu_chunk=0)
    assert [_placement.choose(n, limits, ONE_GPU).place for n in (50, 51)] == ["numpy", "cuda:0"]


def test_each_operation_is_placed_and_fusion_follows_the_copies(monkeypatch):
    describe(monkeypatch, ONE_GPU)

    def function(xp, column, row):
        table = xp.exp(column * 2)[:, None] * row + 1
        return (table.sum(1) / 3).max() + 1

    a, b = make(300), make(20)
    with tw.settings(**LIMITS._asdict()):
        report = tw.explain(function, tnp, tnp.asarray(a), tnp.asarray(b))
        assert_same(function(tnp, tnp.asarray(a), tnp.asarray(b)), function(np, a, b))
    assert sorted((each.ops, each.where, each.threads) for each in report.segments) == [
        (["add"], "numpy", 1),
        (["divide", "max"], "cpu", 3),
        (["multiply", "add", "sum"], "cuda:0", 1),
        (["multiply", "exp"], "cpu", 3),
    ]
    assert "on cpu, 3 threads" in str(report) and "min_gpu_chunk" in report.svg()


def test_kernels_of_one_graph_have_their_own_threads(monkeypatch):
    describe(monkeypatch, NO_GPU)
    with tw.settings(**LIMITS._asdict()):
        report = tw.explain(lambda: [tnp.ones(200), tnp.ones(500)])
    assert [each.threads for each in report.segments] == [2, 5]


def test_large_products_on_the_cpu_go_to_the_library(monkeypatch):
    describe(monkeypatch, NO_GPU)
    report = tw.explain(lambda x: tnp.tanh(x @ x.T + 1), tnp.asarray(make((512, 512))))
    assert [each.op for each in report.fallbacks] == ["matmul"]
    assert [each.ops for each in report.segments] == [["add", "tanh"]]
