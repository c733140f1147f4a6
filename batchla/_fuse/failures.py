"""An item's info, from those of its steps, and the error for items that fail.

Both are steps of the program, so a kernel and a plain run agree on them. An item's *verdict* is its
info, unless a checked step failed in a way that raises. It then holds that step's number and info.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchla._frontend.errors import BAD_PIVOTS, NOT_FINITE, LinAlgError, raises
from batchla._frontend.libraries import library_of
from batchla._fuse.program import Application, Value
from batchla._fuse.trace import Trace
from batchla._fuse.traced import Traced

# A verdict that raises is RAISES + the step's number * _CODES + its info - BAD_PIVOTS.
RAISES, _CODES = 1 << 30, 1 << 16


def _infos(trace: Trace, step: Application) -> list[Any]:
    """An item may hold several matrices for a step."""
    info = Traced(trace, step.results[-1])
    return [info[(..., *index)] if index else info for index in np.ndindex(info.value.shape)]


def first_failure(trace: Trace, steps: Sequence[Application]) -> Value:
    xp = Traced.namespace_for(trace)
    infos = [info for step in steps for info in _infos(trace, step)]
    merged = infos.pop() if infos else xp.asarray(0, "int32")
    for info in reversed(infos):
        merged = xp.where(info != 0, info, merged)
    value: Value = merged.value
    return value


def verdict(trace: Trace, info: Value) -> Value:
    xp, merged = Traced.namespace_for(trace), Traced(trace, info)
    for number, step in reversed([*enumerate(trace.fallible)]):
        for own in reversed(_infos(trace, step) if step.is_checked else []):
            code = xp.clip(own, BAD_PIVOTS, _CODES + BAD_PIVOTS - 1)
            code = code + (RAISES + number * _CODES - BAD_PIVOTS)
            merged = xp.where(raises(step.operation, own), code, merged)
    return merged.value


def info_from(verdicts: NDArray[np.int32]) -> NDArray[np.int32]:
    return np.where(verdicts >= RAISES, verdicts % _CODES + BAD_PIVOTS, verdicts)


def failure(
    name: str, steps: Sequence[Application], verdicts: NDArray[np.int32], info: Any
) -> LinAlgError:
    indices = np.argwhere(verdicts >= RAISES)
    first = tuple(indices[0])
    step = steps[(verdicts[first] - RAISES) // _CODES]
    code = int(info_from(verdicts)[first])
    assert step.operation.fault
    fault, number = step.operation.fault.of(code, step.operands[0].shape[-1])
    what = {
        NOT_FINITE: "is not finite",
        BAD_PIVOTS: "has a pivot that is out of range",
    }.get(code, f"is {fault.state}: its {fault.cause.format(number)}")
    item = f"item [{', '.join(map(str, first))}]" if first else "the only item"
    return library_of(info).error(
        f"{name}: {len(indices)} of {verdicts.size} items failed. The first is {item}, whose "
        f"matrix in {step.operation.name} {what}.\n  At {step.line}\n"
        "Pass return_info=True to get the other items' results.",
        info,
        indices,
    )
