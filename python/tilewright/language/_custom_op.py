"""A launch under `torch.compile`: one custom op, which says which tensors it writes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from .. import _dtypes
from .._buffers import Scratch, Temporary
from ._launches import BY_KEY, Grid, Launchable, sides_of
from ._variants import Constants

_SCHEMA = (
    "(int site, str[] sources, Tensor[] read, Tensor(a!)[] written, SymInt[] integers, "
    "Scalar[] others, SymInt[] sides) -> ()"
)
_LISTS = "read", "written", "integers", "others"


class _Site(NamedTuple):
    function: Launchable
    constants: Constants


_sites: list[_Site] = []


def _run(
    site: int,
    sources: Sequence[str],
    read: Any,
    written: Any,
    integers: Any,
    others: Any,
    sides: Any,
) -> None:
    """`sources` name the list that has each argument, and `sides` are the blocks of each config."""
    function, constants = _sites[site]
    items = dict(zip(_LISTS, map(iter, (read, written, integers, others)), strict=True))
    configs = function._constants_with(constants)
    axes = len(sides) // len(configs)

    def grid(own: Constants) -> Any:
        return sides[configs.index(own) * axes :][:axes]

    function._launch(grid, [next(items[each]) if each else None for each in sources], constants)


_op = torch.library.custom_op("tilewright::launch", _run, mutates_args={"written"}, schema=_SCHEMA)


def _example_of(x: Any) -> Any:
    """What may be fake or symbolic, as the kernel can be traced with it."""
    if isinstance(x, torch.Tensor):
        shape, strides = (tuple(map(_example_of, each)) for each in (x.shape, x.stride()))
        return Temporary(shape, _dtypes.resolve(x.dtype), strides, 0, Scratch(None, 0))
    return x.node.hint if isinstance(x, torch.SymInt | torch.SymFloat | torch.SymBool) else x


@torch.compiler.allow_in_graph
def _add(site: int, sides: Sequence[Sequence[int]], args: Any, kwargs: Any) -> None:
    function, constants = _sites[site]
    named = function._bind(args, kwargs | constants)
    examples = {name: _example_of(x) for name, x in named.items()}
    config = function._constants_with(constants)[0]
    call = function._prepare(list(map(_example_of, sides[0])), examples, config, runs=False)
    parameters = iter(call.variant.source.parameters)

    def source_of(x: Any) -> str:
        if x is None:
            return ""
        if (parameter := next(parameters)).is_pointer:
            return "written" if parameter.is_written else "read"
        return "integers" if parameter.ir_type == "index" else "others"

    sources = list(map(source_of, named.values()))
    pairs = list(zip(sources, named.values(), strict=True))
    lists = [[x for source, x in pairs if source == name] for name in _LISTS]
    _op(site, sources, *lists, [n for each in sides for n in each])


@torch.compiler.assume_constant_result
def _register(key: str, names: Sequence[str], *values: Any) -> int:
    if (site := _Site(BY_KEY[key], dict(zip(names, values, strict=True)))) not in _sites:
        _sites.append(site)
    return _sites.index(site)


def launch(function: Launchable, grid: Grid, args: Any, kwargs: Any) -> None:
    """Dynamo traces this."""
    guard = torch.fx.experimental.symbolic_shapes.guard_scalar
    constants = {
        name: guard(x) if isinstance(x, int | float) else x
        for name, x in kwargs.items()
        if name in function._constants
    }
    sides = [sides_of(grid, each) for each in function._constants_with(constants)]
    rest = {name: x for name, x in kwargs.items() if name not in constants}
    _add(_register(function._key, tuple(constants), *constants.values()), sides, args, rest)
