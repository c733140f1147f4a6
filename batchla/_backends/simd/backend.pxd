# The size up to which the instruction set in use beats LAPACK at eigenvalues and singular values.
cdef int largest_iteration
