"""Between PyTorch's ops, a kernel writes its result over an operand that is dead."""

import random

import pytest
from graphs import assert_close, make, run, torch
from tilewright._torch.host import TorchHost

#: Just large enough, in float32.
SHAPE = 512, 512


def outside(x):
    """An op that is not compiled."""
    return torch.erfinv(x.tanh() * 0.5)


@torch.library.custom_op("tilewright_tests::keep", mutates_args=())
def keep(x: torch.Tensor) -> torch.Tensor:
    keep.seen = [x, x.clone(), result := x + 1, result.clone()]
    return result


keep.register_fake(torch.empty_like)


@pytest.fixture
def taken(place, monkeypatch):
    """The shapes of the tensors that take over memory."""
    shapes, view = [], TorchHost.view
    noting = staticmethod(lambda *given: shapes.append(given[1]) or view(*given))
    monkeypatch.setattr(TorchHost, "view", noting)
    return shapes


def compare(function, place, shape=SHAPE):
    x = make(shape, place=place)
    before = x.clone()
    assert_close(run(function, x)[0], function(before))
    assert torch.equal(x, before)


def test_a_chain_needs_no_memory_but_that_of_pytorchs_results(place, taken):
    compare(lambda x: outside(outside(outside(x))), place)
    assert taken == [SHAPE] * 2


def test_the_result_may_have_another_shape(place, taken):
    compare(lambda x: outside(outside(x).view(8, -1, 64) + x[0, :64]), place)
    assert taken == [(8, 512, 64)]


def test_two_results_take_an_operand_each(place, taken):
    def function(x):
        a, b = outside(x), outside(x + 1)
        return outside(a + b), outside(a - b)

    compare(function, place)
    assert taken == [SHAPE] * 2


KEPT = {
    "it is returned": lambda y: (outside(y), y),
    "a view of it is returned": lambda y: (outside(y), y[1:]),
    "a later kernel reads it": lambda y: outside(y) + y,
    "a later op reads a view of it": lambda y: (outside(y), y.T[::2].lgamma()),
    "it is read across": lambda y: outside(y + y.T),
    "it is read shifted": lambda y: outside(y + y.roll(1, 1)),
    "it is broadcast": lambda y: outside(y + y[0]),
    "the result is wider": lambda y: outside(y.double()).float(),
    "the result is returned": lambda y: y + 1,
}


@pytest.mark.parametrize("why", KEPT)
def test_an_operand_is_kept_if(why, place, taken):
    compare(lambda x: KEPT[why](outside(x)), place)
    assert not taken


def test_what_a_custom_op_has_seen_is_left_alone(place, taken):
    def function(x):
        y = outside(x)
        return outside(keep(y) * y)

    run(function, make(SHAPE, place=place))
    operand, its_copy, result, the_results_copy = keep.seen
    assert not taken and torch.equal(operand, its_copy) and torch.equal(result, the_results_copy)


def test_sizes_may_be_symbolic(place, taken):
    def function(x):
        return outside(outside(x))

    compiled = torch.compile(function, backend="tilewright", dynamic=True)
    for shape in (700, 515), (600, 523):
        x = make(shape, place=place)
        assert_close(compiled(x), function(x))
    assert taken == [(700, 515), (600, 523)]


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs_of_kernels_ops_and_views(seed, place):
    steps = [
        lambda a, b: outside(a),
        lambda a, b: outside(a * b),
        lambda a, b: a + b,
        lambda a, b: a.T,
        lambda a, b: a.reshape(-1).flip(0).view(SHAPE),
        lambda a, b: a - b.mean(0),
        lambda a, b: a.clamp(-0.5, 0.5).T.erfinv(),
    ]

    def function(x):
        draw, values = random.Random(seed), [outside(x)]
        for _ in range(14):
            values.append(draw.choice(steps)(*draw.choices(values[-3:], k=2)))
        return values[-1], draw.choice(values)

    compare(function, place)
