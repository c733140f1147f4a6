"""Which calls in single precision are computed in double, because single would be wrong."""

from libc.float cimport FLT_EPSILON
from libc.stdlib cimport getenv
from libc.string cimport strcmp

from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, family_of, is_qr, kA, kAbsolute, kAtolAlone, kB, kComplex64, kComplex128,
    kCutoff, kFloat32, kFloat64, kFormQ, kFormR, kLstsq, kLstsqFamily, kMatrixRank, kPinv, kProduct,
    kSvdFamily, size_of, steps_of,
)
from batchla._plans.tall cimport goes_in_bands

from batchla._core.table import routine_named

cdef enum:
    # A sum's error can grow with its length, and NVIDIA's products add their terms one by one.
    LONGEST_SUM = 2048
    SLENDER = 4  # A matrix that is nearer to square has errors as large from its other extent.
    # The errors of longer sums can hide dependent columns from the default cutoff. They reach a
    # sixtieth of an epsilon for each term in the host's BLAS, and a half in cuBLAS's products.
    LONGEST_FOR_HOST_RANK = 512
    WIDEST_WITHOUT_PRODUCTS = 32
    # Of a product on a GPU. A few sums this long are a reduction, which users expect to keep its
    # digits.
    LONGEST_PRODUCT_SUM = 1 << 16
    FEW_SUMS = 16

# Jacobi's iterations leave alone the values that are not far below this, relative to the largest.
cdef double LEAST_CUTOFF = 2.0 ** -30
cdef bint has_seen_override = False


cdef bint vendors_use_tf32() noexcept nogil:
    """NVIDIA's libraries may remember the variable after it is unset."""
    global has_seen_override
    cdef const char* override = getenv("NVIDIA_TF32_OVERRIDE")
    if override and strcmp(override, "0"):
        has_seen_override = True
    return has_seen_override


cdef bint has_cutoff(int routine) noexcept nogil:
    return routine in (kPinv, kMatrixRank, kLstsq)


cdef bint has_long_sums(const Call* call, bint forced) noexcept nogil:
    if call.routine == kProduct:
        if min(call.operands[kA].rows, call.operands[kB].cols) > FEW_SUMS:
            return False
        return call.device >= 0 and call.operands[kA].cols > LONGEST_PRODUCT_SUM
    if not is_qr(call) and family_of(call) not in (kSvdFamily, kLstsqFamily):
        return False
    cdef int length = call.operands[kA].rows if is_qr(call) else size_of(call)
    cdef int longest = LONGEST_SUM
    if has_cutoff(call.routine) and call.device < 0:
        longest = LONGEST_FOR_HOST_RANK
    elif has_cutoff(call.routine) and steps_of(call) > WIDEST_WITHOUT_PRODUCTS:
        if length > 2 * steps_of(call) and call.cutoff < length * FLT_EPSILON:
            return True
    if call.routine in (kFormQ, kFormR) and goes_in_bands(call) and not forced:
        return False
    return length > longest and length // SLENDER > steps_of(call)


cdef bint may_keep_tiny_values(int routine, int flags, double cutoff, bint in_array) noexcept nogil:
    cdef bint is_absolute = flags & (kAbsolute | kAtolAlone)
    return has_cutoff(routine) and (cutoff < LEAST_CUTOFF or is_absolute or in_array)


def keeps_tiny_values(routine, flags, cutoff, in_array):
    """Whether a cutoff, which may be `in_array`, makes a routine work in double precision."""
    return may_keep_tiny_values(routine_named(routine), flags, cutoff, in_array)


cdef int working_dtype(const Call* call, bint forced) noexcept nogil:
    """`forced` says that the caller named the back end."""
    if call.dtype != kFloat32 and call.dtype != kComplex64:
        return call.dtype
    cdef bint may_reach_vendor = call.device >= 0 and (forced or size_of(call) > FIXED_ROUTE_SIZE)
    cdef bint in_array = call.operands[kCutoff].data != NULL
    cdef bint keeps_tiny = may_keep_tiny_values(call.routine, call.flags, call.cutoff, in_array)
    if has_long_sums(call, forced) or keeps_tiny or may_reach_vendor and vendors_use_tf32():
        return kFloat64 if call.dtype == kFloat32 else kComplex128
    return call.dtype


vendors_use_tf32()
