"""Runs the launches of kernels in Python on any target, with that target's checkers."""

import ctypes
import importlib.util
import re

import numpy as np
import pytest
from support import EXAMPLES, run
from tilewright._buffers import Buffer
from tilewright._launch import Launch
from tilewright.language._kernel import KernelFunction

#: `sm_90` is the race checker, which runs the GPU's kernel thread by thread.
TARGETS = ["cpu", "a3", "a5", "sm_90", pytest.param("cuda", marks=pytest.mark.gpu)]


def example(name, folder=EXAMPLES):
    spec = importlib.util.spec_from_file_location(name, folder / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def memory_of(buffer):
    raw = (ctypes.c_char * buffer.size).from_address(buffer.address)
    return np.frombuffer(raw, buffer.dtype)


def run_checked(traced, launch, target, folder):
    path, flags = folder / "kernel.pto", [f"--pto-arch={target}", f"--blocks={traced.blocks}"]
    path.write_text(traced.pto())
    words = []
    for n, each in enumerate(launch.arguments):
        if isinstance(each, Buffer):
            np.save(folder / f"{n}.npy", memory_of(each))
        words.append(folder / f"{n}.npy" if isinstance(each, Buffer) else each)
    assert traced.code(target)
    if target != "sm_90":
        planned = traced.pto(target)
        run("pto-opt", "--pto-check-hazards", text=planned)
        for each in re.findall(r"pto.fifo_bytes = (\d+)", planned)[:1]:
            words.append(folder / "slots.npy")
            np.save(words[-1], np.zeros(traced.blocks * int(each) // 4, np.float32))
    flags += ["--enable-insert-sync", "--check-sync", f"--save={folder / 'out'}"]
    run("pto-run", path, *flags, "--", *words)
    for parameter, buffer in launch.buffers():
        if parameter.is_written:
            name = re.search(r"'(\w+)'", parameter.label)[1]
            memory_of(buffer)[:] = np.load(folder / "out" / f"{name}.npy").view(buffer.dtype)


def run_on_gpu(own_launch, function, grid, args, kwargs):
    import torch

    def upload(x):
        if not isinstance(x, np.ndarray):
            return x
        low, high = np.lib.array_utils.byte_bounds(x)
        raw = np.frombuffer((ctypes.c_char * (high - low)).from_address(low), np.uint8)
        copies.append((raw, torch.from_numpy(raw).cuda()))
        flat = copies[-1][1].view(getattr(torch, x.dtype.name))
        return flat.as_strided(x.shape, [step // x.itemsize for step in x.strides])

    copies = []
    call = own_launch(function, grid, list(map(upload, args)), kwargs)
    for raw, copy in copies:
        raw[:] = copy.cpu().numpy()
    return call


def redirect(target, monkeypatch, folder):
    """Launches on the CPU's tensors then run on the target."""
    own_launch = KernelFunction._launch

    def launch(function, grid, args, kwargs):
        if target == "cuda":
            return run_on_gpu(own_launch, function, grid, args, kwargs)
        traced = function[grid].trace(*args, **kwargs)
        source = traced._call.variant.source
        run_checked(traced, Launch(source, traced.blocks, traced.arguments), target, folder)
        return traced._call

    monkeypatch.setenv("TILEWRIGHT_CPU_EXECUTOR", "0")
    if target != "cpu":
        monkeypatch.setattr(KernelFunction, "_launch", launch)
