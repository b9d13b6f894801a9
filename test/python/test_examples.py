import ctypes
import re
import sys
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest
import tilewright as tw
from programs import Tensors, assert_rows_close, plan_of, prepare, recorded, sources
from support import (
    EXAMPLES,
    GENCODE,
    launch,
    load_text,
    nvcc_complaints,
    plan,
    relative_error,
    run,
)
from sync_kernels import Kernel

ATTENTION = EXAMPLES / "attention.pto"
BEFORE_HOPPER = ["cp.async.cg", "ldmatrix", "mma.sync.aligned.m16n8k16"]
HOPPER = ["wgmma.mma_async", "cp.async.bulk.tensor"]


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
    assert "softmax matches NumPy" in output
    assert "CPU: relative error 0.00" in output
    assert "attention_launch" in (tmp_path / "attention.cu").read_text()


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
    ("name", "arch", "instructions"),
    [
        ("attention", "sm_80", [*BEFORE_HOPPER, "shfl.sync"]),
        ("matmul", "sm_80", BEFORE_HOPPER),
        ("flash_attention", "sm_80", BEFORE_HOPPER),
        ("attention", "sm_90", ["cp.async.bulk.tensor", "shfl.sync"]),
        ("matmul", "sm_90", HOPPER),
        ("flash_attention", "sm_90", HOPPER),
        ("scale_rows", "sm_90", [r"ld\.global\.v4", r"st\.global\.v4", "shfl.sync"]),
    ],
)
def test_the_tuned_instructions_are_used(name, arch, instructions, tmp_path):
    run("ptoas", EXAMPLES / f"{name}.pto", f"--pto-arch={arch}", "-o", tmp_path / "kernel.cu")
    flags = [f"-arch={GENCODE[arch].rpartition('=')[2]}", "-ptx"]
    run("nvcc", *flags, tmp_path / "kernel.cu", "-o", tmp_path / "kernel.ptx")
    ptx = (tmp_path / "kernel.ptx").read_text()
    assert [each for each in instructions if not re.search(each, ptx)] == []
    assert ".local" not in ptx


