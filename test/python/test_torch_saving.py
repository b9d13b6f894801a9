"""What a forward graph saves for the backward one."""

import pytest
import tilewright as tw
from graphs import assert_close, assert_same_bits, check, make, torch

F = torch.nn.functional
ROWS, CLASSES = 12, 300


def train(function, *inputs):
    """The result and the gradients, and the bytes that were saved besides the inputs."""
    saved = {}

    def note(x):
        saved[x.untyped_storage().data_ptr()] = x.untyped_storage().nbytes()
        return x

    with torch.autograd.graph.saved_tensors_hooks(note, lambda x: x):
        result = function(*inputs)
    for x in (*inputs, result):
        saved.pop(x.untyped_storage().data_ptr(), None)
    leaves = [x for x in inputs if x.requires_grad]
    incoming = torch.linspace(-1, 2, result.numel()).view(result.shape).to(result)
    return [result, *torch.autograd.grad(result, leaves, incoming)], sum(saved.values())


def distillation(x, labels):
    teacher = (x.detach().float() / -3).log_softmax(1)
    return F.kl_div((x.float() / 2).log_softmax(1), teacher, reduction="sum", log_target=True)


RECOMPUTED = {
    "cross-entropy": lambda x, labels: F.cross_entropy(x.float(), labels, ignore_index=3),
    "in 16 bits": lambda x, labels: F.cross_entropy(x, labels, reduction="none"),
    "distillation": distillation,
    "a wide softmax": lambda x, _: (x * 0.5).float().softmax(-1).to(x.dtype),
    "down the columns": lambda x, _: x.T.float().softmax(0).square().sum(0),
    "activations": lambda x, _: (x + 1).relu().square() + F.silu(x.sigmoid()),
}


@pytest.mark.parametrize("name", RECOMPUTED)
def test_only_some_numbers_of_each_row_are_saved(name, place):
    x = make((ROWS, CLASSES), torch.bfloat16, place).requires_grad_()
    labels = torch.arange(ROWS, device=place)
    got, saved = train(torch.compile(RECOMPUTED[name], backend="tilewright"), x, labels)
    assert_close(got, train(RECOMPUTED[name], x, labels)[0])
    assert saved <= ROWS * 32


@pytest.mark.parametrize("softmax", [torch.softmax, torch.log_softmax])
def test_the_backward_graph_sees_the_same_softmax(softmax, place):
    """The gradient of `w` is the softmax itself, computed again."""

    def function(x, w):
        return softmax(x.float(), -1) * w

    x = make((ROWS, CLASSES), torch.bfloat16, place) * 9
    x[0, 1:] = -torch.inf
    w = torch.ones(ROWS, CLASSES, device=place, requires_grad=True)
    result = torch.compile(function, backend="tilewright")(x, w)
    assert_same_bits(torch.autograd.grad(result, w, torch.ones_like(w))[0], result)
    assert_close(result, function(x, w))
    assert "softmax_from_rows" in tw.explain(function, x, w).backward.segments[0].ops


def test_a_total_after_a_softmax_starts_in_its_kernel(place):
    x = make((40, 1000), place=place)
    report = check(lambda x: (x.log_softmax(-1) * x).mean(), x)
    assert sum(segment.bytes for segment in report.segments) < 1.1 * x.nbytes


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("reduction", "shape"),
    [("mean", (ROWS, CLASSES)), ("none", (ROWS, CLASSES)), ("sum", (CLASSES,))],
)
def test_the_gradient_of_cross_entropy_is_pointwise(reduction, shape, place):
    def function(x, labels, weights):
        wide = x.log_softmax(-1).float()
        return F.nll_loss(wide, labels, weights, reduction=reduction, ignore_index=3)

    x = make(shape, torch.half, place).requires_grad_()
    labels = torch.arange(ROWS, device=place) if len(shape) > 1 else torch.tensor(7, device=place)
    inputs = x, labels, make((CLASSES,), place=place).abs()
    compiled = torch.compile(function, backend="tilewright")
    assert_close(train(compiled, *inputs)[0], train(function, *inputs)[0], scale=10)
    assert [each.scheduler for each in tw.explain(function, *inputs).backward.segments] == [
        "pointwise"
    ]


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("shape", "groups", "dtype", "has_weight"),
    [
        ((3, 12, 5, 7), 4, torch.float32, True),
        ((1, 6, 40), 6, torch.float32, False),
        ((5, 8), 1, torch.float32, True),
        ((2, 8, 3, 4), 2, torch.bfloat16, True),
    ],
    ids=str,
)
def test_the_gradients_of_a_group_norm(shape, groups, dtype, has_weight, place):
    def function(x, *parameters):
        return F.silu(F.group_norm(x, groups, *parameters))

    x = make(shape, dtype, place)
    if len(shape) == 4:
        x = x.contiguous(memory_format=torch.channels_last)
    inputs = [x, *(make(shape[1:2], dtype, place) for _ in range(2 * has_weight))]
    inputs = [each.requires_grad_() for each in inputs]
    compiled = torch.compile(function, backend="tilewright", dynamic=groups == 4)
    want = train(function, *(each.detach().float().requires_grad_() for each in inputs))[0]
    assert_close(train(compiled, *inputs)[0], [each.to(dtype) for each in want], scale=3)


MLPS = {
    "gelu": lambda x, up, down: F.linear(F.gelu(F.linear(x, up), approximate="tanh"), down),
    "gated": lambda x, up, down: F.linear(F.silu(x @ up.T) * (x @ down), down),
}


@pytest.mark.parametrize(("name", "kept", "dynamic"), [("gelu", 1, True), ("gated", 2, False)])
def test_an_activation_is_computed_again_for_a_weights_gradient(name, kept, dynamic, place):
    shapes = (2, 160, 768), (832, 768), (768, 832)
    inputs = [(make(shape, place=place) / 8).requires_grad_() for shape in shapes]
    got, saved = train(torch.compile(MLPS[name], backend="tilewright", dynamic=dynamic), *inputs)
    assert_close(got, train(MLPS[name], *inputs)[0], scale=100)
    assert saved == kept * 320 * 832 * 4
