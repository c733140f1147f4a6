"""What a fused function is given in the place of its arrays and floats."""

from __future__ import annotations

import functools
import operator
import weakref
from collections.abc import Callable, MutableMapping, Sequence
from typing import Any, NoReturn

import numpy as np

from batchla._frontend.libraries import library_of
from batchla._frontend.library import Handover
from batchla._frontend.request import Symbol
from batchla._fuse import aliases
from batchla._fuse.elementwise import MAY_BE_VIEWS
from batchla._fuse.program import Value
from batchla._fuse.trace import Trace, describe, refusal
from batchla._ops.product import matmul

_NEGATIVE_AXES = "Count dimensions from the end, as in x.shape[-1], x[..., 0] or axis=-1."
_LARGEST_MULTIPLIED_POWER = 8


def _unknown_batch(*_: Any) -> NoReturn:
    raise refusal("use the batch's dimensions", _NEGATIVE_AXES)


def _unknown_values(*_: Any, **__: Any) -> NoReturn:
    raise refusal(
        "branch on its values, or convert them",
        "Use the functions of x.__array_namespace__(), such as where. To select a kernel, pass an "
        "integer, a boolean or a string.",
    )


class Batch:
    """Stands for all of a value's batch dimensions, at the start of its shape."""

    def __init__(self, of: Traced) -> None:
        self.of = of

    __index__ = __bool__ = __add__ = __radd__ = __mul__ = __rmul__ = _unknown_batch
    __lt__ = __gt__ = __eq__ = _unknown_batch


class Shape(tuple[Any, ...]):
    def __getitem__(self, index: Any) -> Any:
        """Only the part that is known whatever the batch's dimensions are."""
        ends = (index.start or None, index.stop) if isinstance(index, slice) else (index,)
        if not all(end is None or -tuple.__len__(self) < end < 0 for end in ends):
            _unknown_batch()
        return super().__getitem__(index)

    __len__ = _unknown_batch


def trace_of(*operands: Any) -> Trace:
    return next(x.trace for x in operands if isinstance(x, Traced))


def holds_traced(x: Any) -> bool:
    return isinstance(x, Traced) or (isinstance(x, list | tuple) and any(map(holds_traced, x)))


def value_of(trace: Trace, x: Any) -> Value:
    """Anything that is not traced becomes a constant."""
    if isinstance(x, Traced):
        if x.trace is not trace:
            raise refusal("use a value from another call", "Pass it as an argument.")
        return x.value
    if isinstance(x, int | float | complex | np.generic):
        return trace.constant(x)
    if holds_traced(x):
        parts = [value_of(trace, part) for part in x]
        if any(part.sources for part in parts):
            raise refusal("put arrays in a list to make a larger one", "Use stack or concat.")
        # Numbers keep all their digits here, since `asarray` may be given any dtype.
        widest = trace.dialect.common(part.dtype for part in parts)
        cast = [trace.cast(part, widest) for part in parts]
        axis = -1 - len(parts[0].shape)
        return trace.rearrange(lambda xp, *arrays: xp.stack(arrays, axis=axis), *cast)
    try:
        if getattr(x, "requires_grad", False):
            raise Handover
        data = library_of(x).to_host(x, "A constant in a fused function")
    except Handover:
        raise refusal(
            "take a lazy array, or one that is traced or needs a gradient, as a constant",
            "Pass it as an argument.",
        ) from None
    trace.captured.append(x)
    return trace.constant(data)


def _index(key: Any, value: Value) -> tuple[Any, ...]:
    """Return an index that starts with an ellipsis, and so leaves any batch dimensions alone."""
    parts = [*key] if isinstance(key, tuple) else [key]
    if any(map(holds_traced, parts)):
        raise refusal("index by its values", "Use constant indices, or where.")
    ellipses = [i for i, part in enumerate(parts) if part is Ellipsis]
    spare = len(value.shape) - sum(part is not None and part is not Ellipsis for part in parts)
    if value.sources and (ellipses != [0] or spare < 0):
        raise refusal(f"index the batch's dimensions of {describe(value)}", _NEGATIVE_AXES)
    place = ellipses[0] if ellipses else len(parts)
    parts[place : place + 1] = [slice(None)] * spare
    picks = [i for i, part in enumerate(parts) if not isinstance(part, slice | None)]
    for i in picks:
        if np.ndim(parts[i]) == 0 and not isinstance(parts[i], bool):
            parts[i] = operator.index(parts[i])
        elif np.ndim(parts[i]) == len(picks) == 1:
            parts[i] = np.asarray(parts[i]).tolist()
        else:
            raise refusal("combine an index that is a list with others", "Index in two steps.")
    return (Ellipsis, *parts)


def product(a: Any, b: Any) -> Traced:
    """``a @ b`` has its operands' dtype, even one that `matmul` would widen."""
    trace = trace_of(a, b)
    values = [value_of(trace, a), value_of(trace, b)]
    result = matmul(*(Traced(trace, x) for x in values))
    return Traced(trace, trace.cast(result.value, trace.dialect.promoted(values)))


def elementwise(
    trace: Trace, name: str, operands: Sequence[Any], is_operator: bool = False
) -> Traced:
    values = [value_of(trace, x) for x in operands]
    is_view = name in MAY_BE_VIEWS and isinstance(operands[0], Traced)
    result = trace.elementwise(name, *values, is_operator=is_operator)
    return Traced(trace, result, operands[0] if is_view else None)


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Traced:
        return elementwise(trace_of(*operands), name, operands[:: -1 if reflected else 1], True)

    return method


