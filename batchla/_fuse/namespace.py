"""The part of the array API standard that a fused function may use."""

import functools
import math
import operator
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from batchla._core.table import DTYPES
from batchla._fuse.dialect import dtype_name
from batchla._fuse.elementwise import BOOL, FOLDS, FUNCTIONS, INTEGER, kind_of
from batchla._fuse.program import Value
from batchla._fuse.trace import Trace, describe, refusal, require_aligned
from batchla._fuse.traced import Batch, Traced, elementwise, product, value_of
from batchla._ops.common import FUNCTIONS as OPERATIONS

Axes = int | Sequence[int] | None

# Not pinv and matrix_rank, whose default cutoffs differ between libraries.
_LINALG = "cholesky det eig eigh eigvals eigvalsh inv qr slogdet solve svd svdvals"


def _core_axes(axis: Axes, value: Value, added: int = 0) -> tuple[int, ...]:
    """Return axes as negative numbers, for a value that gets some more dimensions."""
    ndim = len(value.shape) + added
    axes = range(ndim) if axis is None else axis if isinstance(axis, Sequence) else [axis]
    if value.sources and (axis is None or not all(-ndim <= each < 0 for each in axes)):
        raise refusal(
            f"work along axis={axis} of {describe(value)}, which would mix items of the batch",
            "Name core dimensions, counted from the end, as in axis=-1 or axis=(-2, -1).",
        )
    return tuple(each - ndim for each in np.lib.array_utils.normalize_axis_tuple(axes, ndim))


def _split(shape: Any) -> tuple[Traced | None, tuple[int, ...]]:
    """Return the array whose batch dimensions a shape starts with, if any, and the rest."""
    parts = [*shape] if isinstance(shape, Sequence) else [shape]
    like = parts.pop(0).of if parts and isinstance(parts[0], Batch) else None
    return like, tuple(map(operator.index, parts))


