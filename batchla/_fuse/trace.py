"""Records steps, and works out their shapes and dtypes. It refuses what would mix batch items."""

import inspect
import linecache
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from batchla._core.table import DTYPE_NAMES
from batchla._frontend.flags import is_set
from batchla._frontend.request import Request
from batchla._frontend.shapes import abstract_eval
from batchla._fuse.dialect import Dialect, dtype_name, example_of
from batchla._fuse.elementwise import BOOL, FUNCTIONS, INTEGER, kind_of
from batchla._fuse.program import (
    Application,
    Constant,
    Elementwise,
    Form,
    Program,
    Rearrangement,
    Reduction,
    Value,
)

LIBRARIES = {"batchla", "numpy", "torch", "cupy", "jax", "array_api_compat"}
_REAL_PARTS = {"complex64": "float32", "complex128": "float64"}


def users_line() -> str:
    """Where the running function of the user's is."""
    frame = inspect.currentframe()
    assert frame
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in LIBRARIES:
        frame = frame.f_back
    path, number = frame.f_code.co_filename, frame.f_lineno
    text = linecache.getline(path, number, frame.f_globals).strip()
    return f"{path}, line {number}" + (f": {text}" if text else "")


def refusal(what: str, remedy: str) -> TypeError:
    return TypeError(f"A fused function cannot {what}. {remedy}\n  At {users_line()}")


def describe(value: Value) -> str:
    return f"({', '.join(['...'] * bool(value.sources) + [*map(str, value.shape)])})"


def require_aligned(values: Sequence[Value], own_dims: Sequence[int]) -> None:
    """Each value's dimensions before its `own_dims` broadcast, and none may meet a batch's."""
    extra = [len(x.shape) - dims for x, dims in zip(values, own_dims, strict=True)]
    if any(x.sources and dims != max(*extra, 0) for x, dims in zip(values, extra, strict=True)):
        raise refusal(
            f"combine {' and '.join(map(describe, values))}, which would mix items of the batch",
            "Give each as many core dimensions, as in x[..., None], and pass any array that has "
            "batch dimensions as an argument.",
        )


def _sources(values: Sequence[Value]) -> frozenset[int]:
    return frozenset().union(*(x.sources for x in values))


