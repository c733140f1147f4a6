from libcpp.string cimport string

from batchla._backends.staged cimport Job
from batchla._cuda.handles cimport Create, SetStream
from batchla._record cimport Operand, int64

ctypedef int (*SetWorkspace)(void* handle, void* workspace, size_t nbytes) noexcept nogil
ctypedef int (*GetrfBatched)(
    void* handle, int n, void** a, int lda, int* pivots, int* info, int count
) noexcept nogil
ctypedef int (*GetrsBatched)(
    void* handle, int trans, int n, int nrhs, void** a, int lda, int* pivots, void** b, int ldb,
    int* host_info, int count,
) noexcept nogil
ctypedef int (*GetriBatched)(
    void* handle, int n, void** a, int lda, int* pivots, void** c, int ldc, int* info, int count
) noexcept nogil
ctypedef int (*GeqrfBatched)(
    void* handle, int m, int n, void** a, int lda, void** tau, int* host_info, int count
) noexcept nogil
ctypedef int (*TrsmBatched)(
    void* handle, int side, int uplo, int trans, int diag, int m, int n, void* alpha, void** a,
    int lda, void** b, int ldb, int count,
) noexcept nogil
ctypedef int (*GemmStridedBatched)(
    void* handle, int trans_a, int trans_b, int m, int n, int k, void* alpha,
    void* a, int lda, int64 a_stride, void* b, int ldb, int64 b_stride,
    void* beta, void* c, int ldc, int64 c_stride, int count,
) noexcept nogil


cdef extern from "batchla/vendor/cublas.hpp" namespace "batchla" nogil:
    enum:
        CUBLAS_STATUS_ALLOC_FAILED, CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C
        CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER, CUBLAS_DIAG_NON_UNIT

    cppclass CublasApi:
        string missing
        void open(void* library)
        Create cublasCreate_v2
        SetStream cublasSetStream_v2
        SetWorkspace cublasSetWorkspace_v2
        GetrfBatched getrfBatched[4]
        GetrsBatched getrsBatched[4]
        GetriBatched getriBatched[4]
        GeqrfBatched geqrfBatched[4]
        TrsmBatched trsmBatched[4]
        GemmStridedBatched gemmStridedBatched[4]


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
