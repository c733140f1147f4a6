"""Runs PyTorch's own linear algebra on batchla's kernels, wherever they are faster.

Importing this module changes none of PyTorch's functions. It registers batchla's operator and its
results' types, which a program that was saved by `torch.export` needs.
"""

import contextlib
from collections.abc import Iterator

import torch

from batchla._frameworks.switches import Routed as _Routed
from batchla._frameworks.switches import Switch as _Switch
from batchla._frameworks.torch import operator as _operator  # noqa: F401
from batchla._frameworks.torch.switch import registry as _registry

__all__ = ["disable", "enable", "enabled", "routed"]

_OLDEST = "2.11"


def _replace_kernels() -> contextlib.ExitStack:
    if torch.__version__ < _OLDEST:
        raise RuntimeError(
            f"batchla.torch.enable needs PyTorch {_OLDEST} or later, not {torch.__version__}. "
            "batchla's own functions work with this one."
        )
    undoing = contextlib.ExitStack()
    undoing.callback(_registry.replace_kernels()._destroy)
    return undoing


_switch = _Switch(_replace_kernels)


def enable() -> None:
    """Turn the switch on, for every thread. PyTorch's signatures, results and errors stay its own.

    Call this while no other thread is running PyTorch's linear algebra.

    Raises
    ------
    RuntimeError
        If PyTorch is older than 2.11.
    """
    _switch.turn(True)


def disable() -> None:
    """Turn the switch off, and bring PyTorch's own kernels back."""
    _switch.turn(False)


@contextlib.contextmanager
def enabled() -> Iterator[None]:
    """Turn the switch on for a `with` block or a decorated function, and then as it was before."""
    with _switch.turned_on():
        yield


def routed() -> dict[str, _Routed]:
    """Count the calls since the switch was last turned on.

    Returns
    -------
    dict
        For each operation that was called, a named tuple of how many calls batchla has `taken`,
        and how many it has `passed_on` to PyTorch's own kernel.
    """
    return _registry.counts()
