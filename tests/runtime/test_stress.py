"""Long, crowded and oversized use of a GPU. Run these alone, with `pytest -m stress`."""

import functools
import gc
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.libraries import OnlyDLPack
from support.matrices import dominant, gaussian, hermitian
from support.places import OFF_CHIP
from support.processes import resident_bytes, run_python
from support.results import arrays_of

import batchla

pytestmark = [pytest.mark.gpu, pytest.mark.stress]


@pytest.fixture(autouse=True)
def free_gpu(torch):
    """An earlier test's arrays, or PyTorch's cache of them, would change what runs out and when."""
    gc.collect()
    torch.cuda.empty_cache()


@batchla.fuse
def fused_step(a, b):
    return a @ batchla.solve(a, b) + b


def mixed_calls(torch, n, count=33):
    """Calls that take no arguments, on every kind of route, with and without scratch and waits."""
    arrays = hermitian(dominant((count, n, n), "float32")), gaussian((count, n, 1), "float32")
    a, b = (torch.from_numpy(x).cuda() for x in arrays)
    d, small = a.diagonal(0, 1, 2), a / (4 * n)
    return [
        functools.partial(batchla.solve, a, b),
        functools.partial(batchla.solve, a, b.half(), check=False),
        functools.partial(batchla.inv, a, backend="cublas"),
        functools.partial(batchla.cholesky, a, backend="cusolver", return_info=True),
        functools.partial(batchla.cholesky, a),
        functools.partial(batchla.lu_factor, a),
        functools.partial(batchla.qr, a),
        functools.partial(batchla.svd, a, check=False),
        functools.partial(batchla.eigh, a),
        functools.partial(batchla.lstsq, a, b, compute_s=False),
        functools.partial(batchla.matmul, a, a),
        functools.partial(batchla.expm, small),
        functools.partial(batchla.sqrtmh, a),
        functools.partial(batchla.polar, a),
        functools.partial(batchla.nearest_rotation, a),
        functools.partial(batchla.eigh, small, b=a),
        functools.partial(batchla.eig, a),
        functools.partial(batchla.schur, a),
        functools.partial(batchla.rcond, a),
        functools.partial(batchla.solve, a, b, rcond=1e-6),
        functools.partial(batchla.solve, a, b, assume_a="sym"),
        functools.partial(batchla.solve_tridiagonal, a[:, 0, 1:], d, a[:, 0, 1:], b),
        functools.partial(batchla.solve_banded, (0, 1), torch.stack([a[:, 1] / 8, d], 1), b),
        functools.partial(fused_step, a, b),
    ]


def same(torch, result, expected):
    return all(map(torch.equal, arrays_of(result), arrays_of(expected)))


def test_eight_threads_on_their_own_streams(torch):
    sizes = [(3, 5000), (40, 33), (OFF_CHIP, 2)]
    calls = [call for n, count in sizes for call in mixed_calls(torch, n, count)]
    with ThreadPoolExecutor(8) as pool:
        expected = list(pool.map(lambda call: call(), calls))
    torch.cuda.synchronize()

    def wrong_calls(seed):
        order = np.random.default_rng(seed).integers(len(calls), size=200)
        with torch.cuda.stream(torch.cuda.Stream()):
            results = [calls[i]() for i in order]
            return {
                i for i, x in zip(order, results, strict=True) if not same(torch, x, expected[i])
            }

    with ThreadPoolExecutor(8) as pool:
        assert not set().union(*pool.map(wrong_calls, range(8)))


