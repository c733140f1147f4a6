"""What this machine offers, and which route a call would take."""

import contextlib
import inspect
from pathlib import Path
from typing import Any, NamedTuple

import batchla
from batchla._dispatch import routes
from batchla._frontend.invocation import Explained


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
    reasons = {name: routes.why_unavailable(name) for name in routes.NAMES}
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
    functions = {
        name: function
        for name, function in inspect.getmembers(batchla, inspect.isfunction)
        if "backend" in inspect.signature(function).parameters
    }
    if name not in functions:
        raise ValueError(f"explain: name must be one of {', '.join(functions)}, not {name!r}.")
    probe = Explained(options.pop("backend", None))
    with contextlib.suppress(Explained):
        functions[name](*operands, backend=probe, **options)
    return Route(*probe.route)
