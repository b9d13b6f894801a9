"""What `torch.compile` promises: views, updates, dynamic shapes, streams, and fallbacks."""

import functools
import inspect
import subprocess
import sys
import weakref
from importlib.metadata import entry_points

import pytest
import tilewright as tw
from graphs import assert_close, check, make, run, significant_strides, surrounded, torch
from tilewright import _settings
from tilewright._runtime import dispatch
from tilewright._torch import calls
from torch.fx.experimental.proxy_tensor import make_fx

F = torch.nn.functional
compile_ = functools.partial(torch.compile, backend="tilewright", fullgraph=True)


@pytest.fixture
def compiles(monkeypatch):
    """The settings under which each program is compiled."""
    seen, compile_program = [], dispatch.compile_program

    def recording(*args, **options):
        seen.append({name: _settings.get(name) for name in _settings.DEFAULTS})
        return compile_program(*args, **options)

    monkeypatch.setattr(dispatch, "compile_program", recording)
    return seen


def test_options_are_settings_for_both_graphs(compiles, tmp_path):
    options = {"fusion": False, "cache_dir": str(tmp_path), "progress": False}
    x = make((5,)).requires_grad_()
    with tw.settings(fusion=True):
        compile_(lambda x: x.sin().exp(), options=options)(x).sum().backward()
    assert_close(x.grad, x.cos() * x.sin().exp())
    assert [{name: each[name] for name in options} for each in compiles] == [options] * 2


@pytest.mark.parametrize(
    ("mode", "autotune", "replay"),
    [
        ("default", False, False),
        ("reduce-overhead", False, True),
        ("max-autotune", True, True),
        ("max-autotune-no-cudagraphs", True, False),
    ],
)
def test_modes(mode, autotune, replay, compiles):
    assert compile_(lambda x: x + 1, mode=mode)(torch.ones(1)).item() == 2
    assert [(each["autotune"], each["replay"]) for each in compiles] == [(autotune, replay)]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"options": {"fuson": False}}, "there is no setting 'fuson'; did you mean 'fusion'"),
        ({"options": {"fusion": 0}}, "the setting 'fusion' must be True or False"),
        ({"mode": "fast"}, "no mode 'fast', only 'default', 'reduce-overhead'"),
    ],
)
def test_bad_options_and_modes(keywords, message):
    with pytest.raises(RuntimeError, match=message):
        compile_(lambda x: x + 1, **keywords)(torch.ones(1))


def test_only_what_may_reach_outside_a_copy_is_kept_from_capture():
    def function(x):
        inner = (x + 1).as_strided((2,), (2,)).sin()
        return inner, x.as_strided((2,), (2,)).cos(), (x + 2).as_strided((2,), (2,))[1:]

    graph = make_fx(function)(make((4,))).graph
    views = [node for node in graph.nodes if calls.family(node) == "aten.as_strided"]
    assert list(map(calls.is_capturable, views)) == [True, False, False]


def test_a_compiled_function_may_have_a_name():
    if "name" not in inspect.signature(torch.compile).parameters:
        pytest.skip("this PyTorch has no names for compiled functions")
    assert compile_(lambda x: x + 1, name="increment")(torch.ones(1)).item() == 2


def test_importing_the_package_imports_no_pytorch():
    code = """
import sys, tilewright, tilewright._linalg.reductions, tilewright._runtime.dispatch
assert tilewright.segment_set(code := object()) is code and "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_entry_point_is_enough():
    if not any(each.name == "tilewright" for each in entry_points(group="torch_dynamo_backends")):
        pytest.skip("the package is not installed")
    code = """
import torch
assert torch.compile(lambda x: x + 1, backend="tilewright")(torch.ones(3)).tolist() == [2, 2, 2]
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_outputs_have_eagers_strides(place):
    def function(x, image):
        return x.T + 1, x.T.contiguous(), (x * 2).T, image.relu(), image.sum(1, keepdim=True)

    x, image = make((5, 7), place=place), make((2, 3, 4, 5), place=place)
    image = image.contiguous(memory_format=torch.channels_last)
    got, want = compile_(function)(x, image), function(x, image)
    assert_close(got, want)
    assert list(map(significant_strides, got)) == list(map(significant_strides, want))


