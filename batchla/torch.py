"""Runs PyTorch's own linear algebra on batchla's kernels, wherever they are faster.

Importing this module changes none of PyTorch's functions. It registers batchla's operator and its
results' types, which a program that was saved by `torch.export` needs.
"""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import torch

from batchla._frameworks.torch import operator as _operator  # noqa: F401
from batchla._frameworks.torch.switch import registry as _registry

__all__ = ["disable", "enable", "enabled", "routed"]

_OLDEST = "2.11"
_lock = threading.RLock()
_library: Any = None


def enable() -> None:
    """Turn the switch on, for every thread. PyTorch's signatures, results and errors stay its own.

    Call this while no other thread is running PyTorch's linear algebra.

    Raises
    ------
    RuntimeError
        If PyTorch is older than 2.11.
    """
    global _library
    if torch.__version__ < _OLDEST:
        raise RuntimeError(
            f"batchla.torch.enable needs PyTorch {_OLDEST} or later, not {torch.__version__}. "
            "batchla's own functions work with this one."
        )
    with _lock:
        _library = _library or _registry.replace_kernels()


def disable() -> None:
    """Turn the switch off, and bring PyTorch's own kernels back."""
    global _library
    with _lock:
        if _library is not None:
            _library._destroy()
        _library = None


@contextlib.contextmanager
def enabled() -> Iterator[None]:
    """Turn the switch on for a `with` block or a decorated function, and then as it was before."""
    was_on = _library is not None
    enable()
    try:
        yield
    finally:
        enable() if was_on else disable()


def routed() -> dict[str, _registry.Routed]:
    """Count the calls since the switch was last turned on.

    Returns
    -------
    dict
        For each operation that was called, a named tuple of how many calls batchla has `taken`,
        and how many it has `passed_on` to PyTorch's own kernel.
    """
    return _registry.counts()
