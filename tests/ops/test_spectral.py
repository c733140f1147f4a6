"""What every operation that needs eigenvalues or singular values promises."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import POLYNOMIAL, SPECTRAL
from support.layouts import LAYOUTS
from support.matrices import families, gaussian
from support.places import NATIVE, OFF_CHIP
from support.results import arrays_of, assert_same

import batchla


def lstsq(a, b, **options):
    return batchla.lstsq(a, b, compute_s=False, **options)


def pencil(a, b, **options):
    return batchla.eigh(a, b=b, **options)


FUNCTIONS = {
    **{name: getattr(batchla, name) for name in ("eigh", "svd", "pinv", "matrix_rank", "cond")},
    "hermitian svd": functools.partial(batchla.svd, hermitian=True),
    "1-norm cond": functools.partial(batchla.cond, p=1),
    "lstsq": lstsq,
    "sqrtmh": functools.partial(batchla.sqrtmh, floor=1),
    "eigh with b": pencil,
}
OWN = {name: getattr(batchla, name) for name in ("expm", "polar", "nearest_rotation")}
OWN |= {name: getattr(batchla, name) for name in ("eig", "eigvals", "schur")}
ALL = FUNCTIONS | OWN
every_function = pytest.mark.parametrize("function", ALL.values(), ids=ALL)
every_route = pytest.mark.parametrize(
    ("backend", "n", "function"),
    [
        pytest.param(*case.values, function, id=f"{name}-{case.id}", marks=case.marks)
        for backends, functions in ((SPECTRAL, FUNCTIONS), (POLYNOMIAL, OWN))
        for name, function in functions.items()
        for case in (each.param(n) for each in backends for n in each.tiers())
    ],
)


def call(place, function, a, **options):
    index = np.arange(a.shape[-2], dtype="float32")
    b = {lstsq: [index], pencil: [1 + np.minimum.outer(index, index)]}.get(function, [])
    return place(function, a, *b, **options)


@every_route
def test_a_value_that_is_not_finite_in_each_position(backend, n, function):
    rows, cols = (
        np.tril_indices(n) if n < 20 else np.array([[0, n - 1, n - 1, 20], [0, 0, n - 1, 7]])
    )
    clean = gaussian((2 * len(rows), n, n), "float32")
    a = clean.copy()
    a[range(0, len(a), 2), rows, cols] = np.resize([np.nan, np.inf, -np.inf], len(rows))
    result, info = call(backend, function, a, return_info=True)
    assert info.tolist() == [-1, 0] * len(rows)
    for x, expected in zip(*map(arrays_of, (result, call(backend, function, clean))), strict=True):
        assert_array_equal(x[::2], -1 if x.dtype.kind == "i" else np.nan)
        assert_allclose(x[1::2], expected[1::2], atol=1e-4 * (backend.name == "cusolver"))
    with pytest.raises(
        batchla.LinAlgError, match=r"are not finite; the first is [aAx]\[0\]"
    ) as caught:
        call(backend, function, a)
    assert caught.value.indices.ravel().tolist() == list(range(0, len(a), 2))


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["svd", "pinv", "matrix_rank", "lstsq", *OWN])
def test_a_large_matrix_that_is_not_finite(name):
    clean = gaussian((3, OFF_CHIP, OFF_CHIP), "float32")
    a = clean.copy()
    a[0, 150, 7], a[2, 0, -1] = np.nan, np.inf
    result, info = call(NATIVE, ALL[name], a, return_info=True)
    assert info.tolist() == [-1, 0, -1]
    expected = call(NATIVE, ALL[name], clean)
    for x, right in zip(arrays_of(result), arrays_of(expected), strict=True):
        assert_array_equal(x[::2], -1 if x.dtype.kind == "i" else np.nan)
        assert_array_equal(x[1], right[1])


@every_function
@pytest.mark.parametrize("n", [3, 9, 14, 40])
def test_a_matrix_has_the_same_bits_whatever_its_neighbours(place, function, n):
    a = families(n, n, "float32")[0]
    together = arrays_of(call(place, function, a))
    for i in range(len(a)):
        alone = arrays_of(call(place, function, a[i]))
        assert [x.tobytes() for x in alone] == [x[i].tobytes() for x in together]


@every_function
@pytest.mark.parametrize("n", [3, 14])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(place, function, n, layout):
    a = gaussian((2, 35, n, n), "float32")
    assert_same(call(place, function, LAYOUTS[layout](a)), call(place, function, a))


@every_route
def test_chunks_cover_the_batch(backend, n, function, scratch_limit):
    a = np.broadcast_to(gaussian((3, 1, 3, n, n), "float32").astype("float16"), (3, 2, 3, n, n))
    whole = call(backend, function, a.astype("float32"))
    scratch_limit(3000)
    for x, expected in zip(*map(arrays_of, (call(backend, function, a), whole)), strict=True):
        assert_allclose(np.abs(x), np.abs(expected), atol=1e-3 * (backend.name == "cusolver"))


@pytest.mark.parametrize("shape", [(0, 3, 3), (4, 0, 0), (4, 0, 2), (4, 2, 0)])
def test_empty(place, shape):
    a, (count, m, n) = np.ones(shape), shape
    for full in False, True:
        assert_same(place(batchla.svd, a, full_matrices=full), np.linalg.svd(a, full))
    assert_same(place(batchla.svdvals, a), np.linalg.svdvals(a))
    assert_same(place(batchla.pinv, a), np.linalg.pinv(a))
    assert_same(place(batchla.matrix_rank, a), np.zeros(count, "int64"))
    if m == n:
        assert_same(place(batchla.eigh, a), np.linalg.eigh(a))
        assert_same(place(pencil, a, a), np.linalg.eigh(a))
        for function in batchla.expm, batchla.logmh, batchla.nearest_rotation:
            assert_same(place(function, a), a)
    x, residuals, rank, s = place(batchla.lstsq, a, np.ones((m, 2)))
    assert_same((x, residuals), (np.zeros((count, n, 2)), np.full((count, 2), float(m))))
    assert_same((rank, s), (np.zeros(count, "int32"), np.zeros((count, min(m, n)))))


def test_lstsq_with_no_right_hand_sides(place):
    x, residuals, rank, _ = place(batchla.lstsq, np.ones((4, 3, 2)), np.ones((3, 0)))
    assert (x.shape, residuals.shape, rank.tolist()) == ((4, 2, 0), (4, 0), [1] * 4)


def test_results_have_numpys_types():
    a = gaussian((3, 3), "complex64")
    for name in "eigh", "eigvalsh", "svd", "svdvals", "pinv", "matrix_rank", "cond":
        ours, theirs = (getattr(module, name)(a) for module in (batchla, np.linalg))
        assert getattr(ours, "_fields", type(ours)) == getattr(theirs, "_fields", type(theirs))
        assert [x.dtype for x in arrays_of(ours)] == [x.dtype for x in arrays_of(theirs)]


@pytest.mark.not_emulated
def test_routes(place):
    small, large = (place.put(np.ones((20, n, n))) for n in (4, OFF_CHIP))
    own, vendor = ("native", "cusolver") if place.gpu else ("simd", "lapack")
    assert {batchla.explain(name, small).backend for name in ("svd", "eigh")} == {own}
    assert batchla.explain("lstsq", small, small).backend == own
    for name in "eigh", "svd":
        assert batchla.explain(name, large, check=False).backend == (own if place.gpu else vendor)
    huge = place.put(np.broadcast_to(1.0, (2100, 2100)))
    assert batchla.explain("eigh", huge).backend == vendor
    with pytest.raises(ValueError, match="so large a matrix" if place.gpu else "at most 128"):
        batchla.eigh(huge, backend=own)
