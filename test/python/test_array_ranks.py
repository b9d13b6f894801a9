"""Arrays that are split over real processes. A job is slow to start, so it runs many cases."""

import copy
import functools
import itertools
import sys
import traceback
import warnings
import weakref

import numpy as np
import pytest
import tilewright as tw
import tilewright.numpy as tnp
from arrays import assert_same, describe, make
from ranks import kill, on_ranks
from support import run, sampled
from test_array_values import random_program
from tilewright._placement import Machine
from tilewright.numpy import _recipes, _routes

torch = pytest.importorskip("torch")

from torch import distributed as dist  # noqa: E402
from torch.distributed.tensor import Partial, Replicate, Shard, distribute_tensor  # noqa: E402

ROWS, COLUMNS, WHOLE, PARTIAL = PLACEMENTS = [Shard(0), Shard(1), Replicate(), Partial()]


def silu(xp, x):
    return x / (1 + xp.exp(-x))


#: With the shapes of their operands, which no number of ranks divides.
X, W, BIAS, RESIDUAL = (7, 11), (11, 13), (13,), (7, 13)
EPILOGUES = {
    "bias": (lambda xp, x, w, b: x @ w + b, [X, W, BIAS]),
    "residual": (lambda xp, x, w, r: x @ w + r, [X, W, RESIDUAL]),
    "activation": (lambda xp, x, w, b: xp.tanh(x @ w + b), [X, W, BIAS]),
    "gate": (lambda xp, x, gate, up: silu(xp, x @ gate) * (x @ up), [X, W, W]),
}


def is_fused(report):
    """Whether a kernel has both a product and what follows it."""
    return any(
        "matmul" in ops and set(ops[ops.index("matmul") :]) != {"matmul"} for ops in kernels(report)
    )


def kernels(report):
    return [segment.ops for segment in report.segments]


def explained(function, *arrays):
    results = []
    report = tw.explain(lambda: results.append(function(tnp, *arrays)) or results)
    return results[0], report


def every_epilogue_under_every_placement():
    for name, (function, shapes) in EPILOGUES.items():
        given = [make(shape, seed=n) for n, shape in enumerate(shapes)]
        choices = [[p for p in PLACEMENTS if p != COLUMNS or len(s) > 1] for s in shapes]
        for placements in itertools.product(*choices):
            got, report = explained(function, *map(tnp.distribute, given, placements))
            note, (x, *others) = f"{name} {placements}\n{report}", placements
            assert_same(got, function(np, *given), note, scale=5)
            weights = others if name == "gate" else others[:1]
            if all(w == ROWS or (x == COLUMNS and not w.is_shard()) for w in weights):
                assert not is_fused(report), note
                assert "all_reduce" in [each.op for each in report.collectives], note


def epilogues_fuse_when_the_shards_line_up():
    for name, (function, shapes) in EPILOGUES.items():
        given = [make(shape, seed=n) for n, shape in enumerate(shapes)]
        by_rows = [ROWS, WHOLE, ROWS if name == "residual" else WHOLE]
        by_columns = [WHOLE, COLUMNS, Shard(len(shapes[2]) - 1)]
        for placements in (by_rows, by_columns, [WHOLE] * 3):
            _, report = explained(function, *map(tnp.distribute, given, placements))
            assert is_fused(report) and len(report.segments) == 1, report
            assert not report.collectives, report


def partial_sums_are_marked():
    texts, lower = [], _recipes.lower
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_recipes, "lower", lambda *given: texts.append(lower(*given)) or texts[-1])
        x, w = tnp.distribute(make(X), COLUMNS), tnp.distribute(make(W), ROWS)
        explained(lambda xp: x @ w + 1)
    before, _, after = str(texts[0].build({}, {})).partition("graph.opaque")
    assert before.count("graph.partial") == before.count("linalg.generic") > 0
    assert "ordered" in after and "graph.partial" not in after


