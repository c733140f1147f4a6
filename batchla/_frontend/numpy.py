"""NumPy arrays, and whatever NumPy can read: nested lists, buffers and `__array__`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchla._core.table import DTYPE_NAMES
from batchla._frontend.library import Library
from batchla._frontend.view import View, dtype_code, view_of_ndarray

DTYPES = {code: np.dtype(name) for code, name in DTYPE_NAMES.items() if name != "bfloat16"}


def as_ndarray(array: Any, label: str) -> NDArray[Any]:
    if type(array) is np.ndarray:
        return array
    if np.ma.is_masked(array):
        raise ValueError(f"{label} has masked entries. Fill them, or select whole matrices.")
    try:
        return np.asarray(array)
    except ValueError as error:
        raise ValueError(f"{label} is not an array: {error}") from error


class NumPy(Library):
    def view(self, array: Any, label: str, stream: int | None) -> View:
        array = as_ndarray(array, label)
        dtype = array.dtype
        view = view_of_ndarray(array, dtype_code(dtype, label))
        view.byte_swapped = not dtype.isnative
        return view

    def view_to_write(self, array: Any, label: str, stream: int | None) -> View:
        try:
            shared = np.asarray(array, copy=False)
        except ValueError:
            raise TypeError(f"{label} must be an array, not {type(array).__name__}.") from None
        view = self.view(array, label, stream)
        view.writable = shared.flags.writeable
        return view

    def empty(
        self, shape: tuple[int, ...], dtype: int, device: int, stream: int | None
    ) -> tuple[Any, View]:
        array = np.empty(shape, DTYPES[dtype])
        return array, view_of_ndarray(array, dtype)

    def deliver(self, array: Any, like: Any) -> Any:
        """A program that uses `np.matrix` relies on what `*` means for it."""
        return array.view(type(like)) if isinstance(like, np.matrix) and array.ndim == 2 else array


library = NumPy()
