"""The one way into dispatch, for Python, Cython and any other caller. It needs no GIL."""

from libc.string cimport memset

from batchla._core.backend cimport Backend
from batchla._core.call cimport kA, kProduct, kTranspose, kX, transposed
from batchla._dispatch.batch cimport Batch, fold, place, run_batch, start_batch
from batchla._dispatch.chunks cimport Caller
from batchla._dispatch.pool cimport run_on_pool
from batchla._dispatch.precision cimport working_dtype
from batchla._dispatch.registry cimport BY_DEFAULT
from batchla._dispatch.routes cimport explain, route
from batchla._dispatch.threads cimport run_in_slices
from batchla._frontend.binder cimport core_dims


cdef Options default_options() noexcept nogil:
    """On the host, in the calling thread, by the default route."""
    cdef Options options
    memset(&options, 0, sizeof(options))
    options.device, options.backend = -1, BY_DEFAULT
    return options


cdef void describe(
    Batch* batch, const Binding* binding, const Array* arrays, int count, const Options* options
) noexcept nogil:
    cdef int i
    start_batch(batch, binding.batch, binding.ndim)
    for i in range(count):
        place(batch, binding.signature.parameters[i].slot, &arrays[i], core_dims(binding, i))
    fold(batch)
    call = &batch.call
    call.routine, call.flags = binding.signature.routine, binding.signature.flags | options.flags
    if call.routine == kProduct and call.flags & kTranspose:
        x = call.operands
        x[kA], x[kX], call.flags = transposed(x[kA]), transposed(x[kX]), 0
    call.dtype, call.failure_flag = binding.dtype, options.failure_flag
    call.cutoff, call.parameter = options.cutoff, options.parameter
    call.device, call.stream, call.allocator = options.device, options.stream, options.allocator
    call.dtype = working_dtype(call, options.backend != BY_DEFAULT)


cdef int execute(
    const Binding* binding, const Array* arrays, int count, const Options* options
) except -1 nogil:
    """Run a bound operation. On a GPU this only queues the work.

    There is an array for each of the signature's parameters, but `count` may leave out info.
    """
    cdef Batch batch
    describe(&batch, binding, arrays, count, options)
    backend = route(&batch.call, options.backend, options.may_wait)
    if options.device < 0 and options.pool:
        return run_on_pool(&batch, <Backend>backend, options.pool)
    if options.device < 0 and options.max_threads:
        return run_in_slices(&batch, <Backend>backend, options.max_threads)
    cdef Caller caller = Caller(1, False, 0)
    return run_batch(&batch, &batch.call, <Backend>backend, &caller)


cdef tuple explanation(const Binding* binding, const Array* inputs, const Options* options):
    """Return the name of the back end that `execute` would use, and the reason."""
    cdef Batch batch
    describe(&batch, binding, inputs, binding.signature.inputs, options)
    batch.call.operands[kX].cols = 1  # More columns never change a route.
    return explain(&batch.call, options.backend, options.may_wait)
