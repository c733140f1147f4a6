"""What this machine offers, and which route a call would take."""

import contextlib
from pathlib import Path
from typing import Any, NamedTuple, get_args

from batchla._dispatch import registry
from batchla._frontend.invocation import Explained
from batchla._ops.common import FUNCTIONS, Backend


class BackendStatus(NamedTuple):
    """From `backends`."""

    available: bool
    reason: str | None
    """What is missing, if anything."""


class Route(NamedTuple):
    """From `explain`."""

    backend: str
    reason: str


def backends() -> dict[Backend, BackendStatus]:
    """Return, for each back end, whether it is available here and if not, why.

    Examples
    --------
    >>> batchla.backends()["simd"]
    BackendStatus(available=True, reason=None)
    """
    reasons = {name: registry.why_unavailable(name) for name in get_args(Backend)}
    return {name: BackendStatus(reason is None, reason) for name, reason in reasons.items()}


def get_include() -> str:
    """Return the folder of batchla's C headers, for a module that cimports it or a CUDA kernel."""
    return str(Path(__file__).with_name("include"))


def explain(name: Any, *operands: Any, **options: Any) -> Route:
    """Return the back end that a call would use and the reason, without doing its work.

    Parameters
    ----------
    name : str or fused function
        A function's name, such as "solve". A fused function's back end is "native" if it would run
        as one kernel, and otherwise "plain".
    *operands, **options
        The call's arguments. Wrong operands raise as they would in the call.

    Examples
    --------
    >>> batchla.explain("inv", numpy.ones((1000, 3, 3))).backend
    'simd'
    """
    if hasattr(name, "why_plain"):
        if reason := name.why_plain(operands, options):
            return Route("plain", f"Its steps run one by one. {reason}")
        return Route("native", "It runs as one kernel.")
    if name not in FUNCTIONS:
        names = ", ".join(sorted(FUNCTIONS))
        raise ValueError(f"explain: name must be a fused function or one of {names}, not {name!r}.")
    probe = Explained(options.pop("backend", None))
    with contextlib.suppress(Explained):
        FUNCTIONS[name](*operands, backend=probe, **options)
    return Route(*probe.route)
