import os
import subprocess

import pytest
import tilewright as tw
from small_kernels import Builder
from support import SHARED, has_gpu, load_and_keep

NEEDS = {
    "gpu": (has_gpu, "needs a CUDA GPU and PyTorch"),
    "shared": (SHARED.is_dir, f"needs the shared material in {SHARED}"),
    "nvcc": (
        lambda: subprocess.run("nvcc --version", shell=True, capture_output=True).returncode == 0,
        "needs nvcc",
    ),
}


def pytest_configure(config):
    os.environ.setdefault("TILEWRIGHT_CACHE_DIR", "")
    # The executor is the reference for the other devices.
    os.environ.setdefault("TILEWRIGHT_CPU_EXECUTOR", "1")
    config.addinivalue_line("markers", "sweep: left to `make sweep`")
    tw.load = load_and_keep
    for name, (_, reason) in NEEDS.items():
        config.addinivalue_line("markers", f"{name}: {reason}")


def pytest_collection_modifyitems(items):
    for name, (is_there, reason) in NEEDS.items():
        marked = [item for item in items if item.get_closest_marker(name)]
        if marked and not is_there():
            for item in marked:
                item.add_marker(pytest.mark.skip(reason=f"{item.originalname} {reason}"))


@pytest.fixture(params=["cpu", "tile", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """The CPU executor, the tile interpreter after Raise, and the GPU."""
    return request.param


@pytest.fixture
def b():
    return Builder()


@pytest.fixture
def result(b, device, tmp_path):
    """Runs what `b` has built, and returns one of its tiles."""
    return lambda tile, **options: b.run(tile, device, tmp_path, **options)


@pytest.fixture(params=["tile", pytest.param("cuda", marks=pytest.mark.gpu)])
def raised_device(request):
    """A device to compare with the executor."""
    return request.param


@pytest.fixture
def place(device, monkeypatch):
    """A PyTorch device, for the CPU's schedules, an H100's run on the CPU, or a real GPU."""
    from graphs import enter_place

    return enter_place(device, monkeypatch)


COMPILED_ROUTES = ["cpu", "stand-in", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture(params=["numpy", *COMPILED_ROUTES])
def route(request, monkeypatch):
    """Sends every operation on arrays one way, and names the place."""
    from arrays import take_route

    yield from take_route(request.param, monkeypatch)


@pytest.fixture(params=COMPILED_ROUTES)
def compiled_route(request, monkeypatch):
    from arrays import take_route

    yield from take_route(request.param, monkeypatch)
