"""The class of arrays. It has the methods and attributes that NumPy's has.

Each is a `Function`, so this module knows none of their implementations.
"""

import functools
import inspect
import math
import operator
import sys
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _places
from .._places import CPU
from . import _eager, _evaluation, _routes, _sharing
from ._eager import Handle
from ._functions import function_for, method_for
from ._mirrors import Mirror
from ._state import is_private, root, steps_of, to_numpy, value_of
from ._types import DType, NumPyArray, Shape
from ._views import Strided

_get_shape: Callable[["Array"], Shape] = operator.attrgetter("_shape")


def _accessor(name: str) -> Callable[[NumPyArray], Any]:
    def read(x: NumPyArray) -> Any:
        return getattr(x, name)

    read.__name__, read.__qualname__ = name, f"ndarray.{name}"
    return read


#: By name, a function that reads each attribute of NumPy's arrays.
ACCESSORS = {
    name: _accessor(name)
    for name, member in vars(np.ndarray).items()
    if inspect.isdatadescriptor(member) and not name.startswith("_")
}


def _with_attribute(x: NumPyArray, name: str, value: Any) -> NumPyArray:
    view = x.view()
    setattr(view, name, value)
    return view


def _set(name: str, x: "Array", value: Any) -> None:
    """Setting `flat` writes elements. Setting `shape` or `dtype` makes `x` another view."""
    view = function_for(_with_attribute)(x, name, value)
    if (view.shape, view.dtype) == (x.shape, x.dtype):
        return
    steps, base = steps_of(view), x._base
    if base is None:
        base = blank()
        base._shape, base._host, base._value = x._shape, x._host, x._value
    x._base, x._steps, x._shape = base, steps, view.shape
    x._value = x._host = x._source = None


def _refuses(types: Collection[type]) -> bool:
    """Whether another library's array is among the operands, whose turn it then is."""
    return not all(issubclass(each, Array | np.ndarray) for each in types)


class Array(Handle):
    """An array, or a scalar that is yet to be computed."""

    __slots__ = ()

    shape = property(_get_shape, functools.partial(_set, "shape"))

    @property
    def dtype(self) -> DType:
        if (elements := self._host) is not None:
            return elements.dtype
        if (steps := self._steps) and isinstance(step := steps[0], Strided):
            return step.dtype
        base = root(self)
        dtype: DType = base._host.dtype if base._host is not None else value_of(base).dtype
        return dtype

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        _set("dtype", self, dtype)

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def base(self) -> Any:
        return self._base

    @property
    def device(self) -> str:
        """Where the elements are or will be stored: "cpu" or "cuda:N"."""
        value = root(self)._value
        return CPU if value is None else str(value.place)

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("an array of no dimensions has no length")
        return self._shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    __contains__ = method_for(np.ndarray.__contains__)
    __imatmul__ = method_for(np.ndarray.__imatmul__)
    __array_wrap__ = method_for(np.ndarray.__array_wrap__)
    __copy__ = method_for(np.ndarray.__copy__)
    __deepcopy__ = method_for(np.ndarray.__deepcopy__)

    def item(self, *index: Any) -> Any:
        return to_numpy(self).item(*index)

    def tolist(self) -> Any:
        return to_numpy(self).tolist()

    def __bool__(self) -> bool:
        return bool(to_numpy(self))

    def __int__(self) -> int:
        return int(to_numpy(self))

    def __float__(self) -> float:
        return float(to_numpy(self))

    def __complex__(self) -> complex:
        return complex(to_numpy(self))

    def __index__(self) -> int:
        return operator.index(to_numpy(self))

    def __str__(self) -> str:
        return str(to_numpy(self))

    def __repr__(self) -> str:
        return repr(to_numpy(self))

    def __format__(self, specification: str) -> str:
        return format(to_numpy(self), specification)

    def __reduce__(self) -> tuple[Any, ...]:
        namespace = self.__array_namespace__()
        load = namespace.to_local if is_private(self) else namespace.asarray._implementation
        return load, (np.array(self),)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        namespace = sys.modules[__name__.rpartition(".")[0]]
        if api_version and not "2021.12" <= api_version <= namespace.__array_api_version__:
            raise ValueError(f"version {api_version} of the array API is not supported")
        return namespace

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NumPyArray:
        """Unless it is a copy, it is read-only."""
        (node,) = _routes.gather([value_of(self)])
        array = _evaluation.fetch_host(node)
        result = np.array(array, dtype, copy=copy)
        if result is array:
            (node.lender or node).source.is_borrowed = True
            result = array.view()
            result.flags.writeable = False
        return result

    def _numbers(self) -> NumPyArray:
        """For the buffer protocol. NumPy tries that first, and it would lose other types."""
        if self.dtype.kind not in "biufc":
            raise BufferError(f"an array of {self.dtype} has no buffer: use tobytes()")
        return self.__array__()

    @property
    def __array_interface__(self) -> dict[str, Any]:
        try:
            elements = self._numbers()
        except BufferError as error:
            raise AttributeError(error) from None
        # A write moves the array, and the address must outlive that.
        return {**elements.__array_interface__, "__ref": elements}

    def _apply_ufunc(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        """`__array_ufunc__` calls this, unless the operands are small and at hand."""
        operands = (*inputs, *options.get("out", ()))
        if _refuses([type(x) for x in operands if hasattr(type(x), "__array_ufunc__")]):
            return NotImplemented
        target = ufunc if method == "__call__" else getattr(ufunc, method)
        return function_for(target)(*inputs, **options)

    def __array_function__(
        self, function: Any, types: Collection[type], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if _refuses(types):
            return NotImplemented
        if arrays_in((args, kwargs)):
            return function_for(function)(*args, **kwargs)
        # They are in some other container, and NumPy would come back here.
        return _eager.forward(getattr(function, "_implementation", function), args, kwargs)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _places.to_dlpack(self.device)

    def __dlpack__(
        self,
        /,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        place = _places.from_dlpack(dl_device) if dl_device else self.device
        return _sharing.lend(mutable(self), place, copy, stream, max_version)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


for _name, _member in vars(np.ndarray).items():
    if _name in ACCESSORS and _name not in vars(Array):
        _read = function_for(ACCESSORS[_name])
        setattr(Array, _name, property(_read, functools.partial(_set, _name), doc=_member.__doc__))
    elif not _name.startswith("_") and _name not in vars(Array):
        setattr(Array, _name, method_for(_member))


class ndarray(Array, metaclass=Mirror):
    """NumPy's own arrays count as instances, and a subclass is one of NumPy's class."""

    __slots__ = ()
    _mirrored = np.ndarray


def blank() -> ndarray:
    """It has yet to be given a value, or a base."""
    return Handle.__new__(ndarray)


def mutable(x: Array) -> Array:
    """`x`, or for a scalar an array of no dimensions."""
    if type(x) is ndarray:
        return x
    result = blank()
    result._shape, result._value, result._host = (), value_of(x), x._host
    return result


def arrays_in(tree: object) -> list[Array]:
    """Those in nested lists, tuples and dictionaries."""
    found: list[Array] = []

    def note(x: Array) -> Array:
        found.append(x)
        return x

    _eager.map_arrays(note, tree)
    return found
