"""What the three kinds of stored factors share."""

import dataclasses
from types import GenericAlias
from typing import Any, ClassVar, Self

import numpy as np

from batchla._device_array import DeviceArray
from batchla._ops.common import Array

# Of the fields that are arrays, but not stacks of matrices.
CORE_DIMS = {"pivots": 1, "tau": 1, "info": 0}


class Stored:
    """A dataclass whose first field is the stack of factors."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    __class_getitem__: ClassVar[Any] = classmethod(GenericAlias)  # For a user's annotations.

    @property
    def _matrices(self) -> Array:
        return getattr(self, next(iter(self.__dataclass_fields__)))

    def __repr__(self) -> str:
        x, name = self._matrices, type(self).__name__
        if not hasattr(x, "device"):  # JAX fills the fields with tracers, axes and shardings.
            return f"{name}{tuple(vars(self).values())}"
        return f"{name}(shape={tuple(x.shape)}, dtype={x.dtype}, device={x.device})"

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape (..., m, n) of the matrices that were factored."""
        shape: tuple[int, ...] = np.shape(self._matrices)
        return shape

    def select(self, index: Any) -> Self:
        """Return the factors at an index over the batch dimensions.

        It takes whatever index the arrays do, and gives views of them where they would.

        Examples
        --------
        >>> factors = batchla.lu_factor([[[0.0]], [[2.0]], [[4.0]]])
        >>> factors.select(factors.info == 0).shape
        (2, 1, 1)
        """
        if isinstance(self._matrices, DeviceArray):
            raise TypeError(
                f"{type(self).__name__}.select: a DeviceArray cannot be indexed. Factor an array "
                "of PyTorch, CuPy or JAX."
            )
        parts = index if isinstance(index, tuple) else (index,)
        parts = parts if any(part is ... for part in parts) else (*parts, ...)
        # Factors that a user put together may only broadcast with each other.
        arrays = {
            name: (x if hasattr(x, "ndim") else np.asarray(x), CORE_DIMS.get(name, 2))
            for name in self.__dataclass_fields__
            if (x := getattr(self, name)) is not None and name != "upper"
        }
        batch = np.broadcast_shapes(*(x.shape[: x.ndim - dims] for x, dims in arrays.values()))
        chosen = {}
        for name, (x, dims) in arrays.items():
            if tuple(x.shape) != (shape := (*batch, *x.shape[x.ndim - dims :])):
                from array_api_compat import array_namespace

                x = array_namespace(x).broadcast_to(x, shape)
            chosen[name] = x[(*parts, *[slice(None)] * dims)]
        return dataclasses.replace(self, **chosen)
