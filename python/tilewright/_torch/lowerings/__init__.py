"""ATen ops as linalg. Importing a module enters its ops in the registry."""

from . import (
    arithmetic,
    creation,
    indexing,
    normalisations,
    pointwise,
    products,
    reductions,
    views,
)
from .registry import Op, find_lowering

__all__ = [
    "Op",
    "arithmetic",
    "creation",
    "find_lowering",
    "indexing",
    "normalisations",
    "pointwise",
    "products",
    "reductions",
    "views",
]
