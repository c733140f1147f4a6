"""Where every public function enters the call path."""

from collections.abc import Callable
from typing import Any

from batchla._frontend import invocation
from batchla._frontend.request import Request

Runner = Callable[[Request], Any]

# A framework that traces Python cannot look into compiled code, so its way must part here. Each of
# these returns what runs a request while its framework traces, and otherwise None.
TRACERS: list[Callable[[], Runner | None]] = []


def run(*fields: Any) -> Any:
    """Run the `Request` that has these fields."""
    for tracer in TRACERS:
        if (traced := tracer()) is not None:
            return traced(Request(*fields))
    return invocation.run(fields)
