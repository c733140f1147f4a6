"""The GPU's lane algorithms on the host, with one matrix in each lane of a CPU vector."""

from batchla._core.backend cimport Backend
from batchla._core.band cimport Shape, shape_of
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, Call, Operand, distinct, family_of, int64, is_qr, kA, kB, kBandFamily,
    kColumnPivoting, kEigFamily, kEighFamily, kFactored, kFloat32, kGeneralizedEigh,
    kPolynomialFamily, kProduct, kSolve, kWork, reads_triangle, size_of, steps_of, task_of,
)
from batchla._runtime.memory cimport give_scratch, take_scratch

import ctypes
import importlib.util

from batchla._core.table import ROUTINES


cdef extern from "batchla/cpu/limits.hpp" namespace "batchla::cpu" nogil:
    const int kMaxSimdSize, kMaxSimdProduct, kMaxSimdPolynomial, kMaxSimdEigh, kFewRhs, kLongestLine
    const int kMaxSimdBand
    bint fills_lanes(int n, int width, int64 items)
    int64 lane_band_bytes(int n, int width, int dtype)
    int64 lane_bytes(int64 elements, int dtype)
    int largest_jacobi_svd(int vector_bytes)
    int64 row_eigh_bytes(int n, int dtype)
    int64 row_qr_bytes(int m, int n, int dtype)
    int64 row_substitution_bytes(Operand a, int cols)


cdef extern from "batchla/algorithms/eig/layout.hpp" namespace "batchla" nogil:
    int64 eig_elements(int n, int flags)


cdef extern from "batchla/cpu/features.hpp" namespace "batchla::cpu" nogil:
    int widest_vector_bytes()

ctypedef void (*Kernel)(const Call& call) noexcept nogil
ctypedef Kernel (*Finder)(int routine, int dtype) noexcept nogil

VECTOR_BYTES = {"avx512": 64, "avx2": 32, "baseline": 16}
# Those that this CPU can run, widest first.
INSTRUCTION_SETS = [name for name, size in VECTOR_BYTES.items() if size <= widest_vector_bytes()]
# Above this size BLAS is faster at products.
LARGEST_PRODUCT = {"avx512": 256, "avx2": 128, "baseline": 128}

cdef enum:
    LONGEST_ROW_QR = 512  # A band of so many rows fills the first cache.
    LARGEST_EIG = 128

cdef Finder kernel_for
cdef int vector_bytes


def use(name):
    """Switch to one of `INSTRUCTION_SETS`."""
    global kernel_for, largest_iteration, largest_product, vector_bytes
    vector_bytes = VECTOR_BYTES[name]
    library = ctypes.CDLL(importlib.util.find_spec(f"batchla._backends.simd.{name}").origin)
    kernel_for = <Finder><size_t>ctypes.cast(library.batchla_simd_kernel, ctypes.c_void_p).value
    largest_iteration, largest_product = largest_jacobi_svd(vector_bytes), LARGEST_PRODUCT[name]


cdef bint is_row_eigh(const Call* call) noexcept nogil:
    return family_of(call) == kEighFamily and size_of(call) > kMaxSimdSize


cdef bint is_row_qr(const Call* call) noexcept nogil:
    """LAPACK's products win for larger matrices, and the sooner, the narrower the vectors are."""
    if not is_qr(call) or call.flags & (kFactored | kColumnPivoting):
        return False
    return kMaxSimdSize < size_of(call) <= LONGEST_ROW_QR and steps_of(call) <= 4 * vector_bytes


cdef bint only_substitutes(const Call* call) noexcept nogil:
    """Whether it does so for fewer columns than repay a copy of the triangle."""
    if task_of(call) != kSolve or not call.flags & kFactored or not reads_triangle(call.flags):
        return False
    cdef int64 nrhs = call.operands[kB].cols
    if size_of(call) > FIXED_ROUTE_SIZE:
        nrhs *= call.count // max(distinct(call).count, 1)
    return 0 < nrhs <= kFewRhs


cdef int64 scratch_bytes(const Call* call) noexcept nogil:
    """Return the scratch memory of a call whose matrices are not on the stack, and otherwise 0."""
    cdef Operand a = call.operands[kA]
    if family_of(call) == kEigFamily:
        return lane_bytes(eig_elements(a.rows, call.flags), call.dtype)
    if family_of(call) == kBandFamily:
        return lane_band_bytes(shape_of(call[0]).n, shape_of(call[0]).width, call.dtype)
    if is_row_eigh(call):
        return row_eigh_bytes(a.rows, call.dtype)
    if is_row_qr(call):
        return row_qr_bytes(a.rows, a.cols, call.dtype)
    if only_substitutes(call) and a.rows > kLongestLine:
        return row_substitution_bytes(a, call.operands[kB].cols)
    return 0


cdef bint takes_band(Shape shape) noexcept nogil:
    if shape.below == 1 and shape.width == 2:
        return True
    return shape.width <= kMaxSimdBand and fills_lanes(shape.n, shape.width, shape.items)


cdef class Simd(Backend):
    cdef const char* limit(self, const Call* call) except NULL nogil:
        if call.routine == kProduct:
            if size_of(call) > kMaxSimdProduct:
                return "its products have at most 256 rows and columns"
        elif family_of(call) == kEighFamily:
            if size_of(call) > kMaxSimdEigh:
                return "its eigenproblems have at most 128 rows and columns"
            if call.routine == kGeneralizedEigh and not is_row_eigh(call):
                return "it takes so small a problem in steps"
        elif family_of(call) == kEigFamily:
            if size_of(call) > (LARGEST_EIG if call.count >= 16 else FIXED_ROUTE_SIZE):
                return "its eigenproblems have at most 64 rows and columns, or 128 in a batch"
        elif family_of(call) == kBandFamily:
            if not takes_band(shape_of(call[0])):
                return "its bands have at most 17 diagonals, and only tridiagonal ones any length"
        elif family_of(call) == kPolynomialFamily:
            if steps_of(call) > kMaxSimdPolynomial or steps_of(call) < size_of(call):
                return "its exponentials and polar decompositions are of squares up to 16 x 16"
        elif size_of(call) > kMaxSimdSize and not (is_row_qr(call) or only_substitutes(call)):
            return "its matrices have at most 32 rows and columns, but in QR and substitutions"
        return ""

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        return scratch_bytes(call)

    cdef int run(self, const Call* call) except -1 nogil:
        cdef Call step = call[0]
        cdef int64 nbytes = self.scratch(call)
        cdef char* room = take_scratch(call, nbytes) if nbytes else NULL
        step.operands[kWork].data = room
        kernel_for(call.routine, call.dtype)(step)
        if room:
            give_scratch(call, room)
        return 0


use(INSTRUCTION_SETS[0])
# The list is in include/batchla/kernels/simd.hpp.
backend = Simd([name for name, routine in ROUTINES.items() if kernel_for(routine, kFloat32)])
