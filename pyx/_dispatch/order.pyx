"""The order in which the back ends are offered a call. The preferences are in `_tuning`."""

from libc.math cimport cbrt, lround
from libcpp.mutex cimport mutex
from libcpp.unordered_map cimport unordered_map

from batchla._backends.simd cimport backend as simd
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, distinct, int64, is_spectral, kFactored, kHermitian, kHouseholder, kInv,
    kLstsq, kSumCond, needs_no_backend, reads_triangle, size_of, solves, steps_of,
)

import importlib

from batchla._dispatch.preferences import GPU_ORDER, HOST_ORDER

ON_GPU = dict.fromkeys([*GPU_ORDER, "magma"], True) | dict.fromkeys(HOST_ORDER, False)
NAMES = tuple(ON_GPU)

cdef enum:
    # In the order of the tables' OPERATIONS.
    LU_FACTOR, LU_SOLVE, INV, CHOLESKY, SOLVE_TRIANGULAR, QR_FACTOR, QR, SVD, UNMEASURED
    # No table goes past this size or count, so larger ones share an entry of `measured`.
    LARGEST_KEY = 4095


cdef Order order_of(names):
    cdef Order order
    order.count = len(names)
    for i, name in enumerate(names):
        order.backends[i] = NAMES.index(name)
    return order


cdef Order gpu_order = order_of(GPU_ORDER), host_order = order_of(HOST_ORDER)
cdef Order reversed_host_order = order_of(HOST_ORDER[::-1])
cdef unordered_map[int64, Order] measured
cdef mutex measured_lock


cdef int like_square(const Call* call) noexcept nogil:
    """The size of a square matrix that takes about as much work."""
    return lround(cbrt(<double>size_of(call) * steps_of(call) * steps_of(call)))


cdef int operation_of(const Call* call) noexcept nogil:
    """The operation in a table that stands for a call on a GPU."""
    if size_of(call) <= FIXED_ROUTE_SIZE or call.count == 0 or needs_no_backend(call):
        return UNMEASURED
    if is_spectral(call.flags):
        if call.routine == kLstsq or call.routine == kSumCond or call.flags & kHermitian:
            return UNMEASURED
        return SVD
    if call.flags & kHouseholder:
        return QR if solves(call) else QR_FACTOR
    if reads_triangle(call.flags):
        return SOLVE_TRIANGULAR if call.flags & kFactored else CHOLESKY
    return LU_SOLVE if call.flags & kFactored else INV if call.routine == kInv else LU_FACTOR


cdef object ask_table(str question, const Call* call):
    """Tables are read at first use, which small matrices never come to."""
    function = getattr(importlib.import_module("batchla._dispatch.table"), question)
    return function(
        call.device, operation_of(call), call.dtype, like_square(call), distinct(call).count
    )


cdef const Order* order_for(const Call* call) except NULL nogil:
    if call.device < 0:
        if is_spectral(call.flags) and like_square(call) > simd.largest_iteration:
            return &reversed_host_order
        return &host_order
    cdef int64 operation = operation_of(call)
    if operation == UNMEASURED:
        return &gpu_order
    cdef int64 key = (call.device * UNMEASURED + operation) * 4 + call.dtype
    key = key * (LARGEST_KEY + 1) + min(like_square(call), <int>LARGEST_KEY)
    key = key * (LARGEST_KEY + 1) + min(distinct(call).count, <int64>LARGEST_KEY)
    cdef Order found
    measured_lock.lock()
    cdef Order* order = &measured[key]  # An entry never moves, and is written once.
    cdef bint known = order.count != 0
    measured_lock.unlock()
    if not known:
        with gil:
            found = order_of(ask_table("order", call))
            measured_lock.lock()
            if order.count == 0:
                order[0] = found
            measured_lock.unlock()
    return order


cdef str describe(const Call* call):
    if call.device >= 0 and operation_of(call) != UNMEASURED:
        return ask_table("describe", call)
    order = order_for(call)
    listed = ", ".join([NAMES[order.backends[i]] for i in range(order.count)])
    return f"For this operation and size the order is fixed: {listed}."
