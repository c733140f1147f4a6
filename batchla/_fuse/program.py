"""What a trace records: values, which have no batch dimensions, and the steps that make them."""

import enum
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from batchla._frontend.signature import Operation


class Form(enum.Enum):
    """What a value is in the plain function, which decides how its dtype is promoted."""

    ARRAY = enum.auto()
    WEAK_ARRAY = enum.auto()  # A Python number that a framework traces.
    PYTHON_NUMBER = enum.auto()
    NUMPY_SCALAR = enum.auto()


@dataclass(frozen=True, eq=False)
class Value:
    shape: tuple[int, ...]  # Of one item.
    dtype: str
    sources: frozenset[int] = frozenset()  # The array arguments whose batch dimensions it has.
    form: Form = Form.ARRAY

    @property
    def is_number(self) -> bool:
        return self.form in (Form.PYTHON_NUMBER, Form.NUMPY_SCALAR)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(eq=False)
class Step:
    operands: tuple[Value, ...]
    results: tuple[Value, ...]


@dataclass(eq=False)
class Constant(Step):
    data: Any  # A NumPy array or a Python number.


@dataclass(eq=False)
class Elementwise(Step):
    """Its operands broadcast, and already have the dtypes that it works in."""

    name: str  # In the array API standard.


@dataclass(eq=False)
class Rearrangement(Step):
    """It only moves elements. `function` takes a namespace and arrays with the same batch shape."""

    function: Callable[..., Any]


@dataclass(eq=False)
class Reduction(Step):
    """Its result keeps the reduced axes."""

    name: str
    axes: tuple[int, ...]  # Negative.


@dataclass(eq=False)
class Application(Step):
    """One of batchla's operations. Its last result is info.

    Where the cutoff and the parameter are known only at run time, they are its last two operands.
    """

    operation: Operation
    flags: int
    cutoff: float | None
    parameter: float
    backend: str | None
    dtype: str  # To which its operands are promoted.
    is_checked: bool  # Whether its failures raise.
    line: str  # The user's, for errors.


@dataclass(eq=False)
class Stage(Step):
    """Several steps as one kernel. `launch` takes the operands' arrays, and returns new ones."""

    launch: Callable[..., Sequence[Any]]


@dataclass(eq=False)
class Program:
    arrays: list[Value] = field(default_factory=list)  # The arguments.
    numbers: list[Value] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    def steps_for(self, wanted: Iterable[Value]) -> list[Step]:
        """Return, in their order, the steps that some values need."""
        needed, found = set(wanted), []
        for step in reversed(self.steps):
            if not needed.isdisjoint(step.results):
                needed.update(step.operands)
                found.append(step)
        return found[::-1]


def last_uses(steps: Sequence[Step], kept: Iterable[Value]) -> list[list[Value]]:
    """For each step, the values that nothing needs after it."""
    seen, ends = set(kept), []
    for step in reversed(steps):
        ends.append([x for x in dict.fromkeys(step.operands + step.results) if x not in seen])
        seen.update(ends[-1])
    return ends[::-1]
