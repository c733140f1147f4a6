"""Kernels that follow a vendor's routine or PyTorch's forward pass, which the emulator lacks."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from support import consumers
from support.matrices import dominant, gaussian, hermitian
from support.places import EMULATED
from support.ratios import assert_eigh, assert_svd

import batchla

pytestmark = pytest.mark.emulated

SOURCE = """
# distutils: language = c++
from libc.string cimport memset

from batchla._backends.launchers cimport block_lu, block_qr
from batchla._backends.lapack_style cimport verification
from batchla._backends.lapack_style.staged cimport Job
from batchla._core.call cimport *
from batchla._runtime.memory cimport give_scratch, take_scratch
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

def repair_vectors(a, u, s, vh, info, bint is_hermitian):
    cdef Job job
    cdef Call* call = &job.call
    memset(&job, 0, sizeof(job))
    set_routine(call, kRepairVectors, kHermitian if is_hermitian else 0)
    call.dtype, call.ndim, call.count, call.extent[0] = kComplex64, 1, a.shape[0], a.shape[0]
    call.operands[kA], call.operands[kX] = by_columns(a, kComplex64), by_columns(u, kComplex64)
    call.operands[kValues], call.operands[kVh] = by_columns(s, kFloat32), by_columns(vh, kComplex64)
    call.operands[kInfo] = by_columns(info, kInt32)
    enter(0)
    job.workspace = take_scratch(call, verification.workspace(call))
    verification.repair(job)
    give_scratch(call, job.workspace)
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


@pytest.mark.parametrize("name", ["cholesky", "eigh"])
def test_fused_gradients_agree_with_the_hosts(torch, name):
    from batchla._frameworks.torch import fused

    a = hermitian(dominant((37, 4, 4), "complex128"))
    operation, operands = fused._CHOLESKY, (batchla.cholesky(a), gaussian(a.shape, a.dtype))
    if name == "eigh":
        w, v = batchla.eigh(a)
        operation, operands = fused._EIGH, (v, operands[1], w, gaussian(w.shape))
    found = fused._run(operation, *EMULATED.put(operands)).to_host()
    assert_allclose(found, fused._run(operation, *operands), atol=1e-11)


@pytest.mark.parametrize("is_hermitian", [False, True])
def test_only_wrong_decompositions_are_replaced(module, is_hermitian):
    a = gaussian((5, 9, 9 if is_hermitian else 6), "complex64")
    if is_hermitian:
        a = hermitian(a)
        (s, u), vh = np.linalg.eigh(a), np.zeros((5, 0, 0), a.dtype)
    else:
        u, s, vh = np.linalg.svd(a, full_matrices=False)
    s[1, 2] *= 1.001
    u[2, 0, 0] = np.nan
    u[3, :, 0], s[3, 0] = 2 * u[3, :, 0], s[3, 0] / (4 if is_hermitian else 2)
    info = np.array([0, 0, 0, 0, 7], "int32")
    given = [batchla.to_device(x) for x in (a.mT, u.mT, s[:, None], vh.mT, info[:, None, None])]
    module.repair_vectors(*given, is_hermitian)
    found_u, found_s, found_vh, info = (x.to_host().mT for x in given[1:])
    assert not info.any()
    assert_array_equal(found_u[::4], u[::4])
    if is_hermitian:
        assert_eigh(a, found_s[..., 0], found_u)
    else:
        assert_svd(a, found_u, found_s[..., 0], found_vh)
