"""NumPy arrays, and whatever NumPy can read: nested lists, buffers and `__array__`."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchla._core.table import DTYPE_NAMES
from batchla._frontend.errors import ONE_SIZE
from batchla._frontend.library import Library
from batchla._frontend.view import View, dtype_code, view_of_ndarray

DTYPES = {code: np.dtype(name) for code, name in DTYPE_NAMES.items() if name != "bfloat16"}


def _has_masked_entries(array: Any) -> bool:
    """NumPy also drops the masks of the arrays in a nested list."""
    level = [array]
    while True:
        kinds = set(map(type, level))
        masked = any(issubclass(kind, np.ma.MaskedArray) for kind in kinds)
        if masked and any(map(np.ma.is_masked, level)):
            return True
        if not any(issubclass(kind, list | tuple) for kind in kinds):
            return False
        level = list(itertools.chain.from_iterable(x for x in level if isinstance(x, list | tuple)))


def as_ndarray(array: Any, label: str) -> NDArray[Any]:
    if type(array) is np.ndarray:
        return array
    try:
        plain = np.asarray(array)
    except (ValueError, np.ma.MaskError) as error:
        raise ValueError(f"{label} is not an array: {error}\n{ONE_SIZE}") from error
    if plain.dtype == object and plain.ndim == 0:
        if hasattr(array, "toarray"):
            raise TypeError(f"{label} is sparse. Make it dense with toarray().")
        if hasattr(array, "solve"):
            raise TypeError(f"{label} holds factors. Call their methods, as in factors.solve(b).")
    if np.ma.is_masked(array) or _has_masked_entries(array):
        raise ValueError(f"{label} has masked entries. Fill them, or select whole matrices.")
    return plain


class NumPy(Library):
    changes_results = True

    def view(self, array: Any, label: str, stream: int | None) -> View:
        array = as_ndarray(array, label)
        dtype = array.dtype
        view = view_of_ndarray(array, dtype_code(dtype, label))
        view.byte_swapped = not dtype.isnative
        return view

    def view_to_write(self, array: Any, label: str, stream: int | None) -> View:
        try:
            shared, again = np.asarray(array, copy=False), np.asarray(array, copy=False)
        except ValueError:
            raise TypeError(f"{label} must be an array, not {type(array).__name__}.") from None
        if shared.size and shared.ctypes.data != again.ctypes.data:
            raise TypeError(
                f"{label} is a {type(array).__name__} that makes a new array each time it is read, "
                "so writing to it would change nothing. Pass an array that is in memory."
            )
        view = self.view(array, label, stream)
        view.writable = shared.flags.writeable
        return view

    def empty(
        self, shape: tuple[int, ...], dtype: int, device: int, stream: int | None
    ) -> tuple[Any, View]:
        array = np.empty(shape, DTYPES[dtype])
        return array, view_of_ndarray(array, dtype)

    def deliver(self, array: Any, like: Any, is_matrix: bool) -> Any:
        """Give matrices the subclass of `like`, as NumPy does."""
        kind = type(like)
        if not is_matrix or not isinstance(like, np.ndarray):
            return array
        if isinstance(like, np.matrix):
            return array.view(kind) if array.ndim == 2 else array
        # A mask, or the unit of a class with its own functions, would not be true of the result.
        has_own_rules = kind.__array_function__ is not np.ndarray.__array_function__
        if has_own_rules or isinstance(like, np.ma.MaskedArray):
            return array
        return like.__array_wrap__(array)


library = NumPy()
