"""The seam between dispatch and the back ends."""


cdef class Backend:
    """A way to run calls. Each back end's module has one, named `backend`.

    A call that reaches a back end has a batch and matrices that are not empty, operands that are
    aligned and of its own dtype, and its device current.
    """

    def probe(self):
        """Raise RuntimeError if something is missing that making this object did not need."""

    cdef const char* refusal(self, const Call* call) except NULL nogil:
        """Return why this back end cannot run the call, or "" if it can."""
        return ""

    cdef bint waits(self, const Call* call) noexcept nogil:
        """Whether it may block the host until the GPU has done part of the call."""
        return False

    cdef int64 max_matrices(self) noexcept nogil:
        """Dispatch cuts a batch with more distinct matrices than this. 0 is no limit."""
        return 0

    cdef bint needs_staging(self) noexcept nogil:
        """Whether kEigh and kSvd must come in the form that `plan_staged` gives them."""
        return False

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        """Return the bytes that `run` would allocate."""
        return 0

    cdef int run(self, const Call* call) except -1 nogil:
        with gil:
            raise NotImplementedError
