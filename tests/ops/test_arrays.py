"""Input of any strides, dtype and batch shape gives what clean input gives."""

import array

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import every_tier
from support.layouts import LAYOUTS
from support.matrices import dominant, gaussian
from support.places import DTYPES
from support.ratios import assert_solves
from support.results import assert_same

import batchla
from batchla import LUResult


@every_tier
def test_layouts_give_the_same_bits(backend, dtype, n):
    a, b = gaussian((3, 23, n, n), dtype), gaussian((3, 23, n, 4), dtype, seed=1)
    factors, x = backend(batchla.lu_factor, a), backend(batchla.solve, a, b)
    stored = backend(batchla.lu_solve, tuple(factors), b)
    for layout in LAYOUTS.values():
        laid_out = layout(a)
        assert_same(backend(batchla.lu_factor, laid_out), factors)
        result = backend(batchla.solve, laid_out, layout(b))
        assert_same(result, x)
        assert result.flags.c_contiguous
        assert_same(backend(batchla.lu_solve, tuple(map(layout, factors)), b), stored)
        assert_array_equal(laid_out, a)


@every_tier
def test_broadcast_operands(backend, n):
    a, b = gaussian((3, 1, 2, n, n)), gaussian((4, 1, n, 2))
    x = backend(batchla.solve, a, b)
    assert x.shape == (3, 4, 2, n, 2)
    assert_solves(a, x, b)
    assert_solves(a, backend(LUResult.solve, backend(batchla.lu_factor, a), b), b)
    repeated = np.broadcast_to(a, (3, 4, 2, n, n))
    for function in batchla.lu_factor, batchla.inv, batchla.slogdet:
        ours, expected = backend(function, repeated), backend(function, repeated.copy())
        for part, reference in zip(tuple(ours), tuple(expected), strict=True):
            assert_allclose(part, reference, rtol=1e-9, atol=1e-12)


def test_one_lu_with_a_batch_of_pivots(backend):
    pivots = np.array([[0, 1, 2], [2, 1, 2]])
    x = backend(batchla.lu_solve, (np.eye(3), pivots), np.array([1.0, 2, 3]))
    assert_array_equal(x, [[1, 2, 3], [3, 2, 1]])


def test_more_batch_dimensions_than_a_call_record_holds(backend):
    a, b = gaussian((2, 1, 2, 1, 2, 1, 2, 3, 3)), gaussian((3, 1, 2, 1, 2, 1, 3, 1))
    x, info = backend(batchla.solve, a, b, return_info=True)
    assert_same(info, np.zeros((2, 3, 2, 2, 2, 2, 2), np.int32))
    assert_solves(a, x, b)


@pytest.mark.parametrize(
    "source",
    ["bool", "int8", "int16", "int32", ">i4", "int64", "uint8", "uint16", "uint32", "uint64"],
)
def test_integers_become_float64(backend, source):
    high = 1 if source == "bool" else np.iinfo(source).max
    low = 0 if source == "bool" else np.iinfo(source).min
    native = np.dtype(source).newbyteorder("=")
    a = np.random.default_rng(0).integers(low, high, (9, 3, 3), native, True).astype(source)
    assert_same(backend(batchla.lu_factor, a), backend(batchla.lu_factor, a.astype("float64")))


def test_every_float16_becomes_its_float32(place):
    a = np.arange(2**16, dtype="uint16").view("float16").reshape(-1, 1, 1)
    expected = np.where(np.isfinite(a), a.astype("float32"), np.nan)
    assert_same(place(batchla.lu_factor, a).lu, expected)


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        ("float32", "complex64", "complex64"),
        ("float64", "complex64", "complex128"),
        ("complex64", "float64", "complex128"),
        ("float32", "float64", "float64"),
        ("float16", "float16", "float32"),
        ("float32", "int8", "float64"),
    ],
)
def test_operands_promote_together(backend, left, right, result):
    a, b = dominant((5, 3, 3), left), gaussian((5, 3, 1), right)
    expected = backend(batchla.solve, a.astype(result), b.astype(result))
    assert_same(backend(batchla.solve, a, b), expected)


