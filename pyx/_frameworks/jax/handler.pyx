"""The function that XLA calls, on its own threads. It takes the GIL only to load a kernel or a
library, and to word an error.

A call has three attributes: the name of its `job`, that job's `numbers`, and `options`, which
`options_for` makes.
"""

from cpython.pycapsule cimport PyCapsule_New
from posix.unistd cimport usleep
from libcpp.atomic cimport atomic
from libcpp.string cimport string

from batchla._core.array cimport MAX_DIMS, Array
from batchla._core.call cimport Allocator, int64, itemsize, kSlots
from batchla._dispatch.pool cimport Pool, Task
from batchla._dispatch.registry cimport backend_index
from batchla._frameworks.jax cimport xla
from batchla._frameworks.jax.jobs cimport Job, job_named
from batchla._frameworks.jax.xla cimport Frame, Header
from batchla._frontend.execution cimport Options, default_options
from batchla._runtime.driver cimport device_of
from batchla._runtime.launch cimport LOAD_ONLY

import atexit

from batchla._core.table import DTYPES


cdef extern from "Python.h" nogil:
    void* thread_state "PyGILState_GetThisThreadState"()
    void* new_thread_state "PyThreadState_New"(PyInterpreterState* interpreter)
    PyInterpreterState* PyInterpreterState_Main()

    ctypedef struct PyInterpreterState:
        pass

cdef enum:
    ON_GPU, FLAGS, BACKEND, LAYOUTS  # Places in `options`.
    SCRATCH_ALIGNMENT = 16  # XLA refuses to promise more, though its allocators give 256.

cdef int[<int>xla.kDtypeCodes] dtypes = [
    DTYPES.get(xla.dtype_name(code).decode(), -1) for code in range(<int>xla.kDtypeCodes)
]
cdef atomic[int] running, is_exiting


def options_for(bint on_gpu, int flags, backend, layouts):
    """Each input has a pair: whether to transpose it, and the axes along which it repeats."""
    codes = [turned + sum([2 << axis for axis in axes]) for turned, axes in layouts]
    return [int(on_gpu), flags, backend_index(backend), *codes]


cdef int refuse() except -1 with gil:
    raise ValueError("This call was not made by batchla, or was made by another version.")


cdef const void* attribute(const Frame* frame, const char* name, int kind) except NULL nogil:
    given = &frame.attributes
    for i in range(given.count):
        if given.types[i] == kind and string(given.names[i].start, given.names[i].length) == name:
            return given.values[i]
    refuse()


cdef struct Dimensions:
    int64 extent[MAX_DIMS]
    int64 stride[MAX_DIMS]


cdef int describe(
    Array* array, Dimensions* own, const xla.Buffer* buffer, int64 layout
) except -1 nogil:
    cdef int ndim = buffer.ndim, axis, to
    if ndim > MAX_DIMS or buffer.dtype >= xla.kDtypeCodes or dtypes[buffer.dtype] < 0:
        return refuse()
    array.data, array.extent, array.stride = buffer.data, &own.extent[0], &own.stride[0]
    array.ndim, array.dtype, array.layout_flags = ndim, dtypes[buffer.dtype], 0
    cdef int64 step = itemsize(array.dtype)
    for axis in reversed(range(ndim)):
        to = 2 * ndim - 3 - axis if layout & 1 and axis >= ndim - 2 >= 0 else axis
        own.extent[to] = 1 if layout >> 1 >> axis & 1 else buffer.extents[axis]
        own.stride[to] = step if own.extent[to] > 1 else 0
        step *= buffer.extents[axis]
    return 0


cdef bint is_empty(const Array* array) noexcept nogil:
    for axis in range(array.ndim):
        if array.extent[axis] == 0:
            return True
    return False


cdef bint failed(const Frame* frame, void* error) noexcept nogil:
    cdef xla.OldError old = xla.OldError(Header(sizeof(old), NULL), error)
    if error:
        frame.api.destroy_error(&old)
    return error != NULL


cdef char* take(void* context, int64 nbytes, int device, void* stream) noexcept nogil:
    cdef const Frame* frame = <Frame*>context
    cdef xla.Allocation wanted = xla.Allocation(
        Header(sizeof(wanted), NULL), frame.context, nbytes, SCRATCH_ALIGNMENT, <char*>NULL
    )
    return <char*>NULL if failed(frame, frame.api.allocate(&wanted)) else wanted.data


cdef void give(void* context, char* memory, int device, void* stream) noexcept nogil:
    """XLA reuses memory in the order of its stream, and goes by the address alone."""
    cdef const Frame* frame = <Frame*>context
    cdef xla.Release done = xla.Release(Header(sizeof(done), NULL), frame.context, 0, memory)
    failed(frame, frame.api.release(&done))


cdef char* take_nothing(void* context, int64 nbytes, int device, void* stream) noexcept nogil:
    """A graph would go on using scratch that was given back."""
    return NULL


cdef int count_threads(void* context) noexcept nogil:
    cdef const Frame* frame = <Frame*>context
    cdef int64 count = 0
    cdef xla.ThreadsQuery query = xla.ThreadsQuery(
        Header(sizeof(query), NULL), frame.context, &count
    )
    return 0 if failed(frame, frame.api.count_threads(&query)) else count