def _in_place(function: Callable[[Any, Any], Traced]) -> Callable[..., Any]:
    def method(self: Traced, other: Any) -> Traced:
        result = function(self, other)
        if self.value.is_number:
            return result
        if len(self.sharers) > 1 or self.value in self.trace.program.arrays:
            raise refusal(
                "change in place an argument, or an array that shares its memory with another",
                "Write x = x + y for x += y.",
            )
        self.value = self.trace.cast(result.value, self.value.dtype)
        return self

    return method


class Traced(Symbol):
    """An array whose values are not known. It has its core dimensions, after those of the batch."""

    # namespace.py sets this. It takes a trace, and returns the functions for that trace.
    namespace_for: Callable[[Trace], Any]
    _is_traced_by_batchla = True

    def __init__(self, trace: Trace, value: Value, view_of: Traced | None = None) -> None:
        self.trace, self.value = trace, value
        # The arrays that are still alive, and that would share this one's memory in a plain call.
        self.sharers: MutableMapping[int, Traced] = (
            weakref.WeakValueDictionary() if view_of is None else view_of.sharers
        )
        self.sharers[id(self)] = self

    def __repr__(self) -> str:
        return f"Traced(shape={describe(self.value)}, dtype={self.value.dtype})"

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        return Traced.namespace_for(self.trace)

    def is_real_number(self) -> bool:
        return self.value.is_number and "complex" not in self.value.dtype

    def moved(self, function: Callable[..., Any]) -> Traced:
        return Traced(self.trace, self.trace.rearrange(function, self.value), self)

    @property
    def shape(self) -> tuple[Any, ...]:
        return Shape((Batch(self), *self.value.shape)) if self.value.sources else self.value.shape

    @property
    def ndim(self) -> int:
        return _unknown_batch() if self.value.sources else len(self.value.shape)

    @property
    def size(self) -> int:
        return _unknown_batch() if self.value.sources else self.value.size

    @property
    def dtype(self) -> Any:
        return self.trace.dialect.dtype(self.value.dtype)

    @property
    def device(self) -> Any:
        return self.trace.dialect.device

    @property
    def mT(self) -> Traced:
        if len(self.value.shape) < 2:
            raise refusal(f"transpose {describe(self.value)}", "Add a dimension: x[..., None].")
        return self.moved(lambda _, x: x.mT if hasattr(x, "mT") else x.swapaxes(-1, -2))

    @property
    def mH(self) -> Traced:
        return elementwise(self.trace, "conj", [self.mT])

    @property
    def T(self) -> Traced:
        if self.value.sources or self.ndim > 2:
            raise refusal("reverse all dimensions with .T", "Use .mT.")
        return self.mT if self.ndim == 2 else self

    real, imag = property(_operator("real")), property(_operator("imag"))

    def __getitem__(self, key: Any) -> Traced:
        index = _index(key, self.value)
        return self.moved(lambda _, x: x[index])

    def __setitem__(self, *_: Any) -> NoReturn:
        raise refusal("assign to elements", "Build the array with concat, stack or where.")

    def __len__(self) -> int:
        return _unknown_batch() if self.value.sources else self.value.shape[0]

    def __iter__(self) -> Any:
        return (self[i] for i in range(len(self)))

    def __pow__(self, exponent: Any) -> Traced:
        """As NumPy does, it takes the common powers in quicker ways."""
        trace, value = self.trace, value_of(self.trace, exponent)
        if isinstance(exponent, int | float) and not self.value.is_number:
            base = Traced(
                trace, trace.cast(self.value, trace.dialect.promoted([self.value, value]))
            )
            if exponent in (0.5, -1):
                name = "sqrt" if exponent == 0.5 else "reciprocal"
                return Traced(trace, trace.elementwise(name, base.value))
            if exponent in range(1, _LARGEST_MULTIPLIED_POWER + 1):
                return functools.reduce(operator.mul, [base] * int(exponent))
        return Traced(trace, trace.elementwise("pow", self.value, value, is_operator=True))

    def __matmul__(self, other: Any) -> Traced:
        return product(self, other)

    def __rmatmul__(self, other: Any) -> Traced:
        return product(other, self)

    def __getattr__(self, name: str) -> Any:
        """A method is the function of its name."""
        if name.startswith("_") or name in ("requires_grad", "trace"):
            raise AttributeError(name)
        method = aliases.find(self.__array_namespace__(), name, self.trace.dialect.is_pytorch, True)
        return functools.partial(method, self)

    # NumPy's and PyTorch's own functions come to these three.

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            raise refusal(f"call {ufunc.__name__} in place or with options", "Call it plainly.")
        return aliases.find(self.__array_namespace__(), ufunc.__name__)(*operands)

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        prefix = "linalg_" * ("linalg" in function.__module__)
        found = aliases.find(self.__array_namespace__(), prefix + function.__name__)
        return found(*args, **kwargs)

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: Any, kwargs: Any = None) -> Any:
        given = [*args, *(kwargs or {}).values()]
        trace = trace_of(
            *given, *(x for part in given if isinstance(part, list | tuple) for x in part)
        )
        is_method = "Tensor" in function.__qualname__
        found = aliases.find(cls.namespace_for(trace), function.__name__, True, is_method)
        return found(*args, **(kwargs or {}))

    __bool__ = __float__ = __complex__ = __int__ = __index__ = __array__ = _unknown_values
    item = tolist = _unknown_values
    __neg__, __pos__ = _operator("negative"), _operator("positive")
    __abs__, __invert__ = _operator("abs"), _operator("bitwise_invert")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __rpow__ = _operator("pow", reflected=True)
    __ipow__, __imatmul__ = _in_place(operator.pow), _in_place(operator.matmul)


for _method, _name in {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
}.items():
    setattr(Traced, f"__{_method}__", _operator(_name))
    setattr(Traced, f"__r{_method}__", _operator(_name, reflected=True))
    setattr(Traced, f"__i{_method}__", _in_place(_operator(_name)))
