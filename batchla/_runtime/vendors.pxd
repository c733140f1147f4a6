from batchla._runtime.cublas_api cimport CublasApi
from batchla._runtime.cusolver_api cimport CusolverApi
from batchla._runtime.magma_api cimport MagmaApi


cdef CublasApi* cublas() except NULL nogil
cdef CusolverApi* cusolver() except NULL nogil
cdef MagmaApi* magma() except NULL nogil
