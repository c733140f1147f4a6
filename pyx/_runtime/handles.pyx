"""A vendor library's handles."""


cdef class Handles:
    """Lends a handle to one call at a time. There are only as many as calls ran at once."""

    cdef int check(self, int status) except -1 nogil:
        if status == 0:
            return 0
        with gil:
            if status == self.out_of_memory:
                raise MemoryError(f"{self.name} ran out of GPU memory.")
            raise RuntimeError(f"{self.name} failed with status {status}.")

    cdef void* take(self, const Call* call) except NULL nogil:
        """Return a handle that is set to the call's stream. The call's device must be current."""
        cdef void* handle = NULL
        self.lock.lock()
        if not self.idle[call.device].empty():
            handle = <void*>self.idle[call.device].back()
            self.idle[call.device].pop_back()
        self.lock.unlock()
        if handle == NULL:
            self.check(self.create(&handle))
        cdef int status = self.set_stream(handle, call.stream)
        if status:
            self.give(call, handle)
        self.check(status)
        return handle

    cdef void give(self, const Call* call, void* handle) noexcept nogil:
        self.lock.lock()
        self.idle[call.device].push_back(<size_t>handle)
        self.lock.unlock()


cdef Handles handles_for(str name, Create create, SetStream set_stream, int out_of_memory):
    cdef Handles handles = Handles()
    handles.name, handles.out_of_memory = name, out_of_memory
    handles.create, handles.set_stream = create, set_stream
    return handles
