"""The Cython API gives the bits that Python's functions do, over memoryviews and over pointers."""

import functools

import numpy as np
import pytest
from support import consumers
from support.libraries import captured
from support.matrices import dominant, gaussian, hermitian
from support.places import GPU, HOST
from support.processes import run_python
from support.results import arrays_of, assert_same, to_host

import batchla
from batchla import QRResult

DECLARED = {name: parameters for _, name, parameters, _ in consumers.declarations("cython_api")}
MORE_SOURCE = """
cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)

cdef double[:, :, :] a, b, x, u
cdef double[:, :] w, residuals
cdef int32_t[:] info, rank

cdef void* work(void* nothing) noexcept nogil:
    cython_api.lstsq(a, b, x, residuals, rank, -1, info)
    cython_api.svd(a, u, w, u, False, info)
    cython_api.qr(a, u, u, False, info)
    cython_api.solve(a, b, info)
    cython_api.cholesky(a, False, info)
    cython_api.inv(a, info)
    cython_api.eigh(a, w, False, info)
    return NULL

def work_while_this_thread_holds_the_gil(*arrays):
    global a, b, x, u, w, residuals, info, rank
    cdef pthread_t thread
    a, b, x, u, w, residuals, info, rank = arrays
    pthread_create(&thread, NULL, work, NULL)
    pthread_join(thread, NULL)

def contiguous_inv(float complex[:, :, ::1] a, int32_t[::1] info):
    cython_api.inv[cython.floatcomplex](a, info)

def mixed_eigh(double[:, :, :] a, float[:, :] w, int32_t[:] info):
    cython_api.eigh(a, w, False, info)
"""


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    source = consumers.wrappers("cython_api", consumers.C_TYPES) + MORE_SOURCE
    return consumers.build(tmp_path_factory, "api_consumer", source)


