"""Running folds along an axis, which may be counted from either end."""

from . import ufuncs
from .elements import BOOL, I32, I64
from .function import Plain, Tensor
from .loops import Loops
from .scalars import Scalar, cast, constant, element, position, where

#: As `graph.scan` names them.
_COMBINERS = {
    "add": "add",
    "multiply": "mul",
    "maximum": "max",
    "minimum": "min",
    "logaddexp": "logaddexp",
}


def scan(combiner: str, loops: Loops, x: Scalar, axis: int) -> Scalar:
    """At each position, the fold of `x` from the start of the axis up to there."""
    if not loops.shape:
        return x
    if x.dtype == BOOL:
        name = "maximum" if combiner in ("add", "maximum") else "minimum"
        return cast(scan(name, loops, cast(x, I32), axis), BOOL)
    name = _COMBINERS[combiner]
    if x.dtype.kind == "unsigned" and name in ("max", "min"):
        name += "unsigned"
    terms = loops.compute(x)
    build = Plain("graph.scan", {"combiner": name, "axis": axis % terms.rank}, is_storable=True)
    result = Tensor(loops.function, terms.shape, terms.dtype, terms.place)
    return element(loops.function.add_storable(result, [terms], build))


def find(combiner: str, loops: Loops, x: Scalar, axis: int) -> tuple[Scalar, Scalar]:
    """The running maximum or minimum, and the last position so far that holds it."""
    best = scan(combiner, loops, x, axis)
    if not loops.shape:
        return best, constant(0, I64)
    length = loops.shape[axis]
    is_short = isinstance(length, int) and length <= I32.limits[1]
    own = cast(position(loops.axes[axis]), I32 if is_short else I64)
    # From the first NaN on, the extreme is NaN.
    is_found = ufuncs.equal(x, best) | ufuncs.isnan(x)
    return best, scan("maximum", loops, where(is_found, own, 0), axis)
