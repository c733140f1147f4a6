"""A routine as a list of passes and back-end calls, from which its needs and its work follow."""

from batchla._plans cimport passes
from batchla._runtime.memory cimport give_scratch, take_scratch
from batchla._core.call cimport (
    kA, kB, kInfo, kInt32, kPrior, kX, packed, real_dtype, transposed, without_operands,
)


cdef Call bare(const Call* like, int routine, int flags) noexcept nogil:
    cdef Call call = without_operands(like)
    call.routine, call.flags = routine, flags
    return call


cdef Operand by_rows(Recipe* recipe, const Call* call, int rows, int cols) noexcept nogil:
    return packed(&recipe.arena, call, rows, cols, call.dtype)


cdef Operand by_columns(Recipe* recipe, const Call* call, int rows, int cols) noexcept nogil:
    return transposed(by_rows(recipe, call, cols, rows))


cdef Operand reals(Recipe* recipe, const Call* call, int count) noexcept nogil:
    return packed(&recipe.arena, call, count, 1, real_dtype(call.dtype))


cdef Operand codes(Recipe* recipe, const Call* call) noexcept nogil:
    return packed(&recipe.arena, call, 1, 1, kInt32)


cdef bint accepts(const Recipe* recipe, const Call* call) except -1 nogil:
    return (<Backend>recipe.backend).refusal(call)[0] == 0


cdef Operand* add(Recipe* recipe, const Call* call, int which=BY_BACKEND) noexcept nogil:
    """Append a copy of the call, and return its operands."""
    cdef Step* step = &recipe.steps[recipe.count]
    recipe.count += 1
    step.call, step.which = call[0], which
    return step.call.operands


cdef void add_report(Recipe* recipe, const Call* call, Operand info) noexcept nogil:
    if call.operands[kInfo].data:
        add(recipe, call, passes.kReport)[kPrior] = info


cdef void add_product(
    Recipe* recipe, const Call* call, Operand a, Operand b, Operand to
) noexcept nogil:
    x = add(recipe, call, passes.kMultiply)
    x[kA], x[kB], x[kX] = a, b, to


cdef int make(
    Recipe* recipe, Planner plan, const Call* call, Backend backend, char* memory
) except -1 nogil:
    recipe.arena = Arena(memory, 0)
    if memory == NULL:
        # Any address that is not null marks the scratch operands as given.
        recipe.arena.start = <char*>recipe
    recipe.backend, recipe.count = <PyObject*>backend, 0
    return plan(recipe, call)


cdef const char* refusal(Planner plan, const Call* call, Backend backend) except NULL nogil:
    cdef Recipe recipe
    cdef const char* reason = ""
    make(&recipe, plan, call, backend, NULL)
    for i in range(recipe.count):
        if reason[0] == 0 and recipe.steps[i].which == BY_BACKEND:
            reason = backend.refusal(&recipe.steps[i].call)
    return reason


cdef int64 scratch(Planner plan, const Call* call, Backend backend) except -1 nogil:
    cdef Recipe recipe
    cdef int64 most = 0
    make(&recipe, plan, call, backend, NULL)
    for i in range(recipe.count):
        if recipe.steps[i].which == BY_BACKEND:
            most = max(most, backend.scratch(&recipe.steps[i].call))
    return recipe.arena.used + most


cdef int run(Planner plan, const Call* call, Backend backend) except -1 nogil:
    cdef Recipe recipe
    cdef char* memory = NULL
    make(&recipe, plan, call, backend, NULL)
    try:
        if recipe.arena.used:
            memory = take_scratch(call, recipe.arena.used)
            make(&recipe, plan, call, backend, memory)
        for i in range(recipe.count):
            if recipe.steps[i].which == BY_BACKEND:
                backend.run(&recipe.steps[i].call)
            else:
                passes.apply(&recipe.steps[i].call, recipe.steps[i].which)
    finally:
        if memory:
            give_scratch(call, memory)
    return 0