def call(api, place, name, *arguments):
    """Take the host form's arguments, make the call in either form, and return its arrays."""
    first, info = arguments[0], arguments[-1]
    placed = [place.put(x) if isinstance(x, np.ndarray) else x for x in arguments]
    given = {key: x for (_, key), x in zip(DECLARED[name], placed, strict=True)}
    if place.gpu:
        name, strides = f"device_{name}", []
        sizes = {"count": len(info), "m": first.shape[1], "n": first.shape[-1], "stream": 0}
        for key, x in list(given.items()):
            if hasattr(x, "array"):
                strides.append(np.array(x.array.strides) // x.array.itemsize)
                given[key] = x.__cuda_array_interface__["data"][0]
                given[f"{key}_strides"] = strides[-1].ctypes.data
                sizes["k"] = x.array.shape[-1] if key == "b" else sizes.get("k")
        given |= sizes | ({"n": first.shape[-1] + 1} if "dl" in given else {})
    precision = "complex128" if first.dtype == float else first.dtype  # Its wrapper takes reals.
    getattr(api, f"cython_api_{name}_{precision}")(*(given[key] for _, key in DECLARED[name]))
    return [to_host(x) for x, plain in zip(placed, arguments, strict=True) if np.ndim(plain)]


def cases(place, n, dtype):
    """By name: the inputs, Python's function, the options, and which input becomes the result."""
    a, b = gaussian((5, n, n), dtype), gaussian((5, n, 2), dtype, seed=1)
    tall, long_b = gaussian((5, n + 2, n), dtype), gaussian((5, n + 2, 2), dtype, seed=1)
    positive = hermitian(dominant((5, n, n), dtype))
    a[1], positive[1], a[2, 0, 0] = 0, 0, np.nan

    def python(function, *operands, **options):
        return lambda: place(function, *operands, return_info=True, **options)

    def from_qr(method, pivot, **options):
        factors = place(batchla.qr_factor, tall, pivot=pivot)
        return [*arrays_of(factors)[:-1], long_b], python(method, factors, long_b, **options)

    def pencil(function):
        return lambda a, b, **options: function(a, b=b, **options)

    def from_lu():
        factors = tuple(place(batchla.lu_factor, a))
        return [*factors, b], python(batchla.lu_solve, factors, b, trans="C")

    lines = a[:, 1, 1:], a[:, 0], a[:, 2, 1:]
    upper = {"lower": False, "trans": "T", "unit_diagonal": True}
    return {
        "lu_factor": ([tall], python(batchla.lu_factor, tall), [], 0),
        "lu_solve": (*from_lu(), [ord("C")], 2),
        "solve": ([a, b], python(batchla.solve, a, b), [], 1),
        "inv": ([a], python(batchla.inv, a), [], 0),
        "det": ([a], python(batchla.det, a), [], None),
        "slogdet": ([a], python(batchla.slogdet, a), [], None),
        "cholesky": ([positive], python(batchla.cholesky, positive, upper=True), [True], 0),
        "cholesky_solve": ([a, b], python(batchla.cholesky_solve, a, b), [False], 1),
        "solve_positive": (
            [positive, b],
            python(batchla.solve, positive, b, assume_a="pos", lower=False),
            [False],
            1,
        ),
        "solve_triangular": (
            [a, b],
            python(batchla.solve_triangular, a, b, **upper),
            [False, ord("T"), True],
            1,
        ),
        "qr": ([tall], python(batchla.qr, tall, mode="complete"), [True], None),
        "qr_factor": ([tall], python(batchla.qr_factor, tall), [], 0),
        "qr_factor_pivoted": ([tall], python(batchla.qr_factor, tall, pivot=True), [], 0),
        "apply_q": (*from_qr(QRResult.apply_q, False, adjoint=True), [True], 2),
        "qr_solve": (*from_qr(QRResult.solve, False), [], None),
        "qr_solve_pivoted": (*from_qr(QRResult.solve, True), [], None),
        "eigh": ([a], python(batchla.eigh, a, UPLO="U"), [True], 0),
        "eigvalsh": ([a], python(batchla.eigvalsh, a), [False], None),
        "generalized_eigh": ([a, positive], python(pencil(batchla.eigh), a, positive), [False], 0),
        "generalized_eigvalsh": (
            [a, positive],
            python(pencil(batchla.eigvalsh), a, positive, UPLO="U"),
            [True],
            None,
        ),
        "sqrtmh": ([a], python(batchla.sqrtmh, a, floor=0), [0, False], 0),
        "logmh": ([positive], python(batchla.logmh, positive), [-np.inf, False], 0),
        "expmh": ([a], python(batchla.expmh, a, UPLO="U"), [-np.inf, True], 0),
        "powmh": ([a], python(batchla.powmh, a, p=-0.3, floor=0.5), [-0.3, 0.5, False], 0),
        "expm": ([a], python(batchla.expm, a), [], 0),
        "nearest_rotation": ([a.real], python(batchla.nearest_rotation, a.real), [], 0),
        "polar": ([tall], python(batchla.polar, tall, side="left"), [True], 0),
        "svd": ([tall], python(batchla.svd, tall, full_matrices=False), [False], None),
        "matmul": ([tall, b], python(batchla.matmul, tall, b), [], None),
        "eig": ([a], python(batchla.eig, a), [], None),
        "eigvals": ([a], python(batchla.eigvals, a), [], None),
        "schur": ([a], python(batchla.schur, a), [], 0),
        "solve_tridiagonal": ([*lines, b], python(batchla.solve_tridiagonal, *lines, b), [], 3),
        "solve_banded": (
            [a[:, :3], b],
            python(functools.partial(batchla.solve_banded, (2, 0)), a[:, :3], b),
            [2],
            1,
        ),
        "solve_symmetric": ([a, b], python(batchla.solve, a, b, assume_a="sym"), [True, False], 1),
        "rcond": ([a], python(batchla.rcond, a), [], None),
        "solve_conditioned": ([a, b], python(batchla.solve, a, b, rcond=0.003), [0.003], 1),
        "inv_conditioned": ([a], python(batchla.inv, a, rcond=0.1), [0.1], 0),
        "svdvals": ([tall], python(batchla.svdvals, tall), [], None),
        "lstsq": ([tall, long_b], python(batchla.lstsq, tall, long_b, compute_s=False), [-1], None),
    }


@pytest.mark.parametrize("name", [name for name in DECLARED if not name.startswith("device_")])
@pytest.mark.parametrize(
    ("place", "dtype", "n"),
    [HOST.param("float32", 3), HOST.param("complex128", 40), GPU.param("float32", 3)],
)
def test_each_function(api, place, dtype, n, name):
    inputs, python, options, overwritten = cases(place, n, dtype)[name]
    result, info = python()
    expected = arrays_of(result)[: -1 if "factor" in name else None]
    expected = expected[::-1] if name.endswith("eigh") else expected
    outputs = [np.empty_like(x) for x in expected[overwritten is not None :]]
    strided = [np.array(x, order="F" if x.ndim == 3 else "C") for x in inputs]
    *arrays, our_info = call(api, place, name, *strided, *outputs, *options, np.zeros_like(info))
    written = [] if overwritten is None else [arrays[overwritten]]
    assert_same((*written, *arrays[len(inputs) :], our_info), (*expected, info))
    for i, x in enumerate(inputs):
        assert i == overwritten or np.array_equal(arrays[i], x, equal_nan=True)


def test_one_matrix_serves_the_batch(api, place):
    a, b = gaussian((1, 3, 3), "complex128"), gaussian((6, 3, 1), "complex128")
    given = np.broadcast_to(a, (6, 3, 3)) if place.gpu else a
    x = call(api, place, "solve", given, b.copy(), np.ones(6, "int32"))[1]
    assert_same(x, place(batchla.solve, a, b))


def test_contiguous_memoryviews(api):
    a = gaussian((4, 3, 3), "complex64")
    expected = batchla.inv(a)
    api.contiguous_inv(a, np.empty(4, "int32"))
    assert_same(a, expected)


@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 0)])
def test_empty(api, place, shape):
    info = np.ones(shape[0], "int32")
    assert not call(api, place, "inv", np.ones(shape, "float32"), info)[1].any()


