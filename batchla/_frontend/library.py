"""What batchla needs of an array library."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from batchla._frontend.errors import LinAlgError
from batchla._frontend.view import View


class Handover(Exception):
    """Raised for an input with no memory to work on, with the module whose `run` takes the call."""


class Stager(ABC):
    """Puts a fused function, whole, into the program that a framework is tracing."""

    @abstractmethod
    def settings(self) -> Hashable:
        """Return those of the framework's settings on which a trace depends."""

    @abstractmethod
    def is_weak(self, scalar: Any) -> bool:
        """Whether an array with no dimensions is promoted as a Python number is."""

    @abstractmethod
    def eagerly(self) -> AbstractContextManager[Any]:
        """Return a context in which the arrays that a function makes have values."""

    @abstractmethod
    def run(self, compiled: Any, call: Any, checking: bool, informs: bool) -> list[Any]:
        """Return the outputs, and then any info."""


class Library(ABC):
    """In these methods `label` names the argument in errors, and `stream` is the user's, if any."""

    # Whether `empty` reuses memory in the order of a stream, and so can serve for scratch.
    caches_gpu_memory = False
    # Whether it has a `deliver` of its own.
    changes_results = False
    error = LinAlgError
    # A module whose `stager` takes a fused call on arrays that are handed over, if not each step.
    staging: str | None = None

    def observer(self) -> str | None:
        """Return the module that must now take every call on this library's arrays, if any."""
        return None

    @abstractmethod
    def view(self, array: Any, label: str, stream: int | None) -> View:
        """Describe an array without copying it."""

    def to_host(self, array: Any, label: str) -> Any:
        """Wait for an array, and return a plain copy in NumPy."""
        return self.view(array, label, None).to_host()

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
