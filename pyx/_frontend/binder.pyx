"""Checks arrays against a signature, and finds the shapes and dtypes of its outputs.

It needs no GIL, and raises nothing. A function that returns False leaves the cause in the binding,
for the caller to word.
"""

from libc.limits cimport INT_MAX

from batchla._core.call cimport (
    dtype_by, kA, kBfloat16, kComplex64, kComplex128, kFloat16, kFloat32, kFloat64, kIndices, kInt8,
    kInt32, kNotComplex, kNotEmpty, kNotWide, kRealDtype, kSameDtype, kUint64, row_of,
)


cdef bint is_complex(int dtype) noexcept nogil:
    return dtype == kComplex64 or dtype == kComplex128


cdef bint is_single(int dtype) noexcept nogil:
    return dtype == kFloat32 or dtype == kComplex64 or dtype == kFloat16 or dtype == kBfloat16


cdef bint is_integer(int dtype) noexcept nogil:
    return dtype == kInt32 or kInt8 <= dtype <= kUint64


cpdef int promoted(int first, int second) noexcept nogil:
    """Return the dtype in which inputs of two dtypes are computed. float32 changes none."""
    cdef bint single = is_single(first) and is_single(second)
    if is_complex(first) or is_complex(second):
        return kComplex64 if single else kComplex128
    return kFloat32 if single else kFloat64


cdef bint may_be_vector(const Parameter* parameter) noexcept nogil:
    return parameter.ndim == 2 and parameter.core[1].size == K


cdef int core_dims(const Binding* binding, int index) noexcept nogil:
    cdef const Parameter* parameter = &binding.signature.parameters[index]
    return parameter.ndim - (binding.vector and may_be_vector(parameter))


cdef int64 extent_of(const Binding* binding, int index, int axis) noexcept nogil:
    """Return a core dimension's extent, or -1 if no array has given it yet."""
    cdef Extent extent = binding.signature.parameters[index].core[axis]
    cdef int64 size = binding.sizes[extent.size]
    return -1 if size < 0 else max(size + extent.offset, 0)


cdef bint is_too_large(const Binding* binding, int index) noexcept nogil:
    cdef double elements = 1
    cdef int axis
    for axis in range(core_dims(binding, index)):
        elements *= max(extent_of(binding, index, axis), 1)
    return elements > INT_MAX


cdef int dtype_of(const Binding* binding, int index) noexcept nogil:
    return dtype_by(binding.signature.parameters[index].dtype_rule, binding.dtype)


cdef bint fail(Binding* binding, Misfit misfit, int index) noexcept nogil:
    binding.misfit, binding.culprit = misfit, index
    return False


cdef bint read_core(Binding* binding, int index, const Array* array) noexcept nogil:
    cdef int dims = core_dims(binding, index), axis
    if array.ndim < dims:
        return fail(binding, WRONG_CORE, index)
    for axis in range(dims):
        found = array.extent[array.ndim - dims + axis]
        core = binding.signature.parameters[index].core[axis]
        if binding.sizes[core.size] < 0:
            binding.sizes[core.size] = found - core.offset
        if extent_of(binding, index, axis) != found:
            return fail(binding, WRONG_CORE, index)
    return not is_too_large(binding, index) or fail(binding, TOO_LARGE, index)


cdef bint broadcast_with(
    int64* batch, int* batch_ndim, const int64* extents, int own, bint may_grow
) noexcept nogil:
    """Merge `own` more extents into a batch's shape. If they do not fit, leave it as it is."""
    cdef int known = batch_ndim[0], ndim = max(own, known), back
    cdef int64 merged[MAX_DIMS]
    if ndim > known and not may_grow:
        return False
    for back in range(1, ndim + 1):
        old = batch[known - back] if back <= known else 1
        new = extents[own - back] if back <= own else 1
        if new != old and new != 1 and not (old == 1 and may_grow):
            return False
        merged[ndim - back] = new if old == 1 else old
    batch_ndim[0] = ndim
    for back in range(ndim):
        batch[back] = merged[back]
    return True


cdef bint broadcast(Binding* binding, int index, const Array* array, bint may_grow) noexcept nogil:
    cdef int own = array.ndim - core_dims(binding, index)
    cdef bint fits = broadcast_with(binding.batch, &binding.ndim, array.extent, own, may_grow)
    return fits or fail(binding, WRONG_BATCH, index)


cdef bint read_input(Binding* binding, int index, const Array* array, bint may_grow) noexcept nogil:
    cdef const Parameter* parameter = &binding.signature.parameters[index]
    if may_be_vector(parameter) and array.ndim == 1:
        binding.vector, binding.sizes[<int>K] = True, 1
    if not read_core(binding, index, array) or not broadcast(binding, index, array, may_grow):
        return False
    if parameter.slot == kA and core_dims(binding, index) == 2:
        binding.sizes[<int>R] = min(extent_of(binding, index, 0), extent_of(binding, index, 1))
    if parameter.dtype_rule == kSameDtype:
        binding.dtype = promoted(binding.dtype, array.dtype)
    elif parameter.dtype_rule == kRealDtype and is_complex(array.dtype):
        return fail(binding, NOT_REAL, index)
    elif parameter.dtype_rule == kIndices and not is_integer(array.dtype):
        return fail(binding, NOT_INTEGERS, index)
    return True


cdef bint read_inputs(
    Binding* binding, const Signature* signature, const Array* inputs, bint may_grow
) noexcept nogil:
    cdef int index, rule = row_of(signature.routine).shape_rule
    binding.signature, binding.dtype, binding.vector = signature, kFloat32, False
    for index in range(SIZES):
        binding.sizes[index] = -1
    for index in range(signature.inputs):
        if not read_input(binding, index, &inputs[index], may_grow):
            return False
    if rule == kNotWide and binding.sizes[<int>M] < binding.sizes[<int>N]:
        return fail(binding, WIDE, 0)
    if rule == kNotEmpty and binding.sizes[<int>R] == 0:
        return fail(binding, EMPTY, 0)
    if rule == kNotComplex and is_complex(binding.dtype):
        return fail(binding, NOT_REAL, 0)
    return True


cdef bint bind_inputs(
    Binding* binding, const Signature* signature, const Array* inputs
) noexcept nogil:
    """The batch's shape is that to which the inputs broadcast."""
    binding.ndim = 0
    return read_inputs(binding, signature, inputs, True)


cdef bint bind_output(Binding* binding, int index, const Array* array) noexcept nogil:
    """Check an array that is to be written, once the inputs are bound."""
    cdef int dim
    if array.ndim != binding.ndim + core_dims(binding, index):
        return fail(binding, WRONG_BATCH, index)
    for dim in range(binding.ndim):
        if array.extent[dim] != binding.batch[dim]:
            return fail(binding, WRONG_BATCH, index)
    if not read_core(binding, index, array):
        return False
    return array.dtype == dtype_of(binding, index) or fail(binding, WRONG_DTYPE, index)


cdef bint bind_all(
    Binding* binding, const Signature* signature, const Array* arrays
) noexcept nogil:
    """For a caller that owns every array. The batch's shape is that of info."""
    cdef const Array* info = &arrays[signature.count - 1]
    cdef int i
    binding.ndim = info.ndim
    for i in range(info.ndim):
        binding.batch[i] = info.extent[i]
    if not read_inputs(binding, signature, arrays, False):
        return False
    for i in range(signature.inputs, signature.count):
        if not bind_output(binding, i, &arrays[i]):
            return False
    return True
