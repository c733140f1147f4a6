"""Each of batchla's operations gives in a fused kernel what it gives alone, on hard matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.bands import band_families, diagonals_of
from support.matrices import families, gaussian, positive_families, right_hand_sides
from support.places import DTYPES, EMULATED_GPU, GPU, HOST
from support.results import arrays_of, assert_same, to_host

import batchla as bl
from batchla._frontend.signature import OPERATIONS
from batchla._ops.banded import BANDED
from batchla._ops.condition import SOLVES

INFO = {"return_info": True}
SQUARE, TALL, WIDE = (3, 3), (4, 2), (2, 3)


def from_lu(a, b):
    lu = bl.lu_factor(a)
    solutions = lu.solve(b, "C", **INFO), bl.lu_solve(tuple(lu), b, trans="T", **INFO)
    return *solutions, lu.inv(**INFO), lu.det(**INFO), lu.slogdet(**INFO)


def from_cholesky(a, b):
    upper = bl.cholesky_factor(a, upper=True)
    alone = bl.cholesky_solve(upper.factor, b, upper=True, **INFO)
    return upper, upper.solve(b, **INFO), upper.inv(**INFO), upper.logdet(**INFO), alone


def from_qr(a, b):
    plain, pivoted = bl.qr_factor(a), bl.qr_factor(a, pivot=True)
    products = plain.q("complete"), plain.r(), plain.apply_q(b), pivoted.apply_q(b, True)
    return plain, pivoted, *products, plain.solve(b, **INFO), pivoted.solve(b, **INFO)


def without_residuals(a, b):
    result, info = bl.lstsq(a, b, **INFO)
    return result._replace(residuals=None), info


# A fused kernel has the same algorithm for these, and so the same bits.
EXACT = {
    "solve": (SQUARE, lambda a, b: (bl.solve(a, b, **INFO), bl.inv(a, **INFO))),
    "det": (SQUARE, lambda a, b: (bl.det(a, **INFO), bl.slogdet(a, **INFO))),
    "lu_factor": (TALL, lambda a, b: (bl.lu_factor(a, pivot=False), bl.lu_factor(a).unpack())),
    "from_lu": (SQUARE, from_lu),
    "cholesky": (None, lambda a, b: (bl.cholesky(a, **INFO), bl.cholesky(a, upper=True, **INFO))),
    "positive": (None, lambda a, b: bl.solve(a, b, assume_a="pos", lower=False, **INFO)),
    "from_cholesky": (None, from_cholesky),
    "triangular": (
        SQUARE,
        lambda a, b: (
            bl.solve_triangular(a, b, lower=True, trans="C", **INFO),
            bl.solve_triangular(a, b, lower=False, trans="T", unit_diagonal=True, **INFO),
            bl.solve_triangular(a, b, lower=False, **INFO),
        ),
    ),
    "qr": (TALL, lambda a, b: (bl.qr(a, **INFO), bl.qr(a, "complete"), bl.qr(a, "r"))),
    "raw_qr": (WIDE, lambda a, b: (bl.qr(a, "raw"), bl.qr(a, **INFO))),
    "from_qr": ((3, 2), from_qr),
    "eigh": (SQUARE, lambda a, b: (bl.eigh(a, "U", **INFO), bl.eigvalsh(a, **INFO))),
    "eig": (SQUARE, lambda a, b: (bl.eig(a, **INFO), bl.eigvals(a, **INFO))),
    "schur": (SQUARE, lambda a, b: (bl.schur(a, **INFO), bl.schur(a, "complex", **INFO))),
    "rcond": (SQUARE, lambda a, b: (bl.rcond(a, **INFO), bl.inv(a, rcond=0.01, **INFO))),
    "symmetric": (
        SQUARE,
        lambda a, b: (
            bl.solve(a, b, assume_a="sym", rcond=0.01, **INFO),
            bl.solve(a, b, assume_a="her", lower=False, **INFO),
        ),
    ),
    "pencil": (
        None,
        lambda a, b: (bl.eigh(bl.matmul(a, a), "U", b=a, **INFO), bl.eigvalsh(a, b=a, **INFO)),
    ),
    "powers": (None, lambda a, b: (bl.sqrtmh(a, **INFO), bl.powmh(a, -0.3, floor=0.1, **INFO))),
    "exponentials": (SQUARE, lambda a, b: (bl.expm(a, **INFO), bl.expmh(a, UPLO="U", **INFO))),
    "logmh": (None, lambda a, b: bl.logmh(a, **INFO)),
    "polar": (WIDE, lambda a, b: (bl.polar(a, **INFO), bl.polar(a, "left", **INFO))),
    "nearest_rotation": (SQUARE, lambda a, b: bl.nearest_rotation(a, **INFO)),
    "svd": (TALL, lambda a, b: (bl.svd(a, **INFO), bl.svdvals(a, **INFO))),
    "wide_svd": (WIDE, lambda a, b: (bl.svd(a, False, **INFO), bl.svd(a, **INFO))),
    "hermitian_svd": (SQUARE, lambda a, b: bl.svd(a, hermitian=True, **INFO)),
    "pinv": (TALL, lambda a, b: (bl.pinv(a, **INFO), bl.matrix_rank(a, **INFO))),
    "hermitian_pinv": (SQUARE, lambda a, b: bl.pinv(a, 0.01, True, **INFO)),
    "tiny_cutoffs": (
        WIDE,
        lambda a, b: (bl.pinv(a, 1e-12, **INFO), bl.matrix_rank(a, 0.5, **INFO)),
    ),
    "atol": (
        TALL,
        lambda a, b: (
            bl.pinv(a, atol=0.5, **INFO),
            bl.matrix_rank(a, rtol=0.3, atol=bl.cond(b, -2, check=False), **INFO),
        ),
    ),
    "cutoffs_in_arrays": (WIDE, lambda a, b: bl.pinv(a, rtol=bl.cond(b, -2, check=False), **INFO)),
    "cond": (
        SQUARE,
        lambda a, b: tuple(bl.cond(a, p, **INFO) for p in (-2, "fro", "nuc", 1, -np.inf)),
    ),
    "matmul": (TALL, lambda a, b: bl.matmul(bl.qr(a).Q, bl.qr(b).R, **INFO)),
    "lstsq": (TALL, without_residuals),
    "wide_lstsq": (WIDE, without_residuals),
}


def operands(shape, dtype):
    a = (families(*shape, dtype) if shape else positive_families(3, dtype))[0]
    b = right_hand_sides(np.nan_to_num(a), 2)
    a[-1, -1, 0], a[-2, 0, -1], b[-3, 0, 0] = np.nan, np.inf, np.nan
    return a, b


@pytest.mark.parametrize(
    ("place", "name", "precision"),
    [
        place.param(name, DTYPES[(i + turn) % 4])
        for place, turns in [(HOST, 4), (GPU, 4), (EMULATED_GPU, 1)]
        for i, name in enumerate(EXACT)
        for turn in range(turns)
    ],
)
def test_the_same_bits(place, name, precision):
    shape, function = EXACT[name]
    a, b = operands(shape, np.finfo(precision).dtype if name == "nearest_rotation" else precision)
    expected = arrays_of(to_host(function(*place.put((a, b)))))
    # A kernel takes only so many arrays.
    for first in range(0, len(expected), 10):
        fused = bl.fuse(lambda a, b, first: tuple(arrays_of(function(a, b))[first : first + 10]))
        for x, plain in zip(place.fused(fused, a, b, first), expected[first:], strict=False):
            assert_array_equal(x, plain, strict=True)


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_residuals(place, shape):
    a, b = gaussian((9, *shape)), gaussian((9, shape[0], 2), seed=1)
    a[1], a[2], a[3] = 0, 1, np.nan
    residuals = place.fused(bl.fuse(lambda a, b: bl.lstsq(a, b, check=False).residuals), a, b)
    assert_allclose(residuals, bl.lstsq(a, b, check=False).residuals, 1e-13, 1e-25)


def test_a_power_and_a_floor_are_run_time_parameters(place):
    function = bl.fuse(lambda a, p, floor: (bl.powmh(a, -p), bl.logmh(a - 12, floor=floor)))
    a = positive_families(3, "float64")[0][-9:]
    for p, floor in (0.5, 0.1), (2.0, np.float32(3)), (0.3, 0.2):
        found = place.fused(function, a, p, floor)
        assert_allclose(found, (bl.powmh(a, -p), bl.logmh(a - 12, floor=floor)), atol=1e-12)
    with pytest.raises(bl.LinAlgError, match=r"item \[0\].* logmh is outside the domain"):
        place.fused(function, a, 0.5, -1.0)
    with pytest.raises(TypeError, match="p must be one real number"):
        place.fused(bl.fuse(lambda a: bl.powmh(a, a[..., 0, 0])), a)


def test_every_public_operation_has_a_form_for_one_thread():
    """A band's widths are not known to a fused kernel."""
    lacking = [x for x in OPERATIONS.values() if not x.fusion and x.name != "derivative"]
    assert {*lacking} == {BANDED, SOLVES["pos"]}