def a_tensor_parallel_mlp():
    def mlp(xp, x, gate, up, down, bias):
        return x + (silu(xp, x @ gate) * (x @ up)) @ down + bias

    ranks, shapes = dist.get_world_size(), [(16, 32), (32, 80), (32, 80), (80, 32), (32,)]
    given = [make(shape, seed=n) / 4 for n, shape in enumerate(shapes)]
    for sizes in (None, [80] + [0] * (ranks - 1), [9] * (ranks - 1) + [80 - 9 * (ranks - 1)]):
        for dtype in (tnp.float32, tnp.bfloat16, tnp.float16):
            x, gate, up, down, bias = typed = [each.astype(dtype) for each in given]
            gate, up = (tnp.distribute(each, COLUMNS, sizes=sizes) for each in (gate, up))
            down = tnp.distribute(down, ROWS, sizes=sizes)
            got, report = explained(mlp, tnp.asarray(x), gate, up, down, bias)
            assert_same(got, mlp(np, *typed), scale=5)
            assert [each.op for each in report.collectives] == ["all_reduce"], report


def splits(a):
    """Evenly, unevenly, with empty shards, and in the other ways."""
    ranks = dist.get_world_size()
    yield from (tnp.distribute(a, placement) for placement in PLACEMENTS)
    yield tnp.distribute(a, ROWS, sizes=[0] * (ranks - 1) + [len(a)])
    yield tnp.distribute(a, Shard(-1), sizes=[1] * (ranks - 1) + [a.shape[-1] - ranks + 1])


def functions_of_split_arrays():
    def function(xp, x, y):
        names = ["sum", "prod", "max", "min", "any", "mean", "std", "argmax"]
        return [
            *(getattr(xp, name)(x, axis=axis) for name in names for axis in (None, 0, 1)),
            *(x + y, x * y[:1], x[::-2, 3:] - y[::2, :-3], x[2], x[:, -1], x.T @ y, x @ y[0]),
            *(x.reshape(-1), x.reshape(5, 2, 3), x.reshape(3, 10), xp.concat([x, y[1:]])),
            *(xp.concat([x, y], axis=1), xp.take(x, xp.asarray([4, 0, -1]), axis=0)),
            *(xp.where(x > y, x, 0), x.sum(0, keepdims=True) + x, x[None, :, None].sum(-1)),
        ]

    for dtype in (tnp.float64, tnp.uint16):
        a, b = make((5, 6), dtype), make((5, 6), dtype, 1)
        if dtype == tnp.float64:
            a[3, 4] = np.nan
        for x in splits(a):
            pairs = zip(function(tnp, x, tnp.distribute(b, ROWS)), function(np, a, b), strict=True)
            for n, (got, want) in enumerate(pairs):
                assert_same(got, want, (n, dtype, tnp.placement(x)))


def random_views_and_writes():
    a = make((4, 12, 10), tnp.int32)
    for seed, x in zip(range(18), itertools.cycle(splits(a)), strict=False):
        pairs = zip(
            random_program(seed, tnp, x.copy()), random_program(seed, np, a.copy()), strict=True
        )
        for got, want in pairs:
            assert_same(got, want, seed)


