"""What this machine offers, and which route a call would take."""

import contextlib
from pathlib import Path
from typing import Any, NamedTuple

from batchla._dispatch import registry
from batchla._frontend.invocation import Explained
from batchla._ops.common import FUNCTIONS


class BackendStatus(NamedTuple):
    available: bool
    reason: str | None
    """What is missing, if anything."""


class Route(NamedTuple):
    backend: str
    reason: str


def backends() -> dict[str, BackendStatus]:
    """Return, for each back end, whether it is available here and if not, why.

    Examples
    --------
    >>> batchla.backends()["simd"]
    BackendStatus(available=True, reason=None)
    """
    reasons = {name: registry.why_unavailable(name) for name in registry.NAMES}
    return {name: BackendStatus(reason is None, reason) for name, reason in reasons.items()}


def get_include() -> str:
    """Return the folder of batchla's C headers, for building a module that cimports it."""
    return str(Path(__file__).with_name("include"))


def explain(name: str, *operands: Any, **options: Any) -> Route:
    """Return the back end that a call would use and the reason, without doing its work.

    Parameters
    ----------
    name : str
        A function's name, such as "solve".
    *operands, **options
        The call's arguments. Wrong operands raise as they would in the call.

    Examples
    --------
    >>> batchla.explain("inv", numpy.ones((1000, 3, 3))).backend
    'simd'
    """
    if name not in FUNCTIONS:
        names = ", ".join(sorted(FUNCTIONS))
        raise ValueError(f"explain: name must be one of {names}, not {name!r}.")
    probe = Explained(options.pop("backend", None))
    with contextlib.suppress(Explained):
        FUNCTIONS[name](*operands, backend=probe, **options)
    return Route(*probe.route)