@pytest.mark.parametrize("shape", [(0, 3, 3), (4, 0, 0), (0, 0), (2, 0, 40, 40)])
def test_empty_input_gives_numpys_results(backend, dtype, shape):
    shape = shape if backend.name != "simd" else tuple(min(size, 9) for size in shape)
    a = np.zeros(shape, dtype)
    for name in "inv", "det", "slogdet":
        assert_same(backend(getattr(batchla, name), a), getattr(np.linalg, name)(a))
    for b in np.zeros((*shape[:-1], 2), dtype), np.zeros(shape[-1], dtype):
        assert_same(backend(batchla.solve, a, b), np.linalg.solve(a, b))
    assert_same(backend(LUResult.det, backend(batchla.lu_factor, a)), np.linalg.det(a))


@pytest.mark.parametrize(("m", "n"), [(0, 2), (2, 0)])
def test_empty_factors(backend, m, n):
    factors = backend(batchla.lu_factor, np.zeros((4, m, n)))
    assert_same(factors, (np.zeros((4, m, n)), np.zeros((4, 0), "int32"), np.zeros(4, "int32")))
    expected = np.tile(np.eye(m), (4, 1, 1)), np.zeros((4, m, 0)), np.zeros((4, 0, n))
    assert_same(backend(LUResult.unpack, factors), expected)


@every_tier
def test_b_with_no_columns(backend, n):
    a = np.array([np.eye(n), np.zeros((n, n))])
    x, info = backend(batchla.solve, a, np.zeros((2, n, 0)), return_info=True)
    assert x.shape == (2, n, 0)
    assert_array_equal(info, [0, 1])


def test_b_is_a_vector_only_if_it_has_one_dimension(place):
    a = dominant((3, 3, 3))
    for b in gaussian((3, 3)), gaussian(3):
        assert_allclose(place(batchla.solve, a, b), np.linalg.solve(a, b), strict=True)


def test_lists_and_buffers():
    matrix = memoryview(array.array("f", [2, 0, 0, 4])).cast("B").cast("f", (2, 2))
    assert_same(batchla.solve(matrix, array.array("f", [2, 2])), np.float32([1, 0.5]))
    assert_same(batchla.inv([[2, 0], [0, 4]]), np.diag([0.5, 0.25]))
    assert_same(batchla.inv(np.ma.array(np.eye(2), mask=False)), np.eye(2))


def test_numpy_input_gives_scalars_where_numpy_does(dtype):
    a = np.eye(2, dtype=dtype)
    assert type(batchla.det(a)) is type(np.linalg.det(a))
    assert list(map(type, batchla.slogdet(a))) == list(map(type, np.linalg.slogdet(a)))
    assert batchla.slogdet(a)._fields == np.linalg.slogdet(a)._fields


@settings(max_examples=60)
@given(
    batches=hnp.mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=3, max_dims=5),
    n=st.sampled_from([0, 1, 3, 14]),
    columns=st.sampled_from([None, 0, 1, 4]),
    dtypes=st.tuples(*[st.sampled_from(DTYPES)] * 2),
    layouts=st.tuples(*[st.sampled_from(sorted(LAYOUTS))] * 2),
)
def test_solve_agrees_with_numpy(backend, batches, n, columns, dtypes, layouts):
    a = LAYOUTS[layouts[0]](dominant((*batches.input_shapes[0], n, n), dtypes[0]))
    b = gaussian((*batches.input_shapes[1], n, columns or 0), dtypes[1], seed=1)
    b = gaussian(n, dtypes[1]) if columns is None else LAYOUTS[layouts[1]](b)
    expected = np.linalg.solve(a, b)
    tolerance = 30 * np.finfo(expected.dtype).eps
    assert_allclose(backend(batchla.solve, a, b), expected, tolerance, tolerance, strict=True)
