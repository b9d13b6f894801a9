"""The optional packages, and what to say where one is missing."""

import importlib
from typing import Any

from ._core import Error


def missing(purpose: str, package: str, extra: str) -> Error:
    return Error(f"{purpose} needs the {package} package: pip install 'tilewright[{extra}]'")


def import_torch(purpose: str) -> Any:
    """A PyTorch that is there but broken raises its own error."""
    try:
        return importlib.import_module("torch")
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise missing(purpose, "torch", "torch") from error
