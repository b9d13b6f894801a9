"""The job's processes, and the two collectives between them, on `torch.distributed`."""

import atexit
import contextlib
import hashlib
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _extras
from .._core import Error
from .._places import CPU
from . import _dlpack, _machine, _memory
from ._memory import Memory

torch = _extras.import_torch("running arrays on a job's ranks")
dist = torch.distributed

#: The longest that a finished collective is given to let go of its tensors.
_RETURN_SECONDS = 1.0


def _own_gpu() -> int:
    machine = _machine.alone()
    return machine.local_rank % machine.gpus


def _join() -> None:
    """From the variables that `torchrun` sets, unless the program has made the group itself."""
    if dist.is_initialized():
        return
    # NCCL wants a card for each rank.
    has_cards = _machine.alone().gpus >= _machine.count_local_ranks()
    if has_cards and dist.is_nccl_available():
        torch.cuda.set_device(_own_gpu())
        dist.init_process_group("cpu:gloo,cuda:nccl")
    else:
        dist.init_process_group("gloo")
    atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())


def size() -> int:
    _join()
    return int(dist.get_world_size())


def rank() -> int:
    _join()
    return int(dist.get_rank())


def _wire(place: str) -> str:
    """Where the group's back end takes tensors that come from `place`."""
    backend = str(dist.get_backend_config())
    if "cuda:nccl" in backend and (place != CPU or "cpu:" not in backend):
        return f"cuda:{_own_gpu()}"
    return CPU


@contextlib.contextmanager
def _communicating(name: str, wire: str) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if wire != CPU:
            # A collective is ordered with the current stream, which must thus be ours.
            stack.enter_context(torch.cuda.device(wire))
            stack.enter_context(torch.cuda.stream(torch.cuda.default_stream(wire)))
        try:
            yield
        except RuntimeError as failure:
            raise Error(
                f"rank {rank()} of {size()} could not finish an {name}: another rank has ended, "
                f"or has not run the same operations ({failure})"
            ) from failure


@contextlib.contextmanager
def _lending(*tensors: Any) -> Iterator[None]:
    """Ends when the back end has let go of those that are on the CPU.

    Gloo's thread reports a collective done, and only then drops its tensors, for which it takes the
    GIL. If Python is shutting down by then, the process aborts. `destroy_process_group` does not
    join that thread while anything refers to the group, as every device mesh does.
    """

    def holders() -> int:
        return sum(each._use_count() + sys.getrefcount(each) for each in tensors if each.is_cpu)

    before = holders()
    try:
        yield
    finally:
        deadline = time.monotonic() + _RETURN_SECONDS
        while holders() > before and time.monotonic() < deadline:
            time.sleep(0)


def _as_tensor(memory: Memory, wire: str) -> Any:
    """Flat. It shares the memory if that is contiguous and on the wire's device."""
    if 0 in memory.shape:
        return torch.empty(0, dtype=getattr(torch, memory.dtype.name), device=wire)
    memory = _memory.move(memory, wire)
    if isinstance(memory, np.ndarray):
        memory = np.require(memory, requirements=["C", "W"])
    return torch.from_dlpack(_dlpack.export(memory)).reshape(-1)


def all_reduce(x: Memory, *_: Memory) -> Memory:
    """The sum over ranks. Further operands only order it."""
    place = _memory.place_of(x)
    wire = _wire(place)
    total = _memory.allocator(wire, x.dtype)(x.shape)
    with _communicating("all-reduce", wire):
        tensor = _as_tensor(total, wire).copy_(_as_tensor(x, wire))
        with _lending(tensor):
            dist.all_reduce(tensor)
    return _memory.move(total, place)


@dataclass(frozen=True)
class AllToAll:
    """Each rank gets a run of the operand, and the result joins those that come in."""

    #: The elements for and from each rank.
    sent: tuple[int, ...]
    received: tuple[int, ...]

    def __call__(self, x: Memory, *_: Memory) -> Memory:
        place = _memory.place_of(x)
        wire = _wire(place)
        result = _memory.allocator(wire, x.dtype)((sum(self.received),))
        with _communicating("all-to-all", wire):
            # As bytes, since no back end knows every type.
            tensors = [_as_tensor(each, wire).view(torch.uint8) for each in (result, x)]
            sizes = [[n * x.dtype.itemsize for n in each] for each in (self.received, self.sent)]
            with _lending(*tensors):
                dist.all_to_all_single(*tensors, *sizes)
        return _memory.move(result, place)


def all_agree(facts: object) -> bool:
    """Whether the text of `facts` is the same on every rank. All get the same answer."""
    own = np.tile(np.frombuffer(hashlib.sha256(repr(facts).encode()).digest(), np.uint8), size())
    counts = (own.size // size(),) * size()
    return size() == 1 or np.array_equal(np.asarray(AllToAll(counts, counts)(own)), own)
