"""The Cython in the manual compiles as it is shown, and solves its systems."""

import textwrap

import numpy as np
import pytest
from support import consumers
from support.cases import on_gpus
from support.manual import snippets
from support.matrices import dominant, gaussian
from support.ratios import assert_info, assert_solves

import batchla

COUNT, N = 40, 5
# Two of the snippets are fragments, so these functions declare the names that they use.
MODULE = """
{whole}

def on_device(int count, int n, int k, size_t a_at, size_t b_at, size_t info_at):
    cdef double* a = <double*>a_at
    cdef double* b = <double*>b_at
    cdef int32_t* info = <int32_t*>info_at
    cdef int64_t* a_strides = NULL
    cdef int64_t* b_strides = NULL
    cdef void* stream = NULL
{device}

{imports}

def by_cublas(int count, int n, size_t a_at, size_t b_at, size_t pivots_at, size_t info_at):
    cdef double** matrices = <double**>a_at
    cdef double** sides = <double**>b_at
    cdef int* pivots = <int*>pivots_at
    cdef int* info = <int*>info_at
    cdef void* handle
    cdef int bad
{vendor}
    return status, bad
"""


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    whole, device, vendor = snippets("cython.md", "cython")
    imports, vendor = vendor.split("\n\n")
    device, vendor = (textwrap.indent(x, "    ") for x in (device, vendor))
    source = MODULE.format(whole=whole, device=device, imports=imports, vendor=vendor)
    preamble = "from libc.stdint cimport int64_t\n"
    return consumers.build(tmp_path_factory, "manual_consumer", source, preamble)


@pytest.fixture
def system():
    a, b = dominant((COUNT, N, N), "float64"), gaussian((COUNT, N, 1), "float64")
    return a, b, np.ones(COUNT, "int32")


def test_memoryviews(module, system):
    a, b, info = system
    module.solve(a, x := b.copy(), info)
    assert_solves(a, x, b)
    assert_info(info, [0] * COUNT)


@on_gpus
def test_device_pointers(module, system, place):
    a, x, info = (batchla.to_device(each, place.device) for each in system)
    module.on_device(COUNT, N, 1, a.ptr, x.ptr, info.ptr)
    assert_solves(system[0], x.to_host(), system[1])
    assert_info(info.to_host(), [0] * COUNT)


@pytest.mark.gpu
def test_cublas(module, system):
    a, x, info = map(consumers.OnGpu, (*system[:2], system[2][:, None]))
    pivots = batchla.to_device(np.zeros((COUNT, N), "int32"))
    assert module.by_cublas(COUNT, N, a.each, x.each, pivots.ptr, info.ptr) == (0, 0)
    assert_solves(system[0], x.get(), system[1])
    assert not info.get().any()
