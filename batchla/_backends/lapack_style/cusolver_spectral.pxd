from batchla._runtime.cusolver_api cimport CusolverApi
from batchla._backends.lapack_style.staged cimport Job
from batchla._runtime.handles cimport Handles
from batchla._core.call cimport int64


cdef int64 decompose(CusolverApi* api, Handles handles, const Job* job) except -1 nogil
cdef int data_type(int dtype) noexcept nogil
