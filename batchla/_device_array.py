"""An array on a GPU, for use with no framework installed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from batchla._frontend import dlpack
from batchla._frontend.numpy import as_ndarray
from batchla._frontend.view import View, contiguous_strides, dtype_code
from batchla._runtime.memory import Buffer, copy_and_wait
from batchla._runtime.streams import join

UNORDERED = -1


class DeviceArray:
    """A C-contiguous array on a GPU. It has no arithmetic.

    `to_device` makes one, and operations return one for GPU input of an unknown library. Other
    libraries take it without a copy, through DLPack or ``__cuda_array_interface__``. Its contents
    are ready in the order of the default stream.
    """

    __module__ = "batchla"
    __slots__ = ("__weakref__", "_buffer", "_dtype", "_shape")

    _buffer: Buffer
    _dtype: np.dtype[Any]
    _shape: tuple[int, ...]

    def __init__(self) -> None:
        raise TypeError("Make a DeviceArray with batchla.to_device.")

    @classmethod
    def _empty(cls, shape: tuple[int, ...], dtype: DTypeLike, device: int) -> DeviceArray:
        array = cls.__new__(cls)
        array._shape, array._dtype = shape, np.dtype(dtype)
        array._buffer = Buffer(math.prod(shape) * array._dtype.itemsize, device)
        return array

    def _view(self) -> View:
        return View(self, self.ptr, self.shape, None, dtype_code(self.dtype, "a"), self.device)

    def _end_loan(self) -> None:
        """For a borrower whose work on the array is known to be done."""
        self._buffer.loans -= 1

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes, as in NumPy."""
        return tuple(stride * self.dtype.itemsize for stride in contiguous_strides(self.shape))

    @property
    def device(self) -> int:
        """The GPU's ordinal."""
        return self._buffer.device

    @property
    def ptr(self) -> int:
        """The address of the first element."""
        return self._buffer.ptr

    def to_host(self) -> NDArray[Any]:
        """Wait for the array, and return a copy in NumPy."""
        host = np.empty(self.shape, self.dtype)
        copy_and_wait(host.ctypes.data, self.ptr, host.nbytes, self.device, 0)
        return host

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        self._buffer.loans += 1
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (self.ptr if all(self.shape) else 0, False),
            "strides": None,
            "stream": dlpack.DEFAULT_STREAM,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("A DeviceArray is exported only in place. Use to_host() for a copy.")
        if stream and stream not in (UNORDERED, dlpack.DEFAULT_STREAM):
            join(self.device, 0, stream)
        self._buffer.loans += 1
        return dlpack.export_dlpack(self._view(), max_version is not None and max_version[0] >= 1)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        raise TypeError("A DeviceArray is on a GPU. Use to_host() to get a NumPy array.")

    def __reduce__(self) -> tuple[Any, ...]:
        return to_device, (self.to_host(), self.device)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device})"


def to_device(a: ArrayLike, device: int = 0) -> DeviceArray:
    """Copy a host array to a GPU, and wait for the copy.

    Parameters
    ----------
    a : array_like
        Booleans, integers, or real or complex numbers, with any strides.
    device : int
        The GPU's ordinal.
    """
    host = as_ndarray(a, "to_device: a")
    dtype_code(host.dtype, "to_device: a")
    host = np.asarray(host, host.dtype.newbyteorder("="), order="C")
    array = DeviceArray._empty(host.shape, host.dtype, device)
    copy_and_wait(array.ptr, host.ctypes.data, host.nbytes, device, 0)
    return array
