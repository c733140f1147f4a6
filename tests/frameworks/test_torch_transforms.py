"""`torch.compile`, `torch.vmap`, and PyTorch's own checks of the operator."""

import importlib

import pytest
from support.matrices import dominant, gaussian, hermitian
from support.operands import operands_for
from support.processes import run_python

import batchla
from batchla._frontend.signature import OPERATIONS

pytestmark = pytest.mark.not_emulated
torch = pytest.importorskip("torch")
operator = importlib.import_module("batchla._frameworks.torch.operator")


def system(place, count=4):
    arrays = hermitian(dominant((count, 3, 3))), gaussian((count, 3, 2))
    device = place.torch_device
    return [torch.tensor(x, device=device, requires_grad=True) for x in arrays]


def everything(a, b):
    unchecked = {"check": False}
    x, info = batchla.solve(a, b, return_info=True)
    return (
        *(x, info, batchla.solve(a, b.flatten()[:3], assume_a="pos", **unchecked)),
        *(batchla.inv(a, **unchecked), batchla.det(a), *batchla.slogdet(a), *batchla.qr(b)),
        batchla.cholesky_solve(batchla.cholesky(a, **unchecked), b, **unchecked),
        batchla.solve_triangular(a, b, lower=True, trans="T", **unchecked),
        *(*batchla.eigh(a, **unchecked), batchla.eigvalsh(a, **unchecked)),
        *(*batchla.svd(a, **unchecked), batchla.svdvals(b, **unchecked)),
        *(batchla.pinv(b, **unchecked), *batchla.lstsq(a, b, **unchecked)),
        batchla.matrix_rank(b, atol=1e-3, **unchecked),
        batchla.lu_factor(a).solve(b, **unchecked),
        *(batchla.logmh(a, **unchecked), batchla.powmh(a, -0.5, floor=12, **unchecked)),
        *(batchla.expm(a / 12, **unchecked), *batchla.polar(b, **unchecked)),
        batchla.eigvalsh(b @ b.mT, b=a, **unchecked),
    )


def with_gradients(results, inputs):
    loss = sum(x.sin().sum() for x in results if x.requires_grad)
    return *results, *torch.autograd.grad(loss, inputs)


def test_compile(place):
    compiled = torch.compile(everything, fullgraph=True, backend="aot_eager")
    inputs = system(place)
    torch.testing.assert_close(
        with_gradients(compiled(*inputs), inputs), with_gradients(everything(*inputs), inputs)
    )


def test_compile_takes_a_list_beside_a_tensor():
    def solve(a):
        return batchla.solve(a, [1.0, 2.0, 3.0], check=False)

    a = torch.eye(3, requires_grad=True)
    torch.testing.assert_close(torch.compile(solve, fullgraph=True, backend="eager")(a), solve(a))


def test_the_first_call_may_be_compiled_and_serves_any_batch():
    printed = run_python("""
        import batchla, torch
        torch._dynamo.config.error_on_recompile = True

        @torch.compile(fullgraph=True, dynamic=True)
        def twice_the_inverse(a):
            return 2 * batchla.inv(a.mT, check=False)

        for count in 5, 7:
            a = (4 * torch.eye(3)).repeat(count, 1, 1).requires_grad_()
            total = twice_the_inverse(a).sum()
            total.backward()
            print(total.item(), a.grad[-1, 0, 0].item())
    """)
    assert printed == "7.5 -0.125\n10.5 -0.125\n"


def test_vmap(place):
    a, b = inputs = system(place)
    mapped = torch.vmap(everything, in_dims=(0, 1))(a, b.movedim(0, 1))
    looped = [torch.stack(parts) for parts in zip(*map(everything, a, b), strict=True)]
    torch.testing.assert_close(with_gradients(mapped, inputs), with_gradients(looped, inputs))


def test_vmap_over_one_operand_of_a_batch(place):
    a, b = (x.detach() for x in system(place))
    x = torch.vmap(lambda column: batchla.solve(a, column, check=False), in_dims=1)(b[0])
    torch.testing.assert_close(x, torch.linalg.solve(a, b[:1]).movedim(-1, 0))
    with pytest.raises(batchla.LinAlgError, match="singular"):
        torch.vmap(batchla.inv)(0 * a)


@pytest.mark.parametrize("key", [key for key in OPERATIONS if "third" not in key])
def test_opcheck(key):
    operands = [torch.tensor(x) for x in operands_for(OPERATIONS[key], 3, "float64")]
    operands = [x.requires_grad_(x.is_floating_point() and "schur" not in key) for x in operands]
    arguments = operands, operator.saved_key(OPERATIONS[key]), 0, None, 1e-9
    torch.library.opcheck(torch.ops.batchla.run.default, arguments)


def test_a_checked_call_breaks_the_graph_and_still_checks():
    invert = torch.compile(lambda a: batchla.inv(a) + 1, backend="eager")
    assert invert(torch.eye(2)).sum() == 6
    with pytest.raises(batchla.LinAlgError):
        invert(torch.ones(2, 2))


def test_a_compiled_function_can_catch_its_own_failure():
    @torch.compile(backend="aot_eager")
    def invert(a):
        try:
            return batchla.inv(a)
        except torch.linalg.LinAlgError:
            return a

    assert invert(torch.ones(2, 2)).sum() == 4


def test_a_whole_graph_still_checks():
    invert = torch.compile(lambda a: batchla.inv(a) - 1, fullgraph=True, backend="aot_eager")
    assert invert(torch.eye(2)).sum() == -2
    with pytest.raises(batchla.LinAlgError):
        invert(torch.ones(2, 2))
