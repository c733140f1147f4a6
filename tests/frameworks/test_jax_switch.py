"""JAX's own functions, and libraries that are built on them, with the switch on."""

import functools
import itertools

import numpy as np
import pytest
from support.jax_calls import PAIRS, assert_close, handler_calls, loss_of, system
from support.matrices import dominant, gaussian

import batchla


def off_and_on(jax, switch, function, *arrays, uses_ormqr=False):
    """On a CPU, JAX's own `ormqr` can corrupt or deadlock the calls that `jit` runs beside it."""
    off = function(*map(jax.numpy.asarray, arrays)) if uses_ormqr else jax.jit(function)(*arrays)
    with switch.enabled():
        return off, jax.jit(function)(*arrays)


def assert_all_taken(switch, *names):
    counts = switch.routed()
    assert set(names) <= set(counts)
    assert all(counts[name].taken for name in names)
    assert not any(x.passed_on for name, x in counts.items() if name != "dot_general")


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_values_and_derivatives_are_jaxs(jax, jax_switch, dtype):
    def everything(a, b):
        functions = [theirs for _, theirs in PAIRS.values()]
        return [(f(a, b), jax.vmap(jax.grad(loss_of(f)))(a, b)) for f in functions]

    found = off_and_on(jax, jax_switch, everything, *system((5,), 4, dtype))
    assert_close(*found, 3000 * np.finfo(dtype).eps)
    assert_all_taken(jax_switch, "lu", "solve", "cholesky", "triangular_solve", "qr", "eigh", "svd")


@pytest.mark.parametrize("precision", ["float64", "complex128"])
def test_general_eigenproblems_and_tridiagonal_systems(jax, jax_switch, precision):
    jnp = jax.numpy

    def solved(a, b):
        dl, du = a[:, 0].at[:, 0].set(0), a[:, 2].at[:, -1].set(0)
        return jax.lax.linalg.tridiagonal_solve(dl, 9 + a[:, 1], du, b)

    def everything(a, b):
        w, v = jnp.linalg.eig(a)
        radii = jax.grad(lambda x: abs(jnp.linalg.eigvals(x)).sum())(a)
        slopes = jax.grad(lambda *x: abs(solved(*x)).sum(), (0, 1))(a, b)
        return jnp.sort(w.real), v * w[:, None] @ v.mT.conj(), radii, solved(a, b), slopes

    arrays = gaussian((5, 4, 4), precision), gaussian((5, 4, 2), precision, 1)
    assert_close(*off_and_on(jax, jax_switch, everything, *arrays))
    assert_all_taken(jax_switch, "eig", "tridiagonal_solve")


def test_every_option_of_a_triangular_solve(jax, jax_switch):
    names = "left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal"

    def solves(a, b):
        options = [
            dict(zip(names, x, strict=True)) for x in itertools.product(*[(False, True)] * 5)
        ]
        return [
            jax.lax.linalg.triangular_solve(a, b if x["left_side"] else b.mT, **x) for x in options
        ]

    assert_close(*off_and_on(jax, jax_switch, solves, *system((5,), 4, "complex128")))
    assert_all_taken(jax_switch, "triangular_solve")


@pytest.mark.parametrize(("m", "n"), [(5, 3), (3, 5), (4, 4), (70, 40)])
@pytest.mark.parametrize("precision", ["float64", "complex128"])
def test_factors_of_any_shape(jax, jax_switch, m, n, precision):
    linalg, r = jax.lax.linalg, min(m, n)

    def factors(a, square):
        raw, taus = jax.numpy.linalg.qr(a, mode="raw")
        u, s, vh = linalg.svd(a)
        found = [
            linalg.lu(a.real),  # For complex numbers, cuBLAS chooses other pivots than LAPACK.
            [linalg.qr(a, full_matrices=x) for x in (False, True)],
            (s, abs(u[..., :r]), u[..., :r] @ vh[..., :r, :], u @ u.mT.conj(), vh @ vh.mT.conj()),
            (raw, taus, linalg.svd(a, compute_uv=False)),
            [linalg.householder_product(raw.mT[..., :r], x) for x in (taus, taus[..., :2])],
        ]
        for left, transpose in itertools.product((False, True), repeat=2):
            c = a if left else a.mT
            found.append(linalg.ormqr(raw.mT, taus, c, left=left, transpose=transpose))
        for lower in False, True:
            v, w = linalg.eigh(square, lower=lower, symmetrize_input=False)
            found.append((w, abs(v)))
        return found

    square = gaussian((3, m, m), precision)
    square[:, range(m), range(m)] = range(m)
    arrays = gaussian((3, m, n), precision), square
    assert_close(*off_and_on(jax, jax_switch, factors, *arrays, uses_ormqr=True))
    assert_all_taken(jax_switch, "qr", "geqrf", "ormqr", "householder_product", "eigh", "svd")


@pytest.mark.parametrize(
    ("first", "second", "calls"),
    [
        ((5, 3, 3), (5, 3, 2), 1),
        ((5, 3, 3), (3,), 1),
        ((2, 1, 3, 3), (4, 3, 2), 3),
        ((3, 3), (3,), 1),
    ],
)
def test_a_solve_is_one_call_unless_its_matrix_is_shared(jax, jax_switch, first, second, calls):
    solve, arrays = jax.numpy.linalg.solve, (dominant(first, "c16"), gaussian(second, "c16"))

    def derivatives(a, b):
        curvature = jax.jvp(jax.grad(loss_of(solve), (0, 1)), (a, b), (a.mT, b))
        return solve(a, b), curvature, jax.jacfwd(lambda x: solve(a, x))(b.real)

    assert_close(*off_and_on(jax, jax_switch, derivatives, *arrays))
    with jax_switch.enabled():
        assert len(handler_calls(solve, *arrays)) == calls


