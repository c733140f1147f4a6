"""What `simd` keeps where its way depends on the matrix, or on the size of the batch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.bands import band_families, diagonals_of, sides_for
from support.cases import each_of
from support.general import hard_families
from support.matrices import families, gaussian, hermitian
from support.places import among
from support.ratios import widen
from support.results import arrays_of

import batchla

pytestmark = each_of("simd", among("simd"))


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("n", [5, 10])
def test_a_graded_matrix_keeps_the_digits_of_its_small_values(simd, dtype, n):
    grades = np.random.default_rng(0).permutation(np.geomspace(1, 1e-4, n)).astype("float32")
    tall = gaussian((20, 3 * n, n), dtype) * grades
    expected = np.linalg.svdvals(widen(tall))
    assert_allclose(simd(batchla.svdvals, tall), expected, rtol=1e-5)
    gram = (widen(tall).mT.conj() @ widen(tall)).astype(dtype)
    assert_allclose(simd(batchla.eigvalsh, gram)[:, ::-1], expected**2, rtol=1e-5)


def assert_same_bits_alone(simd, function, *stacks, **options):
    together = arrays_of(simd(function, *stacks, **options))
    for i, operands in enumerate(zip(*stacks, strict=True)):
        alone = arrays_of(simd(function, *operands, **options))
        assert [x.tobytes() for x in alone] == [x[i].tobytes() for x in together], i


@pytest.mark.parametrize("n", [4, 5, 14, 15, 32])
def test_a_matrix_has_the_same_bits_beside_any_other(simd, dtype, n):
    a = families(n, n, dtype)[0]
    assert_same_bits_alone(simd, batchla.svd, a)
    assert_same_bits_alone(simd, batchla.eigh, hermitian(a))


@pytest.mark.parametrize("n", [1, 2, 3, 4, 9, 33, 64])
@pytest.mark.parametrize("function", [batchla.eig, batchla.eigvals, batchla.schur])
def test_a_general_eigenproblem_has_the_same_bits_alone(simd, function, dtype, n):
    a = np.concatenate([hard_families(n, dtype), np.full((1, n, n), np.nan, dtype)])
    assert_same_bits_alone(simd, function, a, check=False, return_info=True)


@pytest.mark.parametrize("n", [1, 2, 33, 300])
def test_a_tridiagonal_system_has_the_same_bits_alone(simd, dtype, n):
    ab = band_families(1, 1, n, dtype)[0]
    operands = *diagonals_of(ab), sides_for(ab, 1)
    options = {"check": False, "return_info": True}
    assert_same_bits_alone(simd, batchla.solve_tridiagonal, *operands, **options)
