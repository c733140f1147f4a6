"""The derivative rules under JAX, to second order and in both modes."""

import functools

import numpy as np
import pytest
from support.differentiable import CASES, arrays_for
from support.jax_calls import PAIRS, assert_close, handler_calls, loss_of, system
from support.matrices import gaussian

import batchla

# A case for each operation. Each takes seconds to compile, so the others get only first order.
TO_SECOND_ORDER = [
    *("solve", "solve pos", "inv", "det", "slogdet", "cholesky", "cholesky_solve", "matmul"),
    *("triangular C True", "qr", "eigh", "eigvalsh", "svd", "svdvals", "pinv", "lstsq", "cond 2"),
    *("unpack (2, 3, 3)", "LU solve N", "LU inv", "LU det", "LU slogdet", "cholesky_factor"),
    *("assembled Cholesky inv", "assembled Cholesky logdet", "QR q reduced", "QR apply_q True"),
    *("logmh", "expm", "polar", "eigh with b", "eig", "tridiagonal", "banded"),
]


@pytest.mark.parametrize("name", TO_SECOND_ORDER)
def test_check_grads(jax, name):
    from jax.test_util import check_grads

    arrays = [*map(jax.numpy.asarray, arrays_for(name, "complex128"))]
    check_grads(jax.jit(CASES[name][0]), arrays, order=2, modes=("fwd", "rev"), eps=1e-6)


@pytest.mark.parametrize("name", [x for x in CASES if x not in TO_SECOND_ORDER])
def test_jacobians_agree_with_differences(jax, name):
    function, arrays = CASES[name][0], arrays_for(name, "float64")
    flat, unflatten = pytest.importorskip("jax.flatten_util").ravel_pytree(arrays)

    def of_vector(x):
        return jax.numpy.concat([y.ravel() for y in jax.tree.leaves(function(*unflatten(x)))])

    @jax.jit
    def jacobians(x):
        steps = 1e-6 * np.stack([np.eye(x.size), -np.eye(x.size)])
        above, below = jax.vmap(jax.vmap(of_vector))(x + steps)
        return jax.jacfwd(of_vector)(x), jax.jacrev(of_vector)(x), (above - below).T / 2e-6

    forward, reverse, differences = jacobians(flat)
    assert_close(forward, differences, 1e-6)
    assert_close(reverse, forward)


@pytest.mark.parametrize("name", ["solve", "slogdet", "cholesky", "qr", "eigh", "svd"])
def test_a_hessian(jax, name):
    a, b = system((2,))
    assert_close(*(jax.jit(jax.hessian(loss_of(f)))(a, b) for f in PAIRS[name]), 1e-8)


def test_third_order(jax):
    def third(f):
        return jax.jit(jax.jacfwd(jax.jacrev(jax.grad(loss_of(f)))))(*system((), 2))

    assert_close(*map(third, PAIRS["solve"]))


@pytest.mark.parametrize("name", [x for x in PAIRS if x not in ("matrix_rank", "matmul", "det")])
@pytest.mark.parametrize(("n", "condition", "precision"), [(3, 1e5, "f4"), (20, 1e3, "c8")])
def test_single_precision_beside_jax(jax, name, n, condition, precision):
    is_squared = "cholesky" in name or "eig" in name or "pos" in name
    values = np.geomspace(1, condition ** (-0.5 if is_squared else -1), n)
    q = np.linalg.qr(gaussian((32, n, n), precision))[0]
    a = q * values @ q.mT.conj()
    a = np.linalg.cholesky(a @ a.mT.conj()) if name == "cholesky_solve" else a
    given = a.astype(precision), gaussian((32, n, 2), precision, 1)
    direction = gaussian(a.shape, precision, 2)

    @functools.partial(jax.jit, static_argnums=0)
    def derivatives(f, a, b):
        def last(x):
            return jax.tree.leaves(f(x, b))[-1]

        tangent = jax.jvp(last, (a,), (direction.astype(a.dtype),))[1]
        weights = gaussian(tangent.shape, "float32").astype(tangent.dtype)
        return [x.reshape(32, -1) for x in (tangent, *jax.vjp(last, a)[1](weights))]

    ours, peers = (derivatives(f, *given) for f in PAIRS[name])
    wide = [x.astype(np.result_type(x, "f8")) for x in given]
    exact = derivatives(PAIRS[name][1], *wide)
    # For complex numbers, cuBLAS chooses other pivots than LAPACK and batchla.
    own = derivatives(PAIRS[name][0], *wide) if name == "lu_factor" else exact
    for x, peer, *expected in zip(ours, peers, own, exact, strict=True):
        error, bound = (np.linalg.norm(y, axis=1) for y in (x - expected[0], peer - expected[1]))
        assert np.median(error) < 10 * np.median(bound)


