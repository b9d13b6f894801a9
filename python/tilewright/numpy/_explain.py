"""Running a function on arrays once, for a report."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import _settings
from .._runtime import report
from ._array import arrays_in
from ._state import evaluate


def explain(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> report.Report:
    given = arrays_in([args, kwargs])
    # What made the arguments is no part of the function, but what it writes to them is.
    evaluate(*given)
    with _settings.settings(), report.collect() as collected:
        _settings.current().is_watched = True
        evaluate(*arrays_in(function(*args, **kwargs)), *given)
    return collected