def test_a_tridiagonal_solve(place):
    ab, b = band_families(1, 1, 6, "float32")[0], gaussian((37, 6, 2), "float32")
    ab = np.nan_to_num(ab)
    function = bl.fuse(lambda ab, b: bl.solve_tridiagonal(*diagonals_of(ab), b, **INFO))
    assert_same(
        place.fused(function, ab, b), place(bl.solve_tridiagonal, *diagonals_of(ab), b, **INFO)
    )


@pytest.mark.parametrize("factor", [bl.lu_factor, bl.cholesky_factor, bl.qr_factor])
def test_stored_factors_as_an_argument(place, factor):
    a, b = positive_families(3, "float64")[0][[1, 5, 8]], gaussian((3, 3, 2))
    factors = factor(a)
    x, info = place.fused(bl.fuse(lambda factors, b: 2 * factors.solve(b)), factors, b, **INFO)
    expected, expected_info = factors.solve(b, **INFO)
    assert_allclose(x, 2 * expected, 1e-13)
    assert_array_equal(info, expected_info)


def test_a_pivot_that_is_out_of_range(place):
    factors = bl.lu_factor(gaussian((3, 2, 2)))
    pivots = factors.pivots.astype("int64")
    pivots[1, 0] = 2**32
    function = bl.fuse(lambda factors: factors.inv())
    with pytest.raises(bl.LinAlgError, match=r"item \[1\].* out of range"):
        place.fused(function, bl.LUResult(factors.lu, pivots, factors.info))


def test_several_matrices_in_an_item(place):
    def function(a, b):
        xp = a.__array_namespace__()
        both = xp.stack([a, a.mT - 1], axis=-3)
        return bl.solve(both, b[..., None, :, :], check=False), bl.det(both)

    a, b = gaussian((5, 2, 2)), gaussian((5, 2, 1), seed=1)
    a[3] = [[1, 1], [2, 3]]
    results, info = place.fused(bl.fuse(function), a, b, **INFO)
    for x, expected in zip(results, function(a, b), strict=True):
        assert_allclose(x, expected, 1e-12, strict=True)
    assert_array_equal(info, [0, 0, 0, 1, 0])
