"""What the families of operations share."""

import inspect
import math
import numbers
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from batchla._core.table import CONJUGATE, TRANSPOSE, UPPER
from batchla._frontend.libraries import library_of
from batchla._frontend.request import Symbol
from batchla._frontend.signature import Argument, Fusion

# An array of any supported library. Results belong to the library of the inputs.
Array: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])
Choice = TypeVar("Choice")
Result = TypeVar("Result")
# The result, or with `return_info` a pair of it and info. Users' type checkers read the overloads
# that tools/write_stub.py makes from these annotations.
Returns: TypeAlias = Result | Any
Backend: TypeAlias = Literal["native", "cublas", "cusolver", "magma", "simd", "lapack"]
Triangle: TypeAlias = Literal["L", "U", "l", "u"]
Trans: TypeAlias = Literal["N", "T", "C", 0, 1, 2]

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


def finite_number(name: str, keyword: str, value: Any, may_be: float | None = None) -> Any:
    """No array will do, as it could need a derivative."""
    if isinstance(value, Symbol) and value.is_real_number():
        return value
    number = host_number(value)
    if number is None:
        raise TypeError(
            f"{name}: {keyword} must be one real number, not {type(value).__name__}. Under "
            "jax.jit, make it a static argument."
        )
    # `torch.compile` cannot trace `math.isfinite` of a number that varies.
    if not -math.inf < number < math.inf and number != may_be:
        raise ValueError(f"{name}: {keyword} must be finite, not {value}.")
    return number


def shape_of(array: Array, label: str) -> Any:
    try:
        return array.shape[:]  # A traced array's own shape has no length.
    except (AttributeError, RuntimeError):  # A nested tensor raises the latter.
        return library_of(array).view(array, label, None).shape


def trans_flags(name: str, trans: str | int) -> int:
    return chosen(name, "trans", trans, _TRANS)
