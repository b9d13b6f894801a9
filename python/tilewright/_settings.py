"""Settings, from `with settings(...)` or from the environment."""

import contextlib
import contextvars
import difflib
import os
from collections.abc import Iterator, Mapping

#: Each is also the variable TILEWRIGHT_<NAME>.
DEFAULTS = {"fusion": True, "autotune": False, "progress": True}

_WORDS = dict.fromkeys(("1", "true", "on", "yes"), True) | dict.fromkeys(
    ("0", "false", "off", "no"), False
)

_chosen: contextvars.ContextVar[Mapping[str, bool] | None] = contextvars.ContextVar(
    "settings", default=None
)


@contextlib.contextmanager
def settings(**values: bool) -> Iterator[None]:
    """Change settings inside a `with` block. They override the environment."""
    for name, value in values.items():
        if name not in DEFAULTS:
            (nearest,) = difflib.get_close_matches(name, DEFAULTS, 1, 0)
            raise TypeError(f"there is no setting '{name}'; did you mean '{nearest}'?")
        if not isinstance(value, bool):
            raise TypeError(f"the setting '{name}' must be True or False, not {value!r}")
    token = _chosen.set({**(_chosen.get() or {}), **values})
    try:
        yield
    finally:
        _chosen.reset(token)


def chosen() -> Mapping[str, bool]:
    """The settings of the enclosing `with` blocks."""
    return _chosen.get() or {}


def get(name: str) -> bool:
    if name in chosen():
        return chosen()[name]
    variable = f"TILEWRIGHT_{name.upper()}"
    text = os.environ.get(variable, "").strip()
    if text and text.lower() not in _WORDS:
        raise ValueError(f"{variable} must be 1 or 0, not '{text}'")
    return _WORDS.get(text.lower(), DEFAULTS[name])
