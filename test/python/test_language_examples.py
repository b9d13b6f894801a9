"""The examples that are written in Python, on every target."""

import ast
import re

import pytest
from language_targets import TARGETS, example, redirect
from race_samples import check_races, lowered_values
from support import EXAMPLES, raised

torch = pytest.importorskip("torch")
NAMES = [
    "softmax",
    "matmul",
    "rms_norm_matmul",
    "flash_attention",
    "paged_attention",
    "cross_entropy",
]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", NAMES)
def test_an_example_checks_itself(name, target, monkeypatch, tmp_path, capsys):
    redirect(target, monkeypatch, tmp_path)
    monkeypatch.setattr(torch, "set_default_device", lambda _: None)
    with torch.device("cuda" if target == "cuda" else "cpu"):
        example(name).main()
    assert "matches" in capsys.readouterr().out


@pytest.mark.parametrize("name", NAMES)
def test_its_kernels_are_short(name):
    tree = ast.parse((EXAMPLES / f"{name}.py").read_text())
    kernels = [each for each in tree.body if getattr(each, "decorator_list", None)]
    assert kernels
    assert all(each.end_lineno - each.decorator_list[0].lineno < 45 for each in kernels)


def causal_inputs(heads, length, size):
    q, k, v = (torch.randn(1, heads, length, size).bfloat16() for _ in range(3))
    wide = (each.float() for each in (q, k, v))
    return q, k, v, torch.nn.functional.scaled_dot_product_attention(*wide, is_causal=True)


@pytest.mark.parametrize(("side", "length"), [(128, 600), (64, 200)])
def test_persistent_blocks_take_each_causal_tile_once_and_without_a_race(side, length):
    *inputs, want = causal_inputs(2, length, 64)
    tensors = [*inputs, torch.full_like(inputs[0], torch.nan)]
    launch = example("flash_attention").flash_attention[-(-length // side), 2, 1]
    traced = launch.trace(*tensors, causal=True, bm=side, bn=side)
    known = f"attributes {{tile.guarantees = #tile.guarantees<blocks = {traced.blocks}>}}"
    text = re.sub(r"\) (attributes \{.*\} )?\{\n", f") {known} {{\n", raised(traced.pto()), count=1)
    text = lowered_values(text, "sm_90", "--tile-simplify", multiprocessors=3)
    assert "persistent = 3" in text
    arrays = [each.view(torch.int16).numpy() for each in tensors]
    check_races(text, "flash_attention", traced.blocks, *arrays, *traced.arguments[4:])
    torch.testing.assert_close(tensors[3].float(), want, rtol=1e-2, atol=1e-2)


@pytest.mark.gpu
@pytest.mark.parametrize(("bm", "bn", "heads"), [(128, 128, 69), (256, 64, 141), (64, 64, 77)])
def test_causal_attention_on_more_blocks_than_run_at_once(bm, bn, heads):
    with torch.device("cuda"):
        *inputs, want = causal_inputs(heads, 1000, 64)
    got = example("flash_attention").attend(*inputs, causal=True, bm=bm, bn=bn)
    torch.testing.assert_close(got.float(), want, rtol=1e-2, atol=1e-2)
