"""`mode="reduce-overhead"` gives the default mode's results, from CUDA graphs."""

import functools
import gc

import pytest
from graphs import assert_close, assert_same_bits, make, torch, tree_map_only

F = torch.nn.functional
pytestmark = [pytest.mark.gpu, pytest.mark.parametrize("device", ["cuda"])]
plain = functools.partial(torch.compile, backend="tilewright", fullgraph=True)
replayed = functools.partial(plain, mode="reduce-overhead")


@pytest.fixture
def replays(monkeypatch):
    """A list that grows with each replay."""
    seen, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda x: seen.append(1) or replay(x))
    return seen


FUNCTIONS = {
    "kernels": lambda x, w: (F.linear(F.layer_norm(x, x.shape[-1:]), w).softmax(-1), x.sum(0)),
    "a fallback reads an input": lambda x, w: x.renorm(2, 1, 9).sin() @ w.T,
    "a fallback makes a result": lambda x, w: (x + 1).kthvalue(2, 1),
    "a fallback comes last": lambda x, w: ((y := x.exp()), y[1:].T.renorm(2, 1, 9)[::2], y.sum()),
    "a fallback's result is read": lambda x, w: ((y := x.renorm(2, 0, 9)), y.int(), y.T[::2]),
    "views": lambda x, w: (x[1:], (x * 2).T[3], w, (x + 1).renorm(2, 0, 9)[:, ::2], x.shape[0]),
    "as_strided": lambda x, w: (x + 1).as_strided((4, 4), (1, 2), 3).sin(),
    "an update": lambda x, w: (x[2:4].mul_(w[:2]).sum(), w.sum(0).sin().sum()),
    "a fallback's update": lambda x, w: x.index_add_(0, w[0, :2].argsort(), w[:2]).sum(0),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_results_are_the_default_modes_and_stay(name, place, replays):
    ours, theirs = replayed(FUNCTIONS[name]), plain(FUNCTIONS[name])
    w, got, want, same = make((96, 256), place=place) / 16, [], [], make((8, 256), place=place)
    for step in range(10):
        x = make((8, 256), place=place) if step < 5 else same.normal_()
        copy = x.clone()
        got.append((ours(x, w), x))
        if x is same:
            got[-1] = tree_map_only(torch.Tensor, torch.clone, got[-1])
        want.append((theirs(copy, w), copy))
    assert_close(got, want, scale=0)
    assert len(replays) >= 3


def test_changing_shapes_and_numbers(place, replays):
    def function(x, n):
        return (x * n).softmax(-1).renorm(2, 0, 9) + x.mean(0)

    compiled = replayed(function, dynamic=True)
    for turn in range(5):
        for shape in [(5, 7), (9, 70), (6, 7)]:
            x = make(shape, place=place)
            assert_close(compiled(x, turn + 2), function(x, turn + 2))
    assert len(replays) >= 6


def test_training(place, replays):
    def train(compile_):
        torch.manual_seed(0)
        layers = [torch.nn.Linear(32, 128), torch.nn.LayerNorm(128), torch.nn.Dropout(0.2)]
        model = torch.nn.Sequential(*layers, torch.nn.GELU(), torch.nn.Linear(128, 11)).to(place)
        optimiser, forward = torch.optim.SGD(model.parameters(), 0.1), compile_(model)
        for _ in range(8):
            optimiser.zero_grad()
            # Two batches are alive at once, and their gradients add up.
            losses = [forward(make((96, 32), place=place)).square().mean() for _ in range(2)]
            for loss in losses:
                loss.backward()
            optimiser.step()
        return [each.detach() for each in model.parameters()]

    assert_same_bits(train(replayed), train(plain))
    assert len(replays) >= 16


def saving(x, w):
    """It saves what kernels make, what fallbacks make, views of both, and its own result."""
    y = (x @ w).sin().i0()
    return (y.T @ y.cos()).tanh()


def saved_by(result):
    return [each.detach() for each in result.grad_fn.saved_tensors]


def one_at_a_time(f, w, batches):
    return [torch.autograd.grad(f(x, w).sum(), w) for x in batches]


def all_forwards_first(f, w, batches):
    results = [f(x, w) for x in batches]
    return results, [torch.autograd.grad(y.sum(), w) for y in results]


def retained(f, w, batches):
    first, seen = f(batches[0], w).sum(), []
    for x in batches:
        seen += [one_at_a_time(f, w, [x]), torch.autograd.grad(first, w, retain_graph=True)]
    return seen


def with_no_backward(f, w, batches):
    return [f(x, w).detach() for x in batches]


def keeping_what_is_saved(f, w, batches):
    kept = [[each[1:] for each in saved_by(f(x, w))] for x in batches]
    return kept, one_at_a_time(f, w, batches)


def under_hooks(f, w, batches):
    with torch.autograd.graph.save_on_cpu():
        return all_forwards_first(f, w, batches[:3])


def of_several_shapes(f, w, batches):
    return all_forwards_first(f, w, [x[: 70 + n % 3] for n, x in enumerate(batches)])


@pytest.mark.parametrize(
    "use",
    [
        one_at_a_time,
        all_forwards_first,
        retained,
        with_no_backward,
        keeping_what_is_saved,
        under_hooks,
        of_several_shapes,
    ],
)
def test_saved_tensors_last_as_long_as_they_are_needed(use, place, replays):
    w = (make((96, 96), place=place) / 99).requires_grad_()
    rounds = [[make((80, 96), place=place) for _ in range(11)] for _ in range(3)]
    got, want = ([use(f, w, each) for each in rounds] for f in (replayed(saving), plain(saving)))
    assert_same_bits(*(tree_map_only(torch.Tensor, torch.detach, x) for x in (got, want)))
    assert len(replays) >= 6


def test_saved_tensors_are_not_copied(place, replays, monkeypatch):
    compiled = replayed(lambda x, w: saving(x, w).sum())
    x, w = make((80, 96), place=place), make((96, 96), place=place).requires_grad_()
    one = torch.ones((), device=place)
    for _ in range(4):
        torch.autograd.grad(compiled(x, w), w, one)
    copied, copy, before = [], torch._foreach_copy_, len(replays)
    monkeypatch.setattr(torch, "_foreach_copy_", lambda a, b: copied.extend(b) or copy(a, b))
    torch.autograd.grad(compiled(x, w), w, one)
    # The gradient may be.
    assert len(replays) == before + 2 and [each.shape for each in copied] in ([], [w.shape])


def test_a_last_fallback_reads_what_is_saved_and_needs_no_copy(place, replays, monkeypatch):
    def function(x, w):
        return (x * w).sin().flatten().i0()

    compiled, w = replayed(function), make((96,), place=place).requires_grad_()
    batches = [make((80, 96), place=place) for _ in range(3)]
    for _ in range(3):
        assert_close(
            *(all_forwards_first(f, w, batches) for f in (compiled, plain(function))), scale=0
        )
    monkeypatch.delattr(torch, "_foreach_copy_")
    before = len(replays)
    assert_close(compiled(batches[0], w), function(batches[0], w))
    assert len(replays) == before + 1


def test_a_saved_tensor_outlives_its_function(place):
    x, w = make((80, 96), place=place), make((96, 96), place=place).requires_grad_()
    compiled = replayed(saving)
    for _ in range(3):
        saved = saved_by(compiled(x, w))
    want = [each.clone() for each in saved]
    del compiled
    torch._dynamo.reset()
    gc.collect()
    torch.cuda.empty_cache()
    assert_same_bits(saved, want)


def test_one_kernel_is_launched_as_it_is(place, replays):
    compiled, x = replayed(lambda x: (x * 2).relu().T), make((8, 256), place=place)
    for _ in range(4):
        assert_close(compiled(x), (x * 2).relu().T, scale=0)
    assert not replays


@pytest.mark.parametrize(("count", "is_copied"), [(3, False), (12, True)])
def test_a_large_input_is_copied_only_if_it_keeps_moving(
    count, is_copied, place, replays, monkeypatch
):
    def function(x):
        return x.i0().sum(0)

    compiled, inputs = replayed(function), [make((600, 512), place=place) for _ in range(count)]
    copies, copy = [], torch._foreach_copy_
    monkeypatch.setattr(torch, "_foreach_copy_", lambda *x: copies.append(1) or copy(*x))
    for x in (inputs * 8)[:24]:
        assert_close(compiled(x), function(x), scale=30)
    assert len(replays) >= 12 and bool(copies) == is_copied


def test_a_weight_may_be_replaced(place):
    compiled, x = replayed(lambda x, w: (x @ w).renorm(2, 0, 9)), make((128, 128), place=place)
    weights = [torch.nn.Parameter(make((128, 128), place=place), False) for _ in range(3)]
    for w in weights * 4:
        assert_close(compiled(x, w), (x @ w).renorm(2, 0, 9), scale=30)


def test_what_waits_for_the_gpu_is_not_captured(place, replays, caplog):
    def function(x):
        return x[x > 0].sum() + x

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        compiled = replayed(function)
        for _ in range(4):
            x = make((20,), place=place)
            assert_close(compiled(x), function(x))
    assert not replays and "is not replayed, since" in caplog.text


def test_inside_the_callers_capture_and_on_other_streams(place):
    function, x = FUNCTIONS["a fallback reads an input"], make((8, 256), place=place)
    compiled, w = replayed(function), make((96, 256), place=place) / 16
    for stream in (torch.cuda.current_stream(), torch.cuda.Stream()):
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(4):
                assert_close(compiled(x.normal_(), w), function(x, w), scale=30)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        got = compiled(x, w)
    x.normal_()
    graph.replay()
    assert_close(got, function(x, w), scale=30)


def test_generate_needs_only_the_back_ends_name(place, replays):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 64, "intermediate_size": 128, "vocab_size": 99}
    config = transformers.LlamaConfig(num_hidden_layers=2, num_attention_heads=4, **sizes)
    model = transformers.LlamaForCausalLM(config).to(place).eval()
    generate = functools.partial(
        model.generate,
        torch.randint(3, 99, (2, 5), device=place),
        do_sample=False,
        min_new_tokens=12,
        max_new_tokens=12,
        cache_implementation="static",
    )
    want = generate(disable_compile=True)
    for _ in range(2):
        got = generate(compile_config=transformers.CompileConfig(backend="tilewright"))
        assert got.tolist() == want.tolist()
    assert len(replays) >= 12


