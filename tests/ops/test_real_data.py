"""Data that ships with scikit-learn and scikit-image."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import correlate
from skimage import color, data
from sklearn.datasets import load_digits
from support.cases import SPECTRAL, each_of
from support.ratios import assert_factors, assert_solves

import batchla


def test_digit_images_factor(backend, dtype):
    images = load_digits().images.astype(dtype)
    factors = backend(batchla.lu_factor, images)
    assert np.isfinite(factors.lu).all()
    assert_factors(images, factors)
    assert (factors.info[~images.any(axis=1).all(axis=1)] > 0).all()
    assert (factors.info > 0).sum() > 1780
    p, l, u = backend(batchla.LUResult.unpack, factors)
    assert_allclose(p @ l @ u, images, atol=1000 * np.finfo(dtype).eps)


@pytest.mark.not_emulated
def test_lucas_kanade_for_every_pixel(place):
    left, right = (color.rgb2gray(image) for image in data.stereo_motorcycle()[:2])
    gradient, window = np.stack(np.gradient(left), axis=-1)[..., None], np.ones((2, 2, 1, 1))
    a = correlate(gradient @ gradient.mT, window).astype("float32")
    b = -correlate(gradient * (right - left)[..., None, None], window).astype("float32")

    flow, info = place(batchla.solve, a, b, return_info=True)
    assert info.shape == left.shape
    flat = ~a.any(axis=-2).all(axis=-1)
    assert flat.any()
    assert (info[flat] > 0).all()
    assert (np.linalg.matrix_rank(a[info > 0]) < 2).all()
    assert_array_equal(np.isnan(flow).any(axis=(-2, -1)), info != 0)
    assert_solves(a[info == 0], flow[info == 0], b[info == 0])


@each_of("backend", SPECTRAL)
def test_digit_images_agree_with_numpy(backend):
    images, b = load_digits().images, np.arange(8.0)
    ranks = np.linalg.matrix_rank(images)
    assert_array_equal(backend(batchla.matrix_rank, images), ranks)
    expected = np.linalg.pinv(images)
    sizes = np.abs(expected).max(axis=(1, 2), keepdims=True)
    assert_allclose(backend(batchla.pinv, images) / sizes, expected / sizes, atol=1e-9)
    solutions = np.array([np.linalg.lstsq(image, b)[0] for image in images])
    for compute_s in False, True:
        x, _, rank, _ = backend(batchla.lstsq, images, b, compute_s=compute_s)
        assert_array_equal(rank, ranks)
        assert_allclose(x / sizes[:, 0], solutions / sizes[:, 0], atol=1e-8)
