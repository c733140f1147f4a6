"""The `lapack` back end's general eigenproblems and banded solves, which stage themselves."""

from batchla._backends.lapack_style.capsules cimport resolve
from batchla._core.call cimport family_of, kBandFamily, kEigFamily, size_of
from batchla._runtime.memory cimport give_scratch, take_scratch

from scipy.linalg import cython_lapack


cdef extern from "batchla/algorithms/eig/lapack.hpp" namespace "batchla::cpu" nogil:
    struct EigRoutines:
        void* geevx
        void* gees

    int64 lapack_eig_bytes(int n, int dtype)
    void run_lapack_eig(const Call& call, EigRoutines routines, char* room)


cdef extern from "batchla/algorithms/band/lapack.hpp" namespace "batchla::cpu" nogil:
    int64 lapack_band_bytes(const Call& call)
    void run_lapack_band(const Call& call, void* gbsv, char* room)

cdef void* xgeevx[4]
cdef void* xgees[4]
cdef void* xgbsv[4]
resolve(xgeevx, cython_lapack, "geevx", "geevx")
resolve(xgees, cython_lapack, "gees", "gees")
resolve(xgbsv, cython_lapack, "gbsv", "gbsv")


cdef bint is_direct(const Call* call) noexcept nogil:
    return family_of(call) in (kEigFamily, kBandFamily)


cdef int64 direct_scratch(const Call* call) noexcept nogil:
    if family_of(call) == kBandFamily:
        return lapack_band_bytes(call[0])
    return lapack_eig_bytes(size_of(call), call.dtype)


cdef int run_direct(const Call* call) except -1 nogil:
    cdef char* room = take_scratch(call, direct_scratch(call))
    if family_of(call) == kBandFamily:
        run_lapack_band(call[0], xgbsv[call.dtype], room)
    else:
        run_lapack_eig(call[0], EigRoutines(xgeevx[call.dtype], xgees[call.dtype]), room)
    give_scratch(call, room)
    return 0
