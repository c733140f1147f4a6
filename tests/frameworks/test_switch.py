"""`batchla.torch`'s switch: its state, the programs that reach it, and matrices that fail."""

import functools
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.matrices import dominant, gaussian, hermitian
from support.processes import run_python

import batchla

pytestmark = [pytest.mark.not_emulated, pytest.mark.filterwarnings("ignore:.*is deprecated")]
torch = pytest.importorskip("torch", "2.11")

from torch.linalg import cholesky as bound_at_import  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402


def system(place, dtype="float64", count=6, n=3):
    arrays = hermitian(dominant((count, n, n), dtype)), gaussian((count, n, 2), dtype)
    return [torch.tensor(x, device=place.torch_device) for x in arrays]


def test_the_switch_is_off_until_it_is_turned_on():
    printed = run_python("""
        import sys, warnings, torch, batchla.torch
        warnings.simplefilter("error")
        a = torch.eye(3).repeat(10_000, 1, 1)
        torch.linalg.inv(a)
        print(batchla.torch.routed())
        batchla.torch.enable()
        batchla.torch.enable()
        torch.linalg.inv(a), torch.linalg.inv(a), a[:1] @ a[:1], a.half() @ a.half()
        print(batchla.torch.routed(), "torch._dynamo" in sys.modules)
    """)
    counts = "{'inv': Routed(taken=2, passed_on=0), 'bmm': Routed(taken=0, passed_on=2)}"
    assert printed == f"{{}}\n{counts} False\n"


def test_what_pytorch_would_thread_is_taken_only_on_one_thread():
    printed = run_python("""
        import torch, batchla.torch
        a = torch.eye(3).repeat(10_000, 1, 1)
        with batchla.torch.enabled():
            for threads in 1, 2, 1:
                torch.set_num_threads(threads)
                a.det()
        print(batchla.torch.routed())
    """)
    assert printed == "{'det': Routed(taken=2, passed_on=1)}\n"


def test_a_block_leaves_the_switch_as_it_was(switch):
    def is_on():
        before = switch.routed()
        torch.linalg.det(torch.eye(2))
        return switch.routed() != before

    with switch.enabled():
        with pytest.raises(KeyError), switch.enabled():
            raise KeyError
        assert is_on()
    assert not is_on()
    switch.disable()
    assert switch.enabled()(is_on)()


def program(a, b):
    factor = torch.linalg.cholesky(a)
    x = torch.linalg.solve_triangular(factor, b, upper=False)
    u, s, vh = torch.linalg.svd(x, full_matrices=False)
    y = torch.linalg.solve(a, u @ vh) + torch.cholesky_solve(b, factor)
    return y.mT @ torch.linalg.inv(a) * (a.logdet()[..., None] + s)[..., None]


def gradient(a, b):
    return torch.func.grad(lambda x: program((x + x.mT) / 2, b).sum())(a)


def in_inference_mode(a, b):
    with torch.inference_mode():
        return program(a, b)


