"""Which ops share a kernel, and the faults that other fusers have had."""

import pytest
import tilewright as tw
from epilogues import EPILOGUES
from graphs import assert_close, check, exactly, make, run, surrounded, torch

F, bf16 = torch.nn.functional, torch.bfloat16


def segment_of(report, op):
    (position,) = (n for n, segment in enumerate(report.segments) if op in segment.ops)
    return position


def test_a_persistent_buffer_is_sized_before_its_broadcast(place):
    def function(a, b):
        return (a.float() + (a.float()[:, None] + b.float()).sum()).to(bf16)

    report = check(function, make((64,), bf16, place), make((64, 16), bf16, place))
    assert [segment.buffers for segment in report.segments] == [[64]]


def test_a_persistent_buffer_smaller_than_the_reduction(place):
    def function(x):
        return x + x[:, :, None].expand(4, 2, 8).sum((1, 2))[:, None]

    report = check(function, make((4, 2), place=place))
    assert [segment.buffers for segment in report.segments] == [[2]]


@pytest.mark.parametrize("has_biases", [False, True])
@pytest.mark.parametrize(
    ("rows", "dtype", "offset"),
    [(1, bf16, 1), (13, torch.half, 0), (3, torch.float32, 3), (70, bf16, 0)],
    ids=str,
)
@pytest.mark.parametrize("name", EPILOGUES)
def test_epilogues_amid_nan(name, rows, dtype, offset, has_biases, place):
    depth, columns = 139, 67 if name != "plain" else 61

    def operand(*shape, scale=1):
        return surrounded(make(shape, dtype, place) * scale, offset, padding=5)

    weights = [operand(columns, depth, scale=depth**-0.5) for _ in range(2)]
    biases = [operand(columns) if has_biases else None for _ in range(2)]
    operands = (operand(rows, depth), *weights, *biases, operand(rows, columns))
    (segment,) = check(EPILOGUES[name], *operands, reference=exactly).segments
    assert segment.scheduler in ("matmul", "matrix-vector")


def test_a_wide_product_is_compiled_only_for_its_epilogue(place):
    x, bias = make((80, 80), torch.half, place) / 9, make((80,), torch.half, place)
    check(lambda x, bias: x @ x + bias, x, bias, fallbacks=["mm"])
    check(lambda x: (x @ x).softmax(-1), x, fallbacks=["mm"])
    check(lambda x: (x @ x).relu(), x.double(), fallbacks=["mm"])
    assert len(check(lambda x, bias: (x @ x + bias).relu(), x, bias).segments) == 1


@pytest.mark.parametrize("rows", [1, 16])
def test_k13_a_gated_product_written_over_its_input(rows, place):
    def function(x, gate, up):
        return x.copy_(F.silu(F.linear(x, gate)) * F.linear(x, up))

    x, gate, up = (make((n, 520), place=place) / 8 for n in (rows, 520, 520))
    want = function(x.clone(), gate, up)
    run(function, x, gate, up)
    assert_close(x, want)


def test_k13_a_column_updated_while_its_broadcast_is_read(place):
    def function(x, wide):
        total = x + wide
        x.add_(1)
        return total

    x, wide = make((5, 1), place=place), make((5, 40_000), place=place)
    want = [x + wide, x + 1]
    assert_close([run(function, x, wide)[0], x], want)


def test_k13_an_exact_elementwise_update_is_made_in_place(place):
    x, y = make((70, 90), place=place), make((70, 90), place=place)
    want = (x * y).sin()
    _, report = run(lambda x, y: x.mul_(y).sin_(), x, y)
    assert_close(x, want)
    assert [segment.bytes for segment in report.segments] == [3 * x.nbytes]


def test_k13_inputs_that_overlap_only_in_a_later_call(place):
    compiled = torch.compile(lambda x, y: x.copy_(y + 1), backend="tilewright")
    memory = make((50_004,), place=place)
    compiled(memory[4:].clone(), memory[:-4].clone())
    want = memory[:-4] + 1
    compiled(memory[4:], memory[:-4])
    assert_close(memory[4:], want)


def test_k14_siblings_with_an_opaque_op_between_them(place):
    x = make((40,), place=place)
    report = check(lambda x: x * x.sin().i0(), x, fallbacks=["i0"])
    assert [segment.ops for segment in report.segments] == [["sin"], ["mul"]]
    assert len(check(lambda x: (x.sin(), x.cos()), x).segments) == 1


def test_k14_two_merges_that_are_cyclic_together(place):
    def function(x, y):
        return x * y.cos().i0(), y + x.sin().i0()

    x, y = make((40,), place=place), make((40,), place=place)
    report = check(function, x, y, fallbacks=["i0"] * 2)
    assert segment_of(report, "sin") < segment_of(report, "add")
    assert segment_of(report, "cos") < segment_of(report, "mul")


def test_k14_a_dependence_through_a_shape_only(place):
    def function(x):
        count = (x.sin() > 0).nonzero().shape[0]
        return x.cos() + x.new_ones(count).sum()

    x = make((40,), place=place)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert_close(torch.compile(function, backend="tilewright", fullgraph=True)(x), function(x))
        report = tw.explain(function, x)
    assert segment_of(report, "sin") < segment_of(report, "add")


EXTENTS = (0, 1, 2, 3, 31, 33, 257, 384)
#: Of a matrix, and a vector as long as its rows.
ODD = {
    "pointwise": lambda x, v: x * v + 1,
    "row sums": lambda x, v: x.float().sum(1),
    "column sums": lambda x, v: x.float().sum(0),
    "softmax": lambda x, v: x.softmax(1),
    "matvec": lambda x, v: F.linear(v, x),
}


@pytest.mark.parametrize("dtype", [torch.float32, bf16], ids=str)
@pytest.mark.parametrize("name", ODD)
def test_k15_odd_shapes_off_by_one_amid_nan(name, dtype, place):
    shapes = [*zip(EXTENTS, reversed(EXTENTS), strict=True), (1, 1), (33, 33), (2, 130_001)]
    operands = [
        surrounded(make(each, dtype, place) / (shape[1] + 1) ** 0.25, padding=n % 2)
        for n, shape in enumerate(shapes)
        for each in (shape, shape[1:])
    ]

    def function(*flat):
        return [ODD[name](x, v) for x, v in zip(flat[::2], flat[1::2], strict=True)]

    check(function, *operands, reference=exactly)


def test_k15_an_empty_sum_is_zero_and_an_empty_result_launches_nothing(place):
    x = make((0, 5), place=place)
    assert run(lambda x: x.sum(0), x)[0][0].tolist() == [0] * 5
    report = check(lambda x: (x.sin(), x.sum(1), x.softmax(1)), x)
    assert sum(segment.launches for segment in report.segments) == 0
