"""A thread that waits for the GPU in its callers' place, and lasts only while it has work.

An executor would not do, since it takes no work once the main thread has ended.
"""

import contextlib
import queue
import threading
from collections.abc import Callable

IDLE_SECONDS = 0.1

_waits: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
_serving = threading.Lock()


def _serve(idle_seconds: float) -> None:
    while True:
        try:
            # A wait fails if its array was deleted, and its caller is long gone.
            with contextlib.suppress(RuntimeError):
                _waits.get(timeout=idle_seconds)()
        except queue.Empty:
            _serving.release()
            if _waits.empty() or not _serving.acquire(blocking=False):
                return


def in_background(wait: Callable[[], object]) -> None:
    """Call `wait` later. All that it refers to stays alive until it returns."""
    _waits.put(wait)
    if _serving.acquire(blocking=False):
        try:
            threading.Thread(None, _serve, "batchla-waiter", [IDLE_SECONDS], daemon=False).start()
        except RuntimeError:  # Some versions of Python start no thread after the main one ends.
            _serve(0)
