from batchla._backends.lapack_style.staged cimport Job
from batchla._core.call cimport Operand
from batchla.vendor.constants cimport CUBLAS_OP_C, CUBLAS_OP_N, CUBLAS_OP_T

cdef enum:
    # Without a workspace of ours, cuBLAS uses one in the handle, which a graph would go on using.
    CUBLAS_BYTES = 1 << 20


cdef int take_handle(Job* job) except -1 nogil
cdef void give_handle(Job* job) noexcept nogil
cdef int multiply(
    const Job* job, double alpha, Operand a, Operand b, double beta, Operand c
) except -1 nogil


cdef inline int operation(int trans) noexcept nogil:
    return CUBLAS_OP_C if trans == 2 else CUBLAS_OP_T if trans == 1 else CUBLAS_OP_N