class Namespace:
    """Its public methods are the standard's functions."""

    pi, e, inf, nan, newaxis = math.pi, math.e, math.inf, math.nan, None

    def __init__(self, trace: Trace) -> None:
        self.__name__, self._trace = __name__, trace
        own = "cross diagonal matrix_norm matrix_transpose vecdot vector_norm"
        self.linalg = SimpleNamespace(
            **{name: OPERATIONS[name] for name in _LINALG.split()},
            **{name: getattr(self, f"_{name}") for name in own.split()},
            matmul=self.matmul,
            trace=self._sum_of_diagonal,
        )
        self.matrix_transpose, self.vecdot = self._matrix_transpose, self._vecdot

    def __getattr__(self, name: str) -> Any:
        if name in FUNCTIONS:
            return functools.partial(self._elementwise, name)
        if name in FOLDS:
            return functools.partial(self._reduce, name)
        if name in DTYPES:
            return self._trace.dialect.dtype(name)
        if name in ("finfo", "iinfo", "isdtype"):
            return getattr(self._trace.dialect.xp, name)
        raise AttributeError(f"A fused function cannot use {name}. See the manual's page on fuse.")

    def _value(self, x: Any) -> Value:
        return value_of(self._trace, x)

    def _traced(self, value: Value) -> Traced:
        return Traced(self._trace, value)

    def _elementwise(self, name: str, *operands: Any) -> Traced:
        if len(operands) != FUNCTIONS[name].arity:
            raise TypeError(f"{name} takes {FUNCTIONS[name].arity} array(s), not {len(operands)}.")
        return elementwise(self._trace, name, operands)

    def matmul(self, x1: Any, x2: Any) -> Traced:
        return product(self.asarray(x1), x2)

    def where(self, condition: Any, x1: Any, x2: Any) -> Traced:
        return self._traced(self._trace.where(*map(self._value, (condition, x1, x2))))

    def clip(self, x: Any, min: Any = None, max: Any = None) -> Any:
        x = x if min is None else self.maximum(x, min)
        return x if max is None else self.minimum(x, max)

    def astype(self, x: Any, dtype: Any, *, copy: bool = True) -> Traced:
        return self.asarray(x, dtype, copy=copy)

    def _dtype_of(self, x: Any) -> str:
        dialect = self._trace.dialect
        if isinstance(x, list | tuple):
            return dialect.common({*map(self._dtype_of, x)} or [dialect.default_real])
        return dialect.array_dtype(self._value(x))

    def asarray(
        self, obj: Any, dtype: Any = None, *, device: Any = None, copy: Any = None
    ) -> Traced:
        value = self._value(obj)
        cast = self._trace.cast(value, self._dtype_of(obj) if dtype is None else dtype_name(dtype))
        return obj if cast is value and isinstance(obj, Traced) and not copy else self._traced(cast)

    # Reductions.

    def _reduce(self, name: str, x: Any, axis: Axes = None, *, keepdims: bool = False) -> Traced:
        value, trace = self.asarray(x).value, self._trace
        if name in ("any", "all"):
            value = trace.cast(value, "bool")
        elif name in ("sum", "prod") and kind_of(value.dtype) in (BOOL, INTEGER):
            value = trace.cast(value, trace.dialect.default_integer)
        axes = _core_axes(axis, value)
        result = self._traced(trace.reduce(name, value, axes))
        return result if keepdims else self.squeeze(result, axes)

    def mean(self, x: Any, axis: Axes = None, *, keepdims: bool = False) -> Any:
        value = self._value(x)
        total = self.sum(self.astype(x, self._trace.inexact(value.dtype)), axis, keepdims=keepdims)
        return total / math.prod(value.shape[each] for each in _core_axes(axis, value))

    # Functions that move elements.

    def _join(self, name: str, arrays: Sequence[Any], axis: int, added: int) -> Traced:
        values = [*map(self._value, arrays)]
        require_aligned(values, [0] * len(values))
        (axis,) = _core_axes(axis, max(values, key=lambda x: len(x.sources)), added)
        dtype = self._trace.dialect.promoted(values)
        cast = [self._trace.cast(x, dtype) for x in values]
        joined = self._trace.rearrange(lambda xp, *each: getattr(xp, name)(each, axis=axis), *cast)
        return self._traced(joined)

    def concat(self, arrays: Sequence[Any], axis: int = 0) -> Traced:
        return self._join("concat", arrays, axis, 0)

    def stack(self, arrays: Sequence[Any], axis: int = 0) -> Traced:
        return self._join("stack", arrays, axis, 1)

    def _along(self, name: str, x: Any, axis: Axes, added: int = 0) -> Traced:
        array = self.asarray(x)
        axes = _core_axes(axis, array.value, added)
        return array.moved(lambda xp, y: getattr(xp, name)(y, axis=axes[0] if added else axes))

    def expand_dims(self, x: Any, axis: int = 0) -> Traced:
        return self._along("expand_dims", x, operator.index(axis), 1)

    def squeeze(self, x: Any, axis: Axes) -> Traced:
        return self._along("squeeze", x, axis)

    def flip(self, x: Any, axis: Axes = None) -> Traced:
        return self._along("flip", x, axis)

    def swapaxes(self, x: Any, axis1: int, axis2: int) -> Any:
        array = self.asarray(x)
        axes = _core_axes((axis1, axis2), array.value)
        return array.moved(lambda xp, y: xp.swapaxes(y, *axes))

    def reshape(self, x: Any, shape: Any, *more: int) -> Any:
        array, (like, core) = self.asarray(x), _split((shape, *more) if more else shape)
        if (like is None) == bool(array.value.sources):
            raise refusal("reshape the batch", "Keep its dimensions, as in (*x.shape[:-2], 9).")
        own, core = (
            len(array.value.shape),
            np.broadcast_to(0, array.value.shape).reshape(core).shape,
        )
        return array.moved(lambda xp, y: xp.reshape(y, (*y.shape[: y.ndim - own], *core)))

    def broadcast_to(self, x: Any, shape: Any) -> Traced:
        array, (like, core) = self.asarray(x), _split(shape)
        value, others = array.value, [] if like is None else [like.value]
        wanted = Value(core, value.dtype, others[0].sources if others else frozenset())
        require_aligned([value, wanted], [0, 0])
        if value.sources and like is None:
            raise refusal(
                "broadcast the batch", "Keep its dimensions, as in (*x.shape[:-2], 3, 3)."
            )
        own = len(value.shape)
        padding = (Ellipsis, *[None] * (len(core) - own), *[slice(None)] * own)

        def spread(xp: Any, y: Any, *_: Any) -> Any:
            return xp.broadcast_to(y[padding], (*y.shape[: y.ndim - own], *core))

        return Traced(self._trace, self._trace.rearrange(spread, value, *others), array)

    def _matrix_transpose(self, x: Any) -> Any:
        return self.asarray(x).mT

    def _core_matrix(self, x: Any) -> tuple[int, int]:
        value = self._value(x)
        rows, cols = _core_axes((-2, -1), value)
        return value.shape[rows], value.shape[cols]

    def tril(self, x: Any, k: int = 0) -> Traced:
        kept = np.tri(*self._core_matrix(x), k, bool)
        return self.where(kept, x, False)

    def triu(self, x: Any, k: int = 0) -> Traced:
        dropped = np.tri(*self._core_matrix(x), k - 1, bool)
        return self.where(dropped, False, x)

    def _diagonal(self, x: Any, *, offset: int = 0) -> Any:
        self._core_matrix(x)
        return self.asarray(x).moved(lambda xp, y: xp.linalg.diagonal(y, offset=offset))

    # Arrays that are made from nothing.

    def full(self, shape: Any, fill_value: Any, dtype: Any = None, *, device: Any = None) -> Traced:
        if dtype is None:
            dtype = self._trace.dialect.promoted([self._value(fill_value)])
        return self.broadcast_to(self.asarray(fill_value, dtype, copy=True), shape)

    def zeros(self, shape: Any, dtype: Any = None, *, device: Any = None) -> Traced:
        return self.full(shape, 0.0, dtype)

    def ones(self, shape: Any, dtype: Any = None, *, device: Any = None) -> Traced:
        return self.full(shape, 1.0, dtype)

    def full_like(
        self, x: Any, fill_value: Any, dtype: Any = None, *, device: Any = None
    ) -> Traced:
        like = self.asarray(x)
        return self.full(like.shape, fill_value, like.value.dtype if dtype is None else dtype)

    def zeros_like(self, x: Any, dtype: Any = None, *, device: Any = None) -> Traced:
        return self.full_like(x, 0, dtype)

    def ones_like(self, x: Any, dtype: Any = None, *, device: Any = None) -> Traced:
        return self.full_like(x, 1, dtype)

    def eye(
        self, n_rows: int, n_cols: Any = None, k: int = 0, dtype: Any = None, *, device: Any = None
    ) -> Traced:
        default = self._trace.dialect.default_real
        return self.astype(np.eye(n_rows, n_cols, k), default if dtype is None else dtype)

    def arange(self, *bounds: Any, dtype: Any = None, device: Any = None) -> Traced:
        dtype = self._dtype_of(bounds) if dtype is None else dtype
        return self.astype(np.arange(*bounds), dtype)

    # The small functions of `linalg`.

    def _sum_of_diagonal(self, x: Any, *, offset: int = 0) -> Any:
        return self.sum(self._diagonal(x, offset=offset), -1)

    def _vecdot(self, x1: Any, x2: Any, *, axis: int = -1) -> Any:
        return self.sum(self.conj(x1) * x2, axis)

    def _vector_norm(
        self, x: Any, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
    ) -> Any:
        if ord == 1:
            return self.sum(self.abs(x), axis, keepdims=keepdims)
        if ord != 2:
            raise refusal(f"take a vector_norm with ord={ord}", "Use 1 or 2, or write out the sum.")
        return self.sqrt(self.sum(self.real(self.conj(x) * x), axis, keepdims=keepdims))

    def _matrix_norm(self, x: Any, *, keepdims: bool = False) -> Any:
        return self._vector_norm(x, axis=(-2, -1), keepdims=keepdims)

    def _cross(self, x1: Any, x2: Any, *, axis: int = -1) -> Traced:
        u: Any = self.asarray(x1)
        v: Any = self.asarray(x2)
        if axis >= 0 or not u.shape[axis] == v.shape[axis] == 3:
            raise ValueError(
                "cross needs a negative axis, along which both arrays have 3 elements."
            )
        ahead, behind = (
            (..., order, *[slice(None)] * (-1 - axis)) for order in ([1, 2, 0], [2, 0, 1])
        )
        product: Traced = u[ahead] * v[behind] - u[behind] * v[ahead]
        return product


Traced.namespace_for = functools.lru_cache(8)(Namespace)
