"""Between PyTorch's ops, a kernel writes its result over an operand that is dead."""

import random

import pytest
from graphs import assert_close, make, run, torch
from tilewright._compiler import Allocate
from tilewright._runtime import dispatch
from tilewright._torch.host import TorchHost
from tilewright._torch.roles import RoleFinder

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


def loss_of(x, w, labels):
    """The logits are saved, and their gradient is as large."""
    return torch.nn.functional.cross_entropy(x @ w.T, labels)


class Head:
    """A language model's last layer."""

    def __init__(self, place, **options):
        self.leaves = [make((n, 80), place=place).requires_grad_() for n in SHAPE]
        self.labels = torch.arange(SHAPE[0], device=place)
        self.want = torch.autograd.grad(loss_of(*self.leaves, self.labels), self.leaves)
        self._compiled = torch.compile(loss_of, backend="tilewright", **options)

    def forward(self):
        return self._compiled(*self.leaves, self.labels)

    def check(self, loss, **options):
        assert_close(torch.autograd.grad(loss, self.leaves, **options), self.want)


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_gradient_is_stored_over_what_was_saved_unless_that_is_retained(dynamic, place, taken):
    head = Head(place, dynamic=dynamic)
    head.check(head.forward())
    assert taken == [SHAPE]
    loss = head.forward()
    for _ in range(2):
        head.check(loss, retain_graph=True)
    assert taken == [SHAPE]
    head.check(loss)


@pytest.mark.parametrize("mode", ["reduce-overhead", "max-autotune"])
def test_replays_and_tuning_survive_donation(mode, place):
    head = Head(place, mode=mode)
    for step in range(12):
        loss = head.forward()
        if step % 4 == 3:
            head.check(loss, retain_graph=True)
        head.check(loss)


def test_a_replay_is_pinned_to_a_saved_tensor_whose_successor_pytorch_reads(monkeypatch):
    made, make_runner = [], dispatch.make_runner
    monkeypatch.setattr(dispatch, "make_runner", lambda *x: made.append(x) or make_runner(*x))
    torch._dynamo.reset_code_caches()
    head = Head("cpu")
    head.check(head.forward())
    function, executable, _ = made[-1]
    (over,) = (x.over for x in executable.steps if isinstance(x, Allocate) and x.over is not None)
    assert over in RoleFinder(function, executable).find(len(executable.results)).pinned


def bytes_of(x):
    storage = x.untyped_storage() if isinstance(x, torch.Tensor) else x
    return torch.empty(0, dtype=torch.uint8, device=x.device).set_(storage)


#: What a hook keeps of a saved tensor.
HOLDS = {
    "itself": lambda x: x,
    "a view": lambda x: x.detach().view(-1),
    "its storage": lambda x: x.untyped_storage(),
}


@pytest.mark.parametrize("what", HOLDS)
def test_a_saved_tensor_is_left_alone_if_a_user_holds(what, place):
    head, hold, held = Head(place), HOLDS[what], []
    head.check(head.forward())
    with torch.autograd.graph.saved_tensors_hooks(lambda x: held.append(hold(x)) or x, lambda x: x):
        loss = head.forward()
    before = [bytes_of(each).clone() for each in held]
    head.check(loss)
    assert all(torch.equal(bytes_of(each), copy) for each, copy in zip(held, before, strict=True))


def test_memory_that_a_hook_has_borrowed_is_left_alone():
    head, held = Head("cpu"), []
    head.check(head.forward())

    def pack(x):
        held.append((array := x.detach().numpy().copy("K"), array.copy()))
        return array

    with torch.autograd.graph.saved_tensors_hooks(pack, torch.from_numpy):
        loss = head.forward()
    head.check(loss)
    assert all((array == copy).all() for array, copy in held)


RETURNED = {
    "only our kernels touch it": lambda y, labels: torch.nn.functional.cross_entropy(y, labels),
    "PyTorch reads it too": lambda y, _: (y.sin() + y[0].sum().detach()).lgamma().sum(),
}


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
@pytest.mark.parametrize("name", RETURNED)
def test_a_gradient_is_returned_in_an_input_that_nothing_else_holds(name, mode, place):
    """So it is where a graph break comes between a model and its loss."""
    function = RETURNED[name]
    compiled = torch.compile(function, backend="tilewright", mode=mode)
    labels, got, want = torch.arange(SHAPE[0], device=place), [], []
    for step in range(12):
        x = (make(SHAPE, place=place) / 8 + 1).requires_grad_()
        y = x + 0
        address, held = y.data_ptr(), [y.detach()] * (step == 7)
        loss = compiled(y, labels)
        del y
        got += torch.autograd.grad(loss, x)
        want += torch.autograd.grad(function(x, labels), x)
        assert (got[-1].data_ptr() == address) == (not held)
        assert not got[-1].requires_grad and all(torch.equal(each, x) for each in held)
    assert_close(got, want, scale=10)
