"""Which back end takes a call."""

from batchla._core.backend cimport Backend
from batchla._core.call cimport (
    FIXED_ROUTE_SIZE, family_of, int64, is_factorization, is_qr, kConditionFamily, kEig, kFactored,
    kHermitian, kLstsq, kProduct, size_of, solves,
)
from batchla._dispatch.order cimport Order, describe, order_for
from batchla._dispatch.registry cimport BY_DEFAULT, backend_at, backend_index, works_on_gpu
from batchla._plans cimport planners

from batchla._core.table import ROUTINES
from batchla._dispatch.registry import NAMES, WHY_MISSING

cdef enum:
    LARGEST_WITHOUT_WAITING = 256

cdef int NATIVE = backend_index("native"), SIMD = backend_index("simd")


cdef const char* refusal(int index, const Call* call) except NULL nogil:
    if works_on_gpu(index) and call.device < 0:
        return "it works on GPU arrays, and these are on the host"
    if call.device >= 0 and not works_on_gpu(index):
        return "it works on host arrays, and these are on a GPU"
    cdef PyObject* backend = backend_at(index)
    if backend == NULL:
        return "it is not available"
    return planners.refusal(call, <Backend>backend)


cdef str describe_refusal(int index, const Call* call):
    reason = f"{NAMES[index]}: {refusal(index, call).decode()}."
    if NAMES[index] in WHY_MISSING and works_on_gpu(index) == (call.device >= 0):
        return f"{reason} {WHY_MISSING[NAMES[index]]}"
    return reason


# These two are apart from `choose`, which would take the GIL to clear their variables.

cdef int refuse_forced(const Call* call, int forced) except -1 with gil:
    error = RuntimeError if NAMES[forced] in WHY_MISSING else ValueError
    raise error(f"This call cannot use the back end {describe_refusal(forced, call)}")


cdef int refuse_all(const Call* call) except -1 with gil:
    cdef Order order = order_for(call)[0]
    reasons = [describe_refusal(index, call) for index in order]
    raise RuntimeError(" ".join(["No back end can run this call.", *reasons]))


cdef bint waits_anyway(const Call* call) noexcept nogil:
    """One block for each of a few large eigenproblems would take far longer than the wait costs."""
    cdef bint is_eigh = call.flags & kHermitian and not is_factorization(call)
    return (is_eigh or call.routine == kEig) and size_of(call) > LARGEST_WITHOUT_WAITING


cdef int choose(const Call* call, int forced, bint may_wait) except -1 nogil:
    """Return the index of the back end that takes the call."""
    if forced != BY_DEFAULT:
        if refusal(forced, call)[0] == 0:
            return forced
        return refuse_forced(call, forced)
    cdef const Order* order = order_for(call)
    cdef int index, waiting = BY_DEFAULT
    cdef size_t i
    for i in range(order.size()):
        index = order[0][i]
        if refusal(index, call)[0] == 0:
            if may_wait or waits_anyway(call) or not (<Backend>backend_at(index)).waits(call):
                return index
            waiting = index
    return refuse_all(call) if waiting == BY_DEFAULT else waiting


cdef class Stepwise(Backend):
    """Gives each factorization within a large call the route that it would take by itself.

    The other steps go to the back end `home`.
    """

    cdef int home

    def __init__(self, home):
        super().__init__(ROUTINES)
        self.home = backend_index(home)

    cdef PyObject* backend_for(self, const Call* step) except NULL nogil:
        return backend_at(choose(step, BY_DEFAULT, False) if is_factorization(step) else self.home)

    cdef bint routes_each_step(self) noexcept nogil:
        return True

    cdef bint needs_staging(self) noexcept nogil:
        return self.home != NATIVE

    cdef const char* limit(self, const Call* call) except NULL nogil:
        if call.device < 0 and is_factorization(call) and refusal(SIMD, call)[0] == 0:
            return ""
        return (<Backend>backend_at(self.home)).refusal(call)

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        return (<Backend>self.backend_for(call)).scratch(call)

    cdef int rehearse(self, const Call* call) except -1 nogil:
        return (<Backend>self.backend_for(call)).rehearse(call)

    cdef int run(self, const Call* call) except -1 nogil:
        return (<Backend>self.backend_for(call)).run(call)


cdef Backend on_gpu = Stepwise("native"), on_host = Stepwise("lapack")


cdef bint goes_stepwise(const Call* call, int chosen) noexcept nogil:
    """Whether some of the call's steps may be faster elsewhere than on the chosen back end."""
    if call.device < 0:
        return call.routine == kLstsq and chosen != SIMD
    if size_of(call) <= FIXED_ROUTE_SIZE or call.routine == kProduct:
        return False
    if not is_factorization(call):
        if family_of(call) == kConditionFamily:
            return chosen == NATIVE
        return chosen == NATIVE and not call.flags & kHermitian
    return chosen != NATIVE and solves(call) and not call.flags & kFactored and not is_qr(call)


cdef PyObject* route(const Call* call, int forced, bint may_wait) except NULL nogil:
    """Return the `Backend` to run the call with."""
    cdef int chosen = choose(call, forced, may_wait)
    if forced == BY_DEFAULT and goes_stepwise(call, chosen):
        return <PyObject*>on_host if call.device < 0 else <PyObject*>on_gpu
    return backend_at(chosen)


cdef tuple explain(const Call* call, int forced, bint may_wait):
    """Return the name of the back end that takes the call, and the reason."""
    cdef int index, chosen = choose(call, forced, may_wait)
    if forced != BY_DEFAULT:
        return NAMES[chosen], "It was asked for."
    cdef Order order = order_for(call)[0]
    reasons = [describe(call)]
    for index in order:
        if index == chosen:
            break
        waits = f"{NAMES[index]}: it waits for the GPU, which an unchecked call avoids."
        reasons.append(describe_refusal(index, call) if refusal(index, call)[0] else waits)
    if goes_stepwise(call, chosen):
        reasons.append("Each factorization and solve within it takes its own route.")
    return NAMES[chosen], " ".join(reasons)
