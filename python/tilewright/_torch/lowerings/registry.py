"""What a lowering is given, and how one is found.

A lowering takes an `Op` and then the node's arguments, with builder tensors for tensors. For each
result it returns a tensor, or an expression to be computed over that result's shape and rounded
to its type. It raises `UnsupportedError` to leave the node to PyTorch.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..._linalg import scalars
from ..._linalg.elements import FLOAT8, DType
from ..._linalg.function import Tensor, Value
from ..._linalg.scalars import Scalar, UnsupportedError
from ..._linalg.sizes import Size
from ..._places import CPU
from .. import calls, refusals
from ..arguments import OUR_DTYPES, SYMBOLIC, Arguments

_F = TypeVar("_F", bound=Callable[..., Any])
#: The ops besides views that take 8-bit floats.
_MOVES = {"to_copy", "convert_element_type", "clone", "copy", "cat", "stack", "segment_set"}
_MOVES |= {"embedding", "index", "index_select", "slice_scatter", "select_scatter", "where"}


@dataclass(frozen=True)
class Op:
    node: Any
    _arguments: Arguments
    #: What each result is to be like. None stands for one that is not asked for.
    results: Sequence[Tensor | None]
    #: What the lowerings of one graph make only once, such as padded copies and masks.
    shared: dict[Any, Any] = field(default_factory=dict)

    @property
    def result(self) -> Tensor:
        return next(each for each in self.results if each)

    def fake(self, position: int) -> Any:
        """An argument as PyTorch sees it."""
        argument = self.node.args[position]
        return argument.meta["val"] if hasattr(argument, "meta") else argument

    def origin(self, x: Tensor) -> DType:
        """The type of `x`, the first argument, or that which it was widened from."""
        node = self.node.args[0]
        if calls.family(node) != "aten._to_copy":
            return x.dtype
        source = OUR_DTYPES.get(node.args[0].meta["val"].dtype, x.dtype)
        return min(x.dtype, source, key=lambda dtype: dtype.digits)

    def size(self, number: Any) -> Size:
        return self._arguments.size(number)

    def describe(self, fake: Any) -> Tensor:
        return self._arguments.describe(fake)

    def start_of(self, position: int) -> tuple[Tensor | None, Size]:
        """The input that an argument is a view of, if any, and its first element's offset there."""
        base = calls.base_of(self.node.args[position])
        given = self._arguments.tensor_for(base.meta["val"]) if base.op == "placeholder" else None
        origin = base.meta["val"].storage_offset() if given else 0
        return given, self.size(self.fake(position).storage_offset() - origin)

    def on_host(self, number: Any) -> Value:
        """A number, as an operand of an op that the host runs."""
        return self._arguments.add(Value(), self._arguments.source_of(number))

    def scalar(self, x: Any, dtype: DType) -> Scalar:
        """A tensor's element, or a number, converted to `dtype`."""
        if isinstance(x, Tensor):
            return scalars.cast(scalars.element(x), dtype)
        if isinstance(x, SYMBOLIC):
            return scalars.cast(self._arguments.number(x), dtype)
        if not isinstance(x, int | float):
            raise UnsupportedError(f"an operand is a {type(x).__name__}")
        least, most = dtype.limits
        if dtype.kind in ("signed", "unsigned") and not least <= x <= most:
            # Some ops wrap it, some saturate and some raise.
            raise UnsupportedError(f"{x} does not fit in {dtype.name}")
        return scalars.constant(x, dtype)

    @property
    def is_on_cpu(self) -> bool:
        return self.result.place == CPU

    def rounded(self, x: Any) -> Scalar:
        """Converted to the result's type, and ready for arithmetic."""
        return scalars.widen(self.scalar(x, self.result.dtype))

    def unrounded(self, x: Any) -> Scalar:
        """Converted straight to the type in which the result is computed."""
        return self.scalar(x, self.result.dtype.widened)

    def operand(self, x: Any) -> Scalar:
        """As most of eager mode's kernels take it: only a tensor is rounded."""
        return self.rounded(x) if isinstance(x, Tensor) else self.unrounded(x)


def hint(size: Any) -> int:
    """The size in the call that is being compiled. One that depends on data counts as large."""
    known = size.node.hint if isinstance(size, SYMBOLIC) else size
    return 2**31 if known is None else int(known)


_signature = functools.cache(inspect.signature)


def call_if_fits(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    try:
        _signature(function).bind(*args, **kwargs)
    except TypeError:
        raise UnsupportedError("this form of it has no lowering") from None
    return function(*args, **kwargs)


@dataclass(frozen=True)
class Lowering:
    function: Callable[..., Any]
    #: If not, the first argument only lends the result its type, and is not passed.
    reads_first: bool
    is_pointwise: bool
    #: No argument is a size, so eager mode can be tried on smaller tensors.
    is_sizeless: bool
    #: Of several results, it is asked only for the first and for those that are read.
    skips_unused: bool

    def apply(self, op: Op, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return call_if_fits(self.function, op, *args, **kwargs)


LOWERINGS: dict[str, Lowering] = {}


def lowers(
    *names: str,
    reads_first: bool = True,
    is_pointwise: bool = False,
    is_sizeless: bool = False,
    skips_unused: bool = False,
) -> Callable[[_F], _F]:
    """A name is of an op or of one overload, in `aten` unless it starts with `namespace::`."""

    def register(function: _F) -> _F:
        for name in names:
            key = name.replace("::", ".") if "::" in name else f"aten.{name}"
            assert key not in LOWERINGS
            LOWERINGS[key] = Lowering(
                function, reads_first, is_pointwise, is_pointwise or is_sizeless, skips_unused
            )
        return function

    return register


def lowering_of(node: Any) -> Lowering | None:
    return LOWERINGS.get(str(node.target)) or LOWERINGS.get(calls.family(node))


def _computes_in_float8(node: Any) -> bool:
    fakes = (each.meta.get("val") for each in (node, *node.all_input_nodes))
    has_float8 = any(OUR_DTYPES.get(getattr(x, "dtype", None)) in FLOAT8 for x in fakes)
    return has_float8 and not calls.is_view(node) and calls.label(node) not in _MOVES


def find_lowering(node: Any) -> Lowering:
    lowering = lowering_of(node)
    if not lowering:
        raise UnsupportedError("it has no lowering")
    if _computes_in_float8(node):
        raise UnsupportedError("8-bit floats are only converted and moved")
    if node.kwargs.get("pin_memory"):
        raise UnsupportedError("its result is in pinned memory")
    if lowering.is_sizeless and refusals.is_refused(node):
        raise UnsupportedError("eager mode may refuse these operands")
    return lowering
