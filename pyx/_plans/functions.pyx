"""The steps of the routines that are made from an eigendecomposition, where no kernel has them."""

from batchla._core.call cimport (
    Operand, adjoint, kA, kB, kCholeskyFactor, kComplex64, kConjugate, kEigh, kExponential,
    kHermitian, kInfo, kLogarithmic, kPrepared, kPrior, kSkew, kSkewSolve, kTriangularSolve, kUpper,
    kValues, kVectors, kWeigh, kX, set_routine, steps_of, transposed,
)
from batchla._plans cimport passes
from batchla._plans.decompositions cimport plan_eigh
from batchla._plans.product cimport add_best_product
from batchla._plans.recipe cimport (
    accepts, add, add_report, bare, by_columns, by_rows, codes, for_pass, reals,
)


cdef bint is_one_step(Recipe* recipe, const Call* call) except -1 nogil:
    """Add the call as it is, if its matrices are empty or the back end takes it."""
    if steps_of(call) == 0:
        add_report(recipe, call, passes.absent())
    elif accepts(recipe, call):
        add(recipe, call)
    else:
        return False
    return True


cdef int add_mirror(Recipe* recipe, Call step, Operand lower, Operand to) except -1 nogil:
    """The step's flags say whether to conjugate the triangle."""
    step = for_pass(&step, kHermitian | step.flags & kConjugate)
    x = add(recipe, &step, passes.kMirror)
    x[kA], x[kX] = lower, to
    return 0


cdef int add_eigenbasis(Recipe* recipe, Call* call, Operand v, Operand mapped) except -1 nogil:
    """Write the vectors to v, and give the call its kValues, which are checked and then mapped."""
    cdef int n = steps_of(call)
    cdef Call eigh = bare(call, kEigh, kVectors | call.flags & kConjugate)
    cdef Operand* found = eigh.operands
    found[kA], found[kX] = call.operands[kA], v
    found[kValues], found[kInfo] = reals(recipe, call, n), codes(recipe, call)
    plan_eigh(recipe, &eigh)
    call.operands[kValues] = found[kValues]
    x = add(recipe, call, passes.kApplyFunction)
    x[kPrior], x[kX] = found[kInfo], mapped
    return 0


cdef int plan_function(Recipe* recipe, const Call* given) except -1 nogil:
    if is_one_step(recipe, given):
        return 0
    cdef int n = steps_of(given)
    cdef Call call = given[0], plain = for_pass(given, 0)
    cdef Operand mapped = reals(recipe, given, n), scaled = by_columns(recipe, given, n, n)
    cdef Operand v = by_columns(recipe, given, n, n), rough = by_rows(recipe, given, n, n)
    add_eigenbasis(recipe, &call, v, mapped)
    x = add(recipe, &plain, passes.kScaleRows)
    x[kA], x[kValues], x[kX] = transposed(v), mapped, transposed(scaled)
    add_best_product(recipe, given, scaled, adjoint(v), rough)
    return add_mirror(recipe, plain, rough, given.operands[kX])


cdef int plan_derivative(Recipe* recipe, const Call* given) except -1 nogil:
    """The directions are taken to the eigenvectors' basis, weighed there, and taken back."""
    if is_one_step(recipe, given):
        return 0
    cdef int n = steps_of(given), order = 0
    cdef Call call = given[0]
    cdef Operand v = by_columns(recipe, given, n, n)
    cdef Operand* direction = &call.operands[kB]
    call.operands[kPrepared] = reals(recipe, given, n)
    add_eigenbasis(recipe, &call, v, call.operands[kPrepared])
    cdef Call whole = call
    set_routine(&whole, kWeigh, call.flags & (kExponential | kLogarithmic))
    whole.flags |= kSkew if call.routine == kSkewSolve else 0
    whole.operands[kA] = v
    if not direction[1].data and accepts(recipe, &whole):
        add(recipe, &whole)
        return 0
    cdef Operand spare = by_rows(recipe, given, n, n)
    while order < passes.kMostDirections and direction[order].data:
        add_best_product(recipe, given, direction[order], v, spare)
        direction[order] = by_rows(recipe, given, n, n)
        add_best_product(recipe, given, adjoint(v), spare, direction[order])
        order += 1
    add(recipe, &call, passes.kWeighDirection + order - 1)[kX] = spare
    add_best_product(recipe, given, v, spare, direction[0])
    return add_best_product(recipe, given, direction[0], adjoint(v), given.operands[kX])


cdef int add_solve(
    Recipe* recipe, const Call* call, int flags, Operand triangle, Operand x
) except -1 nogil:
    """Overwrite x."""
    cdef Call step = bare(call, kTriangularSolve, flags)
    if call.dtype < kComplex64:
        step.flags &= ~kConjugate
    operands = add(recipe, &step)
    operands[kA], operands[kB], operands[kX] = triangle, x, x
    return 0


cdef int plan_generalized_eigh(Recipe* recipe, const Call* call) except -1 nogil:
    """With B = L L^H, the vectors are L^-H times those of L^-1 A L^-H. A failure travels as NaN."""
    if is_one_step(recipe, call):
        return 0
    cdef int n = steps_of(call)
    cdef Operand lower = by_columns(recipe, call, n, n), c = by_rows(recipe, call, n, n)
    cdef Call factoring = bare(call, kCholeskyFactor, 0)
    cdef Call eigh = bare(call, kEigh, call.flags & kVectors)
    add_mirror(recipe, call[0], call.operands[kB], lower)
    add_mirror(recipe, call[0], call.operands[kA], c)
    factoring.operands[kA] = factoring.operands[kX] = lower
    factoring.operands[kInfo] = codes(recipe, call)
    add(recipe, &factoring)
    add_solve(recipe, call, kConjugate, lower, transposed(c))
    add_solve(recipe, call, 0, lower, c)
    eigh.operands[kA], eigh.operands[kInfo] = c, codes(recipe, call)
    eigh.operands[kValues], eigh.operands[kX] = call.operands[kValues], call.operands[kX]
    plan_eigh(recipe, &eigh)
    if call.flags & kVectors:
        add_solve(recipe, call, kUpper | kConjugate, transposed(lower), call.operands[kX])
    x = add(recipe, call, passes.kReportPencil)
    x[kB], x[kPrior] = factoring.operands[kInfo], eigh.operands[kInfo]
    return 0
