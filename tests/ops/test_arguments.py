"""Wrong arguments raise before any work, and say what was wrong."""

import dataclasses
import inspect

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from support.operands import public_arguments
from support.results import assert_same

import batchla
from batchla import LinAlgError
from batchla._ops.common import FUNCTIONS

EYE, STACK = np.eye(3), np.tile(np.eye(3), (5, 1, 1))
HUGE = np.broadcast_to(np.float32(1), (46341, 46341))


class Lazy:
    def __array__(self, dtype=None, copy=None):
        return np.eye(3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: batchla.inv(np.ones(3)), LinAlgError, r"inv: a has shape \(3,\).*two dimensions"),
        (lambda: batchla.det(np.ones((4, 2, 3))), LinAlgError, r"\(4, 2, 3\).*square"),
        (lambda: batchla.lu_factor(np.ones((2, 3))).inv(), LinAlgError, "square"),
        (lambda: batchla.solve(EYE, 1.0), ValueError, "b has shape.*one dimension"),
        (lambda: batchla.solve(EYE, np.ones(4)), ValueError, r"b has shape \(4,\).*\(\.\.\., 3\)"),
        (lambda: batchla.solve(STACK, np.ones((5, 3))), ValueError, r"b\[\.\.\., None\]"),
        (lambda: batchla.solve(STACK, np.ones((4, 3, 1))), ValueError, "does not broadcast"),
        (lambda: batchla.inv(EYE.astype(np.longdouble)), TypeError, "a has dtype float128"),
        (lambda: batchla.solve(EYE, ["x", "y", "z"]), TypeError, "b has dtype str"),
        (lambda: batchla.inv(None), TypeError, "a has dtype object"),
        (lambda: batchla.inv([[1, 2], [3]]), ValueError, "inv: a is not an array"),
        (lambda: batchla.inv(np.ma.masked_equal(EYE, 0)), ValueError, "masked"),
        (lambda: batchla.inv([[np.ma.masked_equal(EYE, 0)]]), ValueError, "masked"),
        (lambda: batchla.inv(EYE, out=Lazy()), TypeError, "writing to it would change nothing"),
        (lambda: batchla.det(HUGE), ValueError, r"fewer than 2\*\*31 elements"),
        (lambda: batchla.lu_solve(EYE, EYE), TypeError, "LUResult or a pair"),
        (lambda: batchla.lu_solve((EYE, EYE[0]), EYE), TypeError, "pivots has dtype float64"),
        (lambda: batchla.lu_solve((EYE, [0, 1]), EYE), ValueError, r"pivots has shape \(2,\)"),
        (lambda: batchla.lu_factor(EYE).solve(EYE, "H"), ValueError, "trans must be"),
        (lambda: batchla.solve(EYE, EYE, assume_a="tri"), ValueError, "'sym' or 'her', not 'tri'"),
        (lambda: batchla.schur(EYE, "quasi"), ValueError, "output must be 'real', 'complex'"),
        (lambda: batchla.solve_triangular(EYE, EYE), TypeError, "lower"),
        (lambda: batchla.cholesky(EYE[:2]), LinAlgError, "square"),
        (lambda: batchla.qr(EYE, "full"), ValueError, "'r' or 'raw', not 'full'"),
        (lambda: batchla.qr_factor(EYE).q("r"), ValueError, "'reduced' or 'complete', not 'r'"),
        (lambda: batchla.qr_factor(EYE[:2]).solve([1, 1]), LinAlgError, "as many rows as columns"),
        (lambda: batchla.qr_factor(EYE[:, :2]).apply_q([1, 1]), ValueError, r"\(\.\.\., 3\)"),
        (lambda: batchla.qr(HUGE[:, :1], "complete"), ValueError, r"Q would have .* 2\*\*31"),
        (lambda: batchla.inv(EYE, stream=0), ValueError, "stream is for GPU arrays"),
        (lambda: batchla.inv(EYE, stream="main"), TypeError, "stream must have"),
        (lambda: batchla.inv(EYE, backend="mkl"), ValueError, "one of native, cublas"),
        (lambda: batchla.inv(EYE, backend="cublas"), ValueError, "works on GPU arrays"),
        (lambda: batchla.inv(np.eye(33), backend="simd"), ValueError, "at most 32"),
        (
            lambda: batchla.explain("cosm", EYE),
            ValueError,
            "name must be a fused function or one of",
        ),
        (lambda: batchla.explain("inv", EYE[:2]), LinAlgError, "square"),
        (lambda: batchla.set_scratch_limit(0), ValueError, "positive"),
        (lambda: batchla.to_device(["x"]), TypeError, "has dtype str"),
        (lambda: batchla.eigh(EYE, EYE), ValueError, r"write eigh\(a, b=b\)"),
        (lambda: batchla.eigvalsh(EYE, EYE.tolist()), ValueError, r"write eigvalsh\(a, b=b\)"),
        (lambda: batchla.inv([EYE, EYE[:2, :2]]), ValueError, "a call for each size"),
        (lambda: batchla.inv(scipy.sparse.csr_array(EYE)), TypeError, "toarray"),
        (lambda: batchla.solve(batchla.lu_factor(EYE), EYE), TypeError, r"factors.solve\(b\)"),
        (batchla.DeviceArray, TypeError, "to_device"),
    ],
)
def test_error(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda put: batchla.solve(put(EYE), EYE), "b is on the host, but a is on GPU 0"),
        (lambda put: batchla.solve(EYE, put(EYE)), "b is on GPU 0, but a is on the host"),
        (lambda put: batchla.inv(put(EYE), out=EYE.copy()), "out is on the host"),
        (lambda put: batchla.inv(put(EYE), backend="lapack"), "works on host arrays"),
        (lambda put: batchla.eigh(put(np.eye(1025)), backend="native"), "so large a matrix"),
        (lambda put: batchla.lu_factor(put(EYE[:2]), backend="cublas"), "only square"),
        (lambda put: batchla.cholesky(put(EYE), backend="cublas"), "no Cholesky"),
        (lambda put: batchla.qr(put(EYE), backend="cublas"), "cannot form or apply Q"),
        (lambda put: batchla.qr_factor(put(EYE), pivot=True, backend="cusolver"), "cannot pivot"),
        (lambda put: put(EYE, device=99), "no GPU 99"),
    ],
)
def test_gpu_error(call, message):
    with pytest.raises(ValueError, match=message):
        call(batchla.to_device)


