"""Fills the kernel cache ahead of time, for `batchla precompile`.

It makes real calls on identity matrices, so that it compiles just what a program's calls would.
"""

import inspect
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import batchla
from batchla._ops.common import FUNCTIONS

# A large batch has so many elements, and enough matrices to give each SM its own.
LARGE_ELEMENTS, LARGE_COUNT = 2**22, 256
_PLAIN_OPTIONS: dict[str, Any] = {"solve_triangular": {"lower": True}, "powmh": {"p": 0.5}}


class Case(NamedTuple):
    name: str
    dtype: str
    rows: int
    cols: int
    sides: int
    batch: int
    options: Mapping[str, Any]


def cases_of(
    names: Sequence[str],
    dtypes: Sequence[str],
    shapes: Iterable[tuple[int, int]],
    sides: Sequence[int] | None,
    counts: Sequence[int] | None,
    options: Mapping[str, Any],
) -> list[Case]:
    """By default a solve has one right-hand side, and a product's second operand is square."""
    return [
        Case(name, dtype, m, n, k, count, options)
        for (m, n), name, dtype in itertools.product(shapes, names, dtypes)
        for count in counts or (1, max(LARGE_ELEMENTS // (m * n), LARGE_COUNT))
        for k in sides or [n if name == "matmul" else 1]
    ]


def _arguments(case: Case, device: int) -> dict[str, Any]:
    name, dtype, m, n, k, count, options = case

    def stack(item: Any) -> batchla.DeviceArray:
        return batchla.to_device(np.broadcast_to(item.astype(dtype), (count, *item.shape)), device)

    given = {**_PLAIN_OPTIONS.get(name, {}), **options}
    lower, upper = given.setdefault("l_and_u", (1, 1)) if name == "solve_banded" else (0, 0)
    items = {
        "b": np.ones((n if name in ("matmul", "solve_banded") else m, k)),
        "ab": np.eye(lower + upper + 1)[:, [upper] * n],
        "d": np.ones(n),
        **dict.fromkeys(["dl", "du"], np.zeros(n - 1)),
    }
    for operand, parameter in inspect.signature(FUNCTIONS[name]).parameters.items():
        if parameter.default is parameter.empty and operand not in given:
            given[operand] = stack(items[operand] if operand in items else np.eye(m, n))
    if name == "lu_solve":
        given["factors"] = batchla.lu_factor(given["factors"])
    return given


def precompile(case: Case, device: int) -> None:
    """A checked call may take another route than one that must not wait."""
    arguments = _arguments(case, device)
    for check in False, True:
        FUNCTIONS[case.name](**{"check": check, **arguments})