@dataclass(frozen=True)
class Matmul:
    m: int
    n: int
    k: int
    #: The elements before a, b and c, which misalign them.
    skips: tuple = (0, 0, 0)
    name = "matmul"

    def arguments(self, t):
        """The blocks, and then the kernel's arguments."""
        m, n, k = self.m, self.n, self.k
        a, b = (t.random(size + self.skips[i], "bf16") for i, size in enumerate((m * k, k * n)))
        c = t.blank(self.skips[2] + m * n + 256, "bf16")
        views = (each[skip:] for each, skip in zip((a, b, c), self.skips, strict=True))
        return -(-m // 128) * -(-n // 256), *views, m, n, k

    def check(self, t):
        a, b, c = (x[skip:].astype(float) for x, skip in zip(t.arrays(), self.skips, strict=True))
        want = a.reshape(self.m, self.k) @ b.reshape(self.k, self.n)
        np.testing.assert_allclose(c[: want.size], want.ravel(), rtol=4e-3, atol=1e-3)
        assert np.isnan(t.arrays()[2].astype(float)).sum() == self.skips[2] + 256


@dataclass(frozen=True)
class Flash:
    heads: int
    queries: int
    keys: int
    name = "flash_attention"

    def arguments(self, t):
        rows = self.heads * self.queries
        q = t.random((rows, 128), "bf16", 2)
        k, v = (t.random((self.heads * self.keys, 128), "bf16") for _ in range(2))
        o, ring = t.blank((rows, 128), "bf16"), t.blank((rows // 128, 32768))
        return rows // 128, q, k, v, o, ring, self.queries, self.keys

    def check(self, t):
        q, k, v, o = (x.astype(float).reshape(self.heads, -1, 128) for x in t.arrays()[:4])
        weights = np.exp(q @ k.transpose(0, 2, 1) / np.sqrt(128))
        assert_rows_close(o, weights @ v / weights.sum(2, keepdims=True), 8e-3)


CASES = [
    Matmul(256, 512, 256),
    Matmul(1, 1, 1),
    Matmul(131, 259, 67),
    Matmul(200, 264, 328),
    Matmul(130, 264, 77),
    Matmul(130, 257, 72),
    Matmul(1160, 264, 64),
    Matmul(100, 256, 4104),
    Matmul(128, 256, 192, (1, 0, 0)),
    Matmul(128, 256, 192, (0, 4, 0)),
    Matmul(129, 256, 192, (8, 8, 3)),
    Flash(1, 128, 1),
    Flash(1, 128, 128),
    Flash(3, 256, 333),
    Flash(2, 128, 1153),
]


def record_case(case, t):
    blocks, *arguments = case.arguments(t)
    tw.load(EXAMPLES / f"{case.name}.pto")[blocks](*arguments)


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_one_launch(case, device):
    t = Tensors(device)
    if device == "tile":
        blocks, *arguments = case.arguments(t)
        launch(tw.load(EXAMPLES / f"{case.name}.pto"), blocks, device, *arguments)
    else:
        record_case(case, t)
    case.check(t)


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_a_program_of_one_launch(case, device):
    t = Tensors(device)
    program = recorded(lambda t: record_case(case, t), t)
    (prepare(program, device)[1] if device == "tile" else program)()
    case.check(t)


@pytest.mark.nvcc
@pytest.mark.parametrize("is_recorded", [False, True])
@pytest.mark.parametrize("case", [Matmul(4096, 2048, 512), Flash(16, 2048, 512)], ids=repr)
def test_the_large_examples_do_not_spill(case, is_recorded, tmp_path):
    if is_recorded:
        (source,) = sources(plan_of(recorded(lambda t: record_case(case, t))))
    else:
        source = run("ptoas", EXAMPLES / f"{case.name}.pto", "--pto-arch=sm_90").stdout
        # The kernel for pointers that overlap need not be fast.
        source = re.sub(r"(?s)static TW_FN void \w+_overlapping_block.*?#endif\n", "", source)
        source = re.sub(r"\w+_overlapping_launch.*", "cudaErrorNotSupported;", source)
    assert nvcc_complaints(source, tmp_path) == []


def build_launcher(path, name, tmp_path):
    source, library = tmp_path / "kernel.cu", tmp_path / "kernel.so"
    run("ptoas", path, "--pto-arch=sm_90", "-o", source)
    flags = [f"-gencode={GENCODE['sm_90']}", "-shared", "-Xcompiler=-fPIC", "-Werror=all-warnings"]
    run("nvcc", *flags, source, "-o", library)
    return getattr(ctypes.CDLL(str(library)), f"{name}_launch")


def build_count_up(tmp_path):
    """Each trip stores twice the source's next 8 rows in the same rows of the output."""
    k = Kernel()
    tile, result = k.tile(), k.tile()
    with k.loop() as i:
        k.store(k.add(k.load(tile, (i, "*", 8)), tile, result), (i, "*", 8))
    (tmp_path / "kernel.pto").write_text(k.text())
    return build_launcher(tmp_path / "kernel.pto", "kernel", tmp_path)


@pytest.mark.nvcc
def test_a_launcher_that_tests_for_overlap_builds(tmp_path):
    assert build_count_up(tmp_path)(0, None, None, ctypes.c_int64(0), ctypes.c_int64(0), None) == 0
    assert "kernel_overlapping_launch" in (tmp_path / "kernel.cu").read_text()


@pytest.mark.nvcc
@pytest.mark.gpu
def test_the_launcher_takes_pointers_that_overlap(tmp_path):
    import torch

    launcher, trips = build_count_up(tmp_path), 64
    # With 8, each trip reads what the one before wrote. With 4096, the views are apart.
    for shift in (0, 8, 24, 4096):
        memory, want = torch.ones(8192, 128, device="cuda"), torch.ones(8192, 128)
        for row in range(0, 8 * trips, 8):
            want[row + shift : row + shift + 8, :32] = 2 * want[row : row + 8, :32]
        pointers = (ctypes.c_void_p(each.data_ptr()) for each in (memory, memory[shift:]))
        assert launcher(1, *pointers, ctypes.c_int64(trips), ctypes.c_int64(0), None) == 0
        assert torch.equal(memory.cpu(), want), shift


@pytest.mark.nvcc
@pytest.mark.gpu
@pytest.mark.parametrize("name", ["matmul", "flash_attention"])
def test_the_launcher_works_from_a_shared_library(name, tmp_path):
    launcher = build_launcher(EXAMPLES / f"{name}.pto", name, tmp_path)
    for case in (case for case in CASES if case.name == name):
        t = Tensors("cuda")
        blocks, *arguments = case.arguments(t)
        values = [
            ctypes.c_int64(each) if isinstance(each, int) else ctypes.c_void_p(each.data_ptr())
            for each in arguments
        ]
        assert launcher(blocks, *values, None) == 0
        case.check(t)
