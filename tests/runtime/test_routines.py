"""A back end runs only the routines that it lists, and there is one way in for every caller."""

import importlib

import numpy as np
import pytest
from support import consumers
from support.matrices import dominant, gaussian
from support.results import assert_same

import batchla
from batchla._core.table import ROUTINES
from batchla._dispatch.registry import BACKENDS
from batchla._frontend.entry import run
from batchla._frontend.numpy import library
from batchla._frontend.shapes import abstract_eval
from batchla._frontend.signature import OPERATIONS, Argument, Operation
from batchla._ops.common import INVERSE, SQUARE
from batchla._ops.rank import FAST_LSTSQ

SOURCE = """
# distutils: language = c++
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from batchla._core.array cimport Array
from batchla._core.backend cimport Backend
from batchla._core.call cimport Allocator, Call, int64, kSlots
from batchla._frontend.binder cimport Binding, bind_all
from batchla._frontend.execution cimport Options, default_options, execute
from batchla._frontend.signature cimport Operation
from batchla._frontend.view cimport View

def refusal(Backend backend, int routine):
    cdef Call call
    memset(&call, 0, sizeof(call))
    call.routine = routine
    return backend.refusal(&call).decode()

cdef char* take(void* counts, int64 nbytes, int device, void* stream) noexcept nogil:
    (<int*>counts)[0] += 1
    return <char*>malloc(nbytes) if (<int*>counts)[2] else NULL

cdef void give(void* counts, char* memory, int device, void* stream) noexcept nogil:
    (<int*>counts)[1] += 1
    free(memory)

def execute_with_allocator(Operation operation, views, bint has_memory):
    cdef Array arrays[kSlots]
    cdef Binding binding
    cdef int[3] counts = [0, 0, has_memory]
    cdef Allocator allocator = Allocator(take, give, <void*>counts)
    cdef Options options = default_options()
    options.allocator = &allocator
    for i, view in enumerate(views):
        arrays[i] = (<View>view).array()
    assert bind_all(&binding, &operation.signature, arrays)
    with nogil:
        execute(&binding, arrays, operation.signature.count, &options)
    return counts[0], counts[1]
"""


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    return consumers.build(tmp_path_factory, "caller", SOURCE, preamble="")


@pytest.fixture
def declare():
    """Declares an operation that no later test sees."""
    known = set(OPERATIONS)
    yield Operation
    for key in set(OPERATIONS) - known:
        del OPERATIONS[key]


def test_a_back_end_refuses_every_routine_that_it_does_not_list(caller, backend):
    own = importlib.import_module(f"batchla._backends.{BACKENDS[backend.name][0]}").backend
    unlisted = [number for name, number in ROUTINES.items() if name not in own.routines]
    assert unlisted
    assert all(caller.refusal(own, number).startswith("it ") for number in unlisted)
    for number in -1, len(ROUTINES), 99:
        assert caller.refusal(own, number) == "it has no such routine"


def test_a_call_that_no_back_end_lists_is_an_error(declare, backend):
    operation = declare("repair", "repair_qr", [SQUARE], [INVERSE])
    a = backend.put(dominant((2, 3, 3)))
    with pytest.raises(ValueError, match=f"{backend.name}: it has no repair of factors"):
        run(operation, (a,), 0, False, True, None, None, backend.name)
    with pytest.raises(RuntimeError, match="No back end can run this call"):
        run(operation, (a,))


@pytest.mark.parametrize(
    ("routine", "output", "cause"),
    [("qz", INVERSE, "has no routine 'qz'"), ("det", Argument("w", "tau", "n"), "routine lacks")],
)
def test_an_operation_must_agree_with_the_table(declare, routine, output, cause):
    with pytest.raises(ValueError, match=cause):
        declare("wrong", routine, [SQUARE], [output])


def test_an_extent_may_have_an_offset(declare):
    operation = declare("banded", "lu_solve", [SQUARE, Argument("b", "b", "n-1")], [INVERSE])
    dtypes = [np.dtype(float)] * 2
    assert abstract_eval(operation, [(7, 5, 5), (4,)], dtypes, None).outputs[0][0] == (5, 5)
    with pytest.raises(ValueError, match=r"must have shape \(\.\.\., 4\)"):
        abstract_eval(operation, [(7, 5, 5), (5,)], dtypes, None)


def test_a_caller_may_bring_its_own_allocator(caller):
    a, b = gaussian((9, 6, 4)), gaussian((9, 6, 2))
    expected, info = batchla.lstsq(a, b, compute_s=False, return_info=True)
    outputs = tuple(map(np.ones_like, (*expected[:3], info)))
    views = [library.view(x, "", None) for x in (a, b, *outputs)]
    taken, given = caller.execute_with_allocator(FAST_LSTSQ, views, True)
    assert taken == given > 0
    assert_same(outputs, (expected, info))
    with pytest.raises(MemoryError, match="scratch memory"):
        caller.execute_with_allocator(FAST_LSTSQ, views, False)
