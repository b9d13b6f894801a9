"""Stand-ins for NumPy's modules, classes and objects, whose functions take and give our arrays."""

import functools
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import inspect
import types
from typing import Any

import numpy as np

from . import _eager
from ._functions import Function, function_for, method_for

_PACKAGE = __name__.rpartition(".")[0]
#: Python or NumPy needs these as they are, and none has methods that make plain arrays.
_LEFT_ALONE = (np.generic, np.dtype, BaseException, tuple)
#: The special methods that concern a stand-in itself.
_ITS_OWN = frozenset(
    f"__{name}__"
    for names in (
        ("new", "init", "del", "class", "class_getitem", "init_subclass", "subclasshook"),
        ("getattr", "getattribute", "setattr", "delattr", "dir"),
        ("reduce", "reduce_ex", "getstate", "setstate", "copy", "deepcopy"),
    )
    for name in names
)


class Mirror(type):
    """A class that stands for one of NumPy's."""

    _mirrored: Any

    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any], **more: Any) -> Any:
        if "_mirrored" in body:
            return super().__new__(cls, name, bases, body)
        # A program's own class derives from NumPy's.
        real = tuple([each._mirrored if isinstance(each, Mirror) else each for each in bases])
        return type(name, real, body, **more)

    def __init__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> None:
        cls.__new__ = staticmethod(_construct)  # type: ignore[method-assign]

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        return function_for(cls._mirrored)(*args, **kwargs)

    def __instancecheck__(cls, x: object) -> bool:
        return isinstance(x, cls._mirrored) or super().__instancecheck__(x)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, cls._mirrored) or super().__subclasscheck__(other)

    def __getitem__(cls, parameters: Any) -> Any:
        return types.GenericAlias(cls, parameters)


class _FullMirror(Mirror):
    """It also has the class's attributes. That slows every look-up, which arrays cannot afford."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return expose(getattr(cls._mirrored, name))


def _construct(cls: Any, *args: Any, **kwargs: Any) -> Any:
    """For a subclass that names its base, as in `np.ndarray.__new__(cls, shape)`."""
    return _eager.forward(super(cls, cls).__new__, (cls, *args), kwargs)


class _Instance(_eager.Proxy):
    def __getattr__(self, name: str) -> Any:
        found = getattr(self._target, name)
        if name.startswith("_"):
            return found
        if not inspect.isroutine(found):
            return expose_result(found)
        method = vars(self)[name] = Function(found)
        return method

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self).pop(name, None)
        function_for(setattr)(self, name, value)

    def __dir__(self) -> list[str]:
        return dir(self._target)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Other libraries, such as SciPy with a generator, take it for NumPy's."""
        return type(self._target)

    def __reduce__(self) -> tuple[Any, ...]:
        return expose_result, (self._target,)


@functools.cache
def _mirror_of(cls: type) -> type | None:
    if str(cls.__module__).partition(".")[0] != "numpy" or issubclass(cls, _LEFT_ALONE):
        return None
    body: dict[str, Any] = {"_mirrored": cls, "__doc__": cls.__doc__, "__module__": cls.__module__}
    for name in dir(cls):
        member = getattr(cls, name, None)
        is_special = name.startswith("__") and not name.startswith("__array")
        is_new = member is not getattr(object, name, None) and inspect.isroutine(member)
        if is_special and is_new and name not in _ITS_OWN:
            body[name] = method_for(member)
    mirror: type = _FullMirror(cls.__name__, (_Instance,), body)
    return mirror


def expose_result(x: Any) -> Any:
    """An object of NumPy's, such as a generator of random numbers, gets a stand-in."""
    if type(x) is np.ufunc:
        return function_for(x)
    # A masked array or a matrix is no use unless NumPy's own code can have it.
    kind: type = type(x)
    mirror = None if isinstance(x, _eager.Proxy | np.ndarray) else _mirror_of(kind)
    return _eager.Proxy.__new__(mirror, x) if mirror else x


def expose(x: Any) -> Any:
    """What stands for an attribute of one of NumPy's modules or classes."""
    if isinstance(x, types.ModuleType):
        return _module_for(x)
    if isinstance(x, type):
        return _mirror_of(x) or x
    return function_for(x) if inspect.isroutine(x) else expose_result(x)


def attribute_of(module: types.ModuleType, name: str, namespace: dict[str, Any]) -> Any:
    """For the `__getattr__` of a module's stand-in, whose `namespace` keeps what is found."""
    if name.startswith("_") and name not in ("__all__", "__version__"):
        raise AttributeError(f"module '{namespace['__name__']}' has no attribute '{name}'")
    namespace[name] = expose(getattr(module, name))
    return namespace[name]


@functools.cache
def _module_for(module: types.ModuleType) -> types.ModuleType:
    if not module.__name__.startswith("numpy."):
        return module
    stand_in = types.ModuleType(_PACKAGE + module.__name__.removeprefix("numpy"), module.__doc__)
    vars(stand_in).update(
        __getattr__=functools.partial(attribute_of, module, namespace=vars(stand_in)),
        __dir__=functools.partial(dir, module),
        __path__=[],
    )
    return stand_in


class SubmoduleFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Lets `import` find a stand-in for each of NumPy's public modules."""

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if not name.startswith(f"{_PACKAGE}.") or "._" in name:
            return None
        theirs = "numpy" + name.removeprefix(_PACKAGE)
        if not importlib.util.find_spec(theirs):
            return None
        return importlib.machinery.ModuleSpec(name, self, loader_state=theirs, is_package=True)

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> types.ModuleType:
        return _module_for(importlib.import_module(spec.loader_state))

    def exec_module(self, module: types.ModuleType) -> None:
        """It is complete already."""
