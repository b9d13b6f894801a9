"""ATen ops as linalg. Importing a module enters its ops in the registry."""

from . import (
    arithmetic,
    attention,
    creation,
    dropout,
    indexing,
    matmuls,
    normalisations,
    pointwise,
    pooling,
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
    "attention",
    "creation",
    "dropout",
    "find_lowering",
    "indexing",
    "matmuls",
    "normalisations",
    "pointwise",
    "pooling",
    "reductions",
    "scans",
    "scatters",
    "sorts",
    "views",
]
