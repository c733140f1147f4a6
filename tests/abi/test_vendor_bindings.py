"""A downstream module calls each of the vendors' routines through `batchla.vendor`."""

import ctypes
import functools
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import consumers
from support.consumers import OnGpu
from support.matrices import dominant, gaussian, hermitian
from support.processes import run_python

import batchla

COUNT, N = 3, 5
LIBRARIES = "cublas", "cusolver", "magma"
NAMES = re.findall(r'(\w+) "BATCHLA_', consumers.code_of("vendor.constants"))
close = functools.partial(assert_allclose, rtol=1e-4, atol=1e-4)
both_dtypes = pytest.mark.parametrize("dtype", consumers.C_TYPES)


@pytest.fixture(scope="module")
def bindings(tmp_path_factory):
    source = "".join(consumers.wrappers(f"vendor.{name}", consumers.C_TYPES) for name in LIBRARIES)
    source += "".join(f"{name} = constants.{name}\n" for name in NAMES)
    return consumers.build(tmp_path_factory, "vendor_consumer", source)


class Library:
    """Calls a routine, and checks its status."""

    def __init__(self, bindings, name, dtype):
        self.routine = lambda routine: getattr(bindings, f"{name}_{routine}_{dtype}")
        self.a, self.b = hermitian(dominant((COUNT, N, N), dtype)), gaussian((COUNT, N, 1), dtype)
        self.solution = np.linalg.solve(self.a, self.b)
        self.pivots, self.info = (OnGpu(np.ones((COUNT, k), "int32")) for k in (N, 1))

    def __call__(self, routine, *arguments):
        assert self.routine(routine)(*arguments) == 0

    def make(self, routine, *arguments):
        handle = ctypes.c_size_t()
        self(routine, *arguments, ctypes.addressof(handle))
        return handle.value


def test_importing_loads_no_library(bindings):
    printed = run_python(f"""
        import os, sys
        sys.path.insert(0, os.path.dirname({bindings.__file__!r}))
        import vendor_consumer
        maps = open("/proc/self/maps").read()
        print([name for name in {LIBRARIES} if "lib" + name in maps], vendor_consumer.MagmaLeft)
        os.environ["BATCHLA_MAGMA"] = "/nonexistent"
        try:
            vendor_consumer.magma_queue_sync_float32(0)
        except RuntimeError as error:
            print(error)
    """)
    assert printed.startswith("[] 141\n")
    assert "Install" in printed


@pytest.mark.gpu
@both_dtypes
def test_cublas(bindings, dtype):
    run, c = Library(bindings, "cublas", dtype), bindings
    a, b, x, tau = map(OnGpu, (run.a, run.b, run.a, run.b))
    handle, pivots, info = run.make("create"), run.pivots.ptr, run.info.ptr
    host = np.zeros(1, "int32")
    one, zero = scalars = np.array([[1], [0]], dtype)
    one, zero, host_info = one.ctypes.data, zero.ctypes.data, host.ctypes.data
    run("set_stream", handle, 0)
    run("getrfBatched", handle, N, a.each, N, pivots, info, COUNT)
    run("getrsBatched", handle, c.CUBLAS_OP_N, N, 1, a.each, N, pivots, b.each, N, host_info, COUNT)
    close(b.get(), run.solution)
    run("getriBatched", handle, N, a.each, N, pivots, x.each, N, info, COUNT)
    close(x.get() @ run.b, run.solution)
    operands = x.ptr, N, N * N, tau.ptr, N, N, zero, b.ptr, N, N
    run("gemmStridedBatched", handle, c.CUBLAS_OP_T, c.CUBLAS_OP_N, N, 1, N, one, *operands, COUNT)
    close(b.get(), x.get().mT @ run.b)
    a, b = OnGpu(run.a), OnGpu(run.b)
    run("geqrfBatched", handle, N, N, a.each, N, tau.each, host_info, COUNT)
    close(abs(np.triu(a.get())), abs(np.linalg.qr(run.a).R))
    options = c.CUBLAS_SIDE_LEFT, c.CUBLAS_FILL_MODE_UPPER, c.CUBLAS_OP_N, c.CUBLAS_DIAG_NON_UNIT
    run("trsmBatched", handle, *options, N, 1, one, a.each, N, b.each, N, COUNT)
    close(np.triu(a.get()) @ b.get(), scalars[0] * run.b)
    run("destroy", handle)


