"""`torch.func`'s transforms, nested and compiled, and exported programs."""

import functools
import pickle

import numpy as np
import pytest
from support.derivatives import operands
from support.differentiable import CASES, squares
from support.matrices import dominant, gaussian, hermitian
from support.places import HOST
from support.processes import run_python

import batchla

pytestmark = pytest.mark.not_emulated
torch = pytest.importorskip("torch")
func = torch.func
STORED = batchla.lu_factor, batchla.cholesky_factor, batchla.qr_factor


def loss_of(name, place):
    """Return a scalar function of a case's first operand, and that operand."""
    x, *rest = (each.detach() for each in operands(place, name, "float64"))

    def loss(a):
        results = CASES[name][0](a, *rest)
        results = [results] if torch.is_tensor(results) else results
        return sum(squares(each + 1).sum() for each in results)

    return loss, x


@pytest.mark.parametrize("name", CASES)
def test_transforms_agree_with_autograd(place, name):
    loss, x = loss_of(name, place)
    first = torch.autograd.functional.jacobian(loss, x)
    for transform in func.grad, func.jacrev, func.jacfwd:
        torch.testing.assert_close(transform(loss)(x), first)
    torch.testing.assert_close(func.vjp(loss, x)[1](x.new_ones(()))[0], first)
    torch.testing.assert_close(func.vmap(func.grad(loss))(torch.stack([2 * x, x]))[1], first)
    second = torch.autograd.functional.hessian(loss, x, vectorize=True)
    for outer in func.jacrev, func.jacfwd:
        for inner in func.jacrev, func.jacfwd:
            torch.testing.assert_close(outer(inner(loss))(x), second)


def model(linalg, a):
    """It has default arguments, and a call on a constant."""
    constant = linalg.inv(torch.eye(3, dtype=a.dtype, device=a.device) + 1)
    positive = a @ a.mT + constant
    w, v = linalg.eigh(positive)
    x = linalg.solve(linalg.cholesky(positive), v * w.sqrt() @ v.mT)
    return linalg.slogdet(x)[1] + linalg.svdvals(x)[0] + linalg.qr(a)[1].square()[0, 1]


def along(function):
    return lambda a: func.jvp(function, (a,), (a.cos(),))[1]


TRANSFORMS = {
    "grad": func.grad,
    "jvp": along,
    "jacfwd": func.jacfwd,
    "vmap of grad": lambda f: lambda a: func.vmap(func.grad(f))(torch.stack([a, a + 1])),
    "grad of vmap": lambda f: func.grad(lambda a: func.vmap(f)(torch.stack([a, a + 1])).sum()),
}


def matrix(place):
    return torch.tensor(gaussian((3, 3)), device=place.torch_device)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_agree_with_pytorchs_own(place, name):
    ours, theirs = (TRANSFORMS[name](functools.partial(model, x)) for x in (batchla, torch.linalg))
    torch.testing.assert_close(ours(matrix(place)), theirs(matrix(place)))


@pytest.mark.parametrize("name", [*TRANSFORMS, "hessian"])
def test_compiled_transforms(place, name):
    function = TRANSFORMS.get(name, func.hessian)(lambda a: model(batchla, a))
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(matrix(place)), function(matrix(place)))


