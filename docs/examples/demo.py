"""Compiles a kernel in Python for each target. Then plans and runs one in .pto.

Usage: python demo.py OUTPUT_FOLDER
"""

import inspect
import json
import shutil
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import softmax
import tilewright as tw

HERE = Path(__file__).parent
KERNEL = HERE / "attention.pto"
QUERIES, KEYS, HEAD, TOLERANCE = 128, 300, 128, 0.01


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def show_python(folder: Path) -> None:
    print(inspect.getsource(softmax.softmax.python_function))
    softmax.main()
    x = np.empty((64, 1000), np.float32)
    traced = softmax.softmax[16].trace(x, x.copy())
    for target, name in ("a3", "softmax.cpp"), ("sm_90", "softmax.cu"):
        (folder / name).write_text(traced.code(target))
        print(f"Its code for {target} is in {folder / name}")
    print(f"\nThe plan of {KERNEL.name}:")


def show_plan(folder: Path) -> None:
    report, planned = folder / "attention.json", folder / "attention.planned.pto"
    run("ptoas", KERNEL, "--emit-pto-ir", f"--plan-report={report}", "-o", planned)
    for function in json.loads(report.read_text())["functions"]:
        for space in function["spaces"]:
            total = sum(buffer["size"] for buffer in space["buffers"])
            print(
                f"{function['name']}, {space['space']}: {total} bytes of buffers "
                f"in {space['peak']} of {space['capacity']}"
            )
            for buffer in sorted(space["buffers"], key=lambda buffer: buffer["offset"]):
                end = buffer["offset"] + buffer["size"]
                print(f"  {buffer['offset']:>7} to {end:>7}  {buffer['kind']:<8}{buffer['name']}")
    print(f"\nThe planned IR is in {planned}")


def run_on_cpu() -> None:
    random = np.random.default_rng(0)
    q, k, v, o = (
        random.standard_normal((rows, HEAD)).astype(ml_dtypes.bfloat16)
        for rows in (QUERIES, KEYS, KEYS, QUERIES)
    )
    blocks = QUERIES // 64
    tw.load(KERNEL)[blocks](q, k, v, o, np.empty((blocks, 65536), np.float32), KEYS)

    weights = np.exp(q.astype(float) @ k.astype(float).T / np.sqrt(HEAD))
    want = weights @ v.astype(float) / weights.sum(axis=1, keepdims=True)
    error = np.linalg.norm(o.astype(float) - want) / np.linalg.norm(want)
    print(f"CPU: relative error {error:.4f} against NumPy")
    if not error < TOLERANCE:
        sys.exit("error: the result is wrong")


def run_on_gpu(folder: Path) -> None:
    query = ["nvidia-smi", "--id=0", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        capability = run(*query).replace(".", "")
    except (OSError, subprocess.CalledProcessError):
        capability = ""
    source, program = folder / "attention.cu", folder / "attention"
    is_hopper = capability in ("", "90")
    run("ptoas", KERNEL, f"--pto-arch={'sm_90' if is_hopper else 'sm_80'}", "-o", source)
    print(f"The CUDA is in {source}")
    if capability not in ("80", "90") or not shutil.which("nvcc"):
        print("GPU: not run, since that needs nvcc and an A100 or H100")
        return
    arch = "90a" if is_hopper else capability
    gencode = f"-gencode=arch=compute_{arch},code=sm_{arch}"
    run("nvcc", gencode, source, HERE / "attention_main.cu", "-o", program)
    print(f"GPU: {run(program)}")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    show_python(folder)
    show_plan(folder)
    run_on_cpu()
    run_on_gpu(folder)


if __name__ == "__main__":
    main()
