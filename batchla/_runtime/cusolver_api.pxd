from libcpp.string cimport string

from batchla._runtime.handles cimport Create, Destroy, SetStream

ctypedef int (*FactorBufferSize)(
    void* handle, int m, int n, void* a, int lda, int* elements
) noexcept nogil
ctypedef int (*Getrf)(
    void* handle, int m, int n, void* a, int lda, void* workspace, int* pivots, int* info
) noexcept nogil
ctypedef int (*Getrs)(
    void* handle, int trans, int n, int nrhs, void* a, int lda, int* pivots, void* b, int ldb,
    int* info,
) noexcept nogil
ctypedef int (*Potrf)(
    void* handle, int uplo, int n, void* a, int lda, void* workspace, int elements, int* info
) noexcept nogil
ctypedef int (*PotrfBatched)(
    void* handle, int uplo, int n, void** a, int lda, int* info, int count
) noexcept nogil
ctypedef int (*PotrsBatched)(
    void* handle, int uplo, int n, int nrhs, void** a, int lda, void** b, int ldb, int* info,
    int count,
) noexcept nogil
ctypedef int (*Potrs)(
    void* handle, int uplo, int n, int nrhs, void* a, int lda, void* b, int ldb, int* info
) noexcept nogil
ctypedef int (*Geqrf)(
    void* handle, int m, int n, void* a, int lda, void* tau, void* workspace, int elements,
    int* info,
) noexcept nogil
ctypedef int (*OrgqrBufferSize)(
    void* handle, int m, int n, int k, void* a, int lda, void* tau, int* elements
) noexcept nogil
ctypedef int (*Orgqr)(
    void* handle, int m, int n, int k, void* a, int lda, void* tau, void* workspace, int elements,
    int* info,
) noexcept nogil
ctypedef int (*OrmqrBufferSize)(
    void* handle, int side, int trans, int m, int n, int k, void* a, int lda, void* tau, void* c,
    int ldc, int* elements,
) noexcept nogil
ctypedef int (*Ormqr)(
    void* handle, int side, int trans, int m, int n, int k, void* a, int lda, void* tau, void* c,
    int ldc, void* workspace, int elements, int* info,
) noexcept nogil
ctypedef int (*GesvdjBufferSize)(
    void* handle, int mode, int economy, int m, int n, void* a, int lda, void* s, void* u, int ldu,
    void* v, int ldv, int* elements, void* options,
) noexcept nogil
ctypedef int (*Gesvdj)(
    void* handle, int mode, int economy, int m, int n, void* a, int lda, void* s, void* u, int ldu,
    void* v, int ldv, void* workspace, int elements, int* info, void* options,
) noexcept nogil
ctypedef int (*GesvdjBatchedBufferSize)(
    void* handle, int mode, int m, int n, void* a, int lda, void* s, void* u, int ldu, void* v,
    int ldv, int* elements, void* options, int count,
) noexcept nogil
ctypedef int (*GesvdjBatched)(
    void* handle, int mode, int m, int n, void* a, int lda, void* s, void* u, int ldu, void* v,
    int ldv, void* workspace, int elements, int* info, void* options, int count,
) noexcept nogil
ctypedef int (*SyevjBatchedBufferSize)(
    void* handle, int mode, int uplo, int n, void* a, int lda, void* w, int* elements,
    void* options, int count,
) noexcept nogil
ctypedef int (*SyevjBatched)(
    void* handle, int mode, int uplo, int n, void* a, int lda, void* w, void* workspace,
    int elements, int* info, void* options, int count,
) noexcept nogil
ctypedef int (*XsyevBatchedBufferSize)(
    void* handle, void* options, int mode, int uplo, long long n, int a_type, void* a,
    long long lda, int w_type, void* w, int compute_type, size_t* device_bytes, size_t* host_bytes,
    long long count,
) noexcept nogil
ctypedef int (*XsyevBatched)(
    void* handle, void* options, int mode, int uplo, long long n, int a_type, void* a,
    long long lda, int w_type, void* w, int compute_type, void* device_workspace,
    size_t device_bytes, void* host_workspace, size_t host_bytes, int* info, long long count,
) noexcept nogil
ctypedef int (*XgeevBufferSize)(
    void* handle, void* options, int left_mode, int mode, long long n, int a_type, void* a,
    long long lda, int w_type, void* w, int left_type, void* left, long long left_ld, int v_type,
    void* v, long long ldv, int compute_type, size_t* device_bytes, size_t* host_bytes,
) noexcept nogil
ctypedef int (*Xgeev)(
    void* handle, void* options, int left_mode, int mode, long long n, int a_type, void* a,
    long long lda, int w_type, void* w, int left_type, void* left, long long left_ld, int v_type,
    void* v, long long ldv, int compute_type, void* device_workspace, size_t device_bytes,
    void* host_workspace, size_t host_bytes, int* info,
) noexcept nogil


cdef extern from "batchla/vendor/cusolver.hpp" namespace "batchla" nogil:
    cppclass CusolverApi:
        string missing
        void open(void* library)
        Create cusolverDnCreate
        Destroy cusolverDnDestroy
        SetStream cusolverDnSetStream
        FactorBufferSize getrf_bufferSize[4]
        Getrf getrf[4]
        Getrs getrs[4]
        FactorBufferSize potrf_bufferSize[4]
        Potrf potrf[4]
        PotrfBatched potrfBatched[4]
        PotrsBatched potrsBatched[4]
        Potrs potrs[4]
        FactorBufferSize geqrf_bufferSize[4]
        Geqrf geqrf[4]
        OrgqrBufferSize orgqr_bufferSize "gqr_bufferSize"[4]
        Orgqr orgqr "gqr"[4]
        OrmqrBufferSize ormqr_bufferSize "mqr_bufferSize"[4]
        Ormqr ormqr "mqr"[4]
        Create cusolverDnCreateGesvdjInfo, cusolverDnCreateSyevjInfo, cusolverDnCreateParams
        Destroy cusolverDnDestroyGesvdjInfo, cusolverDnDestroySyevjInfo, cusolverDnDestroyParams
        GesvdjBufferSize gesvdj_bufferSize[4]
        Gesvdj gesvdj[4]
        GesvdjBatchedBufferSize gesvdjBatched_bufferSize[4]
        GesvdjBatched gesvdjBatched[4]
        SyevjBatchedBufferSize evjBatched_bufferSize[4]
        SyevjBatched evjBatched[4]
        # Null before CUDA 12.6.2.
        XsyevBatchedBufferSize cusolverDnXsyevBatched_bufferSize
        XsyevBatched cusolverDnXsyevBatched
        XgeevBufferSize cusolverDnXgeev_bufferSize
        Xgeev cusolverDnXgeev
