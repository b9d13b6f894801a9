"""The examples compile for each GPU architecture, within its shared memory. Nothing runs here."""

import pytest
from support import EXAMPLES, plan, run

#: The most that a block may ask for, from NVIDIA's table of compute capabilities.
SHARED_KIB = {"sm_80": 163, "sm_86": 99, "sm_89": 99, "sm_90": 227, "sm_100": 227, "sm_120": 99}
KERNELS = ["attention.pto", "flash_attention.pto", "matmul.pto", "scale_rows.pto"]
GRAPH = "classify.mlir"
each_arch = pytest.mark.parametrize("arch", SHARED_KIB)


def linear(m, element, n=4096, k=4096):
    a, b, c = f"tensor<{m}x{k}x{element}>", f"tensor<{k}x{n}x{element}>", f"tensor<{m}x{n}xf32>"
    return f"""func.func @linear_{m}_{element}(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %d = linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %d : {c}
    }}"""


def compile_with_nvcc(name, arch, tmp_path):
    run("ptoas", EXAMPLES / name, f"--pto-arch={arch}", "-o", tmp_path / "kernel.cu")
    flags = [f"-arch={arch}{'a' * (arch == 'sm_90')}", "-cubin", "-Werror=all-warnings"]
    run("nvcc", *flags, tmp_path / "kernel.cu", "-o", tmp_path / "kernel.cubin")
    assert b"_kernel" in (tmp_path / "kernel.cubin").read_bytes()


@each_arch
def test_every_kernel_fits_in_shared_memory(arch, tmp_path):
    graphs = tmp_path / "linear.mlir"
    graphs.write_text(
        "\n".join(linear(m, each) for m in (16, 64, 4096) for each in ("bf16", "f32"))
    )
    sizes = [
        space["peak"]
        for path in [*(EXAMPLES / name for name in [*KERNELS, GRAPH]), graphs]
        for space in plan(path, tmp_path, f"--pto-arch={arch}").values()
    ]
    assert SHARED_KIB[arch] * 1024 // 2 < max(sizes) <= SHARED_KIB[arch] * 1024


@pytest.mark.nvcc
@each_arch
def test_nvcc_compiles_a_graph(arch, tmp_path):
    compile_with_nvcc(GRAPH, arch, tmp_path)


@pytest.mark.nvcc
@pytest.mark.sweep
@each_arch
@pytest.mark.parametrize("name", KERNELS)
def test_nvcc_compiles_the_examples(name, arch, tmp_path):
    compile_with_nvcc(name, arch, tmp_path)
