"""What the switches for PyTorch and JAX share."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

# By operation: pairs of a size, and the least count of matrices that gains up to that size. A
# call's size is the largest extent of its matrices and right-hand sides.
Limits = dict[str, tuple[tuple[int, int], ...]]


class Routed(NamedTuple):
    taken: int
    passed_on: int


class Switch:
    """`replace` puts batchla under a framework, and returns what undoes that when it is closed."""

    def __init__(self, replace: Callable[[], contextlib.ExitStack]) -> None:
        self._replace, self._lock = replace, threading.RLock()
        self._undoing: contextlib.ExitStack | None = None

    def turn(self, on: bool) -> None:
        with self._lock:
            if self._undoing and not on:
                self._undoing.close()
            self._undoing = (self._undoing or self._replace()) if on else None

    @contextlib.contextmanager
    def turned_on(self) -> Iterator[None]:
        was_on = self._undoing is not None
        self.turn(True)
        try:
            yield
        finally:
            self.turn(was_on)
