import re
import sys

import ml_dtypes
import numpy as np
import pytest
import tilewright as tw
from support import EXAMPLES, ROOT, launch, load_text, plan, relative_error, run

ATTENTION = EXAMPLES / "attention.pto"
GENCODE = {"sm_80": "arch=compute_80,code=sm_80", "sm_90": "arch=compute_90a,code=sm_90a"}


@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize("keys", [1, 128, 333])
def test_attention(keys, planned, device, tmp_path):
    flags = ["--emit-pto-ir", "--plan-goal=size"]
    kernel = (
        load_text(run("ptoas", ATTENTION, *flags).stdout, tmp_path)
        if planned
        else tw.load(ATTENTION)
    )
    random = np.random.default_rng(0)
    q, k, v, o = (
        random.standard_normal((rows, 128)).astype(ml_dtypes.bfloat16)
        for rows in (192, keys, keys, 192)
    )
    launch(kernel, 3, device, q, k, v, o, np.empty((3, 65536), np.float32), keys)
    weights = np.exp(q.astype(float) @ k.astype(float).T / np.sqrt(128))
    assert relative_error(o, weights @ v.astype(float) / weights.sum(1, keepdims=True)) < 0.005


def test_the_attention_fifo_fits_only_with_reuse(tmp_path):
    vec = plan(ATTENTION, tmp_path)["attention_vector", "vec"]
    assert sum(buffer["size"] for buffer in vec["buffers"]) > vec["capacity"] >= vec["peak"]


def test_the_demo(tmp_path):
    output = run(sys.executable, EXAMPLES / "demo.py", tmp_path).stdout
    assert "CPU: relative error 0.00" in output
    assert "attention_launch" in (tmp_path / "attention.cu").read_text()


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_in_the_docs(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert any("assert" in snippet for snippet in snippets)
    exec("\n".join(snippets), {})


def build_attention(arch, tmp_path):
    source, program = tmp_path / "attention.cu", tmp_path / "attention"
    run("ptoas", ATTENTION, f"--pto-arch={arch}", "-o", source)
    flags = [f"-gencode={GENCODE[arch]}", "-Werror=all-warnings"]
    run("nvcc", *flags, source, EXAMPLES / "attention_main.cu", "-o", program)
    return program


@pytest.mark.nvcc
@pytest.mark.parametrize("arch", GENCODE)
def test_a_plain_main_links_with_the_output_alone(arch, tmp_path):
    assert build_attention(arch, tmp_path).is_file()


@pytest.mark.nvcc
@pytest.mark.gpu
def test_a_plain_main_gets_the_right_values(tmp_path):
    assert "relative error 0.00" in run(build_attention("sm_90", tmp_path)).stdout


@pytest.mark.nvcc
@pytest.mark.parametrize(
    ("name", "instructions"),
    [
        ("attention", ["cp.async.cg", "ldmatrix", "mma.sync.aligned.m16n8k16", "shfl.sync"]),
        ("scale_rows", [r"ld\.global\.v4", r"st\.global\.v4", "shfl.sync"]),
    ],
)
def test_the_tuned_instructions_are_used(name, instructions, tmp_path):
    run("ptoas", EXAMPLES / f"{name}.pto", "--pto-arch=sm_90", "-o", tmp_path / "kernel.cu")
    run("nvcc", "-arch=sm_90", "-ptx", tmp_path / "kernel.cu", "-o", tmp_path / "kernel.ptx")
    ptx = (tmp_path / "kernel.ptx").read_text()
    assert [each for each in instructions if not re.search(each, ptx)] == []
    assert ".local" not in ptx
