"""`_foreach` ops and optimisers, and the grids that their kernels share."""

import copy

import pytest
import tilewright as tw
from graphs import assert_close, assert_same_bits, check, make, run, torch

SHAPES = [(3, 5), (40,), (), (40,), (0,)]
NUMBERS = [0.5, 2, -1.5, 3, 1]

FORMS = {
    "unary": lambda x, y, z: [torch._foreach_neg(x), torch._foreach_sqrt(torch._foreach_abs(y))],
    "lists": lambda x, y, z: [torch._foreach_add(x, y, alpha=3), torch._foreach_maximum(x, y)],
    "a number": lambda x, y, z: [torch._foreach_mul(x, 0.3), torch._foreach_minimum(y, 0.25)],
    "numbers": lambda x, y, z: [torch._foreach_sub(x, NUMBERS), torch._foreach_div(y, NUMBERS)],
    "a tensor": lambda x, y, z: torch._foreach_mul(x, z[2]),
    "powers": lambda x, y, z: [torch._foreach_pow(x, 2), torch._foreach_pow(0.9, y)],
    "addcmul": lambda x, y, z: torch._foreach_addcmul(x, y, z, 0.5),
    "addcdiv": lambda x, y, z: torch._foreach_addcdiv(x, y, z, NUMBERS),
    "lerp": lambda x, y, z: [torch._foreach_lerp(x, y, 0.1), torch._foreach_lerp(x, y, z)],
    "norms": lambda x, y, z: [torch._foreach_norm(x[:4]), torch._foreach_norm(y[:4], 1)],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_compiled(form, place):
    def function(*tensors):
        return FORMS[form](*(list(tensors[n::3]) for n in range(3)))

    dtype = torch.bfloat16 if form in ("lists", "addcmul", "norms") else torch.float32
    check(function, *(make(shape, dtype, place) for shape in SHAPES for _ in range(3)))


def test_writes_in_place(place):
    def function(a, b, c, d):
        torch._foreach_copy_([a, b], [c, d])
        torch._foreach_zero_([c])
        torch._foreach_add_([a, d], [c, b])

    ours = [make((9,), place=place) for _ in range(4)]
    theirs = copy.deepcopy(ours)
    function(*theirs)
    assert run(function, *ours)[1].fallbacks == []
    assert_same_bits(ours, theirs)


def test_one_without_a_lowering_stays_whole(place):
    tensors = [make((9,), place=place) for _ in range(3)]
    check(lambda *x: torch._foreach_lgamma(x), *tensors, fallbacks=["foreach_lgamma"])


def test_many_kernels_share_few_grids(device, place):
    def function(*tensors):
        total = torch.stack(torch._foreach_norm(tensors[:8])).norm()
        return torch._foreach_mul(tensors, 1 / total)

    sizes = [7, 300, 7, 5000, 64] * 14
    report = check(function, *(make((size,), place=place) for size in sizes))
    assert len(report.segments) > 40
    assert report.grids <= 5 or device == "cpu"


def test_siblings_of_symbolic_sizes(place):
    compiled = torch.compile(
        lambda xs: [x.softmax(0) for x in xs], backend="tilewright", dynamic=True
    )
    for sizes in ([5, 9, 33], [60, 2, 17]):
        tensors = [make((size, 40), place=place) for size in sizes]
        assert_close(compiled(tensors), [x.softmax(0) for x in tensors])


OPTIMISERS = {
    "AdamW": {"weight_decay": 0.1},
    "Adam": {"amsgrad": True},
    "SGD": {"momentum": 0.9, "nesterov": True},
    "RMSprop": {"momentum": 0.5, "centered": True},
}


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.sweep] * (n != "AdamW")) for n in OPTIMISERS]
)
def test_an_optimiser(name, device, place):
    ours = [make(shape, place=place).requires_grad_() for shape in [(30, 70), (70,), (70,)]]
    theirs = copy.deepcopy(ours)
    make_optimiser, options = getattr(torch.optim, name), OPTIMISERS[name]
    optimiser, reference = (make_optimiser(x, 0.1, foreach=True, **options) for x in (ours, theirs))
    for n in range(3):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        reference.step()
        if n == 1:
            report = tw.explain(optimiser.step)
        else:
            optimiser.step()
        assert_close(ours, theirs)
    assert report.fallbacks == []
    assert report.grids <= 3 or device == "cpu"
