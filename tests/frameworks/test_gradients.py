"""Gradients in PyTorch, against finite differences."""

import functools

import numpy as np
import pytest
from support.matrices import dominant, gaussian, hermitian
from support.places import GPU, HOST

import batchla

pytestmark = pytest.mark.not_emulated
torch = pytest.importorskip("torch")


def leaves(place, *arrays):
    device = "cuda" if place.gpu else "cpu"
    return [torch.tensor(x, device=device, requires_grad=True) for x in arrays]


def squares(x):
    return (x * x.conj()).real


def eigh_terms(a, **options):
    """What does not depend on the vectors' phases."""
    w, v = batchla.eigh(a, **options)
    return w, v[..., None, :] * v.conj()[..., None, :, :]


def svd_terms(a, **options):
    u, s, vh = batchla.svd(a, **options)
    r = s.shape[-1]
    rest = u[..., r:] @ u[..., r:].mH, vh[..., r:, :].mH @ vh[..., r:, :]
    return s, u[..., :r, None] * vh[..., None, :r, :], squares(u[..., :r]), *rest


def complete_qr(a):
    q, r = batchla.qr(a, mode="complete")
    n = a.shape[-1]
    return q[..., :n], r, q[..., n:] @ q[..., n:].mH


def lstsq(a, b, **options):
    x, residuals, _, s = batchla.lstsq(a, b, **options)
    return (x, residuals) if s is None else (x, residuals, s)


def of_low_rank(function):
    return lambda left, right, *rest: function(left @ right, *rest)


def with_options(function, **options):
    return functools.partial(function, **options)


# Shapes of the operands. A leading letter asks for a dominant or a positive definite matrix.
A, P, B, TALL, WIDE = ("d", 2, 1, 3, 3), ("p", 2, 1, 3, 3), (2, 3, 2), (2, 4, 3), (2, 2, 3)
CASES = {
    "solve": (batchla.solve, A, B),
    "solve a vector": (batchla.solve, A, (3,)),
    "solve pos": (with_options(batchla.solve, assume_a="pos"), P, B),
    "solve pos upper": (with_options(batchla.solve, assume_a="pos", lower=False), P, (3,)),
    "inv": (batchla.inv, A),
    "det": (batchla.det, A),
    "slogdet": (batchla.slogdet, A),
    "cholesky": (batchla.cholesky, P),
    "cholesky upper": (with_options(batchla.cholesky, upper=True), P),
    "cholesky_solve": (batchla.cholesky_solve, A, B),
    "cholesky_solve upper": (with_options(batchla.cholesky_solve, upper=True), A, B),
    **{
        f"triangular {trans} {lower}": (
            with_options(batchla.solve_triangular, lower=lower, trans=trans, unit_diagonal=unit),
            A,
            B,
        )
        for trans, unit in zip("NTC", (False, True, False), strict=True)
        for lower in (False, True)
    },
    "qr": (batchla.qr, TALL),
    "qr wide": (batchla.qr, WIDE),
    "qr r": (with_options(batchla.qr, mode="r"), TALL),
    "qr complete": (complete_qr, TALL),
    "eigh": (eigh_terms, (2, 3, 3)),
    "eigh upper": (with_options(eigh_terms, UPLO="U"), (3, 3)),
    "eigvalsh": (with_options(batchla.eigvalsh, UPLO="U"), (2, 3, 3)),
    "svd": (svd_terms, (2, 3, 3)),
    "svd tall": (svd_terms, (4, 2)),
    "svd wide": (svd_terms, (2, 3)),
    "svd reduced": (with_options(svd_terms, full_matrices=False), (4, 2)),
    "svd hermitian": (with_options(svd_terms, hermitian=True), (3, 3)),
    "svdvals": (batchla.svdvals, WIDE),
    "pinv": (batchla.pinv, TALL),
    "pinv hermitian": (with_options(batchla.pinv, hermitian=True), A),
    "pinv of low rank": (of_low_rank(with_options(batchla.pinv, rcond=1e-9)), (4, 2), (2, 3)),
    "lstsq": (lstsq, (2, 1, 4, 3), (2, 4, 2)),
    "lstsq wide": (with_options(lstsq, compute_s=False), WIDE, (2,)),
    "lstsq of low rank": (
        of_low_rank(with_options(lstsq, rcond=1e-9, compute_s=False)),
        (4, 2),
        (2, 3),
        (4, 1),
    ),
}


