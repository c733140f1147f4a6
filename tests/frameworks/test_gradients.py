"""Gradients in PyTorch, against finite differences."""

import gc
import weakref

import numpy as np
import pytest
from support.derivatives import gradients, leaves, operands
from support.differentiable import CASES, arrays_for, lstsq, through, with_options
from support.matrices import dominant, gaussian, hermitian
from support.places import GPU, HOST

import batchla

pytestmark = pytest.mark.not_emulated
torch = pytest.importorskip("torch")
FORWARD = {"check_forward_ad": True, "check_batched_forward_grad": True}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_first_and_second_derivatives(name, dtype):
    function, inputs = CASES[name][0], operands(HOST, name, dtype)
    assert torch.autograd.gradcheck(function, inputs, check_batched_grad=True)
    torch.manual_seed(0)
    assert torch.autograd.gradcheck(function, inputs, fast_mode=True, **FORWARD)
    assert torch.autograd.gradgradcheck(
        function, inputs, fast_mode=True, check_fwd_over_rev=True, check_batched_grad=True
    )


@pytest.mark.gpu
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_derivatives_on_a_gpu(name, dtype):
    """Its first derivatives are fused kernels, which the host has none of."""
    function, inputs = CASES[name][0], operands(GPU, name, dtype)
    torch.manual_seed(0)
    assert torch.autograd.gradcheck(
        function,
        inputs,
        fast_mode=True,
        check_batched_grad=True,
        check_undefined_grad=False,
        **FORWARD,
    )


# Those that are left out have their own pivots, a batch of vectors, or a fixed count of rows.
@pytest.mark.parametrize(
    "name", [x for x in CASES if not x.startswith(("LU ", "QR q ", "tridiagonal", "banded"))]
)
@pytest.mark.gpu
def test_a_teams_kernels_agree_with_the_steps(name):
    """A gradient that is itself recorded is made step by step."""
    function, inputs = CASES[name][0], leaves(GPU, *arrays_for(name, "complex128", scale=5))
    result = function(*inputs)
    outputs = [x for x in (result if isinstance(result, tuple) else [result]) if x.requires_grad]
    torch.manual_seed(0)
    weights = [*map(torch.randn_like, outputs)]
    steps = torch.autograd.grad(outputs, inputs, weights, create_graph=True)
    for x, expected in zip(torch.autograd.grad(outputs, inputs, weights), steps, strict=True):
        assert (x - expected).abs().max() <= 1e-9 * expected.abs().max()


@pytest.mark.parametrize(
    "name", ["solve", "cholesky_solve", "LU solve T", "QR apply_q True", "matmul", "lstsq"]
)
def test_the_gradient_of_each_operand_alone(name):
    function, inputs = CASES[name][0], operands(HOST, name, "complex128")
    for i, expected in enumerate(gradients(function, inputs)):
        others = [x.detach() for x in inputs]
        alone = gradients(lambda x, i=i, xs=others: function(*xs[:i], x, *xs[i + 1 :]), [inputs[i]])
        torch.testing.assert_close(alone[0], expected)


@pytest.mark.parametrize("pivot", [False, True])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_qr_factors_of_columns_that_need_no_reflector(dtype, pivot):
    a = np.array([np.eye(4, 3) * [3, 2, 1], np.triu(gaussian((4, 3)))], dtype)
    function = through(batchla.qr_factor, "solve", pivot=pivot)
    inputs = leaves(HOST, a, gaussian((4, 2), dtype))
    assert torch.autograd.gradcheck(function, inputs, **FORWARD)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_the_determinant_of_stored_singular_factors(dtype):
    lu = gaussian((3, 3, 3), dtype)
    lu[0, 0, 0] = lu[1, 1, 1] = lu[1, 2, 2] = 0
    function, inputs = CASES["LU det"][0], leaves(HOST, lu)
    assert torch.autograd.gradcheck(function, inputs, **FORWARD)
    assert torch.autograd.gradgradcheck(function, inputs)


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


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    ("factor", "method"),
    [
        *((batchla.lu_factor, x) for x in ("solve", "inv", "det", "slogdet", "unpack")),
        *((batchla.cholesky_factor, x) for x in ("solve", "inv", "logdet")),
        *((batchla.qr_factor, x) for x in ("solve", "apply_q", "q", "r")),
    ],
)
def test_masking_through_stored_factors(factor, method, create_graph):
    matrices = hermitian(dominant((3, 1, 3, 3)))
    matrices[1] = np.nan

    def masked(a, b):
        operands = [b] * (method in ("solve", "apply_q"))
        result, info = getattr(factor(a), method)(*operands, return_info=True)
        return (result if torch.is_tensor(result) else result[1])[info == 0], b

    (of_a, of_b), expected = (
        gradients(masked, leaves(HOST, a, gaussian((2, 3, 2))), create_graph=create_graph)
        for a in (matrices, matrices[::2])
    )
    torch.testing.assert_close((of_a[::2], of_b), expected)
    assert not of_a[1].any()


