"""Keeps BLAS to one thread while batchla's own threads call it."""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController


@functools.cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


class _Restraint:
    """A process has one setting, so the first caller lowers it and the last restores it."""

    def __init__(self) -> None:
        self.restore = contextlib.ExitStack()
        self.reset()

    def reset(self) -> None:
        self.lock, self.callers = threading.Lock(), 0
        self.restore.close()

    @contextlib.contextmanager
    def hold(self) -> Iterator[None]:
        with self.lock:
            if self.callers == 0:
                self.restore.enter_context(_libraries().limit(limits=1, user_api="blas"))
            self.callers += 1
        try:
            yield
        finally:
            with self.lock:
                self.callers -= 1
                if self.callers == 0:
                    self.restore.close()


_restraint = _Restraint()
os.register_at_fork(after_in_child=_restraint.reset)
single_threaded = _restraint.hold
