"""Takes the calls of batchla's operations that have a traced operand."""

from typing import Any

from batchla._frontend.flags import is_set
from batchla._frontend.library import Handover
from batchla._frontend.numpy import NumPy
from batchla._frontend.request import Request
from batchla._frontend.view import View
from batchla._fuse.traced import Traced, holds_traced, trace_of, value_of


class TracedArrays(NumPy):
    def view(self, array: Any, label: str, stream: int | None) -> View:
        raise Handover(__name__)


library = TracedArrays()


def run(request: Request) -> Any:
    trace, operation = trace_of(*request.operands), request.operation
    values = tuple(value_of(trace, x) for x in request.operands)
    numbers = [request.cutoff, request.parameter]
    if holds_traced(numbers):
        values += tuple(value_of(trace, x) for x in numbers)
        request = request._replace(cutoff=None, parameter=0)
    results = [Traced(trace, x) for x in trace.apply(request._replace(operands=values))]
    return operation.result_of(results, is_set(operation.name, "return_info", request.return_info))