@pytest.mark.parametrize(
    "shapes", [((2, 0, 0), (2, 0, 2)), ((3, 3), (2, 3, 0)), ((3, 3), (0, 3, 1))]
)
@pytest.mark.parametrize(
    "name", ["solve", "solve pos", "cholesky_factor", "lu_solve", "QR solve True", "matmul"]
)
def test_empty_systems_in_both_modes(name, shapes):
    inputs = leaves(HOST, np.ones(shapes[0]) + np.eye(shapes[0][-1]), np.ones(shapes[1]))
    found = gradients(CASES[name][0], inputs)
    assert [(x.shape, bool(x.any())) for x in found] == [(shape, False) for shape in shapes]
    result, tangent = torch.func.jvp(CASES[name][0], tuple(inputs), tuple(inputs))
    assert tangent.shape == result.shape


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

    assert torch.autograd.gradcheck(polar, a, fast_mode=place.gpu, check_forward_ad=True)
    for values in batchla.eigvalsh, lambda x: batchla.eigh(x)[0]:
        assert torch.autograd.gradcheck(lambda x, f=values: (f(x) ** 3).sum(), symmetric)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_the_determinant_of_a_singular_matrix(dtype):
    a = gaussian((4, 3, 3), dtype)
    a[0, 0], a[1], a[2] = 0, 1, np.eye(3, k=1)
    (x,) = leaves(HOST, a)
    assert torch.autograd.gradcheck(batchla.det, x, **FORWARD)
    (gradient,) = gradients(batchla.det, [x], create_graph=True)
    _, forward = torch.func.jvp(torch.func.grad(lambda y: batchla.det(y).real.sum()), (x,), (x,))
    for second in forward, torch.autograd.grad(gradient.real.sum(), x)[0]:
        assert second.isnan().all((1, 2)).tolist() == [True, True, True, False]


def test_a_determinant_that_underflows_where_its_cofactors_do_not(place):
    (a,) = leaves(place, np.diag(np.float32([1e-20, 1e-20, 1e-10])))
    batchla.det(a).backward()
    np.testing.assert_allclose(a.grad.diag()[:2].cpu(), 1e-30, rtol=1e-5)


@pytest.mark.parametrize("upper", [False, True])
def test_the_zeros_of_a_cholesky_factor_pass_on_no_nan(place, upper):
    (a,) = leaves(place, np.eye(3) + 1)
    batchla.cholesky(a, upper=upper).log().trace().backward()
    torch.testing.assert_close(a.grad + a.grad.mT, a.detach().inverse())


@pytest.mark.parametrize("function", [batchla.inv, torch.vmap(batchla.inv)])
def test_a_result_is_freed_as_soon_as_it_is_dropped(function):
    gc.disable()
    try:
        storage = weakref.ref(function(*leaves(HOST, np.eye(2)[None])).untyped_storage())
        assert storage() is None
    finally:
        gc.enable()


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


def test_the_rank_of_a_tensor_that_needs_a_gradient():
    rank = batchla.matrix_rank(*leaves(HOST, np.eye(3)))
    assert (rank, rank.requires_grad) == (3, False)


def test_no_gradient_is_dropped_silently():
    (a,) = leaves(HOST, np.eye(3))
    with pytest.raises(TypeError, match="out and stream cannot"):
        batchla.inv(a, out=torch.empty(3, 3))
    with pytest.raises(TypeError, match="out requires a gradient"):
        batchla.inv(a.detach(), out=a)
    forward_ad = torch.autograd.forward_ad
    with forward_ad.dual_level(), pytest.raises(TypeError, match="out and stream"):
        batchla.inv(forward_ad.make_dual(a.detach(), a.detach()), out=torch.empty_like(a))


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


def test_the_gradient_of_eig_follows_the_phases_of_its_vectors():
    assert torch.autograd.gradcheck(batchla.eig, leaves(HOST, gaussian((2, 3, 3), "complex128")))


def test_schur_refuses_a_derivative_and_rcond_is_a_constant():
    (a,) = leaves(HOST, gaussian((3, 3)))
    assert not batchla.rcond(a).requires_grad
    with pytest.raises(NotImplementedError, match="schur has no derivative"):
        batchla.schur(a).T.sum().backward()


@pytest.mark.parametrize("name", ["eig", "tridiagonal", "banded", "rcond"])
def test_a_failed_matrix_that_is_not_used_adds_nothing(place, name):
    a, b = leaves(place, dominant((4, 3, 3)) * [[[1]], [[np.nan]], [[1]], [[1]]], gaussian((3, 1)))
    functions = {
        "eig": lambda **x: batchla.eigvals(a, **x),
        "tridiagonal": lambda **x: batchla.solve_tridiagonal(
            a[:, 0, 1:], a[:, 1], a[:, 2, 1:], b, **x
        ),
        "banded": lambda **x: batchla.solve_banded((1, 1), a, b, **x),
        "rcond": lambda **x: batchla.solve(a, b, assume_a="sym", rcond=1e-9, **x),
    }
    x, info = functions[name](return_info=True)
    x[info == 0].abs().sum().backward()
    assert not a.grad[1].any()
    assert a.grad[0].any()
    assert a.grad.isfinite().all()
    assert name == "eig" or b.grad.isfinite().all()