@pytest.mark.parametrize("inner", [func.grad, along, lambda f: func.grad(along(f))])
def test_higher_orders_agree_with_differences(inner):
    function, a = inner(lambda x: model(batchla, x)), matrix(HOST)
    expected = (function(a + 1e-5 * a.cos()) - function(a - 1e-5 * a.cos())) / 2e-5
    torch.testing.assert_close(along(function)(a), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("strategy", ["reverse-mode", "forward-mode"])
def test_a_vectorized_jacobian(place, strategy):
    inputs = tuple(operands(place, "solve", "float64"))
    ours, theirs = (
        torch.autograd.functional.jacobian(each, inputs, vectorize=True, strategy=strategy)
        for each in (batchla.solve, torch.linalg.solve)
    )
    torch.testing.assert_close(ours, theirs)


def test_no_grad_within_a_transform():
    def function(a):
        with torch.no_grad():
            fixed = batchla.inv(a)
        return (fixed * a * a).sum()

    a = torch.tensor(dominant((3, 3)))
    found = func.grad(lambda x: func.grad(function)(x).sum())(a)
    torch.testing.assert_close(found, 2 * a.inverse())


@pytest.mark.parametrize(
    "factor",
    [
        *STORED,
        lambda a: batchla.cholesky_factor(a, upper=True),
        lambda a: batchla.qr_factor(a, pivot=True),
    ],
)
def test_stored_factors_pass_through_transforms(factor):
    a, b = (torch.tensor(x) for x in (hermitian(dominant((4, 3, 3))), gaussian((4, 3, 1))))
    factors = func.vmap(factor)(a)
    assert (type(factors), factors.shape) == (type(factor(a)), (4, 3, 3))
    found = func.vmap(lambda each, x: each.solve(x))(factors, b)
    torch.testing.assert_close(found, torch.linalg.solve(a, b))


@pytest.mark.parametrize("factor", STORED)
def test_stored_factors_in_a_compiled_function(factor):
    pytest.importorskip("torch", "2.11", reason="An older compiler cannot trace select.")

    def function(a):
        factors = factor(a).select(slice(1, None))
        return factors.solve(a[0]).sum() * factors.shape[0]

    a = torch.tensor(hermitian(dominant((4, 3, 3))))
    compiled = torch.compile(func.grad(function), fullgraph=True, backend="aot_eager")
    torch.compiler.reset()
    torch.testing.assert_close(compiled(a), func.grad(function)(a))


def test_a_fused_function_under_transforms(place):
    def plain(a):
        return batchla.det(batchla.inv(a @ a.mT) + a)

    a = matrix(place)
    torch.testing.assert_close(func.hessian(batchla.fuse(plain))(a), func.hessian(plain)(a))


def test_a_tolerance_gets_no_gradient():
    a, atol = torch.eye(2, requires_grad=True), torch.tensor(0.1, requires_grad=True)
    batchla.pinv(a, atol=atol).sum().backward()
    assert (a.grad.sum(), atol.grad) == (-4, None)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_loads_in_a_new_process(tmp_path, strict):
    class Program(torch.nn.Module):
        def forward(self, a):
            stored = batchla.cholesky_factor(a, upper=True), batchla.qr_factor(a)
            return batchla.pinv(a, atol=1.5), batchla.eigh(a), *stored

    a = torch.diag(torch.tensor([1.0, 4.0]))
    torch.export.save(torch.export.export(Program(), (a,), strict=strict), tmp_path / "saved.pt2")
    printed = run_python(f"""
        import torch, batchla.torch
        program = torch.export.load({str(tmp_path / "saved.pt2")!r}).module()
        a = torch.diag(torch.tensor([1.0, 16.0]))
        inverse, spectrum, cholesky, qr = program(a)
        print(inverse.diag().tolist(), spectrum.eigenvalues.tolist(), cholesky.upper, qr.pivots)
        print(torch.func.grad(lambda x: program(x)[2].logdet())(a).diag().tolist())
    """)
    assert printed == "[0.0, 0.0625] [1.0, 16.0] True None\n[1.0, 0.0625]\n"


def test_a_saved_program_may_return_any_result(tmp_path):
    class Program(torch.nn.Module):
        def forward(self, a):
            names = "slogdet", "qr", "svd", "eigh", "eig", "schur", "polar"
            return [batchla.lstsq(a, a), *(getattr(batchla, name)(a) for name in names)]

    torch.export.save(torch.export.export(Program(), (torch.eye(2),)), tmp_path / "saved.pt2")
    a = torch.tensor([[4.0, 1], [2, 16]])
    found, expected = torch.export.load(tmp_path / "saved.pt2").module()(a), Program()(a)
    assert [*map(type, found)] == [*map(type, expected)]
    torch.testing.assert_close(found, expected)


def test_a_saved_program_keeps_its_exponent_and_its_floor(tmp_path):
    class Program(torch.nn.Module):
        def forward(self, a):
            return batchla.powmh(a, -0.5), batchla.powmh(a, 2, floor=5), batchla.polar(a)

    torch.export.save(torch.export.export(Program(), (torch.eye(2),)), tmp_path / "saved.pt2")
    a = torch.diag(torch.tensor([4.0, 16.0]))
    root, square, factors = torch.export.load(tmp_path / "saved.pt2").module()(a)
    found = torch.stack([root, square, factors.p]).diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(found, torch.tensor([[0.5, 0.25], [25, 256], [4, 16]]))


def test_a_compiled_power_takes_any_exponent():
    power = torch.compile(batchla.powmh, fullgraph=True, backend="aot_eager")
    found = [power(4 * torch.eye(2), p)[0, 0].item() for p in (0.5, 2.0, -1.0)]
    assert found == pytest.approx([2, 16, 0.25])


def test_a_programs_own_registration_of_a_result_stays():
    printed = run_python("""
        import torch, batchla
        torch.utils._pytree.register_pytree_node(batchla.LUResult, lambda x: ([x.lu], 0), None)
        print(len(torch.utils._pytree.tree_leaves(batchla.lu_factor(torch.eye(2)))))
    """)
    assert printed == "1\n"


@pytest.mark.parametrize("needs_gradient", [False, True])
@pytest.mark.parametrize("function", [batchla.inv, batchla.fuse(lambda a: batchla.inv(a) + 1)])
def test_pytorchs_error_catches_batchlas(place, function, needs_gradient):
    a = torch.ones(2, 2, device=place.torch_device, requires_grad=needs_gradient)
    for wrong in a[:1], a:
        with pytest.raises(torch.linalg.LinAlgError) as caught:
            (function if wrong is a else batchla.inv)(wrong)
        assert isinstance(caught.value, batchla.LinAlgError)
    assert pickle.loads(pickle.dumps(caught.value)).info == 2


def test_other_arrays_get_the_plain_error():
    with pytest.raises(batchla.LinAlgError) as caught:
        batchla.inv(np.ones((2, 2)))
    assert type(caught.value) is batchla.LinAlgError
