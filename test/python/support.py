import functools
import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tilewright as tw
from tilewright import _core, _single
from tilewright._launch import Launch

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "docs" / "examples"
LAYER = ROOT / "tools" / "bench" / "decode_layer"
SHARED = Path(os.environ.get("SHARED_DIR", ROOT.parent / "shared"))
GENCODE = {"sm_80": "arch=compute_80,code=sm_80", "sm_90": "arch=compute_90a,code=sm_90a"}


@functools.cache
def has_gpu():
    if not importlib.util.find_spec("torch"):
        return False
    import torch

    return torch.cuda.is_available()


def run(*command, text=None, check=True):
    result = subprocess.run(
        [str(part) for part in command], input=text, capture_output=True, text=True, timeout=600
    )
    assert not check or result.returncode == 0, result.stderr
    return result


def plan(path, tmp_path, *flags):
    """The spaces of a plan's report, by function and space."""
    report = tmp_path / "report.json"
    run("ptoas", path, "--emit-pto-ir", "-o", os.devnull, f"--plan-report={report}", *flags)
    return {
        (function["name"], space["space"]): space
        for function in json.loads(report.read_text())["functions"]
        for space in function["spaces"]
    }


def nvcc_complaints(source, tmp_path, arch="sm_90"):
    """The lines in which nvcc warns about a kernel, or reports local memory or lost speed."""
    path = tmp_path / "kernel.cu"
    path.write_text(source)
    flags = [f"-gencode={GENCODE[arch]}", "-cubin", "-Xptxas=-v"]
    log = run("nvcc", *flags, path, "-o", tmp_path / "kernel.cubin").stderr
    assert "bytes stack frame" in log
    pattern = r"warning|Performance Loss|\b[1-9]\d* bytes (stack frame|spill)"
    return [line for line in log.splitlines() if re.search(pattern, line)]


def sampled(cases, step):
    """Parameters, of which `make test` takes one in each `step`, and `make sweep` the rest."""
    return [
        pytest.param(case, marks=[pytest.mark.sweep] * bool(n % step))
        for n, case in enumerate(cases)
    ]


def load_and_keep(path, load=tw.load):
    """Stands in for `tw.load`, so that `launch` can raise the kernel."""
    kernel = load(path)
    kernel.given = Path(path).read_bytes()
    return kernel


def load_text(text, tmp_path):
    path = tmp_path / "kernel.pto"
    path.write_text(text)
    return tw.load(path)


@functools.lru_cache(maxsize=4)
def raised(text):
    """A kernel in the tile dialect, as the GPU's passes get it."""
    passes = [
        "--pto-flatten-modules",
        "--pto-resolve-target",
        "--pto-verify-program",
        "--pto-raise",
    ]
    return run("pto-opt", *passes, *["--cse", "--canonicalize"] * 2, text=text).stdout


def interpret(text, function, blocks, *arguments):
    """Runs a function of the tile dialect on NumPy arrays and numbers."""

    def given(argument):
        if not isinstance(argument, np.ndarray):
            return argument
        low, high = np.lib.array_utils.byte_bounds(argument)
        return low, high - low

    _core.interpret(text, function, blocks, [given(argument) for argument in arguments])


def launch(kernel, blocks, device, *arguments):
    """Launches on NumPy arrays, on the executor, the tile interpreter or the GPU."""
    if device == "cpu":
        return kernel[blocks](*arguments)
    if device == "tile":
        launched = Launch(kernel._source, blocks, arguments)
        if _single.target_runner(kernel._source) and not launched.has_aliases():
            return _single.run_on_cpu(launched, uses_executor=False)
        checked = launched.arguments
        values = [
            a if isinstance(a, np.ndarray) else b for a, b in zip(arguments, checked, strict=True)
        ]
        return interpret(raised(kernel.given.decode()), kernel.name, blocks, *values)
    import torch

    def upload(array):
        # A slice keeps what is around it, and its alignment.
        whole = array.base if isinstance(array.base, np.ndarray) else array
        start = array.ctypes.data - whole.ctypes.data
        copy = torch.from_numpy(whole.reshape(-1).view(np.uint8)).cuda()
        copies.append((whole, copy))
        flat = copy[start:].view(getattr(torch, array.dtype.name))
        return flat.as_strided(array.shape, [step // array.itemsize for step in array.strides])

    copies = []
    kernel[blocks](*(upload(a) if isinstance(a, np.ndarray) else a for a in arguments))
    for whole, copy in copies:
        whole.reshape(-1).view(np.uint8)[:] = copy.cpu().numpy()


def relative_error(got, want):
    got, want = got.astype(np.float64), want.astype(np.float64)
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def import_layer(name):
    """A module of the Qwen3 decode layer. That of PyPTO's form is in the shared material."""
    for folder in map(str, (LAYER, SHARED / "qwen3-decode")):
        if folder not in sys.path:
            sys.path.append(folder)
    return importlib.import_module(name)


def need_model(name):
    """Skips the test unless this public model can be had."""
    hub = pytest.importorskip("transformers").utils.hub
    try:
        hub.cached_file(name, "model.safetensors")
    except OSError:
        pytest.skip(f"{name} cannot be downloaded")
