from libcpp.string cimport string

ctypedef int (*Getrf)(
    int m, int n, void** a, int lda, void** pivots, int* info, int count, void* queue
) noexcept nogil
ctypedef int (*GetrfNopiv)(
    int m, int n, void** a, int lda, int* info, int count, void* queue
) noexcept nogil
ctypedef int (*Getrs)(
    int trans, int n, int nrhs, void** a, int lda, void** pivots, void** b, int ldb, int count,
    void* queue,
) noexcept nogil
ctypedef int (*Gesv)(
    int n, int nrhs, void** a, int lda, void** pivots, void** b, int ldb, int* info, int count,
    void* queue,
) noexcept nogil
ctypedef int (*Getri)(
    int n, void** a, int lda, void** pivots, void** inverse, int ldi, int* info, int count,
    void* queue,
) noexcept nogil
ctypedef int (*Potrf)(
    int uplo, int n, void** a, int lda, int* info, int count, void* queue
) noexcept nogil
ctypedef int (*Potrs)(
    int uplo, int n, int nrhs, void** a, int lda, void** b, int ldb, int count, void* queue
) noexcept nogil
ctypedef int (*Geqrf)(
    int m, int n, void** a, int lda, void** tau, int* info, int count, void* queue
) noexcept nogil


cdef extern from "batchla/vendor/magma.hpp" namespace "batchla" nogil:
    cppclass MagmaApi:
        string missing
        void open(void* library)
        int magma_init()
        int (*cudaGetLastError)() noexcept nogil
        void magma_queue_create_internal(
            int device, void** queue, const char* function, const char* file, int line
        )
        void magma_queue_destroy_internal(void* queue, const char*, const char*, int)
        void magma_queue_sync_internal(void* queue, const char*, const char*, int)
        void* magma_queue_get_cuda_stream(void* queue)
        Getrf getrf_batched[4]
        GetrfNopiv getrf_nopiv_batched[4]
        Getrs getrs_batched[4]
        Gesv gesv_batched[4]
        Getri getri_outofplace_batched[4]
        Potrf potrf_batched[4]
        Potrs potrs_batched[4]
        Geqrf geqrf_batched[4]
        void trsm_batched(
            int dtype, int side, int uplo, int trans, int diag, int m, int n, const void* alpha,
            void** a, int lda, void** b, int ldb, int count, void* queue,
        )
