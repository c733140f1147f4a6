"""What the binder finds, for Python: the outputs' shapes, or the error for a wrong argument."""

from batchla._core.array cimport Array
from batchla._core.call cimport epsilon_of, kSlots
from batchla._frontend.binder cimport (
    EMPTY, NOT_INTEGERS, NOT_REAL, TOO_LARGE, WIDE, WRONG_BATCH, WRONG_DTYPE, bind_inputs,
    core_dims, dtype_of, extent_of, is_too_large,
)
from batchla._frontend.view cimport View, as_tuple

from collections import namedtuple

from batchla._core.table import DTYPE_NAMES
from batchla._frontend.errors import LinAlgError
from batchla._frontend.view import dtype_code

AbstractResult = namedtuple("AbstractResult", "input_cores outputs cutoff dtype")
SIZE_LIMIT = "one matrix must hold fewer than 2**31 elements."


cdef tuple shape_of(Operation operation, const Binding* binding, int index):
    """Return the shape that an output must have."""
    cdef list shape = [binding.batch[dim] for dim in range(binding.ndim)]
    for axis in range(core_dims(binding, index)):
        shape.append(extent_of(binding, index, axis))
    if is_too_large(binding, index) and 0 not in shape[binding.ndim:]:
        label = operation.arguments[index].label
        raise ValueError(f"{label} would have shape {tuple(shape)}, but {SIZE_LIMIT}")
    return tuple(shape)


cdef double cutoff_for(const Binding* binding, rule) except? -1:
    """Apply any rule to the dtype's epsilon and the matrices' rows and columns."""
    if not callable(rule):
        return 0 if rule is None else rule
    cols = extent_of(binding, 0, 1) if binding.signature.parameters[0].ndim == 2 else 1
    return rule(epsilon_of(binding.dtype), extent_of(binding, 0, 0), cols)


cdef str vector_hint(Operation operation, list views):
    a, b = views[0].shape, views[-1].shape
    if len(views) < len(operation.inputs) or operation.inputs[-1].operand != "b":
        return ""
    if len(a) < len(operation.inputs[0].letters) or len(b) < 2:
        return ""
    by_columns = operation.inputs[0].letters[-1] == operation.inputs[-1].letters[0]
    length = a[-1] if by_columns else a[-2]
    return " For a stack of vectors, pass b[..., None]." if b[-1] == length else ""


cdef object wrong_core(Operation operation, const Binding* binding, list views, str start):
    cdef int index = binding.culprit, axis
    argument, ndim = operation.inputs[index], len(views[index].shape)
    if index == 0 and operation.routine not in ("product", "tridiagonal_solve"):
        if ndim < 2:
            return LinAlgError(f"{start} must have at least two dimensions.")
        return LinAlgError(f"{start} its matrices must be square.")
    if ndim == 0:
        return ValueError(f"{start} must have at least one dimension.")
    expected = ", ".join([
        "k" if argument.letters[axis] == "k" else str(extent_of(binding, index, axis))
        for axis in range(core_dims(binding, index))
    ])
    return (LinAlgError if operation.routine == "lstsq" else ValueError)(
        f"{start} must have shape (..., {expected}) to match {operation.inputs[0].name} of shape "
        f"{views[0].shape}.{vector_hint(operation, views)}"
    )


cdef object misfit_error(Operation operation, const Binding* binding, list views):
    """Word why a binding failed. `views` goes as far as the array at fault, at least."""
    cdef int index = binding.culprit
    cdef View view = views[index]
    label = operation.arguments[index].label
    has_shape = f"{label} has shape {view.shape}, but"
    has_dtype = f"{label} has dtype {DTYPE_NAMES[view.dtype]}, but"
    if binding.misfit == WRONG_DTYPE:
        return TypeError(f"{has_dtype} must have {DTYPE_NAMES[dtype_of(binding, index)]}.")
    if binding.misfit == NOT_REAL:
        return TypeError(f"{has_dtype} must be real.")
    if binding.misfit == NOT_INTEGERS:
        return TypeError(f"{has_dtype} must hold integers.")
    if binding.misfit == TOO_LARGE:
        return ValueError(f"{has_shape} {SIZE_LIMIT}")
    if binding.misfit == WIDE:
        return LinAlgError(f"{has_shape} its matrices must have at least as many rows as columns.")
    if binding.misfit == EMPTY:
        return LinAlgError(f"{has_shape} an empty matrix has no condition number.")
    if index >= len(operation.inputs):
        return ValueError(f"{has_shape} must have shape {shape_of(operation, binding, index)}.")
    if binding.misfit == WRONG_BATCH:
        own = view.shape[:view.ndim - core_dims(binding, index)]
        return ValueError(
            f"{label} has shape {view.shape}, whose batch shape {own} does not broadcast with "
            f"{as_tuple(binding.batch, binding.ndim)}.{vector_hint(operation, views)}"
        )
    return wrong_core(operation, binding, views, has_shape)


def abstract_eval(Operation operation, shapes, dtypes, cutoff):
    """Check arrays that have no memory yet.

    Gives the letters of each input's core, the core shape and dtype of each output and then of
    info, the value of `cutoff`, and the dtype to which the inputs are promoted.
    """
    cdef Array arrays[kSlots]
    cdef Binding binding
    cdef int i, inputs = len(operation.inputs)
    views = [
        View(None, 0, shape, None, dtype_code(dtype, x.label))
        for x, shape, dtype in zip(operation.inputs, shapes, dtypes, strict=True)
    ]
    for i in range(inputs):
        arrays[i] = (<View>views[i]).array()
    if not bind_inputs(&binding, &operation.signature, arrays):
        raise misfit_error(operation, &binding, views)
    cores = [operation.inputs[i].letters[:core_dims(&binding, i)] for i in range(inputs)]
    outputs = [
        (shape_of(operation, &binding, i)[binding.ndim:], DTYPE_NAMES[dtype_of(&binding, i)])
        for i in (*range(inputs, inputs + len(operation.outputs)), len(operation.arguments) - 1)
    ]
    return AbstractResult(cores, outputs, cutoff_for(&binding, cutoff), DTYPE_NAMES[binding.dtype])