cdef bint schedule(void* context, Task task, void* data) noexcept nogil:
    cdef const Frame* frame = <Frame*>context
    cdef xla.Errand errand = xla.Errand(Header(sizeof(errand), NULL), frame.context, task, data)
    return not failed(frame, frame.api.schedule(&errand))


cdef void* stream_of(const Frame* frame) except? NULL nogil:
    cdef xla.StreamQuery query = xla.StreamQuery(Header(sizeof(query), NULL), frame.context, NULL)
    if frame.stage == xla.kInitialize:
        return <void*>LOAD_ONLY
    if failed(frame, frame.api.get_stream(&query)):
        refuse()
    return query.stream


cdef int serve(const Frame* frame, bint is_recordable) except -1 nogil:
    cdef Array arrays[kSlots]
    cdef Dimensions dimensions[kSlots]
    cdef const xla.Text* name = <xla.Text*>attribute(frame, "job", xla.kString)
    cdef const xla.Vector* numbers = <xla.Vector*>attribute(frame, "numbers", xla.kArray)
    cdef const xla.Vector* listed = <xla.Vector*>attribute(frame, "options", xla.kArray)
    cdef const int64* given = <int64*>listed.data
    cdef int inputs = frame.arguments.count, count = inputs + frame.results.count, i
    cdef char* written = NULL
    if count > kSlots or <int>listed.length != LAYOUTS + inputs:
        return refuse()
    for i in range(inputs):
        describe(&arrays[i], &dimensions[i], frame.arguments.items[i], given[LAYOUTS + i])
    for i in range(inputs, count):
        describe(&arrays[i], &dimensions[i], frame.results.items[i - inputs], 0)
        written = written if is_empty(&arrays[i]) else arrays[i].data
    if written == NULL:
        return 0

    cdef Options options = default_options()
    cdef Allocator allocator = Allocator(take, give, <void*>frame)
    if is_recordable:
        allocator.take = take_nothing
    cdef Pool pool = Pool(count_threads, schedule, <void*>frame)
    options.pool = &pool
    options.flags, options.backend = given[<int>FLAGS], given[<int>BACKEND]
    if given[<int>ON_GPU]:
        # XLA's own numbers for devices need not be the driver's.
        options.device, options.stream = device_of(<size_t>written), stream_of(frame)
        options.allocator = &allocator
        if options.device < 0:
            return refuse()
    job = job_named(string(name.start, name.length))
    return (<Job>job).run(arrays, count, <double*>numbers.data, &options)


cdef int raise_again() except -1:
    return -1


cdef void* new_error(const Frame* frame, const char* message, int code) noexcept nogil:
    cdef xla.NewError wanted = xla.NewError(Header(sizeof(wanted), NULL), message, code)
    return frame.api.create_error(&wanted)


cdef void* error_for(const Frame* frame) noexcept with gil:
    """Turn this thread's exception into one of XLA's."""
    try:
        raise_again()
    except BaseException as error:
        message = f"batchla: {str(error) or type(error).__name__}".encode()
        if isinstance(error, MemoryError):
            return new_error(frame, message, xla.kExhausted)
        code = xla.kInvalid if isinstance(error, ValueError) else xla.kInternal
        return new_error(frame, message, code)


ctypedef int (*Unchecked)(const Frame*, bint) noexcept nogil


cdef void* handle(const Frame* frame, bint is_recordable) noexcept nogil:
    if frame.header.extension and frame.header.extension.type == xla.kMetadata:
        metadata = (<xla.MetadataQuery*>frame.header.extension).metadata
        metadata.version.header = Header(sizeof(xla.Version), NULL)
        metadata.version.major_version = xla.kMajorVersion
        metadata.version.minor_version = xla.kMinorVersion
        metadata.traits = xla.kRecordable if is_recordable else 0
        return NULL
    cdef void* error = NULL
    running.fetch_add(1)
    if is_exiting.load():
        error = new_error(frame, "batchla: The interpreter has ended.", xla.kInternal)
    else:
        # A thread with no state of its own would lose its exception on giving the GIL back.
        if thread_state() == NULL:
            new_thread_state(PyInterpreterState_Main())
        if (<Unchecked>serve)(frame, is_recordable) < 0:
            error = error_for(frame)
    running.fetch_sub(1)
    return error


cdef void* handle_plain(const Frame* frame) noexcept nogil:
    return handle(frame, False)


cdef void* handle_recordable(const Frame* frame) noexcept nogil:
    return handle(frame, True)


cdef class Ending:
    """XLA may still be running a program while the interpreter frees its modules.

    `atexit` drops this after it has run every function, any of which may still want results.
    """

    def __call__(self):
        pass

    def __dealloc__(self):
        is_exiting.store(True)
        with nogil:
            while running.load():
                usleep(1000)


atexit.register(Ending())

# XLA may record the second's launches in a graph. Its initial stage only loads the kernels.
PLAIN = PyCapsule_New(<void*>handle_plain, NULL, NULL)
RECORDABLE = PyCapsule_New(<void*>handle_recordable, NULL, NULL)
