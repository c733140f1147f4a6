"""What batchla needs of an array library."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from batchla._frontend.errors import LinAlgError
from batchla._frontend.view import View


class Handover(Exception):
    """Raised for an input with no memory to work on, with the module whose `run` takes the call."""


class Library(ABC):
    """In these methods `label` names the argument in errors, and `stream` is the user's, if any."""

    # Whether `empty` reuses memory in the order of a stream, and so can serve for scratch.
    caches_gpu_memory = False
    # Whether it has a `deliver` of its own.
    changes_results = False
    error = LinAlgError

    def observer(self) -> str | None:
        """Return the module that must now take every call on this library's arrays, if any."""
        return None

    @abstractmethod
    def view(self, array: Any, label: str, stream: int | None) -> View:
        """Describe an array without copying it."""

    def view_to_write(self, array: Any, label: str, stream: int | None) -> View:
        """Describe an array that was given as `out`."""
        return self.view(array, label, stream)

    def on_stream(self, device: int, stream: int) -> AbstractContextManager[Any]:
        """Return a context in which the library's own functions run on a stream."""
        return nullcontext()

    @abstractmethod
    def empty(
        self, shape: tuple[int, ...], dtype: int, device: int, stream: int | None
    ) -> tuple[Any, View]:
        """Allocate a C-contiguous output."""

    def deliver(self, array: Any, like: Any, is_matrix: bool) -> Any:
        """Turn an array from `empty`, once its work is queued, into a result for input `like`.

        Solutions count as matrices, even for a vector.
        """
        return array
