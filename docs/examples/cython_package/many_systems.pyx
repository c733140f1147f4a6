"""Solves stacks of linear systems through batchla's Cython API, on the host and on a GPU."""

from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t, uintptr_t

from batchla cimport cython_api as la


def solve(const double[:, :, :] a, double[:, :, :] b, int32_t[:] info, Py_ssize_t chunk=1024):
    """Overwrite b with the solutions. OpenMP's threads take a chunk of the batch at a time."""
    cdef Py_ssize_t i
    for i in prange((info.shape[0] + chunk - 1) // chunk, nogil=True):
        solve_part(a, b, info, i * chunk, (i + 1) * chunk)


cdef int solve_part(
    const double[:, :, :] a, double[:, :, :] b, int32_t[:] info, Py_ssize_t start, Py_ssize_t end
) except -1 nogil:
    return la.solve(a[start:end], b[start:end], info[start:end])


def solve_on_gpu(
    int64_t count, int64_t n, uintptr_t a, uintptr_t b, uintptr_t info, uintptr_t stream=0
):
    """Queue the same for C-contiguous arrays at these addresses, with a vector for each matrix."""
    with nogil:
        la.device_solve(
            count, n, 1, <const double*>a, NULL, <double*>b, NULL, <int32_t*>info, <void*>stream
        )
