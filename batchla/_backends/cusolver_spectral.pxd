from batchla._cuda.cusolver_api cimport CusolverApi
from batchla._backends.staged cimport Job
from batchla._cuda.handles cimport Handles
from batchla._record cimport int64


cdef int64 decompose(CusolverApi* api, Handles handles, const Job* job) except -1 nogil
