"""The order in which the back ends are offered a call. See preferences.py and table.py."""

from libc.math cimport cbrt, lround
from libcpp.mutex cimport mutex
from libcpp.unordered_map cimport unordered_map

from batchla._backends.simd cimport backend as simd
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, distinct, family_of, int64, itemsize, kA, kB, kCholeskyFamily, kEig,
    kEighFamily, kFactored, kFunctionFamily, kHermitian, kLstsqFamily, kLuFamily, kLuInvert,
    kProduct, kQrFamily, kSumCond, kSvdFamily, kTriangularFamily, needs_no_backend, size_of, solves,
    steps_of,
)
from batchla._plans.tall cimport goes_in_bands
from batchla._runtime.driver cimport device_at

import importlib

from batchla._dispatch.preferences import GPU_ORDER, HOST_ORDER, LARGE_PRODUCT_ORDER
from batchla._dispatch.registry import NAMES

cdef enum:
    # In the order of the tables' OPERATIONS.
    LU_FACTOR, LU_SOLVE, INV, CHOLESKY, SOLVE_TRIANGULAR, QR_FACTOR, QR, SVD, EIGH, UNMEASURED
    # No table goes past this size or count, so larger ones share an entry of `measured`.
    LARGEST_KEY = 4095
    # cuBLAS's tiles are mostly empty in a product with two extents up to this.
    SLENDER = 16
    # A warp takes a whole sum, so with few matrices and long sums most of a GPU would be idle.
    TERMS_FOR_EACH_MATRIX = 64
    # On the host, BLAS's threads share one large product, which suits a smaller batch than this.
    FEW_PRODUCTS = 16
    LARGEST_UNSHARED_PRODUCT = 128
    # Above this size, cuSOLVER is faster for up to one general eigenproblem for each so many rows.
    LARGEST_OWN_EIG = 168
    ROWS_FOR_AN_EIG = 100
    # With more rows than this, cuSOLVER's LU may never return once it has made a NaN.
    TALLEST_VENDOR_LU = 1536

# By dtype, up to where batchla's product on chip is faster than cuBLAS's.
cdef int[4] LARGEST_OWN_PRODUCT = [96, 72, 96, 64]


cdef Order order_of(names):
    return [NAMES.index(name) for name in names]


cdef Order gpu_order = order_of(GPU_ORDER), host_order = order_of(HOST_ORDER)
cdef Order reversed_host_order = order_of(HOST_ORDER[::-1])
cdef Order reversed_gpu_order = order_of(GPU_ORDER[::-1])
cdef Order large_product_order = order_of(LARGE_PRODUCT_ORDER)
cdef unordered_map[int64, Order] measured
cdef mutex measured_lock


cdef int like_square(const Call* call) noexcept nogil:
    """The size of a square matrix that takes about as much work."""
    return lround(cbrt(<double>size_of(call) * steps_of(call) * steps_of(call)))


cdef int operation_of(const Call* call) noexcept nogil:
    """The operation in a table that stands for a call on a GPU."""
    if size_of(call) <= FIXED_ROUTE_SIZE or call.count == 0 or needs_no_backend(call):
        return UNMEASURED
    if goes_in_bands(call):
        return UNMEASURED
    cdef int family = family_of(call)
    if family == kLuFamily:
        if call.flags & kFactored:
            return LU_SOLVE
        if call.operands[kA].rows > TALLEST_VENDOR_LU:
            return UNMEASURED
        return INV if call.routine == kLuInvert else LU_FACTOR
    if family == kCholeskyFamily or family == kTriangularFamily:
        return SOLVE_TRIANGULAR if call.flags & kFactored else CHOLESKY
    if family == kQrFamily:
        return QR if solves(call) else QR_FACTOR
    if family == kSvdFamily and call.routine != kSumCond and not call.flags & kHermitian:
        return SVD
    if call.flags & kHermitian and family in (kEighFamily, kSvdFamily, kFunctionFamily):
        return EIGH
    return UNMEASURED


cdef object ask_table(str question, const Call* call):
    """Tables are read at first use, which small matrices never come to."""
    function = getattr(importlib.import_module("batchla._dispatch.table"), question)
    return function(
        call.device, operation_of(call), call.dtype, like_square(call), distinct(call).count
    )


cdef int fill(Order* order, const Call* call) except -1 with gil:
    cdef Order found = order_of(ask_table("order", call))
    measured_lock.lock()
    if order.empty():
        order.swap(found)
    measured_lock.unlock()


cdef bint is_large_product(const Call* call) except -1 nogil:
    cdef int m = call.operands[kA].rows, n = call.operands[kA].cols, k = call.operands[kB].cols
    cdef int size = size_of(call)
    if size <= FIXED_ROUTE_SIZE:
        return False
    if size <= LARGEST_OWN_PRODUCT[call.dtype]:
        return 2 * size * (size + 2) * itemsize(call.dtype) > device_at(call.device).shared_limit
    if n <= SLENDER:
        return min(m, k) > SLENDER
    return max(m, k) > SLENDER or n // TERMS_FOR_EACH_MATRIX > call.count


cdef const Order* order_for(const Call* call) except NULL nogil:
    if call.routine == kProduct:
        if call.device < 0:
            largest = simd.largest_product
            if call.count < FEW_PRODUCTS:
                largest = LARGEST_UNSHARED_PRODUCT
            return &reversed_host_order if size_of(call) > largest else &host_order
        return &large_product_order if is_large_product(call) else &gpu_order
    if call.device < 0:
        if family_of(call) == kLstsqFamily and like_square(call) > simd.largest_iteration:
            return &reversed_host_order
        return &host_order
    if call.routine == kEig and size_of(call) > LARGEST_OWN_EIG:
        return &reversed_gpu_order if call.count <= size_of(call) // ROWS_FOR_AN_EIG else &gpu_order
    cdef int64 operation = operation_of(call)
    if operation == UNMEASURED:
        return &gpu_order
    cdef int64 key = (call.device * UNMEASURED + operation) * 4 + call.dtype
    key = key * (LARGEST_KEY + 1) + min(like_square(call), <int>LARGEST_KEY)
    key = key * (LARGEST_KEY + 1) + min(distinct(call).count, <int64>LARGEST_KEY)
    measured_lock.lock()
    cdef Order* order = &measured[key]  # An entry never moves, and is written once.
    cdef bint known = not order.empty()
    measured_lock.unlock()
    if not known:
        fill(order, call)
    return order


cdef str describe(const Call* call):
    if call.device >= 0 and operation_of(call) != UNMEASURED:
        return ask_table("describe", call)
    cdef Order order = order_for(call)[0]
    listed = ", ".join([NAMES[index] for index in order])
    return f"For this operation and size the order is fixed: {listed}."
