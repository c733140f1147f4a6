"""Runs a program's steps one by one, with the arguments' own library and batchla's operations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from batchla._frontend.entry import run
from batchla._fuse.dialect import Dialect
from batchla._fuse.elementwise import MAY_BE_VIEWS
from batchla._fuse.program import (
    Application,
    Constant,
    Elementwise,
    Form,
    Program,
    Rearrangement,
    Reduction,
    Stage,
    Step,
    Value,
    last_uses,
)


def batch_of(array: Any, value: Value) -> tuple[int, ...]:
    return tuple(array.shape[: array.ndim - len(value.shape)])


class PlainRun:
    """The way to some `wanted` values. With `check`, the checked steps are run, and may raise."""

    def __init__(
        self, program: Program, dialect: Dialect, wanted: Sequence[Value], check: bool = False
    ) -> None:
        self.program, self.dialect, self.wanted, self.check = program, dialect, wanted, check
        checked = [
            x for x in program.steps if isinstance(x, Application) and x.is_checked and check
        ]
        self.steps = program.steps_for([*wanted, *(step.results[0] for step in checked)])
        self.ends = last_uses(self.steps, wanted)
        self.used = {*wanted, *(x for step in self.steps for x in step.operands)}
        # Any other may be an argument, a view, or a constant that is kept.
        self.fresh = {
            x
            for step in self.steps
            if isinstance(step, Application | Reduction | Stage)
            or (isinstance(step, Elementwise) and step.name not in MAY_BE_VIEWS)
            for x in step.results
        }
        self.constants: dict[Step, Any] = {}
        self.needs_arithmetic = len(self.fresh.intersection(wanted)) < len(wanted) or not all(
            isinstance(step, Application) for step in self.steps
        )

    def __call__(
        self, arrays: Sequence[Any], numbers: Sequence[Any], keep: bool = True
    ) -> list[Any]:
        """`keep` lets it keep constants for later calls. In a framework's mode it must not."""
        given = zip(self.program.arrays, arrays, strict=True)
        known = {value: self.dialect.adopt(x) for value, x in given if value in self.used}
        for value, number in zip(self.program.numbers, numbers, strict=True):
            known[value] = np.dtype(value.dtype).type(number).item()
        constants = self.constants if keep else {}
        for step, ended in zip(self.steps, self.ends, strict=True):
            results = self._results(step, [known[x] for x in step.operands], constants)
            known.update(zip(step.results, results, strict=False))
            for value in ended:
                known.pop(value, None)
        return [
            self._delivered(x, known[x], x in self.wanted[:i]) for i, x in enumerate(self.wanted)
        ]

    def _delivered(self, value: Value, array: Any, is_repeated: bool) -> Any:
        if value.form is Form.NUMPY_SCALAR:
            return np.dtype(value.dtype).type(array)
        if value.is_number or (value in self.fresh and not is_repeated):
            return array
        return self.dialect.xp.astype(array, self.dialect.dtype(value.dtype), copy=True)

    def _results(
        self, step: Step, operands: list[Any], constants: dict[Step, Any]
    ) -> Sequence[Any]:
        xp, result = self.dialect.xp, step.results[0]
        match step:
            case Constant() if result.is_number:
                return [step.data]
            case Constant():
                if step not in constants:
                    constants[step] = self.dialect.put(step.data)
                return [constants[step]]
            case Elementwise():
                return [self._elementwise(step, operands)]
            case Rearrangement():
                return [step.function(xp, *self._with_one_batch(step.operands, operands))]
            case Reduction():
                return [getattr(xp, step.name)(operands[0], axis=step.axes, keepdims=True)]
            case Stage():
                return step.launch(*operands)
        assert isinstance(step, Application)
        return self._apply(step, operands)

    def _elementwise(self, step: Elementwise, operands: list[Any]) -> Any:
        xp, dtype = self.dialect.xp, step.results[0].dtype
        if step.results[0].is_number:
            function = np.dtype(dtype).type if step.name == "astype" else getattr(np, step.name)
            return np.asarray(function(*operands)).item()
        if step.name == "astype" and step.operands[0].is_number:
            return xp.full(
                (), operands[0], dtype=self.dialect.dtype(dtype), device=self.dialect.device
            )
        if step.name == "astype":
            return xp.astype(operands[0], self.dialect.dtype(dtype))
        return getattr(xp, step.name)(*operands)

    def _with_one_batch(self, values: Sequence[Value], arrays: list[Any]) -> list[Any]:
        batches = {*map(batch_of, arrays, values)} if len(arrays) > 1 else set()
        if len(batches) <= 1:
            return arrays
        batch, pairs = np.broadcast_shapes(*batches), zip(arrays, values, strict=True)
        return [self.dialect.xp.broadcast_to(x, batch + value.shape) for x, value in pairs]

    def _apply(self, step: Application, operands: list[Any]) -> Sequence[Any]:
        operation, count = step.operation, len(step.operation.inputs)
        numbers = operands[count:] or (step.cutoff, step.parameter)
        check = self.check and step.is_checked
        informs = len(step.results) > len(operation.outputs) and step.results[-1] in self.used
        options = step.flags, check, informs, None, None, step.backend, *numbers
        found = run(operation, tuple(operands[:count]), *options)
        return (*operation.arrays_of(found[0]), found[1]) if informs else operation.arrays_of(found)
