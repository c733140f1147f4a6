"""The vendors' tables of routines, for the back ends and `batchla.vendor`, opened at first use."""

from batchla._runtime import libraries

cdef CublasApi cublas_table
cdef CusolverApi cusolver_table
cdef MagmaApi magma_table
cdef bint has_cublas = False, has_cusolver = False, has_magma = False


cdef int require_whole(bytes missing, str name, str version) except -1:
    if missing:
        raise RuntimeError(f"{name} lacks {missing.decode()}. Install {version} or later.")


# Threads that race in the functions below write the same values.

cdef CublasApi* cublas() except NULL nogil:
    global has_cublas
    if not has_cublas:
        with gil:
            cublas_table.open(<void*><size_t>libraries.load_library("cublas"))
            require_whole(cublas_table.missing, "cuBLAS", "version 12")
            has_cublas = True
    return &cublas_table


cdef CusolverApi* cusolver() except NULL nogil:
    global has_cusolver
    if not has_cusolver:
        with gil:
            cusolver_table.open(<void*><size_t>libraries.load_library("cusolver"))
            require_whole(cusolver_table.missing, "cuSOLVER", "CUDA 12's")
            has_cusolver = True
    return &cusolver_table


cdef MagmaApi* magma() except NULL nogil:
    global has_magma
    if not has_magma:
        with gil:
            magma_table.open(<void*><size_t>libraries.load_magma())
            require_whole(magma_table.missing, "MAGMA", "version 2.9")
            if not has_magma and magma_table.magma_init():
                raise RuntimeError(
                    "MAGMA did not start. It may have been built for another version of CUDA."
                )
            has_magma = True
    return &magma_table
