from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.stdint cimport int64_t

# The routines that several modules look up.
ctypedef void (*Gemm)(
    const char* trans_a, const char* trans_b, int* m, int* n, int* k, void* alpha, char* a,
    int* lda, char* b, int* ldb, void* beta, char* c, int* ldc,
) noexcept nogil
ctypedef void (*Trsm)(
    const char* side, const char* uplo, const char* trans, const char* diag, int* m, int* n,
    void* alpha, char* a, int* lda, char* b, int* ldb,
) noexcept nogil

ctypedef void (*Ilaver)(int64_t* major, int64_t* minor, int64_t* patch) noexcept nogil


cdef inline void* address_of(module, str name) except NULL:
    capsule = module.__pyx_capi__[name]
    return PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef inline int require_32_bit_integers(lapack) except -1:
    """It writes its version into wide integers, and shows how much of them it takes for one."""
    cdef int64_t major = -1, minor = -1, patch = -1
    (<Ilaver>address_of(lapack, "ilaver"))(&major, &minor, &patch)
    if major >= 0:
        raise RuntimeError(
            "This SciPy's LAPACK has 64-bit integers, and batchla needs 32-bit ones. Install "
            "SciPy from PyPI or conda-forge."
        )


cdef inline int resolve(void** functions, module, str name, str complex_name) except -1:
    """Look a routine up in all four precisions, which `cimport` would make four declarations."""
    if "ilaver" in module.__pyx_capi__:
        require_32_bit_integers(module)
    for dtype, letter in enumerate("sdcz"):
        own = complex_name if letter in "cz" else name
        functions[<int>dtype] = address_of(module, letter + own)