@pytest.mark.parametrize(
    ("subscripts", "precision", "is_taken"),
    [
        ("bij,bjk->bik", "float64", True),
        ("bji,bkj->bik", "complex128", True),
        ("ibcj,kjcb->bcik", "float64", True),
        ("bij,bj->bi", "complex128", True),
        ("bi,bk->bik", "complex128", True),
        ("bij,bj->bi", "float64", False),
        ("bijc,bjck->bik", "float64", False),
        ("bij,bjk->bik", "int32", False),
    ],
)
def test_products(jax, jax_switch, subscripts, precision, is_taken):
    extents = {"b": 6, "c": 2, "i": 3, "j": 4, "k": 5}
    inputs = subscripts.partition("->")[0].split(",")
    arrays = [(9 * gaussian([*map(extents.get, x)], "c16")) for x in inputs]
    arrays = [(x if "complex" in precision else x.real).astype(precision) for x in arrays]
    found = off_and_on(jax, jax_switch, lambda *x: jax.numpy.einsum(subscripts, *x), *arrays)
    assert_close(*found)
    assert jax_switch.routed() == {"dot_general": (is_taken, not is_taken)}


def test_matrices_that_fail(jax, jax_switch):
    a = dominant((4, 5, 5))
    a[1, :, 2], a[2, 1, 0], a[3] = 0, np.nan, -np.eye(5)
    linalg = jax.numpy.linalg

    def results(a):
        exact = linalg.det(a), linalg.cholesky(a[::3]), linalg.matrix_rank(a[:2])
        finite = jax.numpy.isfinite(linalg.inv(a)).all((1, 2))
        return exact, finite, jax.grad(linalg.det)(a[1])

    assert_close(*off_and_on(jax, jax_switch, results, a))
    with jax_switch.enabled():  # On a GPU, JAX's own values are finite, and its factors differ.
        assert np.isnan(linalg.svdvals(a)[2]).all()
        assert_close(linalg.multi_dot(jax.scipy.linalg.lu(a[1])), a[1])


def test_what_batchla_lacks_is_passed_on(jax, jax_switch):
    linalg = jax.lax.linalg

    def results(a):
        by_qr = linalg.svd(a, compute_uv=False, algorithm=linalg.SvdAlgorithm.QR)
        return by_qr, linalg.cholesky(a[:0]), linalg.qr(a[:, :0])

    assert_close(*off_and_on(jax, jax_switch, results, dominant((4, 3, 3))))
    assert jax_switch.routed() == dict.fromkeys(["cholesky", "qr", "svd"], (0, 1))


def test_only_calls_that_gain_are_taken(jax):
    import batchla.jax

    with batchla.jax.enabled():
        assert handler_calls(jax.lax.linalg.cholesky, np.ones((4096, 4, 4)))
        assert not handler_calls(jax.lax.linalg.cholesky, np.eye(3000))
    assert batchla.jax.routed() == {"cholesky": (1, 1)}


@pytest.mark.parametrize("shape", [(4, 4), (3, 70, 40), (5000, 3)])
def test_ormqr_is_always_taken_on_a_cpu(jax, shape):
    import batchla.jax

    a = gaussian(shape, "float64")
    raw, taus = np.linalg.qr(a, mode="raw")
    reflect = functools.partial(jax.lax.linalg.ormqr, transpose=True)
    with batchla.jax.enabled():
        assert handler_calls(reflect, raw.mT, taus, a, platform="cpu")
        assert_close(jax.jit(reflect)(raw.mT, taus, a), np.triu(raw.mT))


def test_turning_it_on_and_off(jax, jax_switch):
    a, cholesky = np.eye(3), jax.jit(jax.numpy.linalg.cholesky)
    assert not handler_calls(cholesky, a)
    jax_switch.enable()
    jax_switch.enable()
    with jax_switch.enabled():
        assert_close(cholesky(a), a)
    assert handler_calls(cholesky, a)
    jax_switch.disable()
    jax_switch.disable()
    assert not handler_calls(cholesky, a)
    assert not handler_calls(jax.numpy.linalg.qr, a)
    assert_close(jax.jit(batchla.cholesky)(a), a)


def test_lineax(jax, jax_switch):
    lineax = pytest.importorskip("lineax")

    def solves(a, b):
        def solve(solver, a, b):
            operator = lineax.MatrixLinearOperator(a @ a.T, lineax.positive_semidefinite_tag)
            return lineax.linear_solve(operator, b, solver).value

        solvers = lineax.LU(), lineax.Cholesky(), lineax.QR(), lineax.SVD()
        functions = [jax.vmap(jax.tree_util.Partial(solve, solver)) for solver in solvers]
        return [(f(a, b), jax.grad(loss_of(f), (0, 1))(a, b)) for f in functions]

    a, b = system((6,), 5)
    assert_close(*off_and_on(jax, jax_switch, solves, a, b[..., 0], uses_ormqr=True))
    assert_all_taken(jax_switch, "lu", "cholesky", "triangular_solve", "svd")


def test_numpyro(jax, jax_switch):
    distributions = pytest.importorskip("numpyro.distributions")

    def log_density(a, x):
        return distributions.MultivariateNormal(x[:, 0], a @ a.T).log_prob(x[:, 1])

    function = jax.vmap(jax.value_and_grad(log_density, (0, 1)))
    assert_close(*off_and_on(jax, jax_switch, function, *system((6,), 5)))
    assert_all_taken(jax_switch, "cholesky", "triangular_solve")
