"""Runs programs as the GPU's compiler plans them, and compares them with the executor."""

import copy
import dataclasses
import functools

import numpy as np
import tilewright as tw
from small_kernels import DTYPES
from tilewright import _core
from tilewright._compiler import Target, Workspace, compile_program
from tilewright._plan import build_program

H100 = Target("sm_90", 227 * 1024, 132)
#: Its plans run on the CPU, with every access checked.
STAND_IN = dataclasses.replace(H100, is_checked=True)


class Tensors:
    """Makes a program's tensors on a device, the same for each seed."""

    def __init__(self, device="cpu", seed=0):
        self._device, self._random = device, np.random.default_rng(seed)
        self._made = []

    def given(self, values, dtype="f32"):
        tensor = array = np.array(values).astype(DTYPES[dtype])
        if self._device == "cuda":
            import torch

            tensor = torch.from_numpy(array.view(np.uint8)).cuda()
            tensor = tensor.view(getattr(torch, array.dtype.name))
        self._made.append((tensor, array.dtype))
        return tensor

    def random(self, shape, dtype="f32", scale=1.0):
        return self.given(self._random.standard_normal(shape, np.float32) * scale, dtype)

    def blank(self, shape, dtype="f32"):
        return self.given(np.full(shape, np.nan, np.float32), dtype)

    def arrays(self):
        """A copy of each, in the order in which they were made."""
        if self._device != "cuda":
            return [array.copy() for array, _ in self._made]
        import torch

        return [each.view(torch.uint8).cpu().numpy().view(dtype) for each, dtype in self._made]


def recorded(record, tensors=None):
    with tw.Program() as program:
        record(tensors or Tensors())
    return program


def plan_of(program, target=H100, *, fuse=True, choices=()):
    """Its executable, with the arguments to run that with."""
    place = program._device if target.nvrtc_arch else "cuda:0"
    builder, arguments = build_program(program._launches, place)
    options = {"fuse": fuse, "fixes_strides": True, "uses_pdl": True, "choices": choices}
    plan = copy.copy(compile_program(builder, {place: target}, **options))
    plan.arguments = arguments
    plan.workspace, plan.counters = plan.core.workspace()
    return plan


def interpret_plan(plan):
    """For a plan of the stand-in. Its temporaries start as NaN."""
    counters = []

    def allocate(holds_counters, sizes, _):
        memory = np.full(sizes[0], 0 if holds_counters else 0xFF, np.uint8)
        counters.extend([memory] * holds_counters)
        return memory

    def address(tensor):
        return tensor if isinstance(tensor, int) else tensor.ctypes.data

    actions = [
        functools.partial(allocate, step.holds_counters) if isinstance(step, Workspace) else 1
        for step in plan.steps
    ]
    _core.Runner(plan.core, actions, address, int, int).run(list(plan.arguments))
    assert not any(each.any() for each in counters)


def prepare(program, device, **options):
    """The program's plan, and a function that runs it on the interpreter or the GPU."""
    if device == "tile":
        plan = plan_of(program, STAND_IN, **options)
        # If lowering failed, the GPU would get other grids.
        lowered = plan_of(program, **options)
        assert names(lowered) == names(plan)
        return lowered, lambda: interpret_plan(plan)
    from tilewright._device import device_named
    from tilewright._replay import make_replay

    gpu = device_named(program._device)
    plan = plan_of(program, gpu.target, **options)
    return plan, make_replay(gpu, plan, program._launches, plan.arguments)


def assert_rows_close(got, want, tolerance):
    """The same elements are left blank, and each row is close by its norm."""
    got, want = (np.atleast_2d(each).astype(np.float64) for each in (got, want))
    is_special = ~(np.isfinite(got) & np.isfinite(want))
    np.testing.assert_array_equal(got[is_special], want[is_special])
    got[is_special] = want[is_special] = 0
    errors, sizes = (np.linalg.norm(each, axis=-1) for each in (got - want, want))
    assert (errors <= tolerance * sizes).all(), np.nanmax(errors / sizes)


def run_program(record, device, *, tolerance=2e-5, **options):
    """Checks every tensor that `record` makes against the executor, and returns the plan.

    `tolerance` is for f32. Narrower results may differ by their rounding.
    """
    want, got = Tensors(), Tensors(device)
    recorded(record, want)()
    program = recorded(record, got)
    plan, run = prepare(program, device, **options)
    run()
    assert np.isfinite(want.arrays()[-1]).any()
    for a, b in zip(got.arrays(), want.arrays(), strict=True):
        assert_rows_close(a, b, tolerance if a.itemsize == 4 else max(tolerance, 8e-3))
    return plan


def names(plan):
    """`+` joins fused kernels, and a comma siblings."""
    return [", ".join(grid.labels) for grid in plan.grids]


def blocks(grid):
    return sum(grid.blocks)


def sources(plan):
    """The CUDA of each grid, if the target has no NVRTC."""
    return [plan.core.binary(grid.symbol).decode() for grid in plan.grids]
