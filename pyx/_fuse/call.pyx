"""One call of a fused function: its arguments, its outputs, and the launch of its kernel."""

from libcpp.vector cimport vector

from batchla._core.array cimport MAX_DIMS, Array
from batchla._core.call cimport Call, ceil_div, int64, itemsize, kInfo, kInt32, kSlots
from batchla._dispatch.batch cimport Batch, each_part, fold, place, start_batch
from batchla._frontend.arrays cimport Arrays
from batchla._frontend.binder cimport broadcast_with
from batchla._frontend.view cimport View, as_tuple, dtype_code
from batchla._fuse.trees cimport (
    ARRAY, NUMBER, STATIC, UNKNOWN, Kind, children_of, collect_arrays, kind_of,
)
from batchla._runtime.driver cimport device_at, enter, leave
from batchla._runtime.launch cimport Dim, launch_function, load_source

import contextlib
import importlib

from batchla._core.table import ARRAY_SLOTS, DTYPE_NAMES, DTYPES
from batchla._frontend.libraries import library_of
from batchla._frontend.library import Handover
from batchla._ops.stored import CORE_DIMS, Stored
from batchla._runtime.memory import copy_and_wait

cdef vector[int] slots = ARRAY_SLOTS


cdef class LoadedKernel:
    cdef Launch launch


cdef class Plan:
    """The arrays that a program reads and writes, and its kernel for each way that they lie.

    `write_kernel` takes, for each of those arrays, its layout flags and whether items share it.
    """

    cdef vector[int] inputs  # Places among the array arguments.
    cdef list outputs  # For each: its sources, its core shape and its dtype.
    cdef object write_kernel
    cdef dict kernels

    def __init__(self, inputs, outputs, write_kernel):
        self.inputs = inputs
        self.outputs = [(sorted(x.sources), x.shape, DTYPES[x.dtype]) for x in outputs]
        self.write_kernel, self.kernels = write_kernel, {}

    cdef Launch launch_for(self, bytes travels, int device) except *:
        cdef LoadedKernel loaded = self.kernels.get(travels)
        if loaded is None:
            kernel = self.write_kernel([(each >> 1, each & 1) for each in travels])
            loaded = LoadedKernel()
            function = load_source(kernel.entry, kernel.source, device)
            loaded.launch = Launch(
                function, kernel.threads, kernel.items, kernel.shared_bytes, NULL
            )
            self.kernels[travels] = loaded
        return loaded.launch


cdef int launch_part(const Call* call, void* context) except -1 nogil:
    cdef const Launch* launch = <Launch*>context
    cdef Dim grid = Dim(ceil_div(call.count, launch.items), 1, 1)
    return launch_function(
        launch.function, call, launch.numbers, grid, Dim(launch.threads, 1, 1), launch.shared_bytes
    )


cdef bint is_one_matrix(View view, int core_dims) noexcept:
    for axis in range(view.ndim - core_dims):
        if view.stride[axis]:
            return False
    return True


cdef void place_as_matrices(Batch* batch, int slot, Array array, int core_dims) noexcept nogil:
    """Merge all core dimensions but the last, of an array that is contiguous if they are many."""
    cdef int64 extent[MAX_DIMS]
    cdef int64 stride[MAX_DIMS]
    cdef int own = array.ndim - core_dims, axis
    if core_dims > 2:
        for axis in range(own):
            extent[axis], stride[axis] = array.extent[axis], array.stride[axis]
        extent[own], extent[own + 1] = 1, array.extent[array.ndim - 1]
        for axis in range(own, array.ndim - 1):
            extent[own] *= array.extent[axis]
        stride[own + 1] = itemsize(array.dtype)
        stride[own] = extent[own + 1] * stride[own + 1]
        array.extent, array.stride, array.ndim = extent, stride, own + 2
    place(batch, slot, &array, min(core_dims, 2))


