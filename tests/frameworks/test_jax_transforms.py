"""batchla's own functions under jit, vmap and scan."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.jax_calls import PAIRS, assert_close, handler_calls, loss_of, system
from support.matrices import dominant, gaussian
from support.operands import operands_for

import batchla
from batchla._frontend.entry import run
from batchla._frontend.signature import OPERATIONS


@pytest.mark.parametrize(
    ("n", "dtype"), [(0, "float64"), (3, "float32"), (3, "complex128"), (40, "float64")]
)
def test_every_operation_has_the_bits_of_a_call_outside_jit(jax, dtype, n):
    def apply(key, arrays):
        return run(OPERATIONS[key], (*arrays,), 0, False, True, None, None, None, lambda *_: 1e-4)

    keys = [key for key in OPERATIONS if n or not ("cond" in key or "product" in key)]
    given = {key: operands_for(OPERATIONS[key], n, dtype) for key in keys}
    given = jax.tree.map(jax.numpy.asarray, given)
    found = jax.jit(lambda given: {key: apply(key, x) for key, x in given.items()})(given)
    for key in keys:
        assert_close(found[key], apply(key, given[key]), tolerance=0)


@pytest.mark.parametrize("name", PAIRS)
def test_it_agrees_with_jax_under_each_transformation(jax, name):
    a, b = system((2, 3), dtype="complex128")

    @functools.partial(jax.jit, static_argnums=0)
    def transformed(f, a, b):
        def scanned(a, b):
            return jax.lax.scan(lambda _, pair: (None, f(*pair)), None, (a, b))[1]

        mapped = jax.vmap(jax.vmap(f, (0, None)), (1, None), 1)
        gradients = jax.vmap(jax.grad(loss_of(scanned), (0, 1)))(a, b)
        return mapped(a, b[0, 0]), gradients, jax.jvp(f, (a, b), (a.mT * 1j, b))

    assert_close(*(transformed(f, a, b) for f in PAIRS[name]))


@pytest.mark.parametrize("axes", [(0, 0), (None, 1), (2, None)])
def test_vmap_makes_one_call(jax, axes):
    a, b = dominant((3, 3, 3)).T + 4 * np.eye(3), gaussian((3, 3, 3))
    mapped = jax.vmap(jax.vmap(batchla.solve, (None, 0)), axes)
    b = np.stack([b, 2 * b, 3 * b])
    assert len(handler_calls(mapped, a, b)) == 1
    expected = jax.vmap(jax.vmap(lambda a, b: batchla.inv(a) @ b, (None, 0)), axes)(a, b)
    assert_close(mapped(a, b), expected)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((3,), (3,)),
        ((3,), (4, 3, 2)),
        ((4, 2, 3), (3,)),
        ((5, 1, 2, 3), (4, 3, 1)),
        ((0, 2, 3), (3, 1)),
    ],
)
def test_vectors_and_broadcasting(jax, first, second):
    a, b = gaussian(first), gaussian(second, "complex128")
    assert_close(jax.jit(batchla.matmul)(a, b), a @ b)
    assert_close(jax.vmap(batchla.matmul, (None, 0))(a, b[None]), (a @ b)[None])


@pytest.mark.parametrize("n", [3, 100])
def test_a_transposed_operand_is_read_in_place(jax, n):
    a, b = gaussian((4, n + 2, n)), gaussian((4, 2, n + 2))

    def fit(a, b):
        return batchla.lstsq(a, b.mT)[0], batchla.matmul(a.mT, b.mT)

    assert_close(jax.jit(fit)(a, b), fit(a, b))
    program = jax.jit(fit).lower(a, b).compile().as_text()
    assert " copy(" not in program
    assert " transpose(" not in program


@pytest.mark.parametrize("factor", [batchla.lu_factor, batchla.cholesky_factor, batchla.qr_factor])
def test_scan_carries_stored_factors(jax, factor):
    a, b = system((4, 5))
    a = a @ a.mT

    def step(factors, pair):
        assert type(factors).__name__ in repr(factors)
        return factor(pair[0]), factors.solve(pair[1])

    first = factor(jax.numpy.asarray(a[0]))
    last, x = jax.lax.scan(step, first, (a[1:], b[1:]))
    assert type(last) is type(first)
    assert_close(x, np.linalg.solve(a[:-1], b[1:]))
    assert_close(jax.vmap(lambda f, b: f.solve(b))(last, b[0]), np.linalg.solve(a[-1], b[0]))
    chosen = jax.jit(lambda f: f.select(2).solve(b[0, 0]))(last)
    assert_close(chosen, np.linalg.solve(a[-1, 2], b[0, 0]))


def test_a_failed_matrix_gives_nan_and_info(jax):
    a, b = system((4,))
    a[1, :, 1], a[2, 0, 0] = 0, np.inf
    x, info = jax.jit(functools.partial(batchla.solve, return_info=True))(a, b)
    assert_array_equal(info, np.int32([0, 2, -1, 0]), strict=True)
    assert_array_equal(np.isnan(x).all((1, 2)), [False, True, True, False])
    assert_array_equal(jax.jit(batchla.solve)(a, b), x)
    assert_array_equal(jax.vmap(batchla.solve)(a, b), x)
    constant = jax.numpy.asarray(a)
    assert np.isnan(jax.jit(lambda: batchla.inv(constant))()[1]).all()
    with pytest.raises(batchla.LinAlgError):
        batchla.inv(constant)


@pytest.mark.parametrize("is_wide", [False, True])
@pytest.mark.parametrize("given", ["bool", "int8", "int64", "float16", "bfloat16", "float64"])
def test_dtypes_follow_the_x64_setting(jax, is_wide, given):
    a = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]])[[0, 1, 0]]
    expected = "float64" if is_wide and "16" not in given else "float32"
    with jax.enable_x64(is_wide):
        x = jax.numpy.asarray(a, jax.dtypes.canonicalize_dtype(given))
        for function in batchla.pinv, batchla.fuse(lambda a: batchla.pinv(a)):
            # A cutoff for double precision would keep the value that rounding makes of zero.
            assert_close(jax.jit(function)(x), np.linalg.pinv(a).astype(expected), 1e-6)


def test_constants_in_any_form(jax, torch):
    a, b = system((4,))
    swapped = b.astype(">f8")[:, ::-1]
    for constant in swapped, swapped.tolist(), torch.tensor(swapped.tolist(), dtype=torch.float64):
        found = jax.jit(lambda a, b=constant: batchla.solve(a, b))(a)
        assert_close(found, np.linalg.solve(a, swapped))
    with pytest.raises(TypeError, match="b is lazy or needs a gradient"):
        jax.jit(lambda a: batchla.solve(a, torch.ones(3, requires_grad=True)))(a)
    with pytest.raises(ValueError, match="b has masked entries"):
        jax.jit(lambda a: batchla.solve(a, np.ma.masked_less(b, 0)))(a)


def test_tolerances_may_be_traced(jax):
    a = np.diag([1, 1e-2, 1e-4])
    rank = jax.jit(jax.vmap(lambda x: batchla.matrix_rank(a, rtol=x, atol=1e-3)))
    assert_array_equal(rank(np.array([1e-1, 1e-6])), [1, 2])


def test_a_forced_back_end(jax):
    a = system((4,))[0]
    on_host = jax.numpy.zeros(()).device.platform == "cpu"
    fitting, other = ("lapack", "cublas") if on_host else ("cublas", "lapack")
    assert_close(jax.jit(functools.partial(batchla.inv, backend=fitting))(a), np.linalg.inv(a))
    with pytest.raises((ValueError, RuntimeError), match=f"cannot use the back end {other}"):
        jax.jit(functools.partial(batchla.inv, backend=other))(a).block_until_ready()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda a: batchla.inv(a[:, :2]), batchla.LinAlgError, r"\(4, 2, 3\).* must be square"),
        (lambda a: batchla.solve(a, a[:3]), ValueError, "does not broadcast"),
        (lambda a: batchla.inv(a, out=np.empty(a.shape)), TypeError, "out needs arrays on one"),
        (lambda a: batchla.inv(a, stream=0), TypeError, "stream needs arrays on one"),
        (lambda a: batchla.inv(a, backend="fast"), ValueError, "backend must be None or"),
        (lambda a: batchla.inv(a, return_info="no"), ValueError, "must be True or False"),
        (lambda a: batchla.inv(a.astype("float8_e5m2")), TypeError, "a has dtype float8_e5m2"),
        (lambda a: batchla.explain("inv", a), TypeError, "explain needs arrays on one"),
        (lambda a: batchla.explain(batchla.fuse(abs), a), TypeError, "explain needs arrays on"),
    ],
)
def test_wrong_arguments_raise_while_tracing(jax, call, error, words):
    with pytest.raises(error, match=words):
        jax.eval_shape(call, system((4,))[0])


def test_without_jit_and_under_strict_promotion(jax):
    a, b = system((4,))
    loss = loss_of(lambda a: batchla.svdvals(batchla.solve(a, b[0].astype("float32"))))
    expected = jax.jit(jax.grad(loss))(a)
    strictly = jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict")
    with jax.disable_jit(), strictly[0], strictly[1]:
        assert_close(jax.grad(loss)(a), expected)
