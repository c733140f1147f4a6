"""The steps of a matrix product: the copies that a back end needs around its own."""

from libc.limits cimport INT_MAX

from batchla._core.backend cimport Backend
from batchla._core.call cimport (
    int64, itemsize, kA, kB, kComplex64, kInfo, kProduct, kX, narrow, needs_no_backend, transposed,
)
from batchla._plans cimport passes
from batchla._plans.recipe cimport accepts, add, add_product, add_report, bare, by_rows, for_pass


cdef int64 flat_stride(const Call* call, Operand x) noexcept nogil:
    """Return the step from each matrix to the next, or a negative number if it varies."""
    cdef int64 stride = 0, count = 1
    cdef int dim
    for dim in reversed(range(call.ndim)):
        if count == 1:
            stride = x.batch_stride[dim] if call.extent[dim] > 1 else 0
        elif call.extent[dim] > 1 and x.batch_stride[dim] != stride * count:
            return -1
        count *= call.extent[dim]
    return stride


cdef bint takes_rows(Operand* x) noexcept nogil:
    """Whether BLAS can take it as row-major. If so, its extents of 1 get the strides for that."""
    cdef int64 item = itemsize(x.dtype), lead = x.row_stride if x.rows > 1 else x.cols * item
    if x.cols > 1 and x.col_stride != item or lead % item or not x.cols <= lead // item <= INT_MAX:
        return False
    x.row_stride, x.col_stride = lead, item
    return True


cdef bint takes_input(Operand* x) noexcept nogil:
    """BLAS conjugates only what it transposes, which is a column-major matrix here."""
    cdef Operand turned = transposed(x[0])
    if not x.layout_flags and takes_rows(x):
        return True
    if not takes_rows(&turned):
        return False
    x[0] = transposed(turned)
    return True


cdef int add_copy(Recipe* recipe, const Call* call, Operand source, Operand to) except -1 nogil:
    cdef Call step = for_pass(call, 0)
    x = add(recipe, &step, passes.kConvert)
    x[kA], x[kX] = source, to
    return 0


cdef int add_staging(Recipe* recipe, Call call, Operand* x) except -1 nogil:
    cdef int64 stride = flat_stride(&call, x[0])
    cdef Operand source = x[0]
    cdef int dim
    if stride >= 0 and stride % itemsize(x.dtype) == 0 and takes_input(x):
        return 0
    for dim in range(call.ndim if stride == 0 else 0):
        narrow(&call, dim, 0, 1)
    x[0] = by_rows(recipe, &call, x.rows, x.cols)
    return add_copy(recipe, &call, source, x[0])


cdef int plan_product(Recipe* recipe, const Call* call) except -1 nogil:
    """BLAS gets a flat batch, in a form that it takes. No back end writes over an operand."""
    if needs_no_backend(call):
        add(recipe, call, passes.kMultiply)  # It has no elements, or only empty sums.
        return add_report(recipe, call, passes.absent())
    cdef Call step = call[0]
    cdef Operand* x = step.operands
    cdef bint for_blas = (<Backend>recipe.backend).needs_staging()
    cdef bint direct = x[kX].data != x[kA].data and x[kX].data != x[kB].data
    cdef int64 stride = flat_stride(call, x[kX])
    if for_blas and direct:
        direct = stride >= 0 and stride % itemsize(call.dtype) == 0 and takes_rows(&x[kX])
    if not direct:
        x[kX] = by_rows(recipe, call, x[kA].rows, x[kB].cols)
    cdef Operand result = x[kX]
    cdef int[3] slots = [kA, kB, kX]
    if for_blas:
        add_staging(recipe, call[0], &x[kA])
        add_staging(recipe, call[0], &x[kB])
        for slot in slots:
            x[slot].batch_stride[0] = flat_stride(call, x[slot])
        step.ndim, step.extent[0], x[kInfo] = 1, call.count, passes.absent()
        add_report(recipe, call, passes.absent())
    add(recipe, &step)
    return 0 if direct else add_copy(recipe, call, result, call.operands[kX])


cdef int add_best_product(
    Recipe* recipe, const Call* call, Operand a, Operand b, Operand to
) except -1 nogil:
    """As `add_product`, but by the back end if it takes the product."""
    cdef Call step = bare(call, kProduct, 0)
    if call.dtype < kComplex64:
        a.layout_flags = b.layout_flags = 0
    step.operands[kA], step.operands[kB], step.operands[kX] = a, b, to
    if accepts(recipe, &step):
        return plan_product(recipe, &step)
    return add_product(recipe, call, a, b, to)
