"""ATen ops as linalg. Importing a module enters its ops in the registry."""

from . import (
    arithmetic,
    creation,
    dropout,
    indexing,
    matmuls,
    normalisations,
    pointwise,
    reductions,
    scans,
    scatters,
    sorts,
    views,
)
from .registry import Op, find_lowering

__all__ = [
    "Op",
    "arithmetic",
    "creation",
    "dropout",
    "find_lowering",
    "indexing",
    "matmuls",
    "normalisations",
    "pointwise",
    "reductions",
    "scans",
    "scatters",
    "sorts",
    "views",
]