def test_a_pool_does_not_grow_with_each_larger_shape_that_was_seen(place):
    compiled = replayed(lambda x: x.sin().kthvalue(2, 1).values.sin(), dynamic=True)
    inputs = [make((rows, 4096), place=place) for rows in (1100, 1400, 1700, 2000)]

    def reserved_after_all():
        for x in inputs:
            compiled(x)
        gc.collect()
        torch.cuda.empty_cache()
        return torch.cuda.memory_reserved()

    before = reserved_after_all()
    assert reserved_after_all() - before < 2.2 * inputs[-1].nbytes


def test_no_graph_uses_a_workspace_of_cublas_in_another_pool(place):
    """Inductor makes PyTorch give those up, and so does a graph's end in later versions."""

    def function(x, w):
        return (x.sin() @ w).sin()

    x, w = make((128, 1 << 15), place=place), make((1 << 15, 128), place=place) / 256
    first, second = replayed(function), replayed(lambda x, w: function(x, w).sum())
    for _ in range(3):
        first(x, w)
    w.requires_grad_()
    want = [second(x, w).detach() for _ in range(3)][-1]
    torch._C._cuda_clearCublasWorkspaces()
    del first
    torch._dynamo.eval_frame.remove_from_cache(function)
    gc.collect()
    torch.cuda.empty_cache()
    bystanders = [torch.zeros(1 << 23, device=place) for _ in range(4)]
    assert_same_bits(second(x, w).detach(), want)
    assert not any(each.any() for each in bystanders)