@pytest.mark.gpu
@both_dtypes
def test_cusolver(bindings, dtype):
    run, c = Library(bindings, "cusolver", dtype), bindings
    a, b, u, v, w = map(OnGpu, (run.a, run.b, run.a, run.a, run.b.real))
    handle, info, lower = run.make("create"), run.info.ptr, c.CUBLAS_FILL_MODE_LOWER
    run("set_stream", handle, 0)
    run("potrfBatched", handle, lower, N, a.each, N, info, COUNT)
    run("potrsBatched", handle, lower, N, 1, a.each, N, b.each, N, info, COUNT)
    close(b.get(), run.solution)

    values, mode = np.linalg.eigvalsh(run.a), c.CUSOLVER_EIG_MODE_VECTOR
    for name in "gesvdj", "syevj":
        a, params, lwork = OnGpu(run.a), run.make(f"create_{name}_info"), ctypes.c_int()
        start = handle, mode, lower, N, a.ptr, N, w.ptr
        if name == "gesvdj":
            start = handle, mode, N, N, a.ptr, N, w.ptr, u.ptr, N, v.ptr, N
        run(f"{name}Batched_bufferSize", *start, ctypes.addressof(lwork), params, COUNT)
        work = batchla.to_device(np.zeros(lwork.value + 1, dtype))
        run(f"{name}Batched", *start, work.ptr, lwork.value, info, params, COUNT)
        close(w.get()[..., 0], values[:, ::-1] if name == "gesvdj" else values)
        run(f"destroy_{name}_info", params)

    a, params, nbytes = OnGpu(2 * run.a), run.make("create_params"), np.zeros(2, "uint64")
    kind, real = (c.CUDA_R_32F,) * 2 if dtype == "float32" else (c.CUDA_C_64F, c.CUDA_R_64F)
    start = handle, params, mode, lower, N, kind, a.ptr, N, real, w.ptr, kind
    run("XsyevBatched_bufferSize", *start, nbytes.ctypes.data, nbytes[1:].ctypes.data, COUNT)
    work, host = batchla.to_device(np.zeros(nbytes[0] + 1, "uint8")), np.zeros(nbytes[1], "uint8")
    run("XsyevBatched", *start, work.ptr, nbytes[0], host.ctypes.data, nbytes[1], info, COUNT)
    close(w.get()[..., 0], 2 * values)
    run("destroy_params", params)
    run("destroy", handle)


@pytest.mark.gpu
@pytest.mark.magma
@both_dtypes
def test_magma(bindings, dtype):
    run, c = Library(bindings, "magma", dtype), bindings
    queue, pivots, info = run.make("queue_create", 0), run.pivots.each, run.info.ptr
    assert run.routine("queue_get_cuda_stream")(queue)
    end = COUNT, queue
    a, b, x = map(OnGpu, (run.a, run.b, run.a))
    run("getrf_batched", N, N, a.each, N, pivots, info, *end)
    run("getrs_batched", c.MagmaNoTrans, N, 1, a.each, N, pivots, b.each, N, *end)
    run("getri_outofplace_batched", N, a.each, N, pivots, x.each, N, info, *end)
    run("queue_sync", queue)
    close(b.get(), run.solution)
    close(x.get() @ run.b, run.solution)

    a, b = OnGpu(run.a), OnGpu(run.b)
    run("gesv_batched", N, 1, a.each, N, pivots, b.each, N, info, *end)
    close(b.get(), run.solution)

    a, b = OnGpu(run.a), OnGpu(run.b)
    run("potrf_batched", c.MagmaLower, N, a.each, N, info, *end)
    run("potrs_batched", c.MagmaLower, N, 1, a.each, N, b.each, N, *end)
    close(b.get(), run.solution)

    a, b = OnGpu(run.a), OnGpu(run.b)
    run("getrf_nopiv_batched", N, N, a.each, N, info, *end)
    for uplo, diag in (c.MagmaLower, c.MagmaUnit), (c.MagmaUpper, c.MagmaNonUnit):
        options = c.MagmaLeft, uplo, c.MagmaNoTrans, diag
        run("trsm_batched", *options, N, 1, 2, a.each, N, b.each, N, *end)
    close(b.get(), 4 * run.solution)

    a = OnGpu(run.a)
    run("geqrf_batched", N, N, a.each, N, b.each, info, *end)
    close(abs(np.triu(a.get())), abs(np.linalg.qr(run.a).R))
    run("queue_destroy", queue)
