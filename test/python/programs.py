"""Runs programs as the GPU's compiler plans them, and compares them with the executor."""

import numpy as np
import tilewright as tw
from small_kernels import DTYPES
from tilewright import _core, _plan
from tilewright._buffers import Buffer

H100 = _plan.Target("sm_90", 227 * 1024, 132)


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


def plan_of(program, target=H100, **options):
    return _plan.compile_plan(_plan.describe(program._launches), target, **options)


def interpret_plan(program, plan):
    """Takes grids in the order furthest from the recorded one that their `after` allows."""
    arguments = [each for launch in program._launches for each in launch.arguments]
    workspace = np.full(plan.workspace, 0xFF, np.uint8)
    counters = workspace[plan.workspace - plan.counters :]
    counters[:] = 0

    def value(argument):
        if argument.given is None:
            return workspace.ctypes.data + argument.offset, max(plan.workspace - argument.offset, 0)
        given = arguments[argument.given]
        return (given.address, given.size) if isinstance(given, Buffer) else given

    left = dict(enumerate(plan.grids))
    while left:
        ready = max(n for n, grid in left.items() if left.keys().isdisjoint(grid.after))
        for part in reversed(left.pop(ready).parts):
            _core.interpret(plan.ir, part.kernel, part.blocks, [*map(value, part.arguments)])
    assert not counters.any()


def prepare(program, device, *, fuse=True, choices=()):
    """The program's plan, and a function that runs it on the interpreter or the GPU."""
    if device == "tile":
        plan = plan_of(program, fuse=fuse, choices=choices, keep_values=True)
        # If lowering failed, the GPU would get other grids.
        assert names(plan_of(program, fuse=fuse, choices=choices)) == names(plan)
        return plan, lambda: interpret_plan(program, plan)
    from tilewright._device import device_named
    from tilewright._graph import Graph

    gpu = device_named(program._device)
    plan = plan_of(program, gpu.target, fuse=fuse, choices=choices)
    return plan, Graph(gpu, plan, program._launches).replay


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
    return [grid.name for grid in plan.grids]


def blocks(grid):
    return sum(part.blocks for part in grid.parts)
