from libcpp.string cimport string

from batchla._runtime.handles cimport Create, Destroy, SetStream
from batchla._core.call cimport int64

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
    cppclass CublasApi:
        string missing
        void open(void* library)
        Create cublasCreate_v2
        Destroy cublasDestroy_v2
        SetStream cublasSetStream_v2
        SetWorkspace cublasSetWorkspace_v2
        GetrfBatched getrfBatched[4]
        GetrsBatched getrsBatched[4]
        GetriBatched getriBatched[4]
        GeqrfBatched geqrfBatched[4]
        TrsmBatched trsmBatched[4]
        GemmStridedBatched gemmStridedBatched[4]