def operands(place, name, dtype):
    def make(seed, shape):
        if not isinstance(shape[0], str):
            return gaussian(shape, dtype, seed)
        return (
            hermitian(dominant(shape[1:], dtype)) if shape[0] == "p" else dominant(shape[1:], dtype)
        )

    return leaves(place, *(make(*each) for each in enumerate(CASES[name][1:])))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_first_and_second_derivatives(name, dtype):
    function, inputs = CASES[name][0], operands(HOST, name, dtype)
    assert torch.autograd.gradcheck(function, inputs)
    torch.manual_seed(0)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


def gradients(function, inputs, **options):
    results = function(*inputs)
    results = [results] if torch.is_tensor(results) else results
    return torch.autograd.grad(sum(squares(x + 1).sum() for x in results), inputs, **options)


@pytest.mark.parametrize("name", ["cholesky", "cholesky upper", "eigh", "eigh upper"])
@pytest.mark.parametrize(
    ("dtype", "n"),
    [("float32", 1), ("float32", 8), ("float64", 8), ("complex64", 3), ("complex128", 4)],
)
def test_fused_kernels_agree_with_the_formulas(place, name, dtype, n):
    a = hermitian(gaussian((37, n, n), dtype)) + 10 * n * np.eye(n, dtype=dtype)
    a[5] = np.eye(n)
    inputs = leaves(place, a)
    (fused,), (stepwise,) = (
        gradients(CASES[name][0], inputs, create_graph=x) for x in (False, True)
    )
    error = (fused - stepwise).abs().amax((1, 2)) / stepwise.abs().amax((1, 2))
    assert error.max() < 1000 * np.finfo(dtype).eps


@pytest.mark.parametrize("name", ["inv", "cholesky", "qr", "eigh", "svd", "pinv"])
@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 0)])
def test_empty_input(name, shape):
    (gradient,) = gradients(getattr(batchla, name), leaves(HOST, np.ones(shape)))
    assert gradient.shape == shape


@pytest.mark.gpu
@pytest.mark.parametrize("name", CASES)
def test_a_gpu_agrees_with_the_host(name):
    here, there = (
        gradients(CASES[name][0], operands(each, name, "float64")) for each in (HOST, GPU)
    )
    torch.testing.assert_close(there, here, check_device=False)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["det", "cholesky", "qr", "eigh", "svd", "pinv"])
def test_backward_never_waits(name):
    (a,) = leaves(GPU, hermitian(dominant((4, 3, 3))))

    def work():
        return gradients(with_options(getattr(batchla, name), check=False), [a])

    with torch.cuda.stream(torch.cuda.Stream()):
        expected = work()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
            replayed = work()
        graph.replay()
        torch.testing.assert_close(replayed, expected)


@pytest.mark.parametrize("name", ["solve", "inv", "slogdet", "cholesky", "eigh", "svd", "lstsq"])
def test_masking_on_info(place, name):
    matrices = hermitian(dominant((3, 3, 3)))
    matrices[1] = 0 if name in ("solve", "inv", "slogdet", "cholesky") else np.nan

    def masked(a, b):
        arrays = (a, b) if name in ("solve", "lstsq") else (a,)
        result, info = getattr(batchla, name)(*arrays, return_info=True)
        return (result if torch.is_tensor(result) else result[1])[info == 0], b

    of_a, of_b = gradients(masked, leaves(place, matrices, np.ones(3)))
    expected = gradients(masked, leaves(place, matrices[::2], np.ones(3)))
    torch.testing.assert_close((of_a[::2], of_b), expected)
    assert not of_a[1].any()


