"""Programs, fused and split, against their launches run one by one on the executor."""

import random

import numpy as np
import pytest
import tilewright as tw
from launch_kernels import combine, project, scores, shift, softmax, stream, weigh
from programs import H100, Tensors, blocks, names, plan_of, prepare, recorded, run_program
from programs import sources as sources_of
from small_kernels import DTYPES
from tilewright._compiler import Target


def temporary(cols=512, dtype="f32", rows=16):
    return tw.empty((rows, cols), DTYPES[dtype])


def multiply(t, x, y, width=128, step=128, **options):
    k, n = x.shape[1], y.shape[1]
    project(width, step, **options)[n // width](x, t.random((k, n), "bf16", k**-0.5), y, k, n)
    return y


def apply(op, a, b, y, width=128, dtype="f32", *, stride=None, **options):
    cols = y.shape[1]
    combine(op, width, dtype, **options)[cols // width](a, b, y, stride or cols)
    return y


def qkv(t):
    x = t.random((16, 520), "bf16")
    for cols in (512, 128, 128):
        multiply(t, x, t.blank((16, cols)))


def mlp(gate=128, up=128, activation=128, depth=512):
    def record(t):
        x = t.random((16, depth), "bf16")
        a, b = multiply(t, x, temporary(), gate, 64), multiply(t, x, temporary(), up, 64)
        apply("activate", a, b, t.blank((16, 512), "bf16"), activation, "bf16")

    return record


def attention(lengths, steps=(128, 256, 128), head=64, room=None, *, keys=None, visible="", **more):
    """`keys` makes the queries and the keys. `visible` names the links that the caller owns."""
    count, room = len(lengths), room or -(-max(lengths) // 256) * 256

    def record(t):
        q, k = (
            keys(t)
            if keys
            else (t.random((8 * count, head), "bf16", 2), t.random((count * room, head), "bf16"))
        )
        v, given = t.random((count * room, head), "bf16"), t.given(lengths, "i32")
        s, p = (
            t.blank((8 * count, room), dtype)
            if name in visible
            else temporary(room, dtype, 8 * count)
            for name, dtype in (("s", "f32"), ("p", "bf16"))
        )
        scores(steps[0], head)[count](q, k, given, s, room)
        softmax(steps[1])[count](s, given, p, room)
        weigh(steps[2], head, **more)[count](p, v, given, t.blank((8 * count, head), "bf16"), room)

    return record


def deep_product(depth=4100, **options):
    def record(t):
        y = multiply(t, t.random((16, depth), "bf16"), temporary(128), 64, **options)
        apply("add", y, t.random((16, 128)), t.blank((16, 128)), 64)

    return record


def test_projections_of_one_input_share_a_grid(raised_device):
    assert names(run_program(qkv, raised_device)) == ["project, project, project"]


def test_launches_with_nothing_in_common_stay_apart_and_unordered(raised_device):
    def record(t):
        for _ in range(2):
            multiply(t, t.random((16, 128), "bf16"), t.blank((16, 128)))

    assert [grid.after for grid in run_program(record, raised_device).grids] == [[], []]


@pytest.mark.parametrize(
    "widths", [(128, 128, 128), (256, 256, 128), (64, 64, 256), (256, 64, 128), (64, 128, 512)]
)
@pytest.mark.parametrize("depth", [512, 200])
def test_gate_up_and_activation_become_one_kernel(widths, depth, raised_device):
    plan = run_program(mlp(*widths, depth), raised_device)
    assert names(plan) == ["project+project+activate"]


def test_block_counts_that_do_not_divide_are_not_fused(raised_device):
    def record(t):
        y = multiply(t, t.random((16, 128), "bf16"), temporary(384), 128)
        apply("mul", y, y, t.blank((16, 384)), 192)

    assert names(run_program(record, raised_device)) == ["project", "mul"]


@pytest.mark.parametrize(
    ("steps", "head"),
    [
        ((128, 128, 128), 64),
        ((64, 512, 128), 128),
        ((256, 64, 128), 64),
        ((128, 1024, 32), 128),
        ((32, 32, 32), 32),
        ((16, 256, 16), 32),
    ],
)
def test_attention_becomes_one_pass(steps, head, raised_device):
    lengths = [1, 2, 31, 64, 129, 255, 256, 700]
    plan = run_program(attention(lengths, steps, head), raised_device)
    assert names(plan) == ["scores+softmax+weigh"]


@pytest.mark.parametrize("lengths", [[3000], [1], [1, 2047], [130, 4096, 5]], ids=str)
def test_the_keys_of_few_blocks_are_dealt_out_and_merged(lengths, raised_device):
    plan = run_program(attention(lengths, room=4096), raised_device)
    assert names(plan) == ["scores+softmax+weigh"]
    assert blocks(plan.grids[0]) > len(lengths) and plan.counters


def test_attention_that_fills_the_chip_needs_no_workspace(raised_device):
    lengths = [1 + 37 * n % 200 for n in range(300)]
    plan = run_program(attention(lengths, head=32), raised_device)
    assert (blocks(plan.grids[0]), plan.workspace) == (300, 0)


@pytest.mark.parametrize(
    "level",
    [
        lambda key: np.where(key < 600, -3e4, 0),
        lambda key: np.where(key < 600, 0, -3e4),
        lambda key: np.where(key < 600, -np.inf, 0),
        lambda key: np.full(key.shape, -2000),
        lambda key: key // 128 * 256,
    ],
    ids=["low first", "low last", "masked first", "all low", "rising"],
)
def test_scores_far_from_zero_neither_overflow_nor_vanish(level, raised_device):
    def keys(t):
        q, k = (np.random.default_rng(n).integers(-2, 3, (n, 64)).astype(float) for n in (8, 1024))
        q[:, 0], k[:, 0] = 1, level(np.arange(1024))
        return t.given(q, "bf16"), t.given(k, "bf16")

    plan = run_program(attention([1000], keys=keys), raised_device)
    assert names(plan) == ["scores+softmax+weigh"]


@pytest.mark.parametrize("visible", ["s", "p", "sp"])
def test_scores_and_weights_that_the_caller_sees_are_stored(visible, raised_device):
    plan = run_program(attention([1, 300, 513], visible=visible), raised_device)
    assert "+".join(names(plan)) == "scores+softmax+weigh"


def test_only_the_weighed_terms_of_a_sum_decay(raised_device):
    plan = run_program(attention([1, 300, 513], biased=True), raised_device)
    assert "+".join(names(plan)) == "scores+softmax+weigh"


@pytest.mark.parametrize("peeled", [False, True])
def test_a_deep_product_is_split_and_its_addend_counts_once(peeled, raised_device):
    plan = run_program(deep_product(peeled=peeled), raised_device)
    assert names(plan) == ["project+add"]
    assert blocks(plan.grids[0]) > 2 and plan.counters


@pytest.mark.parametrize("record", [deep_product(), attention([2000, 70])], ids=["sum", "softmax"])
def test_a_split_loop_gives_the_same_bits_on_every_run(record, raised_device):
    tensors, results = Tensors(raised_device), set()
    program = recorded(record, tensors)
    plan, run = prepare(program, raised_device)
    for _ in range(50 if raised_device == "cuda" else 2):
        run()
        results.add(tensors.arrays()[-1].tobytes())
    assert plan.counters and len(results) == 1
    assert not np.isnan(tensors.arrays()[-1]).any()


@pytest.mark.parametrize("cols", [1, 5000, 32768])
def test_independent_iterations_are_dealt_out(cols, raised_device):
    def record(t):
        stream(rows=1)[2](t.random((2, 32768)), t.blank((2, 32768)), 32768, cols)

    plan = run_program(record, raised_device)
    assert blocks(plan.grids[0]) > 2 and plan.workspace == 0


@pytest.mark.parametrize(
    "record",
    [qkv, mlp(256, 256, 256, 2048), deep_product(), attention([900, 1, 333], head=128)],
    ids=["qkv", "mlp", "deep", "attention"],
)
def test_every_choice_of_split_is_right(record, raised_device):
    count = run_program(record, raised_device).grids[0].choices
    plans = [run_program(record, raised_device, choices=[rank]) for rank in range(count + 1)]
    made = [(plan.grids, [plan.core.binary(g.symbol) for g in plan.grids]) for plan in plans]
    assert len(set(map(repr, made))) >= count
    assert made[-1] == made[-2]


def test_a_link_that_the_caller_sees_keeps_its_store(raised_device):
    def record(t):
        y = multiply(t, t.random((16, 256), "bf16"), t.blank((16, 512)))
        apply("mul", y, y, t.blank((16, 512)))

    assert names(run_program(record, raised_device)) == ["project+mul"]


def test_a_link_that_nobody_else_reads_takes_no_memory(raised_device):
    def record(t):
        a = t.random((16, 512))
        apply("mul", apply("add", a, a, temporary()), a, t.blank((16, 512)))

    plan = run_program(record, raised_device)
    assert (names(plan), plan.workspace) == (["add+mul"], 0)


@pytest.mark.parametrize("mirrored_first", [False, True])
def test_a_temporary_with_a_second_reader_is_stored(mirrored_first, raised_device):
    def record(t):
        a = t.random((16, 512))
        link = apply("add", a, a, temporary())
        for mirrored in (mirrored_first, not mirrored_first):
            apply("sub" if mirrored else "mul", link, a, t.blank((16, 512)), mirrored=mirrored)

    plan = run_program(record, raised_device)
    assert (names(plan), plan.workspace) == (["add+mul", "sub"], 16 * 512 * 4)


def test_a_consumer_of_the_first_rows_fuses(raised_device):
    def record(t):
        a, link = t.random((16, 512)), tw.empty((17, 512), np.float32)
        apply("add", a, a, link)
        apply("mul", link[:16], a, t.blank((16, 512)))

    assert names(run_program(record, raised_device)) == ["add+mul"]


def test_launches_are_not_fused_around_one_that_must_come_between(raised_device):
    def record(t):
        a = t.random((16, 512))
        first = apply("add", a, a, temporary())
        between = apply("sub", first, a, temporary(), mirrored=True)
        apply("mul", between, first, t.blank((16, 512)), mirrored=True)

    plan = run_program(record, raised_device)
    assert names(plan) == ["add", "sub", "mul"]
    assert [grid.after for grid in plan.grids] == [[], [0], [1]]


def test_a_producer_does_not_move_past_a_write_to_its_input(raised_device):
    def record(t):
        a, b = t.random((16, 512)), t.random((16, 512))
        link = apply("add", a, a, temporary())
        apply("sub", b, b, a, mirrored=True)
        apply("mul", link, b, t.blank((16, 512)))

    assert names(run_program(record, raised_device)) == ["add+mul", "sub"]


def test_a_consumer_of_other_blocks_is_not_fused(raised_device):
    def record(t):
        a = t.random((16, 512))
        apply("mul", apply("add", a, a, temporary()), a, t.blank((16, 512)), mirrored=True)

    assert names(run_program(record, raised_device)) == ["add", "mul"]


@pytest.mark.parametrize("target", ["link", "input"])
def test_a_consumer_that_overwrites_what_the_producer_uses_is_not_fused(target, raised_device):
    def record(t):
        a, b = t.random((16, 512)), t.random((16, 512))
        link = apply("add", a, b, t.blank((16, 512)), mirrored=True)
        apply("mul", link, b, link if target == "link" else a)

    assert names(run_program(record, raised_device)) == ["add", "mul"]


@pytest.mark.parametrize(("down", "across"), [(1, 0), (0, 128), (0, 1)])
def test_a_consumer_of_a_shifted_view_is_not_fused(down, across, raised_device):
    def record(t):
        a, whole, y = t.random((16, 640)), t.random((17, 640)), t.blank((16, 640))
        apply("add", a, a, whole[:16, :512], stride=640)
        apply("mul", whole[down:, across:], a, y[:, :512], stride=640)

    plan = run_program(record, raised_device)
    assert (names(plan), plan.grids[1].after) == (["add", "mul"], [0])


def test_a_launch_that_overlaps_itself_is_not_split(raised_device):
    def record(t):
        x = t.random((9, 4096))
        stream()[1](x[:8], x[1:], 4096, 4096)

    assert blocks(run_program(record, raised_device).grids[0]) == 1


def test_a_producer_that_works_in_place_is_not_cut_to_match_its_consumer(raised_device):
    def record(t):
        link = temporary(640)
        shift(512)[1](t.random((16, 640)), link, 640)
        apply("add", link, link, t.blank((16, 640))[:, :512], stride=640)

    assert names(run_program(record, raised_device)) == ["shift", "add"]


def test_a_program_of_no_launches_has_no_grids():
    assert plan_of(recorded(lambda t: None)).grids == []


@pytest.mark.parametrize(("written", "read"), [(1000, 1000), (1000, 700), (700, 1000)])
def test_loops_are_joined_only_over_one_length(written, read, raised_device):
    def record(t):
        link = t.random((16, 1024))
        stream(256)[2](t.random((16, 1024)), link, 1024, written)
        stream(128)[2](link, t.blank((16, 1024)), 1024, read)

    assert len(run_program(record, raised_device).grids) == (1 if written == read else 2)


def test_without_fusion_each_launch_is_a_grid(raised_device):
    plan = run_program(mlp(), raised_device, fuse=False)
    assert names(plan) == ["project", "project", "activate"]
    assert [sorted(grid.after) for grid in plan.grids] == [[], [], [0, 1]]
    plan = run_program(attention([1, 300]), raised_device, fuse=False)
    assert names(plan) == ["scores", "softmax", "weigh"]


@pytest.mark.gpu
@pytest.mark.parametrize(("fusion", "grids"), [(True, 1), (False, 3)])
def test_the_setting_decides_whether_a_program_is_fused(fusion, grids, monkeypatch):
    from tilewright import _replay

    plans, make = [], _replay.make_replay
    monkeypatch.setattr(_replay, "make_replay", lambda *x: plans.append(x[1]) or make(*x))
    with tw.settings(fusion=fusion):
        program = recorded(mlp(), Tensors("cuda"))
    program()
    assert [len(plan.grids) for plan in plans] == [grids]


@pytest.mark.parametrize(("start", "after"), [(256, []), (255, [0]), (128, [0])])
def test_writers_of_one_tensor_are_ordered_only_if_their_columns_meet(start, after, raised_device):
    def record(t):
        y = t.blank((16, 512))
        for first in (0, start):
            a = t.random((16, 512))
            apply("add", a, a, y[:, first : first + 256], stride=512)

    assert [grid.after for grid in run_program(record, raised_device).grids] == [[], after]


def test_columns_that_wrap_into_the_next_row_are_ordered(raised_device):
    def record(t):
        y = t.blank((17 * 512,))
        for first in (0, 384):
            a = t.random((16, 512))
            combine("add")[2](a, a, y[first:], 512)

    assert run_program(record, raised_device).grids[1].after == [0]


def chain(t, links):
    a = x = t.random((16, 512))
    for _ in range(links):
        x = apply("add", x, a, temporary(), mirrored=True)
    apply("add", x, a, t.blank((16, 512)), mirrored=True)


def test_a_chain_reuses_the_workspace(raised_device):
    assert run_program(lambda t: chain(t, 6), raised_device).workspace == 2 * 16 * 512 * 4


def test_unordered_grids_share_no_workspace(raised_device):
    plan = run_program(lambda t: (chain(t, 1), chain(t, 1)), raised_device)
    assert [grid.after for grid in plan.grids] == [[], [0], [], [2]]
    assert plan.workspace == 2 * 16 * 512 * 4


def sources(record, seed=0, target=H100):
    return sources_of(plan_of(recorded(record, Tensors(seed=seed)), target))


def test_other_tensors_and_lengths_give_the_same_code():
    assert sources(attention([5, 900], room=1024)) == sources(attention([1024, 1], room=1024), 1)


def test_other_offsets_and_scalar_lengths_give_the_same_code():
    def window(start, cols):
        def record(t):
            link = temporary(4096, rows=24)[start:]
            stream()[2](t.random((24, 4096))[start:, 4 * start :], link, 4096, cols)
            stream()[2](link, t.blank((24, 4096))[start:], 4096, cols)

        return record

    assert sources(window(0, 4000)) == sources(window(3, 77))


@pytest.mark.parametrize(
    "target", [H100, Target("sm_80", 163 * 1024, 108), Target("sm_80", 99 * 1024, 82)], ids=str
)
def test_fused_kernels_fit_each_target(target):
    for record in (qkv, mlp(256, 256, 256), deep_product(), attention([9, 700], head=128)):
        (grid,) = plan_of(recorded(record), target).grids
        assert grid.shared_bytes <= target.shared_bytes


def random_program(seed):
    """Launches on views of a few matrices, each of which has been written before it is read."""

    def record(t):
        pick = random.Random(seed)
        wide, exact = [t.random((16, 512))], [t.random((16, 512), "bf16")]

        def fresh(dtype="f32"):
            return t.blank((16, 512), dtype) if pick.random() < 0.3 else temporary(512, dtype)

        for _ in range(pick.randint(3, 8)):
            a, b = pick.choice(wide[-2:]), pick.choice(wide)
            width, op = pick.choice([64, 128, 128, 256]), pick.choice(["add", "max", "min"])
            kind = pick.choice(["project", "combine", "combine", "stream", "overwrite", "narrow"])
            if kind == "project":
                y = multiply(t, pick.choice(exact), fresh(), width, pick.choice([32, 64]))
            elif kind == "combine":
                y = apply(op, a, b, fresh(), width, mirrored=pick.random() < 0.25)
            elif kind == "stream":
                y, rows = fresh(), pick.choice([4, 8, 16])
                stream(width, rows)[16 // rows](a, y, 512, 512)
            elif kind == "overwrite":
                y, half = pick.choice(wide), pick.choice([slice(256), slice(256, None)])
                apply(op, a[:, half], b[:, half], y[:, half], width, stride=512)
            else:
                # A maximum rounds the same everywhere, if its operands are the same.
                given = t.random((16, 512))
                exact.append(apply("max", given, t.random((16, 512)), fresh("bf16"), width, "bf16"))
                continue
            wide.append(y)
        apply("add", wide[-1], pick.choice(wide), t.blank((16, 512)))

    return record


@pytest.mark.parametrize("seed", range(24))
def test_random_programs(seed, raised_device):
    record = random_program(seed)
    launched = [launch.source.name for launch in recorded(record)._launches]
    planned = "+".join(names(run_program(record, raised_device))).replace(", ", "+")
    assert sorted(planned.split("+")) == sorted(launched)
