# From memoryviews and pointers to `Stack`s.

from libc.stdint cimport int32_t, int64_t

from batchla._core.call cimport int64, kComplex64, kComplex128, kFloat32, kFloat64, kInt32


# An argument as (batch, rows, columns). Strides count bytes.
cdef struct Stack:
    char* data
    int64 extent[3]
    int64 stride[3]
    int dtype


ctypedef fused element:
    float
    double
    float complex
    double complex
    int32_t


cdef inline int dtype_of(const element* _data) noexcept nogil:
    if element is int32_t:
        return kInt32
    elif element is float or element is double:
        return kFloat32 if sizeof(element) == 4 else kFloat64
    else:
        return kComplex64 if sizeof(element) == 8 else kComplex128


cdef inline Stack strided(
    const element* data, const int64_t* strides, int64_t count, int64_t rows, int64_t cols
) noexcept nogil:
    cdef Stack x
    x.data, x.dtype, x.extent = <char*>data, dtype_of(data), [count, rows, cols]
    x.stride = [rows * cols, cols, 1]
    for axis in range(3):
        x.stride[axis] = (strides[axis] if strides else x.stride[axis]) * <int>sizeof(element)
    return x


cdef inline Stack packed(const element* data, int64_t count, int64_t length) noexcept nogil:
    return strided(data, NULL, count, length, 1)


cdef inline Stack spaced(
    const element* data, const int64_t* strides, int64_t count, int64_t length
) noexcept nogil:
    """A stack of vectors, which has only two strides."""
    cdef Stack x = packed(data, count, length)
    if strides:
        x.stride[0], x.stride[1] = strides[0] * sizeof(element), strides[1] * sizeof(element)
    return x


cdef inline Stack viewed(
    const element* data, const Py_ssize_t* shape, const Py_ssize_t* strides, int ndim
) noexcept nogil:
    cdef Stack x = packed(data, 1, 1)
    for axis in range(ndim):
        x.extent[axis], x.stride[axis] = shape[axis], strides[axis]
    return x