def test_views_share_memory_and_copies_do_not(place):
    def function(x):
        y = x + 1
        return x[1:], y, y.T[2], x.clone(), x + 1

    x = make((4, 6), place=place)
    results = compile_(function)(x)
    assert_close(results, function(x))
    of_x, y, of_y, copy, twin = (each.untyped_storage().data_ptr() for each in results)
    assert (of_x, of_y) == (x.data_ptr(), y)
    assert len({of_x, y, copy, twin}) == 4


def test_a_kernel_reads_a_view_that_only_pytorch_can_take(place):
    def function(x):
        y = x * 2
        return y.as_strided((3, 3), (1, 2), 1).sin(), y.view(torch.int32)[1:] + 1

    check(function, make((12,), place=place))


UPDATES = {
    "whole": lambda x, y: x.mul_(y).sum(),
    "slice": lambda x, y: (x[1:3, ::2].add_(1), x + y)[1],
    "assignment": lambda x, y: x.__setitem__((slice(None), 2), y[0]),
    "transposed": lambda x, y: x.copy_(x.T + y) * 2,
    "shifted": lambda x, y: x.copy_(x.roll(1, 0)).amax(0),
    "old value": lambda x, y: (x.sin(), x.zero_())[0],
    "swap": lambda x, y: ((old := x.clone()), x.copy_(y), y.copy_(old))[0],
    "after a fallback": lambda x, y: (x.T.renorm(2, 0, 3), x.fill_(1))[0],
    "scatter": lambda x, y: x.index_put_((y[0].argsort(),), y) + 1,
    "intermediate": lambda x, y: (x + y).relu_().T.mul_(2),
}


@pytest.mark.parametrize("name", UPDATES)
def test_updates(name, place):
    ours = [surrounded(make((67, 67), place=place), padding=n) for n in (3, 0)]
    theirs = [each.clone() for each in ours]
    assert_close([compile_(UPDATES[name])(*ours), ours], [UPDATES[name](*theirs), theirs])
    assert ours[0]._base.isnan().sum() == ours[0]._base.numel() - ours[0].numel()


def test_an_update_that_kernels_cannot_make_comes_last(place):
    def function(z, x):
        old = z.abs() + x
        z.mul_(2)
        x.add_(1)
        return old

    ours = [torch.randn(5, dtype=torch.complex64, device=place), make((5,), place=place)]
    theirs = [each.clone() for each in ours]
    assert_close([compile_(function)(*ours), ours], [function(*theirs), theirs])


def test_training(place):
    def build():
        torch.manual_seed(0)
        layers = [torch.nn.Embedding(11, 8), torch.nn.LayerNorm(8), torch.nn.Linear(8, 24)]
        layers += [torch.nn.BatchNorm1d(24), torch.nn.GELU(), torch.nn.Linear(24, 11)]
        return torch.nn.Sequential(*layers).to(place)

    def train(model, forward):
        optimiser = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(3):
            optimiser.zero_grad()
            F.cross_entropy(forward(tokens), tokens).backward()
            optimiser.step()
        return list(model.state_dict().values())

    tokens, ours, theirs = torch.arange(11, device=place), build(), build()
    assert_close(train(ours, compile_(ours)), train(theirs, theirs))


def test_a_gradient_may_have_any_strides(place):
    x = make((6, 5), place=place).requires_grad_()
    for incoming in (make((5, 6), place=place).T, make((), place=place).expand(6, 5)):
        (got,) = torch.autograd.grad(compile_(lambda x: x.sin())(x), x, incoming)
        assert_close(got, incoming * x.cos())


def test_a_backward_graph_can_run_twice(place):
    x = make((6, 5), place=place).requires_grad_()
    total = compile_(lambda x: x.softmax(0).i0().sin().sum())(x)
    assert_close(*(torch.autograd.grad(total, x, retain_graph=True) for _ in range(2)))


def test_an_integer_that_does_not_fit_is_left_to_pytorch(place):
    x = make((9,), torch.uint8, place)
    check(lambda x: (x > -1, x + 300), x, fallbacks=["gt", "add"])


def test_autocast(place):
    def function(x, w):
        return F.linear(x, w).softmax(-1), F.linear(x, w) + 1

    x, w = make((4, 16), place=place), make((8, 16), place=place) / 4
    with torch.autocast(x.device.type, torch.bfloat16):
        got, want = compile_(function)(x, w), function(x, w)
    assert [each.dtype for each in got] == [each.dtype for each in want]
    assert_close([each.bfloat16() for each in got], [each.bfloat16() for each in want])


