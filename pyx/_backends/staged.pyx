"""What the back ends with LAPACK's conventions share: the copies in and out, and failures.

`info` comes from the staged matrices, never from the vendor, so it means the same on every route.
"""

from batchla cimport _passes as passes
from batchla._cuda.memory cimport give_scratch, take_scratch
from batchla._record cimport (
    Arena, distinct, kA, kB, kConjugate, kFactored, kInfo, kInt32, kInv, kLu, kNoPivoting,
    kPivots, kPrior, kSolve, kTranspose, kX, packed, reserve, solves, steps_of, transposed,
    varies, without_operands,
)


# The job's memory, as the passes see it over the caller's batch dimensions.
cdef struct Staging:
    Call own  # The call without repeats of a matrix.
    Operand a, b, pivots, info, vendor_info
    Job job


cdef Operand flat(Operand x) noexcept nogil:
    x.batch_stride[0] = x.cols * x.col_stride
    return x


cdef int lay_out(Staged backend, const Call* call, Arena* arena, Staging* s) except -1 nogil:
    cdef const Operand* a = &call.operands[kA]
    s.own = distinct(call)
    s.a = transposed(packed(arena, &s.own, a.cols, a.rows, call.dtype))
    s.pivots = packed(arena, &s.own, steps_of(call), 1, kInt32)
    s.info = packed(arena, &s.own, 1, 1, kInt32)
    s.vendor_info = packed(arena, &s.own, 1, 1, kInt32)

    # Right-hand sides that share a matrix lie side by side, as more columns of one system.
    cdef int cols = call.operands[kX].cols if solves(call) else 0
    cdef int repeats = call.count // s.own.count if call.routine == kSolve else 1
    s.b = transposed(packed(arena, &s.own, cols * repeats, a.rows, call.dtype))
    s.job.b = flat(s.b)
    s.b.cols = cols
    cdef int64 stride = cols * s.b.col_stride
    cdef int dim
    for dim in reversed(range(call.ndim if repeats > 1 else 0)):
        if not varies(call, dim):
            s.b.batch_stride[dim] = stride
            stride *= call.extent[dim]

    s.job.call = without_operands(&s.own)
    s.job.call.ndim, s.job.call.extent[0] = 1, s.own.count
    s.job.a, s.job.pivots = flat(s.a), <int*>s.pivots.data
    s.job.info = <int*>s.vendor_info.data
    s.job.workspace = reserve(arena, backend.workspace(&s.own))
    return 0


cdef int get_factors(Staged backend, Staging* s) except -1 nogil:
    cdef const Call* own = &s.own
    passes.report(own, own.operands[kPrior], s.info, NULL)
    if own.operands[kPrior].data == NULL:
        passes.scan(own, own.operands[kA], s.info)
    if own.flags & kFactored:
        passes.pivots_in(own, s.pivots, s.info)
    passes.stage(own, own.operands[kA], s.a, s.info)
    if not own.flags & kFactored:
        backend.getrf(&s.job, not own.flags & kNoPivoting)
        if backend.spoils_factors(own):
            passes.refactor(own, s.a, s.pivots, s.vendor_info)
    return passes.diagnose(own, s.a, s.info)


cdef int use_factors(Staged backend, const Call* call, Staging* s) except -1 nogil:
    cdef Call step
    if call.routine == kLu:
        passes.unstage(call, s.a, call.operands[kX], s.info)
        passes.pivots_out(call, s.pivots, call.operands[kPivots])
    elif call.routine == kSolve:
        passes.stage(call, call.operands[kB], s.b, passes.absent())
        if s.b.cols:
            backend.getrs(
                &s.job, 2 if call.flags & kConjugate else 1 if call.flags & kTranspose else 0
            )
        passes.unstage(call, s.b, call.operands[kX], s.info)
    elif call.routine == kInv:
        backend.getri(&s.job)
        passes.unstage(call, s.b, call.operands[kX], s.info)
    else:
        passes.pivots_out(&s.own, s.pivots, s.pivots)
        step = call[0]
        step.operands[kA], step.operands[kPivots], step.operands[kPrior] = s.a, s.pivots, s.info
        passes.read_off(&step)
    return passes.report(call, s.info, call.operands[kInfo], call.alarm)


cdef class Staged(Backend):
    """A back end that has only to supply LAPACK's routines for a `Job`."""

    cdef int64 scratch(self, const Call* call) except -1 nogil:
        cdef Arena arena = Arena(NULL, 0)
        cdef Staging staging
        lay_out(self, call, &arena, &staging)
        return arena.used

    cdef int run(self, const Call* call) except -1 nogil:
        cdef Arena arena = Arena(take_scratch(call, self.scratch(call)), 0)
        cdef Staging staging
        staging.job.handle = NULL
        try:
            lay_out(self, call, &arena, &staging)
            self.begin(&staging.job)
            get_factors(self, &staging)
            use_factors(self, call, &staging)
        finally:
            if staging.job.handle:
                self.end(&staging.job)
            give_scratch(call, arena.start)
        return 0

    cdef int64 workspace(self, const Call* call) except -1 nogil:
        """Return the bytes that the job's `workspace` needs."""
        return 0

    cdef int begin(self, Job* job) except -1 nogil:
        """Set the job's `handle`, if the vendor has such a thing."""
        return 0

    cdef void end(self, Job* job) noexcept nogil:
        """Give the handle back."""

    cdef int getrf(self, Job* job, bint pivoting) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef bint spoils_factors(self, const Call* call) noexcept nogil:
        """Whether `getrf` can go wrong in a way that matters to the call, and `refactor` mends."""
        return False

    cdef int getrs(self, Job* job, int trans) except -1 nogil:
        """Overwrite `b` with the solutions. `trans` is 0, 1 or 2, for N, T or C."""
        with gil:
            raise NotImplementedError

    cdef int getri(self, Job* job) except -1 nogil:
        """Fill `b` with the inverses."""
        passes.stage(&job.call, passes.absent(), job.b, passes.absent())
        return self.getrs(job, 0)
