"""A function, traced for one set of dtypes and core shapes, and the ways to run it."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

from batchla._fuse import failures, namespace  # noqa: F401 (It gives traced arrays their functions.)
from batchla._fuse.call import FusedCall, Plan
from batchla._fuse.dialect import Dialect
from batchla._fuse.guards import Guards
from batchla._fuse.limits import MAX_HELD_BYTES, why_not_one_kernel
from batchla._fuse.plain import PlainRun
from batchla._fuse.program import Value
from batchla._fuse.source import Kernel, Travel, kernel_for
from batchla._fuse.trace import Trace, refusal
from batchla._fuse.traced import Traced, value_of
from batchla._fuse.trees import SLOT, leaves, replaced


class Compiled:
    def __init__(
        self,
        function: Callable[..., Any],
        call: FusedCall,
        args: Any,
        kwargs: Any,
        max_held_bytes: int = MAX_HELD_BYTES,
    ) -> None:
        self.dialect = Dialect(call.leader, call.is_on_gpu, call.stager is not None)
        trace, cores = Trace(self.dialect), iter(call.cores())
        self.results: list[Value] = []

        def stand_in(leaf: Any, is_array: bool) -> Traced:
            if is_array:
                return Traced(trace, trace.array_argument(*next(cores), call.scalars))
            return Traced(trace, trace.number_argument(leaf))

        def slot(leaf: Any, is_array: bool) -> Any:
            if is_array:
                self.results.append(value_of(trace, leaf))
            return SLOT if is_array else leaf

        args, kwargs = replaced((args, kwargs), stand_in)
        given = leaves((args, kwargs))
        with call.stager.eagerly() if call.stager else contextlib.nullcontext():
            self.template = replaced(function(*args, **kwargs), slot)
        if [*map(id, leaves((args, kwargs)))] != [*map(id, given)]:
            raise refusal("change its arguments", "Return the new values instead.")
        self.guards = Guards([function, *call.key, *trace.captured])
        self.program, self.fallible = trace.program, trace.fallible
        self.info = failures.first_failure(trace, trace.fallible)
        self.verdict = failures.verdict(trace, self.info)
        self.can_raise = any(step.is_checked for step in trace.fallible)

        self.outputs = [x for x in self.results if not x.is_number]
        self.steps = self.program.steps_for([*self.outputs, self.info, self.verdict])
        used = {*self.outputs, *(x for step in self.steps for x in step.operands)}
        self.inputs = [x for x in self.program.arrays if x in used]
        self.obstacle = why_not_one_kernel(
            self.program, self.steps, self.inputs, self.outputs, max_held_bytes
        )
        self.places = [*map(self.program.arrays.index, self.inputs)]
        self.plan = Plan(self.places, self.outputs, self.kernel)
        self.plain_run = functools.cache(self._plain_run)

    def kernel(self, travels: Sequence[tuple[int, bool]]) -> Kernel:
        arrays = self.program.numbers, self.inputs, self.outputs, (self.info, self.verdict)
        return kernel_for(self.steps, *arrays, [Travel(*each) for each in travels])

    def _plain_run(self, wanted: tuple[Value, ...], check: bool = False) -> PlainRun:
        return PlainRun(self.program, self.dialect, wanted, check)

    def with_numbers(self, outputs: Sequence[Any], call: FusedCall) -> Sequence[Any]:
        """Return all results. The host works out those that are numbers."""
        if len(outputs) == len(self.results):
            return outputs
        wanted = tuple(x for x in self.results if x.is_number)
        numbers, arrays = iter(self.plain_run(wanted)(call.leaves, call.numbers)), iter(outputs)
        return [next(numbers if x.is_number else arrays) for x in self.results]
