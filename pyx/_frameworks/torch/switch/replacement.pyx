"""Stands in the place of one of ATen's kernels, and chooses between batchla's and PyTorch's own.

This is compiled, because a program pays for it in every call that is passed on.
"""

from libc.math cimport cbrt, round
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from batchla._core.call cimport int64

import torch

from batchla._dispatch.registry import why_unavailable
from batchla._frameworks.torch.direct import Declined


cdef extern from *:
    """static thread_local bool is_passing_on = false;"""
    bint is_passing_on  # PyTorch's kernels call each other, and what they decide stands.

cdef enum:
    LONGEST_EXTENT = 64  # Of a product, whose size is that of a square one with as many terms.

cdef set DTYPES = {torch.float32, torch.float64, torch.complex64, torch.complex128}
cdef object get_num_threads = torch.get_num_threads


ctypedef vector[pair[int64, int64]] Limits


cdef class Counts:
    cdef readonly int64 taken, passed_on


cdef struct Work:
    int64 size, count  # A count of 0 is for operands that batchla does not take.


cdef Work work_of_matrices(list shapes):
    cdef Work work = Work(0, 0)
    cdef int64 count
    for shape in shapes:
        if len(shape) < 2 or 0 in shape:
            return Work(0, 0)
        count = 1
        for axis in range(len(shape) - 2):
            count *= <int64>shape[axis]
        work = Work(max(work.size, <int64>shape[-2], <int64>shape[-1]), max(work.count, count))
    return work


cdef Work work_of_product(tuple a, tuple b):
    if len(a) != 3 or len(b) != 3 or a[0] != b[0]:
        return Work(0, 0)
    cdef int64 m = a[1], n = a[2], k = b[2]
    if max(m, n, k) > LONGEST_EXTENT or m * n * k == 0:
        return Work(0, 0)
    return Work(<int64>round(cbrt(m * n * k)), a[0])


cdef class Replacement:
    """`roles` has a letter for each of the first arguments, by which the work is judged.

    "m" is a stack of matrices, and "v" is one that may be of vectors instead. "p" is a factor of a
    product, and "-" is passed over. `limits` are as in gains.py, and so are any that hold instead
    `on_one_thread`.
    """

    cdef object kernel, original
    cdef Counts counts
    cdef str roles
    cdef Limits limits, on_one_thread
    cdef bint awaits_gpu

    def __init__(self, kernel, original, counts, roles, limits, on_one_thread, on_gpu):
        self.kernel, self.original, self.counts, self.roles = kernel, original, counts, roles
        self.limits, self.on_one_thread, self.awaits_gpu = limits, on_one_thread, on_gpu

    cdef Work work_of(self, tuple args):
        cdef list shapes = []
        cdef Py_UCS4 role
        dtype = args[0].dtype
        for i, role in enumerate(self.roles):
            if role == "-":
                continue
            if args[i].dtype is not dtype or dtype not in DTYPES:
                return Work(0, 0)
            shape = tuple(args[i].shape)
            is_vector = role == "v" and (len(shape) == 1 or shape == shapes[0][:-1])
            shapes.append(shape + (1,) if is_vector else shape)
        return work_of_product(shapes[0], shapes[1]) if role == "p" else work_of_matrices(shapes)

    cdef bint gains(self, Work work) except -1:
        cdef Limits* limits = &self.limits
        if not self.on_one_thread.empty() and get_num_threads() == 1:
            limits = &self.on_one_thread
        for limit in limits[0]:
            if work.size <= limit.first:
                return work.count >= limit.second
        return False

    cdef bint is_available(self) except -1:
        """To ask any sooner would start CUDA in a program that may yet fork."""
        cdef bint is_missing = self.awaits_gpu and why_unavailable("native") is not None
        if is_missing:
            self.limits.clear()
        self.awaits_gpu = False
        return not is_missing

    def __call__(self, *args, **options):
        """The first argument is the dispatcher's set of keys."""
        global is_passing_on
        if is_passing_on:
            return self.original(*args, **options)
        cdef tuple operands = args[1:]
        if self.gains(self.work_of(operands)) and self.is_available():
            try:
                results = self.kernel(*operands, **options)
            except Declined:
                pass
            else:
                self.counts.taken += 1
                return results
        self.counts.passed_on += 1
        is_passing_on = True
        try:
            return self.original(*args, **options)
        finally:
            is_passing_on = False
