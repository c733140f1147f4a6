"""Eigenproblems and the SVD in `simd`, where QR steps take all but graded matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.matrices import families, gaussian, hermitian
from support.places import among, assert_same
from support.ratios import widen

import batchla

pytestmark = pytest.mark.parametrize("simd", [each.param() for each in among("simd")])


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("n", [5, 10])
def test_a_graded_matrix_keeps_the_digits_of_its_small_values(simd, dtype, n):
    grades = np.random.default_rng(0).permutation(np.geomspace(1, 1e-4, n)).astype("float32")
    tall = gaussian((20, 3 * n, n), dtype) * grades
    expected = np.linalg.svdvals(widen(tall))
    assert_allclose(simd(batchla.svdvals, tall), expected, rtol=1e-5)
    gram = (widen(tall).mT.conj() @ widen(tall)).astype(dtype)
    assert_allclose(simd(batchla.eigvalsh, gram)[:, ::-1], expected**2, rtol=1e-5)


@pytest.mark.parametrize("n", [4, 5, 14, 15, 32])
def test_a_matrix_has_the_same_bits_beside_any_other(simd, dtype, n):
    a = families(n, n, dtype)[0]
    for function, x in (batchla.svd, a), (batchla.eigh, hermitian(a)):
        for i, together in enumerate(zip(*simd(function, x), strict=True)):
            alone = simd(function, x[i])
            assert_same(
                tuple(y.view("uint8") for y in alone), tuple(y.view("uint8") for y in together)
            )
