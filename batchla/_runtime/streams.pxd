cpdef int join(int device, size_t first, size_t then) except -1
cpdef bint is_capturing(int device, size_t stream) except -1
cpdef int synchronize(int device, size_t stream) except -1
cdef int hold_until_done(int device, size_t stream, objects) except -1
cdef int* take_failure_flag(int device) except NULL
cdef void give_failure_flag(int* failure_flag) noexcept
