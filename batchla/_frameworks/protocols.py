"""DeviceArray, and any array with DLPack or `__cuda_array_interface__`."""

from typing import Any

import numpy as np

from batchla._core.table import DTYPE_NAMES
from batchla._device_array import DeviceArray
from batchla._frontend.dlpack import DEFAULT_STREAM, view_dlpack
from batchla._frontend.library import Library
from batchla._frontend.numpy import library as numpy
from batchla._frontend.view import HOST, View, dtype_code
from batchla._runtime.driver import device_of_pointer
from batchla._runtime.streams import is_capturing


def _view_cuda_interface(array: Any, label: str, stream: int | None) -> View:
    interface = array.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise ValueError(f"{label} has a mask. Fill its entries, or select whole matrices.")
    ptr, read_only = interface["data"]
    dtype = np.dtype(interface["typestr"])
    ready_on = interface.get("stream") or stream or 0
    view = View(
        array,
        ptr,
        interface["shape"],
        interface.get("strides"),
        dtype_code(dtype, label),
        device_of_pointer(ptr if all(interface["shape"]) else 0),
        0 if ready_on == DEFAULT_STREAM else ready_on,
    )
    view.borrowed, view.writable, view.byte_swapped = True, not read_only, not dtype.isnative
    return view


class Protocols(Library):
    changes_results = True

    def view(self, array: Any, label: str, stream: int | None) -> View:
        if isinstance(array, DeviceArray):
            return array._view()
        if hasattr(array, "__dlpack__"):
            return view_dlpack(array, label, stream)
        return _view_cuda_interface(array, label, stream)

    def empty(
        self, shape: tuple[int, ...], dtype: int, device: int, stream: int | None
    ) -> tuple[Any, View]:
        if device == HOST:
            return numpy.empty(shape, dtype, device, stream)
        if stream and is_capturing(device, stream):
            raise RuntimeError(
                "A DeviceArray cannot be allocated while a CUDA graph is captured. Pass out."
            )
        array = DeviceArray._empty(shape, DTYPE_NAMES[dtype], device)
        return array, array._view()

    def deliver(self, array: Any, like: Any, is_matrix: bool) -> Any:
        """On the host, an array of the array API standard gets results of its own type."""
        is_standard = hasattr(like, "__array_namespace__") and hasattr(like, "device")
        if is_standard and isinstance(array, np.ndarray):
            return like.__array_namespace__().asarray(array, device=like.device)
        return array


library = Protocols()
