"""`torch.compile` on tensors that are split over real processes."""

import functools

import pytest
from epilogues import EPILOGUES
from graphs import assert_close
from ranks import on_ranks
from split_graphs import (
    BY_HAND,
    LINED_UP,
    PATTERNS,
    SHAPE,
    SPLIT_SUMS,
    TINY_SHAPES,
    fitted,
    layouts,
    outlive_a_rank,
    run_cases,
)
from support import sampled

PARTIAL, LACKING = "each rank holds only a partial sum", "a rank lacks a part that another holds"
PRODUCTS, ACTIVATIONS = {"mm", "addmm"}, {"gelu", "silu"}


def epilogues(layouts, *args):
    return [("epilogue", p[0], fitted(each, *p), *args) for p in PATTERNS for each in layouts]


EVERY = {name: [("epilogue", name, each) for each in layouts(name)] for name in EPILOGUES}
FUSED = epilogues(LINED_UP)
SUMMED = epilogues([SPLIT_SUMS], SHAPE, True)
#: Each rank has some rows of the input, and the weights for some columns.
CROSSED = epilogues(["000RRR"])
EMPTY = [
    ("epilogue", "swiglu", layout, shape)
    for layout in ("R0000-", "111RR-", "001P0-")
    for shape in TINY_SHAPES
]
#: Of 4 hidden features, a third rank gets none.
MLPS = [("mlp", 4), ("mlp", 7, True)]
COALESCED = ("by_hand", "several")
HAND_WRITTEN = [("by_hand", name) for name in BY_HAND if name != COALESCED[1]]
PENDING, BROKEN, CUT = ("pending_inputs",), ("across_a_graph_break",), ("segment_set",)
#: These need only all_reduce and broadcast, which gloo has for GPUs too.
PORTABLE = [*FUSED, *SUMMED, *MLPS, *HAND_WRITTEN, PENDING, BROKEN, CUT]


@functools.cache
def launch(count, device, backend):
    cases = list(PORTABLE)
    if device == "cpu":
        cases += [COALESCED, *CROSSED, *EMPTY]
    return on_ranks(count, run_cases, device, list(dict.fromkeys(cases)), backend=backend)


def judge(results, case):
    """Checks what holds in every case, and returns each rank's outcome."""
    outcomes = [each[case] for each in results]
    for outcome in outcomes:
        try:
            assert_close(outcome.got, outcome.want)
            assert outcome.report.fallbacks == []
            assert outcome.report.collectives == outcomes[0].report.collectives
        except AssertionError as error:
            error.add_note(f"{case}\n{outcome.report}")
            raise
    return outcomes


@pytest.fixture(scope="module", params=sampled([2, 3], 2), ids="{} ranks".format)
def on_cpu(request):
    return launch(request.param, "cpu", "gloo")


@pytest.fixture(scope="module", params=[2, 3], ids="{} ranks".format)
def every_combination(request):
    cases = [case for each in EVERY.values() for case in each]
    return on_ranks(request.param, run_cases, "cpu", cases)


@pytest.fixture(
    scope="module",
    params=[
        *sampled([(2, "cpu"), (3, "cpu")], 2),
        pytest.param((2, "cuda"), marks=pytest.mark.gpu),
    ],
    ids=lambda param: "{} ranks on {}".format(*param),
)
def anywhere(request):
    return launch(*request.param, "gloo")


def products(report):
    return [segment for segment in report.segments if PRODUCTS.intersection(segment.ops)]


def transfers(report):
    return [each.op for each in report.collectives if not each.op.startswith("wait")]


@pytest.mark.sweep
@pytest.mark.parametrize("name", EPILOGUES)
def test_an_epilogue_under_every_combination_of_placements(name, every_combination):
    for case in EVERY[name]:
        first = judge(every_combination, case)[0]
        report, label = first.report, f"{case}\n{first.report}"
        bare = [each for each in products(report) if ACTIVATIONS.isdisjoint(each.ops)]
        if name in ("plain", "residual"):
            assert len(products(report)) == 1, label
        elif first.is_partial:
            assert bare and any(PARTIAL in each.reason for each in report.segments), label
        else:
            assert bare != products(report), label


