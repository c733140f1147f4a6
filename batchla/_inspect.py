"""What this machine offers, and which route a call would take."""

import contextlib
from typing import Any, NamedTuple

from batchla import _ops, _routes
from batchla._call import Explained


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
    reasons = {name: _routes.why_unavailable(name) for name in _routes.NAMES}
    return {name: BackendStatus(reason is None, reason) for name, reason in reasons.items()}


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
    if name not in _ops.FUNCTIONS:
        raise ValueError(f"explain: name must be one of {', '.join(_ops.FUNCTIONS)}, not {name!r}.")
    probe = Explained(options.pop("backend", None))
    with contextlib.suppress(Explained):
        _ops.FUNCTIONS[name](*operands, backend=probe, **options)
    return Route(*probe.route)
