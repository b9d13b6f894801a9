"""The examples that are written in Python, on every target."""

import ast

import pytest
from language_targets import TARGETS, example, redirect
from support import EXAMPLES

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
