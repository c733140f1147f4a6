"""Streams and CUDA graphs."""

import numpy as np
import pytest
from support.libraries import OnlyDLPack, captured
from support.matrices import dominant, gaussian, hermitian
from support.places import GPU, OFF_CHIP
from support.ratios import assert_eigh, assert_qr, assert_solves, assert_svd
from support.results import arrays_of, assert_same

import batchla

pytestmark = pytest.mark.gpu

SLOW = 100_000_000  # Clock cycles: tens of milliseconds.
ROUTES = [("native", 4), ("native", 40), ("cublas", 40), ("cusolver", 40), ("native", OFF_CHIP)]
ROUTES += [pytest.param("magma", n, marks=pytest.mark.magma) for n in (4, 40, OFF_CHIP)]


def system(torch, n, count=64, seed=0):
    arrays = dominant((count, n, n), "float32", seed), gaussian((count, n, 1), "float32", seed)
    return [torch.from_numpy(x).cuda() for x in arrays]


def made_slowly(torch, source, stream):
    """Return a copy that stays zero until `stream` has got through some slow work."""
    late = torch.zeros_like(source)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(SLOW)
        return late.copy_(source)


@pytest.mark.parametrize(("name", "n"), ROUTES)
@pytest.mark.parametrize("given_as", ["current", "object", "handle"])
def test_work_follows_its_stream(torch, name, n, given_as):
    a, b = system(torch, n)
    expected, side = batchla.solve(a, b, backend=name), torch.cuda.Stream()
    late = made_slowly(torch, a, side)
    stream = {"current": None, "object": side, "handle": side.cuda_stream}[given_as]
    with torch.cuda.stream(side if stream is None else None):
        x = batchla.solve(late, b, check=False, stream=stream, backend=name)
    side.synchronize()
    assert torch.equal(x, expected)


def test_calls_that_cannot_raise_do_not_wait(torch):
    a, b = system(torch, 4)
    calls = [
        lambda: batchla.solve(a, b, check=False),
        lambda: batchla.inv(a, return_info=True),
        lambda: batchla.lu_factor(a).det(),
        lambda: batchla.slogdet(a.half()),
    ]
    for call in calls:
        call()
    torch.cuda._sleep(20 * SLOW)
    for call in calls:
        call()
    assert not torch.cuda.current_stream().query()


def test_cupy_streams(torch):
    cupy = pytest.importorskip("cupy")
    a, b = system(torch, 4)
    expected, side = batchla.solve(a, b).cpu().numpy(), cupy.cuda.Stream(non_blocking=True)
    late, b = (
        cupy.asarray(made_slowly(torch, a, torch.cuda.ExternalStream(side.ptr))),
        cupy.asarray(b),
    )
    with side:
        first = batchla.solve(late, b, check=False)
    second = batchla.solve(late, b, check=False, stream=side)
    side.synchronize()
    assert_same((first.get(), second.get()), (expected, expected))


def test_operands_on_different_streams_are_ordered(torch):
    a, b = system(torch, 4)
    expected, side = batchla.solve(a, b).cpu().numpy(), torch.cuda.Stream()
    own = batchla.to_device(a.cpu())
    for wrap in lambda x: x, OnlyDLPack:
        late = made_slowly(torch, b, side)
        with torch.cuda.stream(side):
            assert_same(batchla.solve(own, wrap(late), check=False).to_host(), expected)


def test_a_borrowed_input_outlives_the_work(torch):
    a, b = system(torch, 4)
    expected = batchla.solve(a, b).cpu().numpy()
    with torch.cuda.stream(torch.cuda.Stream()):
        temporary = a.clone()
        with torch.cuda.stream(torch.cuda.default_stream()):
            torch.cuda._sleep(SLOW)
        x = batchla.solve(OnlyDLPack(temporary), OnlyDLPack(b), check=False)
        del temporary
        torch.zeros_like(a)  # Takes the same block, if it has been freed.
    assert_same(x.to_host(), expected)


def test_the_same_call_100_000_times(torch, pool):
    a, b = system(torch, 4)
    b, side = b.half(), torch.cuda.Stream()
    expected = batchla.solve(a, b)
    late = made_slowly(torch, a, side)
    before = pool.used(), torch.cuda.memory_allocated()
    with torch.cuda.stream(side):
        for _ in range(100):
            results = [batchla.solve(late, b, check=False) for _ in range(1000)]
            assert (torch.stack(results) == expected).all()
    del results
    assert (pool.used(), torch.cuda.memory_allocated()) <= before


@pytest.mark.parametrize(
    ("n", "count"), [(4, 64), (40, 64), (OFF_CHIP, 64), (OFF_CHIP, 2), (600, 2)]
)
def test_a_graph_replays_on_new_data(torch, n, count):
    a, b = system(torch, n, count)
    b = b.half()  # Its conversion takes scratch memory.
    batchla.solve(a, b, check=False)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x, info = batchla.solve(a, b, return_info=True)
    for seed in 1, 2:
        batchla.solve(*system(torch, n, 4 * count))
        a.copy_(system(torch, n, count, seed)[0])
        a[0] = 0
        graph.replay()
        assert info.tolist() == [1] + [0] * (count - 1)
        assert_solves(*(t[1:].float().cpu().numpy() for t in (a, x, b)))