def a_stencil_sends_only_its_halo():
    def step(xp, u):
        u[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4

    a, sent, send = make((60, 20)), [], dist.all_to_all_single
    u = tnp.distribute(a.copy(), ROWS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dist, "all_to_all_single", lambda *g: sent.append(len(g[1])) or send(*g))
        for _ in range(12):
            step(tnp, u)
            step(np, a)
        tnp.evaluate(u)
    assert max(sent, default=0) <= 2 * a[0].nbytes and tnp.placement(u) == ROWS
    assert_same(u, a)


def arrays_spread_over_the_ranks_that_get_a_full_chunk():
    most = dist.get_world_size()
    with tw.settings(max_eager_volume=10, min_cpu_chunk=100, min_gpu_chunk=100):
        for volume, ranks in {10: 1, 11: 1, 199: 1, 200: 2, 201: 2, 299: 2, 300: 3, 301: 3}.items():
            ranks = min(ranks, most)
            x, report = explained(lambda xp, n=volume: xp.arange(n) * 2)
            own = tnp.to_local(x).size
            if ranks > 1:
                assert tnp.placement(x) == ROWS
                assert own >= 100 if dist.get_rank() < ranks else own == 0
            else:
                assert (tnp.placement(x), own) == (WHOLE, volume)
            assert {each.ranks for each in report.segments} == ({ranks} if own else set()), report
            assert_same(x, np.arange(volume) * 2)
            assert int(x.sum() + 1) == volume * (volume - 1) + 1


def work_on_a_shard(xp, own, shared):
    written, added, masked = xp.zeros((12, 6)), xp.zeros(6), shared.copy()
    written[: len(own)] = own
    added += own.sum(0)
    masked[masked > own.sum()] = 0
    halved = own.copy()
    halved[:1] = 7
    halved[:, ::2] /= 2
    return [
        *(own * 2, own.sum(), own.T @ own, own[::-1, 1:], xp.tril(own), xp.ones_like(own)),
        *(own.sum(0) + shared, xp.concat([shared, own]), xp.full((9, 9), own.sum())),
        *(own[own > 0], np.deg2rad(own), copy.copy(own), written, added, masked, halved),
    ]


def what_comes_from_a_shard_stays_on_its_rank():
    rank, ranks = dist.get_rank(), dist.get_world_size()
    a, b = make((12, 6), tnp.float64), make((5, 6), tnp.float64, 1)
    even, uneven = [12 // ranks] * ranks, [11, 1, 0][:ranks] if ranks > 1 else [12]
    # With the last limit, some ranks compile what others do at once.
    for sizes, eager in [(even, 0), (uneven, 0), (uneven, 40)]:
        mine = a[sum(sizes[:rank]) :][: sizes[rank]]
        with tw.settings(max_eager_volume=eager, min_cpu_chunk=1):
            own = tnp.to_local(tnp.distribute(a, ROWS, sizes=sizes))
            results = work_on_a_shard(tnp, own, tnp.distribute(b, ROWS))
            for n, pair in enumerate(zip(results, work_on_a_shard(np, mine, b), strict=True)):
                got, want = (
                    xp.ones(50) * each.sum() for xp, each in zip((tnp, np), pair, strict=True)
                )
                assert_same(*pair, (n, sizes, eager))
                assert_same(got, want, (n, sizes, eager), scale=100)


def a_write_that_changes_nothing_on_one_rank_keeps_the_ranks_in_step():
    rank = dist.get_rank()
    writes = [
        lambda xp, x, chosen: x.__setitem__(chosen, 1),
        lambda xp, x, chosen: xp.copyto(x, 1, where=chosen),
        lambda xp, x, chosen: xp.putmask(x[::-1], chosen, 1),
        lambda xp, x, chosen: xp.maximum.at(x, xp.flatnonzero(chosen), 1),
        lambda xp, x, chosen: xp.add(x, 1, out=x, where=chosen),
        lambda xp, x, chosen: xp.divmod(chosen, 1, xp.zeros(8), x),
        lambda xp, x, chosen: xp.divmod(chosen, 1, x, xp.zeros(8)),
        # This writes nothing, so not every rank need run it.
        lambda xp, x, chosen: rank or xp.testing.assert_equal(x, chosen),
    ]
    with tw.settings(max_eager_volume=10, min_cpu_chunk=1):
        for n, write in enumerate(writes):
            x, want, chosen = tnp.zeros(8), np.zeros(8), np.arange(8) < rank
            write(tnp, x, tnp.to_local(chosen))
            write(np, want, chosen)
            assert_same(tnp.ones((9, 8)) * x, np.ones((9, 8)) * want, n)


def one_rank_can_work_on_its_own_data():
    with tw.settings(min_cpu_chunk=1):
        own = tnp.to_local(np.full(100, dist.get_rank() + 1))
        waiting = tnp.arange(100).sum() + 1
        if dist.get_rank() == 0:
            assert int((own * 3).sum()) == 300
        assert int(waiting) == 4951
    for place in (lambda x: tnp.distribute(x, ROWS), tnp.to_dtensor):
        if dist.get_world_size() > 1:
            with pytest.raises(ValueError, match="belongs to one rank"):
                place(own + 1)
    alike = tnp.to_local(np.arange(6)) + 1
    assert int(tnp.distribute(alike, ROWS).sum()) == 21
    assert tnp.to_dtensor(alike).full_tensor().tolist() == [1, 2, 3, 4, 5, 6]


def data_that_differs_between_ranks_is_not_taken_as_equal():
    def function(xp, own, shared):
        written, rows = shared + 0, shared[2 * rank : 2 * rank + 4]
        written[rank] = -1
        return [
            *(own * 2, own.sum(), own + shared, shared * rank, shared + own.max(), rows, rows + 1),
            *(xp.full((9, 9), rank), xp.arange(rank, rank + 50), xp.ones(40 + rank), written),
            *(xp.linspace(0, rank, 30), xp.roll(shared, rank, 0), xp.take(shared, [rank, 0], 0)),
        ]

    rank = dist.get_rank()
    mine, common = make((12, 6), tnp.float64, rank), make((12, 6), tnp.float64, 9)
    with tw.settings(min_cpu_chunk=1):
        results = function(tnp, tnp.asarray(mine), tnp.distribute(common, ROWS))
        for n, pair in enumerate(zip(results, function(np, mine, common), strict=True)):
            assert_same(*pair, n)
        if dist.get_world_size() > 1:
            assert tnp.placement(tnp.asarray(common) * 2) == ROWS
            with pytest.raises(ValueError, match="differs between ranks"):
                tnp.distribute(mine, ROWS)


def numpys_functions_read_and_write_split_arrays():
    def function(xp, x, y, z):
        before = x + 1
        xp.fill_diagonal(x, 9)
        # It changes nothing on the first rank.
        xp.copyto(y, 0, where=np.arange(6) < rank)
        z[z > 0] = 0
        return [before, x * 2, y * 2, z[[1, 0]] + 1, xp.linalg.norm(z), xp.cumsum(z, 0)]

    rank, a = dist.get_rank(), make((12, 6), tnp.float64)
    with tw.settings(min_cpu_chunk=1):
        results = function(tnp, *(tnp.distribute(a, ROWS) for _ in "xyz"))
        for n, pair in enumerate(
            zip(results, function(np, *(a.copy() for _ in "xyz")), strict=True)
        ):
            assert_same(*pair, n)
        x = tnp.distribute(a, ROWS)
        assert tnp.allclose(x, a) and tnp.placement(x) == ROWS


def many_waiting_collectives_do_not_overflow_the_stack():
    x = tnp.distribute(np.arange(6), ROWS)
    totals = [x.sum() + n for n in range(400)]
    assert [int(each) for each in totals[::-100]] == [414, 314, 214, 114]


def dtensors_both_ways():
    for dtype, placement in itertools.product((tnp.float32, tnp.bfloat16), PLACEMENTS):
        for a in (make((5, 4), dtype), make((1, 2), dtype)):
            # However small the chunks, a rank's own term must not be spread.
            with tw.settings(min_cpu_chunk=1):
                tensor = tnp.to_dtensor(tnp.distribute(a, placement))
            assert (tensor.placements, tensor.shape) == ((placement,), a.shape)
            x = tnp.from_dtensor(tensor)
            assert tnp.placement(x) == placement
            assert_same(x + x, a + a)
    a = make((7, 4))
    uneven = tnp.distribute(a, ROWS, sizes=[7] + [0] * (dist.get_world_size() - 1))
    tensor = tnp.to_dtensor(uneven)
    whole = torch.from_numpy(a).to(tensor.device)
    theirs = distribute_tensor(whole, tensor.device_mesh, [ROWS], src_data_rank=None)
    assert torch.equal(tensor.to_local(), theirs.to_local())


def a_collective_has_let_go_of_its_operand_when_it_returns():
    """If the back end's own thread frees it while Python shuts down, the process aborts."""
    from tilewright.numpy import _group

    counts = (1,) * dist.get_world_size()
    for _ in range(200):
        operand = np.zeros(len(counts))
        lent = weakref.ref(operand)
        _group.AllToAll(counts, counts)(operand)
        del operand
        assert lent() is None


def bad_placements_are_refused():
    with pytest.raises(ValueError, match="add up to 4"):
        tnp.distribute(make(4), ROWS, sizes=[1] * dist.get_world_size())
    with pytest.raises(ValueError, match="a placement is"):
        tnp.distribute(make(4), Partial("max"))
    with pytest.raises(np.exceptions.AxisError):
        tnp.distribute(make(4), COLUMNS)


CASES = [
    every_epilogue_under_every_placement,
    epilogues_fuse_when_the_shards_line_up,
    partial_sums_are_marked,
    a_tensor_parallel_mlp,
    functions_of_split_arrays,
    random_views_and_writes,
    a_stencil_sends_only_its_halo,
    arrays_spread_over_the_ranks_that_get_a_full_chunk,
    what_comes_from_a_shard_stays_on_its_rank,
    a_write_that_changes_nothing_on_one_rank_keeps_the_ranks_in_step,
    one_rank_can_work_on_its_own_data,
    data_that_differs_between_ranks_is_not_taken_as_equal,
    numpys_functions_read_and_write_split_arrays,
    many_waiting_collectives_do_not_overflow_the_stack,
    a_collective_has_let_go_of_its_operand_when_it_returns,
    bad_placements_are_refused,
    dtensors_both_ways,
]


def run_cases(route):
    """The cases that passed, and why the next one did not: after that the ranks are out of step."""
    warnings.simplefilter("ignore", RuntimeWarning)
    if route != "cuda":
        describe(pytest.MonkeyPatch(), Machine(1, gpus=int(route == "stand-in")))
    assert _routes.machine().ranks == dist.get_world_size()
    # On a GPU, everything then also spreads over the ranks of itself.
    with tw.settings(max_eager_volume=0, min_cpu_chunk=1 << 30, min_gpu_chunk=0):
        for n, case in enumerate(CASES):
            try:
                case()
            except Exception:
                return CASES[:n], traceback.format_exc()
    return CASES, ""


@functools.cache
def outcomes(count, route, backend):
    """A job that crashes is not started again for each case."""
    try:
        return on_ranks(count, run_cases, route, backend=backend)
    except AssertionError as crash:
        return [([], str(crash))]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
@pytest.mark.parametrize(
    ("count", "route", "backend"),
    [
        (2, "cpu", "gloo"),
        pytest.param(3, "cpu", "gloo", marks=pytest.mark.sweep),
        pytest.param(2, "cuda", "gloo", marks=pytest.mark.gpu),
        pytest.param(1, "cuda", "nccl", marks=pytest.mark.gpu),
    ],
)
def test_on_real_processes(count, route, backend, case):
    ranks = outcomes(count, route, backend)
    assert all(case in passed for passed, _ in ranks), "\n".join(why for _, why in ranks)


def test_a_plain_program_spreads_under_torchrun_and_ends_cleanly(tmp_path, monkeypatch):
    for name, value in {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}.items():
        monkeypatch.setenv(name, value)
    (program := tmp_path / "program.py").write_text(
        "import tilewright.numpy as tnp\n"
        "x = tnp.arange(1 << 20)\n"
        "tensor = tnp.to_dtensor(x)  # Its mesh keeps gloo's threads alive to the end.\n"
        "print(f'<{tnp.to_local(x).size} {int(x.max())}>')\n"
    )
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    shown = run(sys.executable, *torchrun, "--nproc-per-node=2", program).stdout
    assert shown.count("<524288 1048575>") == 2


def sum_without_a_rank():
    x = tnp.distribute(make(1 << 20), ROWS)
    kill(1)
    with pytest.raises(tw.Error) as raised:
        float(x.sum())
    return str(raised.value)


@pytest.mark.parametrize("count", sampled([2, 3], 2))
def test_the_others_end_with_a_clear_error_when_a_rank_is_killed(count):
    messages = on_ranks(count, sum_without_a_rank, killed=[1])
    for rank in {0, 2} & set(range(count)):
        assert f"rank {rank} of {count} could not finish an all-reduce" in messages[rank]
