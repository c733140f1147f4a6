"""Tracers, dispatch modes and wrappers, behind whose back no tensor may be read or written."""

import pytest

import batchla

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:.*(torch.jit|trace)")

from torch._subclasses.fake_tensor import FakeTensorMode  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402
from torch.testing._internal.two_tensor import TwoTensor  # noqa: E402
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

A = torch.tensor([[2.0, 1], [1, 3]])


def program(a):
    factors, written = batchla.lu_factor(a), torch.empty_like(a)
    batchla.cholesky(a, out=written)
    return batchla.inv(a), factors.solve(a[0]), written, batchla.lstsq(a, a).solution


class Program(torch.nn.Module):
    def forward(self, a):
        return program(a)


TRACERS = {
    "jit": lambda: torch.jit.trace(program, A),
    "make_fx": lambda: make_fx(program)(A),
    "make_fx fake": lambda: make_fx(program, tracing_mode="fake")(A),
    "make_fx before dispatch": lambda: make_fx(program, pre_dispatch=True)(A),
    "export": lambda: torch.export.export(Program(), (A,), strict=False).module(),
}


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_traced_program_runs_on_new_data_and_still_checks(tracer):
    traced, other = TRACERS[tracer](), 3 * A + 1
    torch.testing.assert_close(tuple(traced(other)), program(other))
    with pytest.raises((batchla.LinAlgError, RuntimeError), match="not positive definite"):
        traced(-A)


def test_a_real_tensor_under_a_fake_mode():
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        results = program(A)
    assert [(x.shape, x.fake_mode) for x in results] == [(x.shape, mode) for x in program(A)]


def test_a_mode_that_only_watches():
    with FlopCounterMode(display=False):
        results = program(A)
        assert batchla.explain("inv", A).backend == "simd"
        with pytest.raises(ValueError, match="out must have the shape"):
            batchla.inv(A, out=torch.empty(3, 2, 2))
    torch.testing.assert_close(results, program(A))


def test_a_constant_within_a_transform():
    expected = batchla.inv(A)
    found = torch.func.grad(lambda x: (x * batchla.inv(A)).sum())(torch.ones(2, 2))
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.func.functionalize(batchla.inv)(A), expected)


def test_a_wrapper_subclass():
    pair = batchla.inv(TwoTensor(A, 2 * A))
    torch.testing.assert_close((pair.a, 2 * pair.b), (A.inverse(),) * 2)


@pytest.mark.parametrize("how", ["eager", "compiled", "traced"])
def test_a_tangent_is_never_dropped(how):
    function = make_fx(lambda a: batchla.det(a))(A) if how == "traced" else batchla.det

    def derivative(a):
        return torch.func.jvp(function, (a,), (a,))[1]

    found = (torch.compile(derivative, backend="aot_eager") if how == "compiled" else derivative)(A)
    torch.testing.assert_close(found, 2 * A.det())


def test_a_view_of_storage_that_was_freed():
    whole = torch.ones(3, 2, 2)
    views = whole[0], whole[1]
    whole.untyped_storage().resize_(0)
    for view in views:
        with pytest.raises(TypeError, match="no memory of its own"):
            batchla.inv(view)


def test_autocast_does_not_reach_a_backward_pass():
    a = (torch.eye(20) + 0.01 * torch.arange(400.0).reshape(20, 20).sin()).requires_grad_()
    (expected,) = torch.autograd.grad(batchla.inv(a).sum(), a)
    with torch.autocast("cpu"):
        assert torch.equal(torch.autograd.grad(batchla.inv(a).sum(), a)[0], expected)
