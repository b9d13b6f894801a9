"""What works without PyTorch, the CUDA packages or a GPU, and what is said where one is needed."""

import json
import sys

import pytest
from support import EXAMPLES, run

#: The entries are expressions. Each gives its value, or its error.
PROGRAM = """
import json, sys, types
{setup}
import numpy as np
import tilewright as tw
import tilewright.numpy as tnp
from tilewright import _capsules

class OnGpu:
    '''It is refused before its memory is touched.'''
    array = np.ones(8 * 64, np.float32)
    def __dlpack_device__(self): return 2, 0
    def __dlpack__(self, **_):
        capsule = self.array.__dlpack__()
        _capsules.contents(capsule)[0].device_type = 2
        return capsule

scale = tw.load({kernel!r})

def program():
    with tw.Program() as recorded:
        scale[1](OnGpu(), OnGpu(), 8, 64)
    recorded()

def outcome(entry):
    try:
        return str(eval(entry))
    except tw.Error as error:
        return f"error: {{error}}"

print(json.dumps([outcome(entry) for entry in sys.argv[1:]]))
"""
HIDE = """
class Hiding:
    def find_spec(self, name, *_):
        if name in {names!r}:
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)
sys.meta_path.insert(0, Hiding())
"""
#: Bindings whose libraries are missing, but for what a test adds.
BINDINGS = """
def absent(*_): raise RuntimeError("Failed to dlopen")
class Library:
    def __getattr__(self, name): return absent
driver, nvrtc = Library(), Library()
driver.CUresult = types.SimpleNamespace(CUDA_ERROR_NO_DEVICE=100, CUDA_ERROR_NOT_INITIALIZED=3)
sys.modules["cuda"] = types.ModuleType("cuda")
sys.modules["cuda.bindings"] = types.SimpleNamespace(driver=driver, nvrtc=nvrtc)
"""
OLD_DRIVER = """
driver.cuInit, driver.cuDriverGetVersion = lambda _: (0,), lambda: (0, 12040)
nvrtc.nvrtcVersion = lambda: (0, 13, 0)
"""
LARGE_SUM = "int(tnp.ones(1 << 20, tnp.int32).sum())"
ON_GPU = [
    "scale[1](OnGpu(), OnGpu(), 8, 64)",
    "program()",
    "tnp.ones(3, device='cuda')",
    "tnp.ones(3).to_device('cuda:0')",
    "tnp.ones(3).__dlpack__(dl_device=(2, 0))",
    "tnp.from_dlpack(OnGpu()).tolist()",
]


def outcomes(setup, *entries):
    program = PROGRAM.format(setup=setup, kernel=str(EXAMPLES / "scale_rows.pto"))
    return json.loads(run(sys.executable, "-c", program, *entries).stdout)


def hiding(*names):
    return HIDE.format(names=names)


@pytest.mark.parametrize(
    "setup", [hiding("torch", "cuda", "sympy"), "sys.modules.update(torch=None, cuda=None)"]
)
def test_the_cpu_needs_no_extra(setup):
    entries = {
        "scale[1](x := np.full((8, 64), 3, np.float32), x, 8, 64) or x.sum()": "512.0",
        LARGE_SUM: "1048576",
        "tw.segment_set(5)": "5",
        "tw.explain(tnp.exp, tnp.ones(1 << 20)).segments[0].where": "cpu",
        "tw.explain(lambda: 1).segments": "[]",
        "tnp.to_local(tnp.ones(2)) + 1": "[2. 2.]",
    }
    assert outcomes(setup, *entries) == list(entries.values())


def test_split_arrays_ask_for_pytorch():
    x = "tnp.ones(3)"
    entries = [f"distribute({x}, None)", f"placement({x})", f"to_dtensor({x})", "from_dtensor(0)"]
    for each in outcomes(hiding("torch"), *(f"tnp.{entry}" for entry in entries)):
        assert each.endswith("needs the torch package: pip install 'tilewright[torch]'")


def test_a_job_asks_for_pytorch_at_its_first_large_operation(monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "job")
    small, large = outcomes(hiding("torch", "cuda"), "tnp.ones(3).sum()", LARGE_SUM)
    assert small == "3.0"
    assert large.endswith("ranks needs the torch package: pip install 'tilewright[torch]'")


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        (hiding("cuda"), "needs the cuda-bindings package: pip install 'tilewright[cuda]'"),
        (BINDINGS, "needs NVIDIA's driver, which was not found; pip cannot install it"),
        (BINDINGS + "driver.cuInit = lambda _: (100,)", "cuda:0: NVIDIA's driver sees none"),
        (BINDINGS + "driver.cuInit = lambda _: (3,)", "'spawn' or 'forkserver' method"),
        (
            BINDINGS + OLD_DRIVER,
            "it supports CUDA 12.4, but the installed NVRTC compiles for CUDA 13",
        ),
    ],
    ids=["bindings", "driver", "card", "fork", "old driver"],
)
def test_what_a_gpu_lacks_is_named(setup, message):
    total, *errors = outcomes(setup, LARGE_SUM, *ON_GPU)
    assert total == "1048576"
    for entry, error in zip(ON_GPU, errors, strict=True):
        assert error.endswith(message), entry


def test_compiling_asks_for_nvrtc_and_arrays_do_without():
    setup = BINDINGS + (
        "driver.cuInit, driver.cuDeviceGetCount = lambda _: (0,), lambda: (0, 1)\n"
        "from tilewright import _device, _nvrtc\n"
        "_device.device_named = lambda _: None"
    )
    total, error = outcomes(setup, LARGE_SUM, "_nvrtc.compile_all([('', 'sm_80')])")
    assert total == "1048576"
    assert error.endswith("needs the nvidia-cuda-nvrtc package: pip install 'tilewright[cuda]'")


def test_only_arrays_need_a_recent_numpy():
    program = "import numpy; numpy.__version__ = '2.0.2'; import tilewright; print(tilewright.load)"
    result = run(sys.executable, "-c", f"{program}; import tilewright.numpy", check=False)
    assert "load" in result.stdout
    assert "needs NumPy 2.1 or later, but found 2.0.2: pip install 'numpy>=2.1'" in result.stderr
