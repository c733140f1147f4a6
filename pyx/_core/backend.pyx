"""The seam between dispatch and the back ends."""

from batchla._core.call cimport row_of

from batchla._core.table import ROUTINES, routine_named


cdef class Backend:
    """A way to run calls. Each back end's module has one, named `backend`.

    It takes only the routines that are named in `routines`, and only within its `limit`. A call
    that reaches it has a batch and matrices that are not empty, operands that are aligned and of
    their own dtypes, and its device current.
    """

    def __init__(self, routines):
        self.routines = frozenset(routines)
        self.lacks = [b"it " + row_of(number).lack for number in ROUTINES.values()]
        for name in self.routines:
            self.lacks[routine_named(name)].clear()

    def probe(self):
        """Raise RuntimeError if something is missing that making this object did not need."""

    cdef const char* refusal(self, const Call* call) except NULL nogil:
        """Return why this back end cannot run the call, or "" if it can."""
        if <size_t>call.routine >= self.lacks.size():
            return "it has no such routine"
        cdef const char* lack = self.lacks[call.routine].c_str()
        return lack if lack[0] else self.limit(call)

    cdef bint takes(self, const Call* call) except -1 nogil:
        return self.refusal(call)[0] == 0

    cdef const char* limit(self, const Call* call) except NULL nogil:
        """As `refusal`, for a call of one of its routines."""
        return ""

    cdef bint waits(self, const Call* call) noexcept nogil:
        """Whether it may block the host until the GPU has done part of the call."""
        return False

    cdef int64 max_matrices(self) noexcept nogil:
        """Dispatch cuts a batch with more distinct matrices than this. 0 is no limit."""
        return 0

    cdef bint needs_staging(self) noexcept nogil:
        """Whether kEigh, kSvd and kProduct must come in the vendors' form. See their plans."""
        return False

    cdef PyObject* partner(self) noexcept nogil:
        """The back end for the products and triangular solves within its longer recipes."""
        return <PyObject*>self

    cdef bint routes_each_step(self) noexcept nogil:
        """Whether it may give a factorization and its solve to different back ends."""
        return False

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        """Return the bytes that `run` would allocate."""
        return 0

    cdef int rehearse(self, const Call* call) except -1 nogil:
        """Run a call from `rehearsal_of`, as far as that takes nothing but batchla's launches."""
        return 0

    cdef int run(self, const Call* call) except -1 nogil:
        with gil:
            raise NotImplementedError