class Trace:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect, self.program = dialect, Program()
        self.fallible: list[Application] = []  # The steps whose info the function's info merges.
        self.captured: list[Any] = []  # The arrays that became constants.

    def array_argument(self, shape: tuple[int, ...], dtype: int, scalars: dict[int, bool]) -> Value:
        """Those among the call's `scalars` have no batch dimensions."""
        arrays, name = self.program.arrays, DTYPE_NAMES[dtype]
        name = self.dialect.substitutes.get(name, name) if self.dialect.is_single else name
        if (place := len(arrays)) in scalars:
            arrays.append(Value((), name, form=Form.WEAK_ARRAY if scalars[place] else Form.ARRAY))
        else:
            arrays.append(Value(shape, name, frozenset([place])))
        return arrays[-1]

    def number_argument(self, number: Any) -> Value:
        dtype = "complex128" if np.iscomplexobj(number) else "float64"
        self.program.numbers.append(Value((), dtype, form=Form.PYTHON_NUMBER))
        return self._as_given(self.program.numbers[-1], number)

    def constant(self, data: Any) -> Value:
        """Take a number or a NumPy array."""
        data = float(data) if isinstance(data, int) and abs(data) >= 2**63 else data
        form = Form.ARRAY if isinstance(data, np.ndarray) else Form.PYTHON_NUMBER
        own = data.item() if isinstance(data, np.generic) else data
        value = Value(np.shape(data), dtype_name(np.asarray(own).dtype), form=form)
        self.program.steps.append(Constant((), (value,), own))
        return self._as_given(value, data)

    def _as_given(self, value: Value, number: Any) -> Value:
        if isinstance(number, np.generic):
            return self.cast(value, dtype_name(number.dtype), Form.NUMPY_SCALAR)
        return value

    def _elementwise(self, name: str, operands: list[Value], dtype: str, form: Form) -> Value:
        require_aligned(operands, [0] * len(operands))
        shape = np.broadcast_shapes(*(x.shape for x in operands))
        result = Value(shape, dtype, _sources(operands), form)
        self.program.steps.append(Elementwise(tuple(operands), (result,), name))
        return result

    def cast(self, x: Value, dtype: str, form: Form = Form.ARRAY) -> Value:
        if (x.dtype, x.form) == (dtype, form):
            return x
        return self._elementwise("astype", [x], dtype, form)

    def inexact(self, dtype: str) -> str:
        return self.dialect.default_real if kind_of(dtype) in (BOOL, INTEGER) else dtype

    def elementwise(self, name: str, *operands: Value, is_operator: bool = False) -> Value:
        """Numbers alone follow Python's and NumPy's rules, whatever the arrays' library is."""
        function, forms = FUNCTIONS[name], {x.form for x in operands}
        needs_fractions = function.works_in == "inexact"
        if not all(x.is_number for x in operands):
            form = Form.ARRAY if forms & {Form.ARRAY, Form.NUMPY_SCALAR} else Form.WEAK_ARRAY
            dtype = self.dialect.promoted(operands, is_operator)
            dtype = self.inexact(dtype) if needs_fractions else dtype
        else:
            is_pythons = is_operator and forms == {Form.PYTHON_NUMBER}
            form = Form.PYTHON_NUMBER if is_pythons else Form.NUMPY_SCALAR
            dtype = np.result_type(*map(example_of, operands), *[1.0] * needs_fractions).name
            if is_pythons and dtype == "bool" and not name.startswith("bitwise"):
                dtype = "int64"
        dtype = "bool" if function.works_in == "bool" else dtype
        gives = {"same": dtype, "bool": "bool", "real": _REAL_PARTS.get(dtype, dtype)}
        cast = [self.cast(x, dtype, form) for x in operands]
        return self._elementwise(name, cast, gives[function.gives], form)

    def where(self, condition: Value, yes: Value, no: Value) -> Value:
        dtype = self.dialect.promoted([yes, no])
        operands = [self.cast(condition, "bool"), self.cast(yes, dtype), self.cast(no, dtype)]
        return self._elementwise("where", operands, dtype, Form.ARRAY)

    def rearrange(self, function: Callable[..., Any], *operands: Value) -> Value:
        """The result has the first operand's dtype. `function` must count axes from the end."""
        arrays = tuple(
            self.cast(x, self.dialect.array_dtype(x)) if x.is_number else x for x in operands
        )
        shape = function(np, *(np.broadcast_to(False, x.shape) for x in arrays)).shape
        result = Value(shape, arrays[0].dtype, _sources(arrays))
        self.program.steps.append(Rearrangement(arrays, (result,), function))
        return result

    def reduce(self, name: str, x: Value, axes: tuple[int, ...]) -> Value:
        shape = [1 if axis - len(x.shape) in axes else n for axis, n in enumerate(x.shape)]
        result = Value(tuple(shape), x.dtype, x.sources)
        self.program.steps.append(Reduction((x,), (result,), name, axes))
        return result

    def apply(self, request: Request) -> tuple[Value, ...]:
        """Record a request whose operands are values. Return its outputs, and info comes last.

        After the operation's inputs may come the request's two numbers, as values too.
        """
        operation, name = request.operation, request.operation.name
        if request.out is not None or request.stream is not None:
            raise refusal(f"pass out or stream to {name}", "Pass them to the fused function.")
        operands = [
            self.cast(x, self.dialect.operand_dtype(x) if argument.is_promoted else x.dtype)
            for x, argument in zip(request.operands, operation.inputs, strict=False)
        ]
        dims = [len(argument.letters) for argument in operation.inputs]
        require_aligned(operands, dims)
        try:
            plan = abstract_eval(
                operation, [x.shape for x in operands], [x.dtype for x in operands], request.cutoff
            )
        except ValueError as error:
            error.add_note(f"These shapes are those of one item, at {users_line()}")
            raise
        pairs = zip(operands, plan.input_cores, strict=True)
        extra = np.broadcast_shapes(*(x.shape[: len(x.shape) - len(core)] for x, core in pairs))
        outputs = plan.outputs[: len(operation.arguments) - len(operands)]
        results = tuple(Value(extra + core, dtype, _sources(operands)) for core, dtype in outputs)
        reports = operation.raises and not is_set(name, "return_info", request.return_info)
        step = Application(
            (*operands, *request.operands[len(operands) :]),
            results,
            operation,
            request.flags,
            None if request.cutoff is None else plan.cutoff,
            request.parameter,
            request.backend,
            plan.dtype,
            reports and is_set(name, "check", request.check),
            users_line(),
        )
        self.program.steps.append(step)
        self.fallible += [step] * reports
        return results
