"""An array of any library, reduced to where its elements are."""

from batchla._record cimport (
    itemsize, kBfloat16, kBool, kByteSwapped, kComplex64, kComplex128, kConjugated, kFloat16,
    kFloat32, kFloat64, kInt8, kInt16, kInt32, kInt64, kMisaligned, kNegated, kUint8, kUint16,
    kUint32, kUint64,
)

from types import SimpleNamespace

import numpy as np

DTYPES = {
    "float32": kFloat32, "float64": kFloat64, "complex64": kComplex64, "complex128": kComplex128,
    "float16": kFloat16, "bfloat16": kBfloat16, "bool": kBool,
    "int8": kInt8, "int16": kInt16, "int32": kInt32, "int64": kInt64,
    "uint8": kUint8, "uint16": kUint16, "uint32": kUint32, "uint64": kUint64,
}
DTYPE_NAMES = {code: name for name, code in DTYPES.items()}
HOST = -1

# How hard NumPy may search for a shared element before two arrays count as overlapping.
OVERLAP_EFFORT = 10**6

cdef dict known_dtypes = {}


def dtype_code(dtype, str label):
    """Return the code of a NumPy dtype, a PyTorch dtype or a dtype's name."""
    code = known_dtypes.get(dtype)
    if code is None:
        name = getattr(dtype, "name", str(dtype).removeprefix("torch."))
        if name not in DTYPES:
            raise TypeError(
                f"{label} has dtype {name}, but must hold booleans, integers, or real or complex "
                "numbers of at most double precision."
            )
        code = known_dtypes[dtype] = DTYPES[name]
    return code


cdef class View:
    """Keeps `owner` alive, and says where its elements are.

    `strides` count bytes, or elements if `in_elements`; None means C order. `stream` is the one
    on which the memory is ready. `borrowed` memory may be freed in no order with that stream, so
    `owner` must outlive the work.
    """

    def __init__(
        self, owner, size_t ptr, shape, strides, int dtype, int device=-1, size_t stream=0,
        bint in_elements=False,
    ):
        self.owner, self.ptr, self.shape, self.dtype = owner, ptr, tuple(shape), dtype
        self.device, self.stream, self.writable = device, stream, True
        self.unit = itemsize(dtype) if in_elements or strides is None else 1
        self.strides = contiguous_strides(self.shape) if strides is None else tuple(strides)

    cdef int64 stride(self, Py_ssize_t axis) except? -1:
        """In bytes, and 0 along an axis with one entry.

        The product wraps, which mends the negative strides that some CuPy versions export as
        huge positive ones.
        """
        if <int64>self.shape[axis] <= 1:
            return 0
        return <int64>(<size_t><int64>self.strides[axis] * <size_t>self.unit)

    cdef int quirks(self) except -1:
        cdef bint is_complex = self.dtype == kComplex64 or self.dtype == kComplex128
        cdef size_t alignment = itemsize(self.dtype) // (2 if is_complex and self.device < 0 else 1)
        cdef size_t bits = self.ptr
        for axis in range(len(self.shape)):
            bits |= self.stride(axis)
        return (
            self.conjugated * kConjugated
            | self.negated * kNegated
            | self.byte_swapped * kByteSwapped
            | (bits % alignment != 0) * kMisaligned
        )

    cdef bint same_as(self, View other) except -1:
        if self.ptr != other.ptr or self.shape != other.shape or self.dtype != other.dtype:
            return False
        for axis in range(len(self.shape)):
            if self.stride(axis) != other.stride(axis):
                return False
        return True

    cdef tuple bounds(self):
        cdef int64 low = self.ptr, high = low + itemsize(self.dtype), reach
        for axis in range(len(self.shape)):
            reach = self.stride(axis) * (<int64>self.shape[axis] - 1)
            low, high = low + min(reach, 0), high + max(reach, 0)
        return low, high

    cdef object stand_in(self):
        """Return a NumPy array at the same addresses, which must never be read."""
        interface = {
            "version": 3,
            "data": (self.ptr, True),
            "shape": self.shape,
            "strides": tuple([self.stride(axis) for axis in range(len(self.shape))]),
            "typestr": f"|V{itemsize(self.dtype)}",
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface))

    cdef bint overlaps(self, View other) except -1:
        if 0 in self.shape or 0 in other.shape:
            return False
        (low, high), (other_low, other_high) = self.bounds(), other.bounds()
        if high <= other_low or other_high <= low:
            return False
        return np.may_share_memory(self.stand_in(), other.stand_in(), max_work=OVERLAP_EFFORT)

    cdef bint overlaps_itself(self) except -1:
        if 0 in self.shape:
            return False
        reach = itemsize(self.dtype)
        axes = [(abs(self.stride(axis)), self.shape[axis]) for axis in range(len(self.shape))]
        for stride, extent in sorted(axes):
            if extent > 1 and stride < reach:
                return True
            reach += stride * (extent - 1)
        return False


def contiguous_strides(tuple shape):
    """Return the strides of C order, in elements."""
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * max(shape[axis], 1)
    return tuple(strides)
