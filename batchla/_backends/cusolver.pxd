from libcpp.string cimport string

from batchla._cuda.handles cimport Create, SetStream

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


cdef extern from "batchla/vendor/cusolver.hpp" namespace "batchla" nogil:
    enum:
        CUSOLVER_STATUS_ALLOC_FAILED

    cppclass CusolverApi:
        string missing
        void open(void* library)
        Create cusolverDnCreate
        SetStream cusolverDnSetStream
        FactorBufferSize getrf_bufferSize[4]
        Getrf getrf[4]
        Getrs getrs[4]
        PotrfBatched potrfBatched[4]
        PotrsBatched potrsBatched[4]
        Potrs potrs[4]
        FactorBufferSize geqrf_bufferSize[4]
        Geqrf geqrf[4]
        OrgqrBufferSize orgqr_bufferSize "gqr_bufferSize"[4]
        Orgqr orgqr "gqr"[4]
        OrmqrBufferSize ormqr_bufferSize "mqr_bufferSize"[4]
        Ormqr ormqr "mqr"[4]
