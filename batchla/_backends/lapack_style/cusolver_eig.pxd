from batchla._core.call cimport Call, int64
from batchla._runtime.cusolver_api cimport CusolverApi
from batchla._runtime.handles cimport Handles


cdef int64 solve(CusolverApi* api, Handles handles, const Call* call, char* memory) except -1 nogil
cdef int64 repair_scratch(Call call) except -1 nogil
