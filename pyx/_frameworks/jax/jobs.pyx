"""What the handler can run. XLA's programs hold only a job's name."""

from libcpp.mutex cimport mutex
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from batchla._core.array cimport MAX_DIMS
from batchla._core.call cimport int64, kInfo
from batchla._dispatch.batch cimport Batch, each_part, fold, start_batch
from batchla._frontend.binder cimport Binding, bind_inputs, bind_output, broadcast_with
from batchla._frontend.execution cimport execute
from batchla._frontend.signature cimport Operation
from batchla._fuse.call cimport Launch, launch_part, place_as_matrices
from batchla._runtime.driver cimport enter, leave
from batchla._runtime.launch cimport load_source

import hashlib

from batchla._core.table import ARRAY_SLOTS
from batchla._frontend.signature import OPERATIONS

cdef unordered_map[string, PyObject*] by_name
cdef dict kept = {}
cdef mutex lock


cdef class Job:
    """`arrays` are the inputs and then the outputs, of which info is the last or is left out."""

    cdef int run(
        self, const Array* arrays, int count, const double* numbers, const Options* options
    ) except -1 nogil:
        with gil:
            raise NotImplementedError


cdef int refuse() except -1 with gil:
    raise ValueError("These arrays do not fit the call. Another version may have compiled it.")


cdef class OperationJob(Job):
    """Its numbers are the cutoff and the absolute tolerance."""

    cdef Operation operation

    def __init__(self, operation):
        self.operation = operation

    cdef int run(
        self, const Array* arrays, int count, const double* numbers, const Options* options
    ) except -1 nogil:
        cdef Binding binding
        cdef Options own = options[0]
        cdef int i
        signature = &self.operation.signature
        if not 0 <= signature.count - count <= 1 or not bind_inputs(&binding, signature, arrays):
            return refuse()
        for i in range(signature.inputs, count):
            if not bind_output(&binding, i, &arrays[i]):
                return refuse()
        own.cutoff, own.parameter = numbers[0], numbers[1]
        return execute(&binding, arrays, count, &own)


cdef class KernelJob(Job):
    """A fused kernel. `ranks` counts the core dimensions of each of its arrays."""

    cdef str source
    cdef Launch launch
    cdef vector[int] slots, ranks
    cdef unordered_map[int, void*] functions  # By device.

    def __init__(self, kernel, ranks):
        self.source = kernel.source
        self.launch = Launch(NULL, kernel.threads, kernel.items, kernel.shared_bytes, NULL)
        self.slots, self.ranks = [*ARRAY_SLOTS[:len(ranks)], kInfo], [*ranks, 0]

    cdef void* load(self, int device) except NULL with gil:
        return load_source("fused", self.source, device)

    cdef void* function_on(self, int device) except NULL nogil:
        lock.lock()
        cdef void* function = self.functions[device]
        lock.unlock()
        if function == NULL:
            function = self.load(device)
            lock.lock()
            self.functions[device] = function
            lock.unlock()
        return function

    cdef int run(
        self, const Array* arrays, int count, const double* numbers, const Options* options
    ) except -1 nogil:
        cdef Batch batch
        cdef Launch launch = self.launch
        cdef int64 shape[MAX_DIMS]
        cdef int ndim = 0, i
        if not 0 <= <int>self.ranks.size() - count <= 1:
            return refuse()
        for i in range(count):
            own = arrays[i].ndim - self.ranks[i]
            if own < 0 or not broadcast_with(shape, &ndim, arrays[i].extent, own, True):
                return refuse()
        start_batch(&batch, shape, ndim)
        for i in range(count):
            place_as_matrices(&batch, self.slots[i], arrays[i], self.ranks[i])
        fold(&batch)
        batch.call.device, batch.call.stream = options.device, options.stream
        enter(options.device)
        try:
            launch.function, launch.numbers = self.function_on(options.device), numbers
            return each_part(&batch, &batch.call, launch_part, &launch)
        finally:
            leave(options.device)


cdef str register(str name, Job job):
    cdef string key = name.encode()
    if kept.setdefault(name, job) is job:
        lock.lock()
        by_name[key] = <PyObject*>job
        lock.unlock()
    return name


def register_kernel(kernel, ranks):
    """Return the job's name, which is the same in every process."""
    digest = hashlib.sha256(f"{kernel} {ranks}".encode()).hexdigest()
    return register(f"fused {digest}", KernelJob(kernel, ranks))


cdef int refuse_name() except -1 with gil:
    raise ValueError(
        "The program holds a call that this process does not know. One with a fused function or a "
        "derivative must be traced in the process that runs it."
    )


cdef PyObject* job_named(const string& name) except NULL nogil:
    lock.lock()
    cdef PyObject* job = by_name[name]
    lock.unlock()
    if job == NULL:
        refuse_name()
    return job


for _key, _operation in OPERATIONS.items():
    register(_key, OperationJob(_operation))
