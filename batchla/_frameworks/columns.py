"""A framework's operators, and the derivative rules, take a vector as a matrix of one column."""

from collections.abc import Sequence
from typing import Any


def with_columns(arrays: Sequence[Any], cores: Sequence[str]) -> tuple[list[Any], bool]:
    """`cores` has each input's letters. The second result is whether there was a vector."""
    vectors = [i for i, core in enumerate(cores) if core[1:] == "k" and arrays[i].ndim == 1]
    return [x[:, None] if i in vectors else x for i, x in enumerate(arrays)], len(vectors) > 0


def without_columns(outputs: Sequence[Any], cores: Sequence[str]) -> list[Any]:
    return [x[..., 0] if core[1:] == "k" else x for x, core in zip(outputs, cores, strict=True)]
