"""Array libraries. Each one's module is imported only when one of its arrays is seen."""

import functools
import importlib
import operator
from typing import Any

from batchla._frontend.dlpack import DEFAULT_STREAM
from batchla._frontend.library import Handover, Library
from batchla._frontend.numpy import library as NUMPY

__all__ = ["NUMPY", "Handover", "library_of", "stream_handle"]

# From the package that defines an array's class, or one of its bases, to the module here.
_MODULES = {
    "numpy": "_frontend.numpy",
    **{name: f"_frameworks.{name}.library" for name in ("torch", "dask")},
    **{name: f"_frameworks.{name}" for name in ("cupy", "jax")},
    "jaxlib": "_frameworks.jax",
}


@functools.cache
def _load(module: str) -> Library:
    library: Library = importlib.import_module(f"batchla.{module}").library
    return library


@functools.lru_cache
def _library_of_class(cls: type) -> Library | None:
    for base in cls.__mro__:
        if module := _MODULES.get(base.__module__.partition(".")[0]):
            return _load(module)
    return None


def library_of(array: Any) -> Library:
    if library := _library_of_class(array.__class__):
        return library
    if hasattr(array, "__dlpack__") or hasattr(array, "__cuda_array_interface__"):
        return _load("_frameworks.protocols")
    return NUMPY


def stream_handle(stream: Any) -> int:
    """Return the handle of the user's `stream`, with 0 for the default stream."""
    handle = stream.__cuda_stream__()[1] if hasattr(stream, "__cuda_stream__") else stream
    if not hasattr(handle, "__index__") or isinstance(handle, bool) or handle < 0:
        raise TypeError(f"stream must have __cuda_stream__ or be a handle, not {stream!r}.")
    return 0 if handle == DEFAULT_STREAM else operator.index(handle)