@pytest.mark.parametrize("name", ["solve", "inv", "cholesky_solve", "slogdet", "lu_solve"])
@pytest.mark.parametrize("n", [3, 24])
def test_a_failed_matrix_that_is_masked_spoils_no_gradient(jax, name, n):
    a, b = system((3,), n)
    a[1] = 0

    def loss(a, b, used):
        x = jax.tree.leaves(PAIRS[name][0](a, b))[-1].reshape(len(used), -1)
        return jax.numpy.where(used[:, None], x, 0).sum()

    gradients = jax.jit(jax.grad(loss, (0, 1)))
    of_a, of_b = gradients(a, b[0], np.array([True, False, True]))
    assert not of_a[1].any()
    assert_close((of_a[::2], of_b), gradients(a[::2], b[0], np.ones(2, bool)))


def test_the_polar_factor_of_the_identity_has_a_gradient(jax):
    weights = gaussian((3, 3))
    found = jax.grad(lambda a: (PAIRS["svd"][0](a, None)[1] * weights).sum())(np.eye(3))
    assert_close(found, (weights - weights.T) / 2)


@pytest.mark.parametrize("name", ["solve", "matmul", "lstsq", "solve_triangular", "qr_factor"])
def test_a_call_that_is_linear_can_be_transposed(jax, name):
    a, b = system((4,), dtype="complex128")
    found = jax.linear_transpose(functools.partial(PAIRS[name][0], a), b[0])(b)
    (each,) = jax.vjp(functools.partial(PAIRS[name][1], a), b)[1](b)
    assert_close(found, each.sum(0))


def test_a_call_that_is_not_linear_has_no_transpose(jax):
    a = system((4,))[0]
    with pytest.raises(NotImplementedError, match="inv is not linear"):
        jax.linear_transpose(batchla.inv, a)(a)


def test_a_users_own_rule_and_rematerialization(jax):
    @jax.custom_jvp
    def solve(a, b):
        return batchla.solve(a, b)

    @solve.defjvp
    def _(given, changes):
        x = solve(*given)
        return x, batchla.solve(given[0], changes[1] - batchla.matmul(changes[0], x))

    a, b = system((4,))
    expected = jax.grad(loss_of(jax.numpy.linalg.solve), (0, 1))(a, b)
    for function in solve, jax.checkpoint(batchla.solve):
        assert_close(jax.grad(loss_of(function), (0, 1))(a, b), expected)


def test_a_shared_matrix_gets_no_gradient_for_each_system(jax):
    a, b = system((), 200)[0], gaussian((500, 200, 1))
    program = jax.jit(jax.grad(loss_of(jax.vmap(batchla.solve, (None, 0))))).lower(a, b).compile()
    assert program.memory_analysis().temp_size_in_bytes < 20 * b.nbytes
    assert_close(program(a, b), jax.grad(loss_of(jax.numpy.linalg.solve))(a, b[..., 0].T))


def test_on_a_gpu_a_small_rule_is_one_kernel(jax):
    gradient = jax.vmap(jax.grad(loss_of(batchla.svd)))
    assert len(handler_calls(gradient, system((5,))[0], platform="cuda")) == 2