@pytest.mark.parametrize(
    ("n", "count"), [(4, 64), (40, 64), (OFF_CHIP, 64), (OFF_CHIP, 2), (256, 1), (600, 1)]
)
def test_a_graph_of_cholesky_and_triangular_solves(torch, n, count):
    a, b = system(torch, n, count)
    a = a + a.mT

    def solve():
        factor = batchla.cholesky(a, check=False)
        y = batchla.solve_triangular(factor, b, lower=True, check=False)
        return (
            batchla.solve_triangular(factor, y, lower=True, trans="T", check=False),
            batchla.solve(a, b, assume_a="pos", check=False),
        )

    graph, solutions = captured(torch, solve)
    a *= 2
    graph.replay()
    for x in solutions:
        assert_solves(*(t.cpu().numpy() for t in (a, x, b)))


@pytest.mark.parametrize(("n", "count"), [(4, 64), (40, 64), (260, 16), (260, 2)])
def test_a_graph_of_qr(torch, n, count):
    a, b = system(torch, n, count)

    def work():
        return *batchla.qr(a), batchla.qr_factor(a).solve(b, check=False)

    graph, results = captured(torch, work)
    a.copy_(system(torch, n, count, seed=1)[0])
    graph.replay()
    a, b, q, r, x = (t.cpu().numpy() for t in (a, b, *results))
    assert_qr(a, q, r)
    assert_solves(a, x, b)


@pytest.mark.parametrize("n", [3, 14, 40, 128])
def test_a_graph_of_everything_that_iterates(torch, n):
    a, b = system(torch, n, 8)

    def work():
        names = "eigh", "eigvalsh", "svd", "svdvals", "pinv", "matrix_rank", "cond"
        results = [getattr(batchla, name)(a, check=False) for name in names]
        results += [getattr(batchla, x)(a / n, check=False) for x in ("expm", "expmh", "polar")]
        results += [batchla.lstsq(a, b, compute_s=s, check=False) for s in (False, True)]
        return arrays_of(tuple(results))

    graph, replayed = captured(torch, work)
    a.copy_(system(torch, n, 8, seed=1)[0])
    a[0, :, 1] = 0
    graph.replay()
    assert all(map(torch.equal, replayed, work()))


@pytest.mark.parametrize("n", [3, 40, 260])
def test_a_graph_of_general_eigenproblems_bands_and_estimates(torch, n):
    a, b = system(torch, n, 6)
    long = a.flatten(1)  # From n = 40 on, many threads share each of these systems.

    def work():
        results = [
            function(a, check=False) for function in (batchla.eig, batchla.schur, batchla.rcond)
        ]
        results += [
            batchla.solve(a, b, assume_a="sym", rcond=1e-3, return_info=True),
            batchla.solve_tridiagonal(long[:, 1:], long + 9, long[:, 1:], long[0], check=False),
            batchla.solve_banded((n - 2, 1), a + 9, b, check=False),
        ]
        return arrays_of(tuple(results))

    graph, replayed = captured(torch, work)
    a.copy_(system(torch, n, 6, seed=1)[0])
    graph.replay()
    torch.testing.assert_close(replayed, work(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("n", [OFF_CHIP, 1024])
def test_a_graph_of_a_large_eigh(torch, n):
    a = torch.tensor(hermitian(gaussian((1, n, n))), device="cuda")
    batchla.eigh(a, check=False, backend="native")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = batchla.eigh(a, check=False)
    a *= -2
    graph.replay()
    assert_eigh(*(t.cpu().numpy() for t in (a, *result)))


def test_a_graph_of_a_large_svd(torch):
    a, _ = system(torch, OFF_CHIP, 2)
    graph, result = captured(torch, lambda: batchla.svd(a, check=False))
    a.copy_(system(torch, OFF_CHIP, 2, seed=1)[0])
    graph.replay()
    assert_svd(*(t.cpu().numpy() for t in (a, *result)))


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (batchla.svd, "cusolver"),
        (batchla.eigh, "cusolver"),
        (batchla.eig, "cusolver"),
        pytest.param(batchla.inv, "magma", marks=pytest.mark.magma),
    ],
)
def test_a_routine_that_waits_is_refused_under_capture(torch, function, name):
    a, _ = system(torch, OFF_CHIP, 2)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        a += 1
        with pytest.raises(ValueError, match="a CUDA graph cannot capture"):
            function(a, check=False, backend=name)


def test_a_cupy_graph():
    cupy = pytest.importorskip("cupy")
    a, b = cupy.asarray(dominant((64, 4, 4))), cupy.asarray(gaussian((64, 4, 1)))
    batchla.solve(a, b)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        x = batchla.solve(a, b, check=False)
        graph = stream.end_capture()
        a *= 2
        graph.launch()
        assert_solves(a.get(), x.get(), b.get())


def test_a_call_that_would_wait_is_refused_under_capture(torch):
    a, b = system(torch, 4)
    expected, graph = batchla.solve(a, b), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(RuntimeError, match="check=False"):
            batchla.solve(a, b)
        x = batchla.solve(a, b, check=False)
    graph.replay()
    assert torch.equal(x, expected)


def test_the_current_context_is_left_alone():
    from concurrent.futures import ThreadPoolExecutor

    from cuda.bindings import driver

    def context_after_a_call():
        GPU(batchla.inv, np.eye(3))
        return int(driver.cuCtxGetCurrent()[1])

    with ThreadPoolExecutor(1) as fresh:
        assert fresh.submit(context_after_a_call).result() == 0
