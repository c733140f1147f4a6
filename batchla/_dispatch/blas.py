"""Limits BLAS's own threads while batchla calls it.

A signal handler may come here between any two steps of its own thread. So the lock is reentrant,
and a library's setting is forgotten only after it has been restored.
"""

import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Iterator
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.RLock()
_limits: list[int] = []  # Of the threads that are now within `limited`.
_originals: dict[Any, int] = {}  # By pooled library.


@functools.cache
def _libraries() -> tuple[list[Any], list[Any]]:
    """Return those with one pool of threads for the process, and those with a setting for each."""
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    pooled = [x for x in found if x.internal_api == "openblas" and x.threading_layer == "pthreads"]
    return pooled, [x for x in found if x not in pooled]


@functools.cache
def _setter_of(library: Any) -> Any:
    """threadpoolctl 3.8 lets only the thread that limited a pool restore it, and ignores others."""
    affixes = itertools.product(["", "scipy_"], ["", "64_", "_64"])
    names = (f"{prefix}openblas_set_num_threads{suffix}" for prefix, suffix in affixes)
    return next(getattr(library.dynlib, name) for name in names if hasattr(library.dynlib, name))


def _resize_pools() -> None:
    for library, original in list(_originals.items()):
        if library.num_threads != (wanted := min([original, *_limits])):
            _setter_of(library)(wanted)
    if not _limits:
        _originals.clear()


@contextlib.contextmanager
def limited(threads: int) -> Iterator[None]:
    """Each thread that calls BLAS must enter this itself."""
    pooled, others = _libraries()
    lowered = []
    _limits.append(threads)
    try:
        with _lock:
            for library in pooled:
                _originals.setdefault(library, library.num_threads)
            _resize_pools()
            lowered = [(x, count) for x in others if (count := x.num_threads or 1) > threads]
            for library, _ in lowered:
                library.set_num_threads(threads)
        yield
    finally:
        with _lock:
            _limits.remove(threads)
            _resize_pools()
            for library, count in lowered:
                library.set_num_threads(count)


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    _limits.clear()
    _resize_pools()


os.register_at_fork(after_in_child=_after_fork)