def test_misuse_raises(api):
    a, b, info = np.ones((2, 3, 3), "f"), np.ones((2, 3, 1), "f"), np.ones(2, "int32")
    with pytest.raises(ValueError, match=r"solve: b has shape \(2, 2, 1\), but .* \(2, 3, 1\)"):
        api.cython_api_solve_float32(a, b[:, :2], info)
    with pytest.raises(ValueError, match=r"b has shape \(1, 3, 1\)"):
        api.cython_api_solve_float32(a, b[:1], info)
    with pytest.raises(batchla.LinAlgError, match="must be square"):
        api.cython_api_inv_float32(b, info)
    with pytest.raises(ValueError, match="trans must be"):
        api.cython_api_solve_triangular_float32(a, b, True, ord("n"), False, info)
    with pytest.raises(ValueError, match="share memory"):
        api.cython_api_inv_float32(np.lib.stride_tricks.as_strided(a, strides=(0, 12, 4)), info)
    with pytest.raises(ValueError, match="at least as many rows"):
        api.cython_api_qr_solve_float32(b.mT, b[:, 0], b[:, :1], b, info)
    with pytest.raises(TypeError, match="w must have the matrices' precision"):
        api.mixed_eigh(a.astype("d"), a[:, 0], info)
    assert (a == 1).all()
    assert (b == 1).all()


@pytest.mark.gpu
def test_misuse_raises_on_a_gpu(api):
    host, a, info = np.ones(9, "f"), batchla.to_device(np.ones(10, "f")), batchla.to_device([0.0])
    for count, n, pointer, message in [
        (1, 3, host.ctypes.data, "device_inv: a does not point to GPU memory"),
        (1, 3, 0, "does not point to GPU memory"),
        (1, 3, a.ptr + 1, "not aligned"),
        (-1, 3, a.ptr, "negative size"),
        (1, 2**16, a.ptr, "too large"),
    ]:
        with pytest.raises(ValueError, match=message):
            api.cython_api_device_inv_float32(count, n, pointer, 0, info.ptr, 0)


@pytest.mark.gpu
def test_a_device_call_replays_from_a_graph(api, torch):
    a, info = 2 * torch.eye(3, device="cuda"), torch.ones(1, dtype=torch.int32, device="cuda")

    def invert():
        stream = torch.cuda.current_stream().cuda_stream
        api.cython_api_device_inv_float32(1, 3, a.data_ptr(), 0, info.data_ptr(), stream)

    graph, _ = captured(torch, invert)
    assert a[0, 0] == 0.5
    graph.replay()
    assert (a[0, 0], info) == (2, 0)


def test_a_host_call_never_takes_the_gil(api):
    code = f"""
        import os, sys, numpy as np
        sys.path.insert(0, os.path.dirname({api.__file__!r}))
        import api_consumer
        for n in 3, 20, 70:
            a, w = np.tile(4 * np.eye(n), (2, 1, 1)), np.zeros((2, n))
            b, x = np.ones((2, 2, n, 1))
            codes = np.ones((2, 2), "int32")
            api_consumer.work_while_this_thread_holds_the_gil(
                a, b, x, a.copy(), w, np.ones((2, 1)), *codes
            )
            print(b[1, -1, 0], w[1, -1])
    """
    assert run_python(code, timeout=60) == "0.25 0.5\n" * 3