def test_memory_stays_flat_over_100_000_calls(torch, pool):
    own = batchla.to_device(np.zeros((5, 3, 3), "float32"))

    def fail():
        with pytest.raises(batchla.LinAlgError):
            batchla.inv(own)

    calls = [*mixed_calls(torch, 3)[1:], fail]

    def memory_after(rounds):
        for _ in range(rounds):
            for call in calls:
                call()
        gc.collect()
        torch.cuda.synchronize()
        return resident_bytes(), pool.used(), torch.cuda.mem_get_info()[0]

    host, *device = memory_after(500)
    later_host, *later_device = memory_after(100_000 // len(calls))
    assert later_host - host < 2**20
    assert later_device == device


def test_running_out_of_scratch_memory_and_then_a_good_call(torch):
    a = torch.from_numpy(dominant((40, 40), "float32")).cuda().repeat(400_000, 1, 1)
    expected, out = batchla.svdvals(a[:200])[0], a.new_empty(a.shape[:-1])
    torch.cuda.empty_cache()
    ballast, part = [], OnlyDLPack(a[:20_000])  # Its results come from batchla's own pool.
    with pytest.raises(MemoryError, match="out of memory"):  # noqa: PT012
        while True:
            ballast.append(batchla.inv(part))
    with pytest.raises(MemoryError, match="out of memory"):
        batchla.svdvals(a, out=out, check=False)  # Or PyTorch might be first to lack `info`.
    ballast.clear()
    assert (batchla.svdvals(a, out=out) == expected).all()


def test_scratch_while_pytorchs_idle_cache_holds_the_gpu():
    printed = run_python("""
        import torch, batchla
        a = torch.eye(300, device="cuda").repeat(1000, 1, 1)
        batchla.det(a[:999])
        torch.cuda.empty_cache()
        torch.empty(torch.cuda.mem_get_info()[0] - 2**26, dtype=torch.uint8, device="cuda")
        print(batchla.det(a).min().item())
    """)
    assert printed == "1.0\n"


@pytest.mark.parametrize(
    ("name", "n"),
    [
        *((name, 3) for name in ("cholesky", "eigh", "svd", "eigvals", "eig", "schur", "rcond")),
        *((name, 3) for name in ("expm", "logmh", "polar", "nearest_rotation")),
        *((name, 40) for name in ("expm", "sqrtmh", "rcond")),
        ("qr", 40),
        ("lu_factor", OFF_CHIP),
    ],
)
def test_operands_past_2_to_the_31_elements(torch, name, n):
    few = torch.from_numpy(hermitian(dominant((301, n, n), "float32")) / n).cuda()
    function = getattr(batchla, name)
    torch.cuda.empty_cache()
    results = arrays_of(function(few.repeat(2**31 // few.numel() + 2, 1, 1, 1)))
    for result, expected in zip(results, arrays_of(function(few)), strict=True):
        assert all(torch.isclose(part, expected, atol=1e-5).all() for part in result.chunk(64))


@pytest.mark.parametrize("n", [16, 200])
def test_a_band_past_2_to_the_31_elements(torch, n):
    d, beside = torch.rand(301, n, device="cuda") + 3, torch.rand(301, n - 1, device="cuda")
    many = d.repeat(2**31 // d.numel() + 2, 1, 1)
    x = batchla.solve_tridiagonal(beside, many, beside, many[..., None])
    expected = batchla.solve_tridiagonal(beside, d, beside, d[..., None])
    assert all((part == expected).all() for part in x.chunk(64))


@pytest.mark.parametrize("n", [3, 40])
def test_a_product_past_2_to_the_31_elements(torch, n):
    few = torch.rand(301, n, n, device="cuda")
    many, expected = few.repeat(2**31 // few.numel() + 2, 1, 1, 1), batchla.matmul(few, few)
    assert all((part == expected).all() for part in batchla.matmul(many, many).chunk(64))


def test_a_fused_function_past_2_to_the_31_elements(torch):
    a = torch.rand(2**29 + 33, 2, 2, device="cuda")
    x = batchla.fuse(lambda a: a.mT + 1)(a)
    assert torch.equal(x[-(2**20) :], a[-(2**20) :].mT + 1)


@pytest.mark.parametrize("name", ["solve", "lstsq"])
def test_half_of_the_memory_stays_within_the_scratch_limit(torch, name):
    a, b = (
        torch.from_numpy(x).cuda()
        for x in (dominant((7, 256, 256), "float32"), gaussian(256, "float32"))
    )
    options = {"compute_s": False} if name == "lstsq" else {}
    torch.cuda.empty_cache()
    stack = a.repeat(torch.cuda.mem_get_info()[1] // (2 * a.nbytes), 1, 1, 1)
    torch.cuda.reset_peak_memory_stats()
    x = arrays_of(getattr(batchla, name)(stack, b, **options))[0]
    scratch = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    assert 2**26 < scratch <= 2**30 + 2**22  # The results that were dropped count too.
    assert torch.isclose(x, torch.linalg.solve(a, b), atol=1e-7).all()


def test_two_processes_fill_one_kernel_cache(tmp_path):
    code = """
        import sys, numpy as np, batchla
        for n in range(1, 6):
            a = np.random.default_rng(0).random((50, n, n)) + n * np.eye(n)
            x = batchla.inv(batchla.to_device(a)).to_host()
            np.testing.assert_allclose(x, np.linalg.inv(a))
        print("cuda.core" in sys.modules)
    """
    run = functools.partial(run_python, env=os.environ | {"BATCHLA_CACHE_DIR": str(tmp_path)})
    with ThreadPoolExecutor(2) as pool:
        assert "True\n" in list(pool.map(run, [code] * 2))
    assert [path.suffix for path in tmp_path.iterdir()] == [".kernel"] * 5
    assert run(code) == "False\n"


def test_a_clean_exit_with_arrays_alive_and_work_queued():
    printed = run_python("""
        import sys, threading, numpy as np, batchla, cupy, torch
        sys.stderr = sys.stdout
        own = batchla.to_device(np.ones((500, 1, 1), "float32") * np.eye(40, dtype="float32"))
        shared = own, torch.from_dlpack(own), cupy.from_dlpack(own)
        cycle = [batchla.lu_factor(x, backend=name) for x in shared for name in (None, "cublas")]
        cycle += [cycle, own.__dlpack__()]
        started = threading.Event()

        def forever():
            while True:
                batchla.inv(own)
                started.set()

        threading.Thread(target=forever, daemon=True).start()
        started.wait()
        torch.cuda._sleep(10**9)
        cycle += [batchla.inv(x, check=False) for x in shared]
    """)
    assert printed == ""
