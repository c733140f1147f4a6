"""A routine as a list of passes and back-end calls, from which its needs and its work follow."""

from libcpp.mutex cimport mutex
from libcpp.unordered_set cimport unordered_set

from batchla._core.call cimport (
    kA, kB, kInfo, kInt32, kPrior, kProduct, kTriangularSolve, kX, packed, real_dtype, set_routine,
    transposed, without_operands,
)
from batchla._plans cimport passes
from batchla._runtime.launch cimport Rehearsal, is_rehearsal, load_together, rehearsal_of
from batchla._runtime.memory cimport give_scratch, take_scratch

cdef unordered_set[size_t] rehearsed  # Hashes of plans with their calls' shapes.
cdef mutex rehearsed_lock


cdef Call bare(const Call* like, int routine, int flags) noexcept nogil:
    """A call of a routine over the same batch, with no operands yet."""
    cdef Call call = without_operands(like)
    set_routine(&call, routine, flags)
    return call


cdef Call for_pass(const Call* like, int flags) noexcept nogil:
    """As `bare`, for a pass, which reads its operands as `flags` alone say."""
    cdef Call call = without_operands(like)
    call.flags = flags
    return call


cdef Operand by_rows(Recipe* recipe, const Call* call, int rows, int cols) noexcept nogil:
    return packed(&recipe.arena, call, rows, cols, call.dtype)


cdef Operand by_columns(Recipe* recipe, const Call* call, int rows, int cols) noexcept nogil:
    return transposed(by_rows(recipe, call, cols, rows))


cdef Operand reals(Recipe* recipe, const Call* call, int count) noexcept nogil:
    return packed(&recipe.arena, call, count, 1, real_dtype(call.dtype))


cdef Operand codes(Recipe* recipe, const Call* call) noexcept nogil:
    return packed(&recipe.arena, call, 1, 1, kInt32)


cdef PyObject* taker_of(const Recipe* recipe, const Call* step) noexcept nogil:
    return recipe.partner if step.routine in (kProduct, kTriangularSolve) else recipe.backend


cdef bint accepts(const Recipe* recipe, const Call* call) except -1 nogil:
    cdef PyObject* taker = taker_of(recipe, call)
    return (<Backend>taker).takes(call)


cdef int finish_step(Recipe* recipe) except -1 nogil:
    cdef const Call* step = &recipe.step
    cdef PyObject* taker = taker_of(recipe, step)
    cdef int64 nbytes
    if recipe.which != BY_BACKEND:
        if recipe.which != NO_STEP and recipe.purpose == RUN:
            passes.apply(step, recipe.which)
    elif recipe.purpose == RUN and is_rehearsal(step):
        (<Backend>taker).rehearse(step)
    elif recipe.purpose == RUN:
        (<Backend>taker).run(step)
    elif recipe.purpose == MEASURE:
        nbytes = (<Backend>taker).scratch(step)
        recipe.backend_bytes = max(recipe.backend_bytes, nbytes)
    elif recipe.purpose == FIND_REFUSAL and recipe.refusal[0] == 0:
        recipe.refusal = (<Backend>taker).refusal(step)
    return 0


cdef Operand* add(Recipe* recipe, const Call* call, int which=BY_BACKEND) except NULL nogil:
    """Add a copy of the call, and return its operands, which are valid until the next is added."""
    finish_step(recipe)
    recipe.step, recipe.which = call[0], which
    return recipe.step.operands


cdef int add_nested(Recipe* recipe, Planner plan, const Call* call) except -1 nogil:
    """Add a planner's steps. They have their scratch memory only while they run."""
    cdef PyObject* backend = recipe.backend
    finish_step(recipe)
    recipe.which = NO_STEP
    if recipe.purpose == RUN:
        run(plan, call, <Backend>backend)
    elif recipe.purpose == MEASURE:
        recipe.backend_bytes = max(recipe.backend_bytes, scratch(plan, call, <Backend>backend))
    elif recipe.purpose == FIND_REFUSAL and recipe.refusal[0] == 0:
        recipe.refusal = refusal(plan, call, <Backend>backend)
    return 0


cdef int add_report(Recipe* recipe, const Call* call, Operand info) except -1 nogil:
    if call.operands[kInfo].data:
        add(recipe, call, passes.kReport)[kPrior] = info
    return 0


cdef int add_product(
    Recipe* recipe, const Call* call, Operand a, Operand b, Operand to
) except -1 nogil:
    x = add(recipe, call, passes.kMultiply)
    x[kA], x[kB], x[kX] = a, b, to
    return 0


cdef int follow(
    Recipe* recipe, Planner plan, const Call* call, Backend backend, Purpose purpose, char* memory
) except -1 nogil:
    recipe.arena = Arena(memory, 0)
    if memory == NULL:
        # Any address that is not null marks the scratch operands as given.
        recipe.arena.start = <char*>recipe
    recipe.backend, recipe.purpose, recipe.which = <PyObject*>backend, purpose, NO_STEP
    recipe.partner = recipe.backend if call.routine == kProduct else backend.partner()
    recipe.refusal = ""
    recipe.backend_bytes = 0
    plan(recipe, call)
    return finish_step(recipe)


cdef const char* refusal(Planner plan, const Call* call, Backend backend) except NULL nogil:
    cdef Recipe recipe
    follow(&recipe, plan, call, backend, FIND_REFUSAL, NULL)
    return recipe.refusal


cdef int64 scratch(Planner plan, const Call* call, Backend backend) except -1 nogil:
    cdef Recipe recipe
    follow(&recipe, plan, call, backend, MEASURE, NULL)
    return recipe.arena.used + recipe.backend_bytes


cdef int load_kernels(Planner plan, const Call* call, Backend backend) except -1 nogil:
    """The first time for each shape, find the kernels that the steps need, to compile at once."""
    cdef Operand a = call.operands[kA]
    cdef int[7] fields = [
        call.device, call.routine, call.flags, call.dtype, a.rows, a.cols, call.operands[kX].cols
    ]
    cdef size_t key = <size_t>plan
    for field in fields:
        key = key * 1_000_003 + field
    rehearsed_lock.lock()
    cdef bint is_new = rehearsed.insert(key).second
    rehearsed_lock.unlock()
    if not is_new:
        return 0
    cdef Rehearsal rehearsal
    cdef Call copy = rehearsal_of(call, &rehearsal)
    run(plan, &copy, backend)
    return load_together(&rehearsal, call.device) if rehearsal.kernels.size() > 1 else 0


cdef int run(Planner plan, const Call* call, Backend backend) except -1 nogil:
    cdef Recipe recipe
    cdef char* memory = NULL
    if call.device >= 0 and not is_rehearsal(call):
        load_kernels(plan, call, backend)
    follow(&recipe, plan, call, backend, LAY_OUT, NULL)
    if recipe.arena.used:
        memory = take_scratch(call, recipe.arena.used)
    try:
        return follow(&recipe, plan, call, backend, RUN, memory)
    finally:
        if memory:
            give_scratch(call, memory)
