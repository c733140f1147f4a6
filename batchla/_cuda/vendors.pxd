from batchla._cuda.cublas_api cimport CublasApi
from batchla._cuda.cusolver_api cimport CusolverApi
from batchla._cuda.magma_api cimport MagmaApi


cdef CublasApi* cublas() except NULL nogil
cdef CusolverApi* cusolver() except NULL nogil
cdef MagmaApi* magma() except NULL nogil