@pytest.mark.parametrize("lower", [False, True])
def test_scipys_cholesky_pair_gets_a_remedy_that_works(lower):
    a = EYE + 1
    c, is_lower = scipy.linalg.cho_factor(a, lower)
    with pytest.raises(ValueError, match=r"cholesky_solve\(c, b, upper=not lower\)"):
        batchla.cholesky_solve((c, is_lower), a)
    np.testing.assert_allclose(batchla.cholesky_solve(c, a, upper=not is_lower), EYE, atol=1e-15)
    assert batchla.cholesky_solve(((2, 0), (0, 2)), [4, 8]).tolist() == [1, 2]


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("needs_gradient", [False, True])
@pytest.mark.parametrize("layout", ["strided", "jagged"])
def test_a_nested_tensor(torch, layout, needs_gradient):
    parts, options = [torch.eye(3), torch.eye(3)[:2]], {"layout": getattr(torch, layout)}
    a = torch.nested.nested_tensor(parts, requires_grad=needs_gradient, **options)
    for function in batchla.svd, batchla.fuse(lambda a: a + 1), lambda a: batchla.matmul(a, a):
        with pytest.raises(TypeError, match=r"a is a nested tensor.* a call for each size"):
            function(a)


def test_a_result_is_immutable_and_has_a_short_repr():
    factors = batchla.lu_factor(STACK)
    assert repr(factors) == "LUResult(shape=(5, 3, 3), dtype=float64, device=cpu)"
    with pytest.raises(dataclasses.FrozenInstanceError):
        factors.lu = STACK


FLAGS = [
    (function, name)
    for function in [
        *(getattr(batchla, name) for name in FUNCTIONS),
        batchla.qr_factor(EYE).apply_q,
    ]
    for name, parameter in inspect.signature(function).parameters.items()
    if parameter.annotation is bool
]


@pytest.mark.parametrize(("function", "name"), FLAGS, ids=lambda x: getattr(x, "__name__", x))
def test_a_string_that_means_false_is_refused(function, name):
    operands = public_arguments(function)
    for word in "False", "N", b"no", {"lower": "U"}.get(name, "L"):
        with pytest.raises(ValueError, match=f"{name} must be True or False"):
            function(**operands | {name: word})
    for word in "True", "", {"lower": "L", "upper": "U"}.get(name, "yes"):
        assert_same(*(function(**operands | {name: value}) for value in (word, bool(word))))
