"""What the families of operations share."""

import inspect
import numbers
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from batchla._core.table import CONJUGATE, TRANSPOSE, UPPER
from batchla._frontend.signature import Argument, Fusion

# An array of any supported library. Results belong to the library of the inputs.
Array: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])
Choice = TypeVar("Choice")

SQUARE, B = Argument("a", "a", "nn"), Argument("b", "b", "nk")
MATRIX, TALL_B = Argument("a", "a", "mn"), Argument("b", "b", "mk")
SOLUTION, INVERSE = Argument("x", "x", "nk"), Argument("x", "x", "nn")
# A factorization's `info`, as its output and as an input to what follows.
INFO, PRIOR = Argument("info", "info", ""), Argument("info", "prior", "")
# How the two kinds of algorithm fare in one thread of a fused kernel.
DIRECT, ITERATIVE = Fusion(largest_bytes=800, weight=2), Fusion(largest_bytes=400, weight=12)

TRIANGLES = {"L": 0, "U": UPPER, "l": 0, "u": UPPER}
_TRANS_FLAGS = (0, TRANSPOSE, TRANSPOSE | CONJUGATE)
_TRANS: dict[object, int] = {
    **dict(zip("NTC", _TRANS_FLAGS, strict=True)),
    **dict(enumerate(_TRANS_FLAGS)),
}

_KEYWORDS = """

Other Parameters
----------------
check : bool
    Wait for the result and raise `LinAlgError` if a matrix fails, where the operation can fail.
    If false, never wait, and never raise for a matrix's values.
return_info : bool
    Return ``(result, info)`` and do not check. ``info`` is int32 with the batch shape: 0 for
    success, k if the k-th pivot is zero, or not positive where it must be, 1 if an iteration did
    not converge, and -1 if the part of the matrix that is read holds a NaN or an infinity.
out : array or tuple of arrays, optional
    Where to write the result. It may be an operand, but must not overlap one in part.
stream : stream or int, optional
    An object with ``__cuda_stream__``, or a handle. By default, the current stream of the
    operands' library.
backend : str, optional
    Use this back end or raise. See `backends`.
"""


# The public functions that take those keywords, by name. Methods are left out.
FUNCTIONS: dict[str, Callable[..., Any]] = {}


def with_common_keywords(function: Function) -> Function:
    """Add the keywords that every operation takes to a docstring."""
    if function.__qualname__ == function.__name__:
        FUNCTIONS[function.__name__] = function
    function.__doc__ = inspect.cleandoc(function.__doc__ or "") + _KEYWORDS
    return function


def chosen(name: str, keyword: str, value: object, choices: Mapping[Any, Choice]) -> Choice:
    if not isinstance(value, Hashable) or value not in choices:
        *others, last = map(repr, choices)
        raise ValueError(f"{name}: {keyword} must be {', '.join(others)} or {last}, not {value!r}.")
    return choices[value]


def host_number(value: Any) -> float | None:
    """Return a value that is one real number on the host, which serves operands on any device."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    return float(value) if isinstance(value, numbers.Real) else None


def trans_flags(name: str, trans: str | int) -> int:
    return chosen(name, "trans", trans, _TRANS)