WAYS = {
    "script": lambda: torch.jit.script(program),
    "vmap": lambda: torch.vmap(program),
    "grad": lambda: gradient,
    "jvp": lambda: lambda a, b: torch.func.jvp(program, (a, b), (a, b.cos()))[1],
    "inference": lambda: in_inference_mode,
    "compile": lambda: torch.compile(program, fullgraph=True),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_running_a_program_reaches_batchla(switch, place, way):
    function, operands = WAYS[way](), system(place)
    expected = (program if way == "compile" else function)(*operands)
    with switch.enabled():
        torch.testing.assert_close(function(*operands), expected)
    routed = switch.routed()
    assert {"cholesky", "solve_triangular", "svd", "solve", "cholesky_solve", "inv"} <= {*routed}
    assert not any(each.passed_on for each in routed.values())


def test_a_name_that_was_bound_earlier_and_other_threads(switch, place):
    a, _ = system(place)
    with switch.enabled(), ThreadPoolExecutor(3) as pool:
        factors = [*pool.map(bound_at_import, [a] * 9)]
    assert switch.routed() == {"cholesky": (9, 0)}
    assert all(torch.equal(x, batchla.cholesky(a)) for x in factors)


@pytest.mark.parametrize("watched", [False, True])
def test_lazy_conjugates_and_negatives(switch, place, watched):
    a, b = system(place, "complex128")
    lu, pivots = torch.linalg.lu_factor(a)

    def calls():
        return [
            a.mH @ b.conj(),
            b.conj().imag.mT @ a.real,
            torch.baddbmm(b.conj(), a.conj(), b, beta=2j),
            torch.linalg.solve_triangular(a.mH, b.mH, upper=True, left=False),
            torch.linalg.lu_solve(lu, pivots, b.mH, left=False, adjoint=True),
            torch.linalg.svdvals(b.mH),
            *torch.linalg.lstsq(b, a, driver="gels")[:2],
            torch.linalg.lstsq(b.mH, b.mT, driver="gels")[0],
        ]

    expected = calls()
    with switch.enabled(), FlopCounterMode(display=False) if watched else torch.no_grad():
        found = calls()
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("value", [0, float("nan")])
@pytest.mark.parametrize("name", ["cholesky", "inv", "solve", "lu_factor"])
def test_a_matrix_that_fails(switch, place, name, value):
    a, b = system(place)
    a[2, 1], a[2, :, 1] = value, value
    operands = (a, b) if name == "solve" else (a,)
    checked, unchecked = (getattr(torch.linalg, name + ex) for ex in ("", "_ex"))
    *theirs, their_info = unchecked(*operands)
    with switch.enabled():
        *ours, info = unchecked(*operands)
    assert torch.equal(info, their_info)
    kept = [0, 1, 3, 4, 5] if place.gpu else slice(None)
    torch.testing.assert_close([x[kept] for x in ours], [x[kept] for x in theirs], equal_nan=True)
    assert ours[0][2].isfinite().all() == theirs[0][2].isfinite().all()
    if info.any():
        for call in checked, functools.partial(unchecked, check_errors=True):
            with switch.enabled(), pytest.raises(RuntimeError, match=r"\(Batch element 2\)"):
                call(*operands)


def test_an_svd_of_nan_is_left_to_pytorch(switch):
    with (
        switch.enabled(),
        pytest.raises(torch.linalg.LinAlgError, match=r"linalg\.svd: .* non-fin"),
    ):
        torch.linalg.svd(torch.full((2, 3, 3), torch.nan))
    assert switch.routed() == {"svd": (0, 1)}


def test_the_gradient_of_a_singular_determinant(switch, place):
    a = system(place)[0] + torch.arange(3, device=place.torch_device)
    a[1, 1] = 0
    slope = torch.autograd.functional.jacobian(lambda x: x.det().sum(), a)
    with switch.enabled():
        torch.testing.assert_close(
            torch.autograd.functional.jacobian(lambda x: x.det().sum(), a), slope
        )
    assert switch.routed()["det"] == (1, 0)


@pytest.mark.parametrize("n", [17, 33, 70, 200])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_larger_matrices_than_pytorchs_samples_have(switch, place, dtype, n):
    a, b = system(place, dtype, 3, n)

    def calls():
        factors, tau = torch.geqrf(a[..., : n - 5] + 1)
        return [
            *torch.linalg.lu_factor(a),
            torch.linalg.solve(a, b[..., 0]),
            torch.linalg.solve(a, b.mT, left=False),
            torch.cholesky_inverse(torch.linalg.cholesky(a, upper=True), upper=True),
            torch.cholesky_solve(a, a),
            torch.cholesky_solve(a, a, upper=True),
            torch.linalg.householder_product(factors, tau[..., :-3]),
            torch.ormqr(factors, tau, b.mT, left=False),
            *torch.linalg.qr(a[..., :7]),
            torch.linalg.lstsq(a[..., 3:], b).solution,
            torch.linalg.eigvalsh(a),
            torch.linalg.pinv(a[..., 3:]),
            torch.linalg.slogdet(a)[1],
        ]

    expected = calls()
    with switch.enabled():
        torch.testing.assert_close(calls(), expected)
    assert all(x.taken for name, x in switch.routed().items() if name not in ("eigh", "bmm"))


def test_pytorchs_limit_on_threads_holds():
    printed = run_python("""
        import os, threading, torch, batchla.torch
        torch.set_num_threads(1)
        a, done, counts = torch.eye(8).repeat(300_000, 1, 1), threading.Event(), set()

        def watch():
            while not done.wait(0.001):
                counts.add(len(os.listdir("/proc/self/task")))

        with batchla.torch.enabled():
            torch.linalg.eigh(a[:1000])
            (watcher := threading.Thread(target=watch)).start()
            torch.linalg.eigh(a)
            done.set(), watcher.join()
        print(len(counts), batchla.torch.routed()["eigh"].taken)
    """)
    assert printed == "1 2\n"


@pytest.mark.gpu
def test_a_cuda_graph_on_another_stream(switch):
    a = torch.tensor(hermitian(dominant((50, 4, 4))), device="cuda")

    def work():
        factor = torch.linalg.cholesky_ex(a @ a)[0]
        return torch.linalg.solve_ex(a, torch.linalg.solve_triangular(factor, a, upper=False))[0]

    with switch.enabled(), torch.cuda.stream(torch.cuda.Stream()):
        work()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
            replayed = work()
        a.mul_(3)
        graph.replay()
    torch.cuda.synchronize()
    torch.testing.assert_close(replayed, work())
