"""The GPU's lane algorithms on the host, with one matrix in each lane of a CPU vector."""

from batchla._core.backend cimport Backend
from batchla._core.call cimport Call, kOrthogonalize, size_of

import ctypes
import importlib.util

from batchla._dispatch.preferences import LARGEST_SIMD_ITERATION


cdef extern from "batchla/cpu/dtypes.hpp" namespace "batchla::cpu" nogil:
    const int kMaxSimdSize


cdef extern from "batchla/cpu/features.hpp" namespace "batchla::cpu" nogil:
    int widest_vector_bytes()

ctypedef void (*Run)(const Call* call) noexcept nogil

VECTOR_BYTES = {"avx512": 64, "avx2": 32, "baseline": 16}
# Those that this processor can run, widest first.
INSTRUCTION_SETS = [name for name, size in VECTOR_BYTES.items() if size <= widest_vector_bytes()]

cdef Run run_simd


def use(name):
    """Switch to one of `INSTRUCTION_SETS`."""
    global run_simd, largest_iteration
    library = ctypes.CDLL(importlib.util.find_spec(f"batchla._backends.simd.{name}").origin)
    run_simd = <Run><size_t>ctypes.cast(library.batchla_run_simd, ctypes.c_void_p).value
    largest_iteration = LARGEST_SIMD_ITERATION[name]


cdef class Simd(Backend):
    cdef const char* refusal(self, const Call* call) except NULL nogil:
        if size_of(call) > kMaxSimdSize:
            return "its matrices have at most 32 rows and columns"
        if call.routine == kOrthogonalize:
            return "it has no such routine"
        return ""

    cdef int run(self, const Call* call) except -1 nogil:
        run_simd(call)
        return 0


use(INSTRUCTION_SETS[0])
backend = Simd()