def test_most_new_sizes_need_no_compile(place, compiles):
    def function(x, w):
        return (F.layer_norm(x, x.shape[-1:]) * w).softmax(-1), x.mean(0), x.var()

    compiled = compile_(function, dynamic=True)
    for rows, columns in [(5, 7), (2, 8), (8, 2), (40, 100), (50, 65), (64, 128)]:
        x, w = make((rows, columns), place=place), make((columns,), place=place)
        assert_close(compiled(x, w), function(x, w))
    assert len(compiles) == 2


DYNAMIC = {
    "halves": lambda x, n: torch.cat([-x[:, x.shape[1] // 2 :], x[:, : x.shape[1] // 2]], 1) * x,
    "from the end": lambda x, n: x[-2:, :-1] + x[-1, 1:],
    "offset": lambda x, n: x[:, n:].sum(1) + x[:, -n],
    "reshape": lambda x, n: (x + 1).reshape(-1).flip(0).view(x.shape[1], -1).T * x,
    "sizes as data": lambda x, n: x / x.shape[0] ** 0.5 + torch.arange(x.shape[1], device=x.device),
    "a size as a result": lambda x, n: (x.argmax(), x.numel() + n, x.new_ones(n, 2)),
    "a truncated size": lambda x, n: F.interpolate(x[None], scale_factor=0.6, mode="linear"),
    "padding": lambda x, n: F.pad(x, (n, 1)).roll(n, 1).tril(n),
    "products": lambda x, n: (x @ x.T).relu(),
    "around a fallback": lambda x, n: x.sin().view(1, -1).i0().view_as(x) + x.repeat(2, 1)[1],
}


@pytest.mark.parametrize("name", DYNAMIC)
def test_dynamic_shapes(name, place):
    compiled = compile_(DYNAMIC[name], dynamic=True)
    for shape, n in [((5, 8), 3), ((7, 11), 2), ((3, 70), 9)]:
        x = make(shape, place=place)
        assert_close(compiled(x, n), DYNAMIC[name](x, n))


def test_dynamic_shapes_in_the_backward_graph(place):
    def function(x, w):
        return F.layer_norm(x, w.shape, w)[1:].square().mean()

    compiled = compile_(function, dynamic=True)
    for shape in [(5, 8), (9, 70)]:
        inputs = [make(each, place=place).requires_grad_() for each in (shape, shape[1:])]
        assert_close(*(torch.autograd.grad(f(*inputs), inputs) for f in (compiled, function)))


def test_numbers_that_are_only_data_need_no_compile(place, compiles):
    compiled, x = compile_(lambda x, n, r: x * r + n, dynamic=True), make((5,), place=place)
    for n, r in [(3, 0.5), (1000, -2.25), (-70000, 1e-3)]:
        assert_close(compiled(x, n, r), x * r + n)
    assert len(compiles) == 1


def test_each_misalignment_is_compiled_once(place, compiles):
    compiled = compile_(lambda x: x.exp())
    for offset in (0, 1, 4, 3, 5):
        x = surrounded(make((37,), place=place), offset)
        assert_close(compiled(x), x.exp())
    assert len(compiles) == 3


@pytest.mark.parametrize("device", ["cpu", "tile"])
def test_tensors_at_odd_addresses(place):
    x = torch.frombuffer(bytearray(7 + 4 * 40 * 40), dtype=torch.float32, offset=7).view(40, 40)
    x.copy_(make((40, 40)))
    check(lambda x: (x.exp(), x.sum(0), x @ x.T, x[x.argmax(1)]), x)
    want = x.sin()
    run(torch.sin_, x)
    assert_close(x, want)


def test_shapes_that_depend_on_data(place):
    def function(x):
        chosen = (x * 2)[x > 0]
        return chosen.sin(), chosen.sum() + x, x * (x > 0).sum().item()

    x = make((20,), place=place)
    options = {"capture_dynamic_output_shape_ops": True, "capture_scalar_outputs": True}
    with torch._dynamo.config.patch(options):
        assert_close(compile_(function)(x), function(x))


def test_other_ops_and_types_run_in_pytorch(place):
    def function(x):
        values, order = (x + 1).median(0, keepdim=True)
        return torch.fft.fft(values * order).real + 1, x.to(torch.float8_e5m2).float().neg()

    x = make((6, 4), place=place)
    assert_close(compile_(function)(x), function(x))


def test_control_flow_ops_run_in_pytorch(place):
    def function(x):
        return torch.cond(x.sum() > 0, lambda y: y.sin(), lambda y: y.cos(), [x * 2]) + 1

    compiled, x = compile_(function), make((5,), place=place)
    assert_close([compiled(x), compiled(-x)], [function(x), function(-x)])


def test_random_ops_keep_their_order(place):
    def function(x):
        first = torch.rand_like(x.sin().i0())
        return torch.rand(3, device=x.device) + 1, first * 2, torch.rand(3, device=x.device)

    x, results = make((7,), place=place), []
    for each in (compile_(function), function):
        torch.manual_seed(1)
        results.append(each(x))
    assert_close(*results)


@torch.library.custom_op("tilewright_tests::unlike_its_fake", mutates_args=())
def unlike_its_fake(x: torch.Tensor, rows: int) -> torch.Tensor:
    return surrounded(x[:rows].T).T


unlike_its_fake.register_fake(lambda x, rows: torch.empty_like(x))


def test_a_fallbacks_result_is_made_to_match_its_fake(place):
    x = make((4, 6), place=place)
    check(lambda x: unlike_its_fake(x, 4) + 1, x, fallbacks=["unlike_its_fake"])
    with pytest.raises(tw.Error, match=r"shape \(3, 6\) on .*, but .* promised .* \(4, 6\)"):
        run(lambda x: unlike_its_fake(x, 3) + 1, x)


@torch.library.custom_op("tilewright_tests::misreport", mutates_args=())
def misreport(x: torch.Tensor, how: str) -> torch.Tensor:
    return {"dtype": x.double(), "device": x.to("meta"), "sign": (-x)._neg_view()}[how]


misreport.register_fake(lambda x, how: torch.empty_like(x))


@pytest.mark.parametrize("after", [lambda x: x, lambda x: x + 1], ids=["returned", "read"])
def test_a_custom_op_is_held_to_its_fakes_dtype_and_device(after, place):
    x = make((4, 6), place=place)
    for how, given in [("dtype", "float64"), ("device", "on meta")]:
        with pytest.raises(tw.Error, match=f"misreport.default gave .*{given}.*, but .* promised"):
            run(lambda x, how=how: after(misreport(x, how)), x)
    assert_close(run(lambda x: after(misreport(x, "sign")), x)[0], after(x))


def test_pytorchs_own_ops_may_give_another_dtype_than_their_fakes(place):
    def function(x, *parameters):
        return torch.ops.aten._batch_norm_with_update(x, *parameters, 0.1, 1e-5)[0]

    ours = [make(shape, torch.bfloat16, place).abs() for shape in [(6, 5, 4), *[(5,)] * 4]]
    theirs = [each.clone() for each in ours]
    assert_close([compile_(function)(*ours), ours], [function(*theirs), theirs])


def test_what_a_hook_hands_to_the_backward_graph_is_checked(place):
    x = make((6, 5), place=place).requires_grad_()
    compiled = compile_(lambda x: x.sin().sum())
    with torch.autograd.graph.saved_tensors_hooks(lambda t: t.detach().double(), lambda t: t):
        total = compiled(x)
    assert_close(torch.autograd.grad(total, x), [x.cos()])


def test_a_weight_whose_data_is_assigned_is_checked(place):
    layer, x = torch.nn.Linear(8, 8, device=place).requires_grad_(False), make((2, 8), place=place)
    compiled = torch.compile(lambda x: layer(x).sin(), backend="tilewright")
    for data in (layer.weight.data, make((8, 16), place=place)[:, ::2]):
        layer.weight.data = data
        assert_close([compiled(x), compiled(x)], [layer(x).sin()] * 2)
    for data in (make((8, 8), torch.float16, place), make((8, 4), place=place)):
        layer.weight.data = data
        # The other error is that of tracing it again, if Dynamo does notice.
        with pytest.raises((tw.Error, RuntimeError)):
            compiled(x)


def test_a_backward_graph_ignores_the_autocast_around_it(place):
    def gradient(function):
        with torch.autocast(x.device.type, enabled=False):
            total = function(x, w)
        return torch.autograd.grad(total, x)

    def function(x, w):
        return (x.sin() @ w).renorm(2, 0, 3).sum()

    x, w = make((128, 128), place=place).requires_grad_(), make((128, 128), place=place)
    want = gradient(function)
    with torch.autocast(x.device.type, torch.bfloat16):
        assert_close(gradient(compile_(function)), want, scale=10)


def update_quietly(x, centre):
    loss = (x - centre).pow(2).mean() + (x[0] - centre[:1].expand(16)).sin().sum()
    with torch.no_grad():
        centre.mul_(0.5).add_(x.mean(0))
    return loss


def update_with_a_gradient(x, centre):
    loss = (centre + x).sin().sum()
    return loss + centre.add_(x[0]).sum()


@pytest.mark.parametrize("function", [update_quietly, update_with_a_gradient])
@pytest.mark.parametrize("dynamic", [False, True])
def test_a_gradient_uses_a_tensor_as_it_was_before_its_update(function, dynamic, place):
    x, results = make((8, 16), place=place).requires_grad_(), []
    for each in (compile_(function, dynamic=dynamic), function):
        centre = x.sum(0).cos()
        centre = centre.detach() if function is update_quietly else centre
        results.append([torch.autograd.grad(each(x, centre), x), centre])
    assert_close(*results)


def test_values_are_freed_after_their_last_use(place):
    seen = []

    @torch.library.custom_op("tilewright_tests::count_alive", mutates_args=())
    def count_alive(x: torch.Tensor) -> torch.Tensor:
        alive = sum(each() is not None for each in seen)
        seen.append(weakref.ref(x))
        return torch.full_like(x, alive)

    count_alive.register_fake(torch.empty_like)
    (got,), _ = run(lambda x: count_alive(count_alive(x + 1) + 1), make((3,), place=place))
    assert (len(seen), got.tolist()) == (2, [0, 0, 0])


@pytest.mark.parametrize("device", ["cpu", "tile"])
@pytest.mark.parametrize("index", [4, -5])
def test_an_index_out_of_range_is_an_error(index, place):
    with pytest.raises(tw.Error, match=r"range|bounds"):
        run(lambda x, i: x[i], make((4, 3)), torch.tensor([0, index]))


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"])
class TestOnTheGpu:
    @staticmethod
    def layer(x, w):
        return F.silu(F.linear(F.layer_norm(x, x.shape[-1:]), w)).renorm(2, 0, 3).sum(0)

    def test_the_current_stream_is_used(self, place):
        x, w = make((8, 256), place=place), make((96, 256), place=place) / 16
        compiled, late = compile_(self.layer), torch.zeros_like(x)
        compiled(late, w)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(100_000_000)
            got = compiled(late.copy_(x), w)
        torch.cuda.synchronize()
        assert_close(got, self.layer(x, w), scale=10)

    def test_capture_in_a_cuda_graph(self, place):
        x, w = make((8, 256), place=place), make((96, 256), place=place) / 16
        compiled, graph = compile_(self.layer), torch.cuda.CUDAGraph()
        compiled(x, w)
        with torch.cuda.graph(graph):
            got = compiled(x, w)
        for _ in range(3):
            x.normal_()
            graph.replay()
            assert_close(got, self.layer(x, w), scale=10)

    def test_numbers_on_the_cpu_join_in(self, place):
        check(lambda x, s: (x * s, x + s.sin()), make((9,), place=place), make(()))

    def test_k13_an_operand_on_another_device_is_copied_first(self, place):
        def function(x, w, bias):
            return F.linear(x, w, (bias * 2).to(x.device)).relu().cpu() + bias

        x, w = make((4, 32), place=place), make((8, 32), place=place)
        report = check(function, x, w, make((8,)), fallbacks=["to_copy"] * 2)
        assert [each.where for each in report.segments] == ["cpu", place, "cpu"]


def test_a_graph_with_no_tensors():
    """Dynamo makes one of what comes before the break."""

    def function(x):
        with torch.autocast("cpu", torch.bfloat16):
            torch._dynamo.graph_break()
            return x + 1

    x = make((3,))
    assert_close(torch.compile(function, backend="tilewright")(x), x + 1)
    assert run(lambda: ())[0] == []


def test_compiled_autograd(place):
    def step(x, w):
        (x @ w).sin().sum().backward()

    x, w = make((6, 8), place=place), make((8, 4), place=place).requires_grad_()
    step(x, w)
    want, w.grad = w.grad, None
    with torch._dynamo.config.patch(compiled_autograd=True):
        torch.compile(step, backend="tilewright")(x, w)
    assert_close(w.grad, want)
