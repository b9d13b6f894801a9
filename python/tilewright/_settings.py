"""Settings, from `with settings(...)` or from the environment."""

import contextlib
import contextvars
import difflib
import functools
import numbers
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

_PREFIX = "TILEWRIGHT_"
_WORDS = dict.fromkeys(("1", "true", "on", "yes"), True) | dict.fromkeys(
    ("0", "false", "off", "no"), False
)


def _nearest(name: str, names: Iterable[str]) -> str:
    return difflib.get_close_matches(name, list(names), 1, 0)[0]


def _check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"the setting '{name}' must be True or False, not {value!r}")
    return value


def _parse_flag(variable: str, text: str) -> bool | None:
    word = text.strip().lower()
    if word and word not in _WORDS:
        hint = "".join(f"; did you mean '{w}'?" for w in difflib.get_close_matches(word, _WORDS, 1))
        raise ValueError(f"{variable} must be 1 or 0, not '{text.strip()}'{hint}")
    return _WORDS.get(word)


def _check_count(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"the setting '{name}' must be a whole number of elements, not {value!r}")
    if int(value) < 0:
        raise ValueError(f"the setting '{name}' must not be negative, but is {value}")
    return int(value)


def _parse_count(variable: str, text: str) -> int | None:
    digits = text.strip().replace("_", "")
    if digits and not digits.isdecimal():
        raise ValueError(f"{variable} must be a whole number of elements, not '{text.strip()}'")
    return int(digits) if digits else None


def _check_folder(name: str, value: object) -> str | None:
    if not isinstance(value, str | os.PathLike | None):
        raise TypeError(f"the setting '{name}' must be a path, not {value!r}")
    return None if value is None else os.fspath(value)


@dataclass(frozen=True)
class _Setting:
    default: Any
    #: Takes the setting's name and a value from Python.
    check: Callable[[str, object], Any]
    #: Takes the variable's name and text, and gives None for the default.
    parse: Callable[[str, str], Any]


_SETTINGS = {
    "fusion": _Setting(True, _check_flag, _parse_flag),
    "autotune": _Setting(False, _check_flag, _parse_flag),
    "library_matmuls": _Setting(True, _check_flag, _parse_flag),
    "replay": _Setting(False, _check_flag, _parse_flag),
    "cpu_executor": _Setting(False, _check_flag, _parse_flag),
    "progress": _Setting(True, _check_flag, _parse_flag),
    "cache_dir": _Setting(None, _check_folder, lambda _, text: text),
    "dump_dir": _Setting(None, _check_folder, lambda _, text: text),
    "max_eager_volume": _Setting(65536, _check_count, _parse_count),
    "min_cpu_chunk": _Setting(65536, _check_count, _parse_count),
    "min_gpu_chunk": _Setting(16384, _check_count, _parse_count),
}
DEFAULTS = {name: setting.default for name, setting in _SETTINGS.items()}
VARIABLES = {name: _PREFIX + name.upper() for name in _SETTINGS}


class Limits(NamedTuple):
    """The settings that decide where an operation on arrays runs."""

    max_eager_volume: int
    min_cpu_chunk: int
    min_gpu_chunk: int


class _Scope:
    def __init__(self, values: Mapping[str, Any], is_watched: bool) -> None:
        self.values = values
        #: Every operation on arrays is to be reported, so none may take a short cut.
        self.is_watched = is_watched

    @functools.cached_property
    def limits(self) -> Limits:
        _warn_of_unknown_variables()
        return Limits(*map(get, Limits._fields))

    @functools.cached_property
    def quick_volume(self) -> int:
        """Operations up to this volume go straight to NumPy."""
        return -1 if self.is_watched else self.limits.max_eager_volume or -1


_OUTERMOST = _Scope({}, is_watched=False)
_scope = contextvars.ContextVar("settings", default=_OUTERMOST)
#: Cheap enough for every operation on arrays: the variables are read once for each `with` block.
current = _scope.get


@contextlib.contextmanager
def settings(**values: object) -> Iterator[None]:
    """Change settings inside a `with` block. They override the environment."""
    for name, value in values.items():
        if name not in _SETTINGS:
            raise TypeError(
                f"there is no setting '{name}'; did you mean '{_nearest(name, _SETTINGS)}'?"
            )
        values[name] = _SETTINGS[name].check(name, value)
    token = _scope.set(_Scope({**chosen(), **values}, current().is_watched))
    try:
        yield
    finally:
        _scope.reset(token)
        for name in ("limits", "quick_volume"):
            vars(_OUTERMOST).pop(name, None)


def chosen() -> Mapping[str, Any]:
    """The settings of the enclosing `with` blocks."""
    return _scope.get().values


def get(name: str) -> Any:
    if name in (values := chosen()):
        return values[name]
    text = os.environ.get(VARIABLES[name])
    value = None if text is None else _SETTINGS[name].parse(VARIABLES[name], text)
    return DEFAULTS[name] if value is None else value


def _warn_of_unknown_variables() -> None:
    for variable in os.environ:
        if variable.startswith(_PREFIX) and variable not in VARIABLES.values():
            nearest = VARIABLES[_nearest(variable.removeprefix(_PREFIX).lower(), _SETTINGS)]
            warnings.warn(f"{variable} is no setting; did you mean {nearest}?", stacklevel=1)


_warn_of_unknown_variables()