cdef class FusedCall(Arrays):
    """`key` tells apart the calls that need different traces. `leader` is the array whose library
    the results belong to. `obstacle` is why this call cannot be a kernel, whatever its program.

    A framework with a `stager` makes arrays of floats. `scalars` has their places among the
    `leaves`, and for each whether it is promoted as a Python number is.
    """

    cdef readonly list leaves, numbers, given
    cdef readonly dict scalars
    cdef readonly tuple key
    cdef readonly object leader, obstacle, stager
    cdef readonly bint is_observed, failed
    cdef readonly str name
    cdef list parts, labels, leaf_views
    cdef vector[int] core_dims  # For each of `views`, or while a framework observes, of `leaves`.
    cdef Plan plan
    cdef int64 batch[MAX_DIMS]
    cdef int ndim
    cdef int64 count

    def __init__(self, str name, tuple labels, tuple args, dict kwargs, stream, tuple ranks=()):
        """`ranks` counts the core dimensions of each of `args`, if they are not all matrices."""
        cdef int i
        self.open(stream)
        self.name, self.leaves, self.numbers, self.given = name, [], [], []
        self.parts, self.labels, self.leaf_views, self.scalars = [], [], [], {}
        for i in range(len(args)):
            label = labels[i] if i < len(labels) else f"{name}: argument {i + 1}"
            self.take(args[i], label, ranks[i] if ranks else 2)
        for keyword, x in kwargs.items():
            self.parts.append(keyword)
            self.take(x, f"{name}: {keyword}", 2)
        if not self.leaves:
            raise TypeError(f"{name} is fused, and so needs an array among its arguments.")
        if not self.is_observed:
            self.leader = self.like
            self.choose_stream(name)
        self.parts.append(getattr(self.leader, "device", None) if self.is_observed else self.device)
        self.parts.append(type(self.leader))
        if self.stager is not None:
            self.parts += self.stager.settings(), *self.scalars.items()
        self.key = tuple(self.parts)

    cdef int take(self, x, str label, int core_dims) except -1:
        cdef Kind kind = kind_of(x)
        if kind == ARRAY:
            return self.take_array(x, label, core_dims)
        if kind == UNKNOWN:
            raise TypeError(
                f"{label} is a {type(x).__name__}. A fused function takes arrays, numbers, strings "
                "and functions, alone or in tuples, lists, dictionaries or dataclasses."
            )
        self.parts.append(type(x))
        if kind == NUMBER:
            self.numbers.append(x)
        elif kind == STATIC:
            self.parts.append(x)
        else:
            for name, child in children_of(x, kind):
                self.parts.append(name)
                self.take(child, label, CORE_DIMS.get(name, 2) if isinstance(x, Stored) else 2)
            self.parts.append(Ellipsis)

    cdef int take_array(self, array, str label, int core_dims) except -1:
        cdef View view
        self.labels.append(label)
        try:
            view = self.take_input(array, label, False)
        except Handover:
            if hasattr(array, "_is_traced_by_batchla"):
                self.leader, self.is_observed = array, True
                self.leaves.append(array)
                return 0
            if not self.is_observed:
                self.leader, self.is_observed = array, True
            if (staging := library_of(array).staging) is not None:
                self.stager = importlib.import_module(staging).stager
                if core_dims == 2 and array.ndim == 0:
                    core_dims, self.scalars[len(self.leaves)] = 0, self.stager.is_weak(array)
            core = [int(extent) for extent in array.shape[max(array.ndim - core_dims, 0):]]
            view = View(None, 0, core, None, dtype_code(array.dtype, label))
        if view.ndim < core_dims:
            raise ValueError(
                f"{label} has shape {view.shape}, but must be a stack of matrices. Pass "
                "x[..., None] for vectors, x[..., None, None] for scalars, or a float."
            )
        self.leaves.append(array)
        self.leaf_views.append(view)
        self.core_dims.push_back(core_dims)
        self.parts.append(view.dtype)
        for axis in range(view.ndim - core_dims, view.ndim):
            self.parts.append(view.extent[axis])

    def cores(self):
        """Return each array argument's core shape and dtype."""
        return [
            (view.shape[len(view.shape) - dims:], view.dtype)
            for view, dims in zip(self.leaf_views, self.core_dims)
        ]

    @property
    def is_on_gpu(self):
        return not self.is_observed and self.device >= 0

    @property
    def shared_limit(self):
        """The bytes that a block may have on the call's GPU."""
        return device_at(self.device).shared_limit

    @property
    def is_placed(self):
        return bool(self.given) or self.asked_stream is not None

    def on_stream(self):
        if self.is_observed or self.asked_stream is None:
            return contextlib.nullcontext()
        return self.library.on_stream(self.device, self.stream)

    cdef str name_of(self, int index):
        return self.labels[index].removeprefix(f"{self.name}: ")

    cdef bint may_replace(self, int output, int index) except -1:
        return index < len(self.leaves)

    cdef int broadcast(self, int64* batch, int* ndim, int source) except -1:
        cdef View view = self.views[source]
        cdef int own = view.ndim - self.core_dims[source]
        if not broadcast_with(batch, ndim, view.extent, own, True):
            raise ValueError(
                f"{self.labels[source]} has shape {view.shape}, whose batch shape "
                f"{view.shape[:own]} does not broadcast with {as_tuple(batch, ndim[0])}."
            )

    cdef tuple shape_of(self, int output):
        """An output has the batch dimensions of only the arguments that it is made from."""
        cdef int64 batch[MAX_DIMS]
        cdef int ndim = 0
        sources, core, _ = <tuple>self.plan.outputs[output]
        for source in <list>sources:
            self.broadcast(batch, &ndim, source)
        return as_tuple(batch, ndim) + core

    cdef bint is_shared_output(self, int index) except -1:
        cdef View view = self.views[index]
        cdef int64 count = 1
        for axis in range(view.ndim - self.core_dims[index]):
            count *= view.extent[axis]
        return count != self.count

    cdef int accept(self, array, int output) except -1:
        _, core, dtype = self.plan.outputs[output]
        label = f"{self.name}: out" + (f"[{output}]" if len(self.plan.outputs) > 1 else "")
        self.labels.append(label)
        cdef View view = self.take_output(array, label)
        self.core_dims.push_back(len(core))
        if view.shape != self.shape_of(output):
            raise ValueError(
                f"{label} has shape {view.shape}, but must have shape {self.shape_of(output)}."
            )
        if view.dtype != dtype:
            raise TypeError(
                f"{label} has dtype {DTYPE_NAMES[view.dtype]}, but must have {DTYPE_NAMES[dtype]}."
            )
        self.require_room(label)
        if len(core) > 2:
            self.obstacle = "It has an out with more than two core dimensions."
        for i in range(len(self.leaves)):
            apart = self.is_shared_output(len(self.views) - 1) or self.core_dims[i] != len(core)
            if apart and view.same_as(self.views[i]):
                self.obstacle = "An out replaces an argument that other items still read."

    def prepare(self, Plan plan, out, bint checking):
        """Check the batch's shapes and any `out`, and find any obstacle."""
        cdef int i
        self.plan = plan
        if self.is_observed:
            if out is not None or self.asked_stream is not None:
                raise TypeError(
                    f"{self.name}: out and stream cannot be used with gradients, transformations, "
                    "or lazy or sharded arrays."
                )
            self.obstacle = "Its arrays' library must see each step, as autograd does."
            return
        self.count = 1
        for i in range(len(self.leaves)):
            self.broadcast(self.batch, &self.ndim, i)
        for i in range(self.ndim):
            self.count *= self.batch[i]
        if checking:
            self.refuse_capture(self.name)
        if out is not None:
            collect_arrays(out, self.given)
            if len(self.given) != len(plan.outputs):
                raise TypeError(
                    f"{self.name}: out must hold {len(plan.outputs)} array(s), not "
                    f"{len(self.given)}."
                )
            for i in range(len(self.given)):
                self.accept(self.given[i], i)
        if self.device < 0:
            self.obstacle = "Its arrays are on the host."
        elif self.count == 0 and any([0 not in self.shape_of(i) for i in range(len(plan.outputs))]):
            self.obstacle = "Its batch is empty, but a result is not."

    def launch(self, bint checking, bint informs):
        """Return the outputs, and then any info."""
        cdef int first = len(self.leaves), i
        for i in range(len(self.given), len(self.plan.outputs)):
            _, core, dtype = <tuple>self.plan.outputs[i]
            self.allocate(self.shape_of(i), dtype)
            self.core_dims.push_back(len(core))
        if checking or informs:
            self.allocate(as_tuple(self.batch, self.ndim), kInt32)
        self.failed = self.count and self.run_on_gpu(checking)
        cdef int start = first + len(self.given), end = first + len(self.plan.outputs) + informs
        return self.given + [self.result(i, False, False) for i in range(start, end)]

    cdef int start(self, int* failure_flag) except -1:
        cdef Batch batch
        cdef View view
        cdef char travels[kSlots]
        cdef int inputs = self.plan.inputs.size(), count = inputs + len(self.plan.outputs)
        cdef int i, index, dims
        start_batch(&batch, self.batch, self.ndim)
        for i in range(count):
            index = self.plan.inputs[i] if i < inputs else len(self.leaves) + i - inputs
            view, dims = self.views[index], self.core_dims[index]
            if i >= inputs:
                travels[i] = self.is_shared_output(index)
            else:
                # A batch of one gets the kernel that a larger batch of such arguments would.
                travels[i] = is_one_matrix(view, dims) and (self.count > 1 or view.ndim == dims)
                travels[i] |= view.layout_flags() << 1
            place_as_matrices(&batch, slots[i], view.array(), dims)
        if len(self.views) > len(self.leaves) + len(self.plan.outputs):
            place_as_matrices(&batch, kInfo, (<View>self.views[-1]).array(), 0)
        fold(&batch)
        batch.call.device, batch.call.stream = self.device, <void*>self.stream
        batch.call.failure_flag = failure_flag
        cdef vector[double] numbers
        for number in self.numbers:
            numbers.push_back(number.real)
            numbers.push_back(number.imag)
        numbers.push_back(0)  # A kernel takes at least one.
        cdef Launch launch
        enter(self.device)
        try:
            launch = self.plan.launch_for(travels[:count], self.device)
            launch.numbers = numbers.data()
            with nogil:
                return each_part(&batch, &batch.call, launch_part, &launch)
        finally:
            leave(self.device)

    def settle_verdicts(self, info_from):
        """Return the verdicts of a checked launch on the host, and the array with their info."""
        cdef View view = self.views[-1]
        verdicts = view.to_host()
        info = info_from(verdicts)
        copy_and_wait(view.ptr, info.ctypes.data, info.nbytes, self.device, self.stream)
        return verdicts, self.result(len(self.views) - 1, False, False)