def test_a_failed_matrix_that_is_used_gets_nan():
    (a,) = leaves(HOST, np.ones((2, 2)))
    batchla.inv(a, check=False).sum().backward()
    assert a.grad.isnan().all()


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("rotated", [False, True])
def test_repeated_values(place, dtype, rotated):
    u, v = np.linalg.qr(gaussian((2, 3, 3), dtype)).Q if rotated else [np.eye(3, dtype=dtype)] * 2
    a, symmetric = leaves(place, u * [2, 2, 1] @ v, u * [2, 2, 1] @ u.conj().T)

    def polar(x):
        u, s, vh = batchla.svd(x)
        return u @ vh, (s**3).sum()

    assert torch.autograd.gradcheck(polar, a, fast_mode=place.gpu)
    for values in batchla.eigvalsh, lambda x: batchla.eigh(x)[0]:
        assert torch.autograd.gradcheck(lambda x, f=values: (f(x) ** 3).sum(), symmetric)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_the_determinant_of_a_singular_matrix(dtype):
    a = gaussian((4, 3, 3), dtype)
    a[0, 0], a[1], a[2] = 0, 1, np.eye(3, k=1)
    assert torch.autograd.gradcheck(batchla.det, leaves(HOST, a))


def test_mixed_dtypes_and_libraries():
    a = torch.tensor(dominant((3, 3), "float32"), requires_grad=True)
    b = gaussian(3, "complex128")
    (ours,) = gradients(lambda x: batchla.solve(x, b[::-1]), [a])
    given = torch.tensor(b[::-1].copy())
    (theirs,) = gradients(lambda x: torch.linalg.solve(x.to(given.dtype), given), [a])
    torch.testing.assert_close(ours, theirs)


def test_checks_and_routes_work_as_without_gradients(place):
    (a,) = leaves(place, np.array([np.eye(2), np.ones((2, 2))]))
    with pytest.raises(batchla.LinAlgError, match=r"the first is a\[1\]"):
        batchla.inv(a)
    with pytest.raises(batchla.LinAlgError, match="must be square"):
        batchla.inv(a[..., :1])
    with pytest.raises(ValueError, match="masked entries"):
        batchla.solve(a, np.ma.masked_equal([1, 0], 0))
    with pytest.raises(TypeError, match="must hold booleans"):
        batchla.solve(a, ["1", "0"])
    assert batchla.explain("inv", a) == batchla.explain("inv", a.detach())


def test_no_gradient_is_dropped_silently():
    (a,) = leaves(HOST, np.eye(3))
    stored = batchla.lu_factor(a.detach())
    for call in batchla.lu_factor, batchla.cond, stored.solve, with_options(batchla.qr, mode="raw"):
        with pytest.raises(RuntimeError, match="requires a gradient, which this call does not"):
            call(a)
    with pytest.raises(TypeError, match="out and stream cannot"):
        batchla.inv(a, out=torch.empty(3, 3))
    with pytest.raises(TypeError, match="out requires a gradient"):
        batchla.inv(a.detach(), out=a)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(RuntimeError, match="tangent"):
        batchla.inv(torch.autograd.forward_ad.make_dual(a.detach(), a.detach()))


@pytest.mark.parametrize("name", ["solve", "inv", "qr"])
def test_matrices_too_large_for_batchlas_own_products(name):
    inputs = leaves(HOST, *[dominant((2, 20, 20), "complex128")] * (2 if name == "solve" else 1))
    ours, theirs = (gradients(getattr(each, name), inputs) for each in (batchla, torch.linalg))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("name", ["qr", "svd", "svdvals", "pinv", "lstsq"])
@pytest.mark.parametrize("shape", [(5, 0), (0, 5), (2, 5, 0)])
def test_empty_matrices_that_are_not_square(name, shape):
    arrays = [np.ones(shape), np.ones((shape[-2], 2))][: 1 + (name == "lstsq")]
    found = gradients(lstsq if name == "lstsq" else getattr(batchla, name), leaves(HOST, *arrays))
    assert [x.shape for x in found] == [x.shape for x in arrays]


@pytest.mark.parametrize("name", ["solve", "triangular N True", "cholesky_solve", "lstsq", "pinv"])
@pytest.mark.parametrize("constant", [False, True])
def test_backward_takes_memory_like_the_operands(name, constant):
    inputs = leaves(HOST, dominant((100, 100)), gaussian((300, 100, 1)))
    inputs[0].requires_grad_(not constant)
    if name == "pinv":
        inputs = leaves(HOST, gaussian((3, 3000) if constant else (3000, 3)))
    with torch.profiler.profile(profile_memory=True) as profile:
        gradients(lambda *_: CASES[name][0](*inputs), [x for x in inputs if x.requires_grad])
    largest = max(event.self_cpu_memory_usage for event in profile.events())
    assert 0 < largest <= 4 * sum(x.nbytes for x in inputs)