def test_shards_that_line_up_make_one_segment(anywhere):
    for case in FUSED:
        for outcome in judge(anywhere, case):
            assert (len(outcome.report.segments), outcome.report.collectives) == (1, []), case


def test_k13_an_operand_split_across_devices_falls_back_in_every_pattern(anywhere):
    for case in SUMMED:
        for outcome in judge(anywhere, case):
            report, is_gated = outcome.report, case[1].endswith("glu")
            assert transfers(report) == ["all_reduce"] * (1 + is_gated), case
            first = report.segments[0]
            assert first in products(report) and ACTIVATIONS.isdisjoint(first.ops), case
            assert f"apart from all_reduce: {PARTIAL}" in first.reason, case
            # Each rank adds only its share of a bias or a residual.
            assert ("div" in first.ops) == (case[2][3:] != "---"), case


def test_k13_a_part_that_a_rank_lacks_is_fetched_first(on_cpu):
    for case in CROSSED:
        report = judge(on_cpu, case)[0].report
        assert "all_gather_into_tensor" in transfers(report), case
        assert any(LACKING in each.reason for each in report.segments), case


def test_ranks_with_empty_shards_take_part_in_every_collective(on_cpu):
    reports = [judge(on_cpu, case)[-1].report for case in EMPTY]
    assert any(each.collectives for each in reports)


@pytest.mark.parametrize("case", MLPS, ids=str)
def test_a_tensor_parallel_mlp_and_its_gradients(case, anywhere):
    report = judge(anywhere, case)[0].report
    gated, down, residual = report.segments[:3]
    assert gated.ops.count("addmm") == 2 and {"silu", "mul"} <= set(gated.ops)
    assert "addmm" in down.ops and PARTIAL in down.reason and residual.ops == ["add"]
    # One for the result, and one for each of the two terms of the input's gradient.
    assert transfers(report) == ["all_reduce"] * 3


@pytest.mark.parametrize("case", HAND_WRITTEN, ids=lambda case: case[1])
def test_collectives_written_by_hand(case, anywhere):
    assert transfers(judge(anywhere, case)[0].report)


def test_a_collective_with_several_results(on_cpu):
    assert transfers(judge(on_cpu, COALESCED)[0].report) == ["all_reduce_coalesced"]


def test_a_partial_sum_is_not_fused_with_a_local_reader(anywhere):
    product = judge(anywhere, ("by_hand", "summed and read"))[0].report.segments[0]
    assert product.ops == ["mm"] and f"apart from relu: {PARTIAL}" in product.reason


def test_inputs_that_are_still_in_flight(anywhere):
    assert all(outcome.report.segments for outcome in judge(anywhere, PENDING))


def test_explain_lists_collectives_in_order(anywhere):
    report = judge(anywhere, BROKEN)[0].report
    where = report.segments[0].where
    assert [(each.op, each.where, each.reason) for each in report.collectives] == 2 * [
        ("all_reduce", where, PARTIAL),
        ("wait_tensor", where, PARTIAL),
    ]
    assert "0 fallbacks and 4 collectives in 2 graphs" in str(report)
    assert f"1  all_reduce, collective, on {where}, after 0" in str(report)


def test_segment_set_keeps_a_placement(anywhere):
    report = judge(anywhere, CUT)[0].report
    assert [each.ops for each in report.segments] == [["sin", "segment_set"], ["exp"]]
    assert report.collectives == []


@pytest.mark.gpu
def test_one_rank_over_nccl():
    results = launch(1, "cuda", "nccl")
    reports = [judge(results, case)[0].report for case in PORTABLE]
    assert {step.where for each in reports for step in each.segments + each.collectives} == {
        "cuda:0"
    }
    assert any(each.collectives for each in reports)


@pytest.mark.parametrize("count", sampled([2, 3], 2))
def test_the_others_end_with_an_error_when_a_rank_is_killed(count):
    *notes, _ = on_ranks(count, outlive_a_rank, killed=[count - 1])
    for rank, each in enumerate(notes):
        assert f"rank {rank} was waiting for all_reduce: another rank may have ended" in each[0]
