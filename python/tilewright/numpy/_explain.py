"""Running a function on arrays once, for a report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .. import _settings
from .._runtime import report
from ._array import Array, evaluate


def _arrays_in(x: object) -> Iterator[Array]:
    if isinstance(x, Array):
        yield x
    elif isinstance(x, list | tuple | Mapping):
        for each in x.values() if isinstance(x, Mapping) else x:
            yield from _arrays_in(each)


def explain(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> report.Report:
    given = list(_arrays_in([args, kwargs]))
    # What made the arguments is no part of the function, but what it writes to them is.
    evaluate(*given)
    with _settings.settings(), report.collect() as collected:
        _settings.current().is_watched = True
        evaluate(*_arrays_in(function(*args, **kwargs)), *given)
    return collected
