"""Runs JAX's own linear algebra on batchla's kernels, wherever they are faster.

Importing this module changes none of JAX's functions. It registers batchla's handler with XLA, and
its stored results as pytrees.
"""

import contextlib
from collections.abc import Iterator

from batchla._frameworks.jax.library import require_recent as _require_recent
from batchla._frameworks.switches import Routed as _Routed
from batchla._frameworks.switches import Switch as _Switch

_require_recent("batchla.jax")

from batchla._frameworks.jax import calls as _calls  # noqa: E402, F401
from batchla._frameworks.jax.switch import registry as _rules  # noqa: E402

__all__ = ["disable", "enable", "enabled", "routed"]

_switch = _Switch(_rules.replace_rules)


def enable() -> None:
    """Turn the switch on, for every thread. JAX's signatures and derivatives stay its own.

    This clears JAX's caches, so that functions which have already run are compiled again.
    """
    _switch.turn(True)


def disable() -> None:
    """Turn the switch off, and clear JAX's caches."""
    _switch.turn(False)


@contextlib.contextmanager
def enabled() -> Iterator[None]:
    """Turn the switch on for a `with` block or a decorated function, and then as it was before."""
    with _switch.turned_on():
        yield


def routed() -> dict[str, _Routed]:
    """Count the calls in the programs that were compiled since the switch was last turned on.

    Returns
    -------
    dict
        For each of JAX's primitives that was met, a named tuple of how many calls batchla has
        `taken`, and how many it has `passed_on` to JAX's own kernel.
    """
    return _rules.counts()
