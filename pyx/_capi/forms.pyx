"""Checks the arguments of a call from Cython and runs it. Only an error takes the GIL."""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, isfinite

from batchla._core.array cimport Array
from batchla._core.call cimport (
    epsilon_of, itemsize, kBandedSolve, kConditionFamily, kConjugate, kLstsq, kTranspose, row_of,
)
from batchla._frontend.binder cimport (
    EMPTY, TOO_LARGE, WIDE, WRONG_DTYPE, Binding, bind_all, core_dims, extent_of,
)
from batchla._frontend.execution cimport Options, default_options, execute
from batchla._frontend.signature cimport Operation
from batchla._runtime.driver cimport device_of

from batchla._dispatch.preferences import HOST_ORDER
from batchla._dispatch.registry import why_unavailable
from batchla._frontend.errors import LinAlgError

cdef list declared = []  # Keeps alive what the forms point to.


cdef Form declare(str name, operation, str arrays) except *:
    """`arrays` names the array for each input and each output but info, as in "a b -> b".

    The function gives them to `run` in the order in which they are first named, and then info.
    """
    cdef Form form
    given = [*arrays.replace("->", "").split(), "info"]
    order = [*dict.fromkeys([x for x in given if x != "info"]), "info"]
    names = (name, *order)
    declared.append((operation, names))
    form.signature, form.names = &(<Operation?>operation).signature, <PyObject*>names
    form.count = len(order)
    for i, (array, _) in enumerate(zip(given, operation.arguments, strict=True)):
        form.sources[i] = order.index(array)
    return form


cdef str label(const Form* form, Place place):
    return ("device_" if place.on_gpu else "") + (<tuple>form.names)[0]


cdef int refuse(const Form* form, Place place, const char* reason) except -1 with gil:
    raise ValueError(f"{label(form, place)}: {reason.decode()}")


cdef int fail(const Form* form, Place place, int source, const char* reason) except -1 with gil:
    raise ValueError(f"{label(form, place)}: {(<tuple>form.names)[1 + source]} {reason.decode()}")


cdef int misfit(
    const Form* form, Place place, const Binding* binding, const Stack* stacks
) except -1 with gil:
    cdef int index = binding.culprit, source = form.sources[index], axis
    start = f"{label(form, place)}: {(<tuple>form.names)[1 + source]}"
    if binding.misfit == WRONG_DTYPE:
        raise TypeError(f"{start} must have the matrices' precision.")
    if binding.misfit == TOO_LARGE:
        raise ValueError(f"{start} is too large: one matrix must hold fewer than 2**31 elements.")
    if binding.misfit == EMPTY:
        raise LinAlgError(f"{start} is empty, and so has no condition number.")
    if binding.misfit == WIDE:
        raise ValueError(f"{start} must have at least as many rows as columns.")
    shape, expected = [stacks[source].extent[0]], [binding.batch[0]]
    for axis in range(core_dims(binding, index)):
        shape.append(stacks[source].extent[axis + 1])
        known = extent_of(binding, index, axis)
        expected.append(known if known >= 0 else shape[-1])
    start += f" has shape {tuple(shape)}, but"
    if index == 0 and shape[1:] != expected[1:]:
        raise LinAlgError(f"{start} its matrices must be square.")
    raise ValueError(f"{start} must have shape {tuple(expected)} to match info and the others.")


cdef int transposition(const Form* form, Place place, char trans) except -1 nogil:
    """Return the flags for N, T or C."""
    if trans not in b"NTC":
        refuse(form, place, "trans must be b'N', b'T' or b'C'.")
    return 0 if trans == b"N" else <int>kTranspose if trans == b"T" else kTranspose | kConjugate


cdef bint is_empty(const Stack* x) noexcept nogil:
    return x.extent[0] == 0 or x.extent[1] == 0 or x.extent[2] == 0


cdef int describe(const Form* form, Place place, Stack* stacks, Array* arrays) except -1 nogil:
    """Make an array for each parameter."""
    cdef int i, axis
    cdef Stack* x
    for i in range(form.signature.count):
        x = &stacks[form.sources[i]]
        for axis in range(3):
            if x.extent[axis] < 0:
                fail(form, place, form.sources[i], "has a negative size.")
            if x.extent[axis] <= 1:
                x.stride[axis] = 0
            elif x.stride[axis] == 0 and i >= form.signature.inputs and not is_empty(x):
                fail(
                    form, place, form.sources[i],
                    "is written to, but has elements that share memory.",
                )
        ndim = 1 + form.signature.parameters[i].ndim
        arrays[i] = Array(x.data, &x.extent[0], &x.stride[0], ndim, x.dtype, 0)
    return 0


cdef int locate(const Form* form, Place place, const Stack* stacks) except -2 nogil:
    """Return the GPU that has all of the arrays, of which info is not empty."""
    cdef int source, device, found = -1
    for source in reversed(range(form.count)):
        if is_empty(&stacks[source]):
            continue
        device = device_of(<size_t>stacks[source].data)
        if device < 0:
            fail(form, place, source, "does not point to GPU memory.")
        if 0 <= found != device:
            fail(form, place, source, "is on another GPU than info.")
        if <size_t>stacks[source].data % itemsize(stacks[source].dtype):
            fail(form, place, source, "is not aligned to the size of its elements.")
        found = device
    return found


cdef double cutoff_for(const Binding* binding, double rcond) noexcept nogil:
    """The rule of _ops/rank.py, which must be Python for `torch.compile` to trace it."""
    cdef double epsilon = epsilon_of(binding.dtype)
    if rcond >= 0:
        return rcond or epsilon / 2
    cdef double m = extent_of(binding, 0, 0), n = extent_of(binding, 0, 1)
    if epsilon == DBL_EPSILON:
        return epsilon * max(m, n)
    return epsilon * min(max(m, n), max(32.0, 2 * min(m, n)))


cdef int run(
    const Form* form, Place place, int flags, Stack* stacks, double number=-1, double parameter=0
) except -1 nogil:
    """`number` is an rcond, or a function's floor."""
    cdef Array arrays[kSlots]
    cdef Binding binding
    cdef Options options = default_options()
    cdef bint has_rcond = form.signature.routine == kLstsq
    if has_rcond and number != number:
        refuse(form, place, "rcond must not be NaN.")
    if row_of(form.signature.routine).family == kConditionFamily and not 0 <= number < INFINITY:
        refuse(form, place, "rcond must be finite, and not negative.")
    if not has_rcond and not (number < INFINITY and isfinite(parameter)):
        refuse(form, place, "p must be finite, and floor must be finite or -INFINITY.")
    describe(form, place, stacks, arrays)
    if not bind_all(&binding, form.signature, arrays):
        misfit(form, place, &binding, stacks)
    if form.signature.routine == kBandedSolve and not 0 <= parameter < extent_of(&binding, 0, 0):
        refuse(form, place, "lower must be at least 0, and less than the number of diagonals.")
    if binding.batch[0] == 0:
        return 0
    options.flags, options.parameter = flags, parameter
    options.cutoff = cutoff_for(&binding, number) if has_rcond else number
    if place.on_gpu:
        options.device, options.stream = locate(form, place, stacks), place.stream
    return execute(&binding, arrays, form.signature.count, &options)


# Loading a back end takes the GIL, so it is not left to the first call.
for _name in HOST_ORDER:
    why_unavailable(_name)
