"""Dask arrays give lazy results, also on a cluster that loses a worker."""

import cProfile
import os
import signal

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
from support.matrices import dominant, gaussian, hermitian
from support.results import arrays_of, assert_same

import batchla

A, B = hermitian(dominant((10, 3, 4, 4), "float32")), gaussian((3, 4, 2), "complex64")
TALL = gaussian((10, 6, 4))
CALLS = [
    ("solve", (A, B), {}),
    ("solve", (A, [1, 2, 3, 4]), {"assume_a": "pos"}),
    ("inv", (A,), {}),
    ("det", (A,), {}),
    ("slogdet", (A,), {}),
    ("cholesky", (A,), {"upper": True}),
    ("cholesky_solve", (A, B), {}),
    ("solve_triangular", (A, B), {"lower": False}),
    *(("qr", (TALL,), {"mode": mode}) for mode in ("reduced", "complete", "r", "raw")),
    ("eigh", (A,), {}),
    ("eigh", (A,), {"b": A[0]}),
    ("powmh", (A,), {"p": -0.5, "floor": 16}),
    ("expm", (A,), {}),
    ("eig", (A,), {}),
    ("schur", (A,), {"output": "complex"}),
    ("rcond", (A,), {}),
    ("solve", (A, B), {"assume_a": "sym", "rcond": 1e-3}),
    ("polar", (TALL,), {"side": "left"}),
    ("nearest_rotation", (A,), {}),
    ("svd", (TALL,), {}),
    ("svdvals", (TALL.mT,), {}),
    ("lstsq", (TALL, np.ones(6)), {"compute_s": False}),
    ("pinv", (TALL,), {"rcond": np.linspace(0, 0.9, 10)}),
    ("pinv", (TALL,), {"atol": 1.5}),
    ("matrix_rank", (TALL,), {"atol": np.linspace(0, 3, 10), "rtol": 0.3}),
    ("matrix_rank", (TALL,), {}),
    ("cond", (A,), {"p": 1}),
]


def chunked(x, size=3):
    return da.from_array(x, chunks=(size, *[-1] * (x.ndim - 1))) if np.ndim(x) > 2 else x


def test_banded_solves():
    for function in (
        lambda a: batchla.solve_tridiagonal(a[..., 0, 1:], a[..., 1, :], a[..., 2, 1:], B),
        lambda a: batchla.solve_banded((1, 2), a, B),
    ):
        assert_same(function(chunked(A)).compute(), function(A))


@pytest.mark.parametrize(("name", "operands", "options"), CALLS)
@pytest.mark.parametrize("return_info", [False, True])
def test_results_match_numpy_input(name, operands, options, return_info):
    function, options = getattr(batchla, name), options | {"return_info": return_info}
    lazy = function(*map(chunked, operands, (3, 2)), **options)
    expected = function(*operands, **options)
    assert type(lazy) is (da.Array if isinstance(expected, np.ndarray) else type(expected))
    lazy, expected = arrays_of(lazy), tuple(arrays_of(expected))
    assert [(x.shape, x.dtype) for x in lazy] == [(x.shape, x.dtype) for x in expected]
    assert_same(dask.compute(*lazy), expected)


def test_each_chunk_is_factored_once_for_all_outputs():
    with cProfile.Profile() as profile, dask.config.set(scheduler="synchronous"):
        results = batchla.svd(chunked(TALL, 4), return_info=True)
        dask.compute(results)
    calls = {getattr(entry.code, "co_name", ""): entry.callcount for entry in profile.getstats()}
    assert calls["_run_chunk"] == 3


def test_a_failure_raises_at_compute_time():
    a = A.copy()
    a[4, 1] = 0
    lazy = batchla.inv(chunked(a))
    with pytest.raises(batchla.LinAlgError, match=r"(?s)a\[1, 1\].*within one chunk"):
        lazy.compute()


def test_stored_factors_and_a_filtered_batch():
    factors, b = batchla.lu_factor(A[0, 0]), gaussian((9, 4, 1))
    assert_same(factors.solve(chunked(b)).compute(), factors.solve(b))
    a = chunked(TALL)
    assert_same(
        batchla.svdvals(a[a[:, 0, 0] > 0]).compute(), batchla.svdvals(TALL[TALL[:, 0, 0] > 0])
    )


def test_wrong_use_raises_at_once():
    a = chunked(A)
    with pytest.raises(ValueError, match=r"split its matrices. Pass a.rechunk\({-2: -1, -1: -1}\)"):
        batchla.inv(a.rechunk(2))
    with pytest.raises(ValueError, match="b has shape"):
        batchla.solve(a, np.ones(3))
    for function in batchla.lu_factor, batchla.cholesky_factor, batchla.qr_factor:
        with pytest.raises(TypeError, match="not for Dask arrays"):
            function(a)
    for options in {"out": A.copy()}, {"stream": 0}:
        with pytest.raises(TypeError, match="not for Dask arrays"):
            batchla.inv(a, **options)
    with pytest.raises(TypeError, match="out is a Dask array"):
        batchla.inv(A, out=a)


@pytest.mark.gpu
def test_cupy_chunks():
    cupy = pytest.importorskip("cupy")
    a = cupy.asarray(A)
    lazy = batchla.slogdet(chunked(a))
    assert isinstance(lazy.sign._meta, cupy.ndarray)
    assert all(map(cupy.array_equal, dask.compute(*lazy), batchla.slogdet(a)))


def test_a_batch_larger_than_a_cluster_survives_the_loss_of_a_worker():
    limit, count, chunk, n = 400 * 2**20, 2**22, 2**14, 8
    solution = np.arange(1.0, n + 1)
    a = da.random.default_rng(0).random((count, n, n), chunks=(chunk, n, n)) + n * np.eye(n)
    x, info = batchla.solve(a, (a * solution).sum(-1, keepdims=True), return_info=True)
    right = ((abs(x[..., 0] - solution).max(-1) < 1e-12) & (info == 0)).map_blocks(
        lambda each: each.sum(keepdims=True), chunks=(1,)
    )
    assert a.nbytes > 5 * limit
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        distributed.LocalCluster(2, threads_per_worker=1, memory_limit=limit, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        victim = min(client.run(os.getpid).values())
        futures = client.compute(list(right.to_delayed()))
        for done, _ in enumerate(distributed.as_completed(futures)):
            if done == len(futures) // 4:
                break
        assert not all(future.done() for future in futures)
        os.kill(victim, signal.SIGKILL)
        assert np.sum(client.gather(futures)) == count
        assert victim not in client.run(os.getpid).values()


def test_matrices_of_an_unknown_size_are_refused():
    x = da.from_array(gaussian((100, 3)), chunks=-1)
    kept = x[x[:, 0] > 0]
    for call in (batchla.svdvals, kept), (batchla.pinv, kept.T), (batchla.solve, A, kept[:, 0]):
        with pytest.raises(ValueError, match=r"is unknown. Pass \w.compute_chunk_sizes"):
            call[0](*call[1:])
    assert batchla.svdvals(kept.compute_chunk_sizes()).shape == (3,)
