"""Launching again on a GPU, without the checks that an earlier launch has passed.

Those depend only on the scalars, on each tensor's type, shape, strides and alignment, and on
whether tensors overlap. So a launch that agrees in all of that needs only its addresses.
"""

import itertools
import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from . import _core
from ._buffers import Buffer
from ._launch import Launch
from ._plan import VECTOR_BYTES

_MOST_KEPT = 1024


class _Checked(NamedTuple):
    runner: _core.Runner
    #: The positions of the tensors that are written.
    written: Sequence[int]
    #: Two positions and their tensors' bytes, for each pair that must not overlap.
    pairs: Sequence[tuple[int, int, int, int]]


class Shortcuts:
    """For one kernel's launches on PyTorch's tensors."""

    def __init__(self) -> None:
        self._checked: dict[Hashable, _Checked] = {}
        self._tensor_types: tuple[type, ...] = ()

    def _describe(self, blocks: int, arguments: Sequence[Any]) -> tuple[Hashable, list[Any]]:
        """What the checks depend on, and the runner's arguments. None matches no launch."""
        key, values = [type(blocks), blocks], []
        for x in arguments:
            kind = type(x)
            if kind in self._tensor_types:
                address = x.data_ptr()
                alignment = address % VECTOR_BYTES if address else None
                key += x.dtype, x.shape, x.stride(), x.get_device(), x.is_neg(), alignment
                values.append(address)
            elif kind is int or kind is float:
                key += kind, x
                values.append(x)
            else:
                return None, values
        values.append(blocks)
        return tuple(key), values

    def take(self, blocks: int, arguments: Sequence[Any]) -> bool:
        """Launches, unless the arguments have to be checked."""
        try:
            key, values = self._describe(blocks, arguments)
            runner, written, pairs = self._checked[key]
        except (KeyError, RuntimeError, TypeError):
            # A tensor without strides or memory raises, and the checks will say why.
            return False
        for first, second, first_bytes, second_bytes in pairs:
            if -second_bytes < values[second] - values[first] < first_bytes:
                return False
        self._note_writes([arguments[n] for n in written])
        runner.run(values)
        return True

    def add(self, launch: Launch, arguments: Sequence[Any], runner: _core.Runner) -> None:
        torch = sys.modules.get("torch")
        if not torch or launch.has_aliases():
            return
        self._note_writes = torch._C._increment_version
        self._tensor_types = torch.Tensor, torch.nn.Parameter
        key, values = self._describe(launch.blocks, arguments)
        if key is None or values != launch.values():
            return
        sizes = {
            n: each.size for n, each in enumerate(launch.arguments) if isinstance(each, Buffer)
        }
        written = [n for n in sizes if launch.source.parameters[n].is_written]
        pairs = [
            (a, b, sizes[a], sizes[b])
            for a, b in itertools.combinations(sizes, 2)
            if a in written or b in written
        ]
        if len(self._checked) >= _MOST_KEPT:
            self._checked.clear()
        self._checked[key] = _Checked(runner, written, pairs)
