"""Runs a program that is too large for a thread in a few kernels, with a team for each item.

A team's kernel has products and the steps between them. Each of batchla's other operations is a
call of its own, and one such kernel makes its operands. A last kernel makes the results. A kernel
repeats any products of an earlier one, since that takes less time than a trip to memory.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

from batchla._fuse.call import FusedCall, Plan
from batchla._fuse.compiled import Compiled
from batchla._fuse.entries import NoExpressionError
from batchla._fuse.limits import MAX_ARRAYS, why_no_code
from batchla._fuse.plain import PlainRun
from batchla._fuse.program import (
    Application,
    Elementwise,
    Program,
    Rearrangement,
    Stage,
    Step,
    Value,
)
from batchla._fuse.source import READ_TYPES, fits_tile
from batchla._fuse.team_source import team_kernel_for


def _is_call(step: Step) -> bool:
    if not isinstance(step, Application):
        return False
    return step.operation.routine != "product" or any(len(x.shape) != 2 for x in step.operands)


def _is_view(step: Step) -> bool:
    is_conjugate = isinstance(step, Elementwise) and step.name == "conj"
    return is_conjugate or (isinstance(step, Rearrangement) and len(step.operands) == 1)


class _Planner:
    def __init__(self, compiled: Compiled, shared_limit: int) -> None:
        self.compiled, self.shared_limit = compiled, shared_limit
        self.steps: list[Step] = []
        self.known = dict.fromkeys(compiled.program.arrays)  # In memory.

    def add(self, step: Step) -> None:
        self.steps.append(step)
        self.known |= dict.fromkeys(step.results)

    def steps_for(self, wanted: Sequence[Value]) -> list[Step]:
        unknown = [x for x in self.compiled.steps if x.results[0] not in self.known]
        return Program(steps=unknown).steps_for(wanted)

    def make(self, wanted: Sequence[Value], may_be_views: bool) -> None:
        for value in wanted if may_be_views else ():
            if all(map(_is_view, steps := self.steps_for([value]))):
                for step in steps:
                    self.add(step)
        if missing := [x for x in dict.fromkeys(wanted) if x not in self.known]:
            self.add(self.stage(self.steps_for(missing), missing))

    def stage(self, steps: Sequence[Step], outputs: list[Value]) -> Stage:
        used = {x for step in steps for x in step.operands}
        # With no array, it would not know the batch.
        inputs = [x for x in self.known if x in used] or [*self.known][:1]
        has_code = all(isinstance(x, Application) or not why_no_code(x) for x in steps)
        has_code &= all(x.dtype in READ_TYPES for x in inputs) and all(map(fits_tile, outputs))
        if not has_code or len(inputs + outputs) > MAX_ARRAYS:
            raise NoExpressionError
        write = functools.partial(team_kernel_for, steps, inputs, outputs)
        if write([(0, False)] * len(inputs)).shared_bytes > self.shared_limit:
            raise NoExpressionError
        places = range(len(inputs))
        whole = [dataclasses.replace(x, sources=frozenset(places)) for x in outputs]
        plan, ranks = Plan(places, whole, write), tuple(len(x.shape) for x in inputs)

        def launch(*arrays: Any) -> list[Any]:
            call = FusedCall("stage", (), arrays, {}, None, ranks)
            call.prepare(plan, None, False)
            return call.launch(False, False)

        return Stage(tuple(inputs), tuple(outputs), launch)


def in_stages(compiled: Compiled, shared_limit: int) -> PlainRun | None:
    """Return the way to the outputs, for arrays on a GPU that all have the same batch shape."""
    if any(x.size == 0 for step in compiled.steps for x in step.operands + step.results):
        return None
    planner = _Planner(compiled, shared_limit)
    try:
        for step in filter(_is_call, planner.steps_for(compiled.outputs)):
            planner.make(step.operands, compiled.dialect.has_arithmetic)
            planner.add(step)
        planner.make(compiled.outputs, False)
    except NoExpressionError:
        return None
    program = Program(compiled.program.arrays, steps=planner.steps)
    return PlainRun(program, compiled.dialect, compiled.outputs)
