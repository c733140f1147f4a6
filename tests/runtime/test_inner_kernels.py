"""Kernels that follow a vendor's routine or PyTorch's forward pass, which the emulator lacks."""

import ctypes

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from support import consumers
from support.matrices import gaussian, hermitian
from support.ratios import assert_eigh, assert_svd

import batchla
from batchla._core.table import DTYPES

pytestmark = pytest.mark.emulated

SOURCE = """
# distutils: language = c++
from libc.string cimport memset

from batchla._backends.launchers cimport block_lu, block_qr
from batchla._backends.lapack_style cimport verification
from batchla._backends.lapack_style.staged cimport Job, Staged
from batchla._backends.lapack_style.lapack_spectral cimport decompose_all, spectral_workspace
from batchla._plans cimport planners
from batchla._core.call cimport *
from batchla._runtime.driver cimport enter, leave

cdef Operand by_columns(array, int dtype):
    cdef Operand x
    memset(&x, 0, sizeof(x))
    x.data, x.dtype = <char*><size_t>array.ptr, dtype
    _, x.cols, x.rows = array.shape
    x.batch_stride[0], x.col_stride, x.row_stride = array.strides
    return x

def repair(a, factors, vector, info=None):
    cdef Call call
    memset(&call, 0, sizeof(call))
    call.dtype, call.ndim, call.count, call.extent[0] = kFloat64, 1, a.shape[0], a.shape[0]
    call.operands[kA], x = by_columns(a, kFloat64), by_columns(factors, kFloat64)
    enter(0)
    if info is None:
        block_qr.repair(&call, x, by_columns(vector, kFloat64))
    else:
        call.routine = kRepairLu
        block_lu.repair(&call, x, by_columns(vector, kInt32), by_columns(info, kInt32), True)
    leave(0)

cdef class Vendor(Staged):
    # LAPACK can work in the emulator's memory. `spoil` is given the addresses of its results.

    cdef public object spoil

    cdef int64 workspace(self, const Job* job) except -1 nogil:
        if job.call.routine == kRepairVectors:
            return verification.workspace(&job.call)
        return spectral_workspace(job)

    cdef int decompose(self, Job* job) except -1 nogil:
        if job.call.routine == kRepairVectors:
            return verification.repair(job[0])
        decompose_all(job)
        with gil:
            self.spoil(<size_t>job.call.operands[kValues].data, <size_t>job.call.operands[kX].data)
        return 0

def decompose(Vendor vendor, int dtype, a, u, s, vh=None):
    cdef Call call
    memset(&call, 0, sizeof(call))
    set_routine(&call, kEigh if vh is None else kSvd, kVectors)
    call.dtype, call.ndim, call.count, call.extent[0] = dtype, 1, a.shape[0], a.shape[0]
    call.operands[kA], call.operands[kX] = by_columns(a, dtype), by_columns(u, dtype)
    call.operands[kValues] = by_columns(s, real_dtype(dtype))
    if vh is not None:
        call.operands[kVh] = by_columns(vh, dtype)
    enter(0)
    planners.run(&call, vendor)
    leave(0)
"""


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return consumers.build(tmp_path_factory, "repairs", SOURCE, preamble="")


@pytest.fixture
def repair(module):
    """Returns the factors and their pivots or tau, from what a vendor is to have made of `a`."""

    def run(a, factors, *vectors):
        given = [batchla.to_device(x) for x in (a.mT, factors.mT, *(v[:, None] for v in vectors))]
        module.repair(*given)
        return given[1].to_host().mT, given[2].to_host()[:, 0]

    return run


def test_only_wrong_lu_factors_are_replaced(repair):
    a = gaussian((4, 40, 40))
    lu, pivots = map(np.array, zip(*map(scipy.linalg.lu_factor, a), strict=True))
    given, info = lu.copy(), np.array([[0], [0], [0], [3]], "int32")
    given[1, 2, 30] += 1e-6
    given[2, 30, 2] = 2
    given[3] = np.nan
    found, found_pivots = repair(a, given, (pivots + 1).astype("int32"), info)
    assert_array_equal(found[0], lu[0])
    assert_allclose(found, lu, atol=1e-12)
    assert_array_equal(found_pivots, pivots + 1)


def test_qr_factors_whose_norms_underflowed_are_replaced(repair):
    a = gaussian((2, 40, 5)) * [[[1]], [[1e-200]]]
    packed, tau = np.linalg.qr(a, "raw")
    found, found_tau = repair(a, packed.mT * [[[1]], [[0]]], tau * [[1], [0]])
    assert_array_equal(found[0], packed[0].T)
    assert_allclose(found[1], packed[1].T, rtol=1e-10)
    assert_allclose(found_tau, tau)


@pytest.mark.parametrize("kind", ["float64", "complex64"])
@pytest.mark.parametrize("name", ["eigh", "svd"])
def test_only_wrong_decompositions_are_replaced(module, name, kind):
    dtype = np.dtype(kind)
    m, n = 9, 9 if name == "eigh" else 6
    a = hermitian(gaussian((5, m, m), dtype))[..., :n] * 1000
    real, seen = np.finfo(dtype).dtype, []

    def view(address, shape, dtype):
        memory = (ctypes.c_char * (np.prod(shape) * np.dtype(dtype).itemsize)).from_address(address)
        return np.frombuffer(memory, dtype).reshape(shape)

    def spoil(values, vectors):
        s, u = view(values, (5, n), real), view(vectors, (5, m, m), dtype)
        u[:, 0, 0] *= 1 + 2 * np.finfo(dtype).eps  # Too little to fail, but it shows what is kept.
        s[1, 2] *= 1.001
        u[2, 0, 0] = np.nan
        u[3, 0], s[3, 0] = 2 * u[3, 0], s[3, 0] / (4 if name == "eigh" else 2)
        seen.append(u[:, 0, 0].copy())

    vendor = module.Vendor([name, "repair_vectors"])
    vendor.spoil = spoil
    results = [np.zeros((5, n, m), dtype), np.zeros((5, 1, n), real), np.zeros((5, n, n), dtype)]
    given = [batchla.to_device(x) for x in (a.mT, *results[: 2 if name == "eigh" else 3])]
    module.decompose(vendor, DTYPES[kind], *given)
    u, s, *vh = (x.to_host().mT for x in given[1:])
    assert (u[:, 0, 0] == seen[0]).tolist() == [True, False, False, False, True]
    assert_svd(a, u, s[..., 0], *vh) if vh else assert_eigh(a, s[..., 0], u)
