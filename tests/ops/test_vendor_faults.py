"""Inputs and settings for which NVIDIA's libraries are wrong, and say nothing."""

import numpy as np
import pytest
from support.hostile import hostile
from support.matrices import gaussian, hermitian
from support.places import CUSOLVER, GPU
from support.processes import run_python
from support.ratios import assert_eigenvalues, assert_eigh, assert_singular_values, assert_svd

import batchla

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(("place", "n"), [(CUSOLVER, 20), (CUSOLVER, 40), (GPU, 220)])
def test_eigenproblems(place, dtype, n):
    rng, draws = np.random.default_rng(0), gaussian((8, n, n), dtype)
    beside = 10 ** rng.uniform(-30, 0, (8, n, 1)) * np.eye(n, k=1)
    grades, column = np.logspace(-7, 0, n), np.round(4 * draws[..., :1])
    cases = beside, draws * grades * grades[:, None], column * column.mT.conj()
    a = hermitian(np.concatenate([*cases, hostile(0, 24, n, n, dtype)[1]]).astype(dtype))
    assert_eigh(a, *place(batchla.eigh, a))
    assert_eigenvalues(a, place(batchla.eigvalsh, a))


@pytest.mark.parametrize(("m", "n"), [(20, 13), (32, 32), (70, 40)])
def test_singular_values(dtype, m, n):
    a = hostile(0, 30, m, n, dtype)[0]
    for full in False, True:
        assert_svd(a, *CUSOLVER(batchla.svd, a, full_matrices=full))
    assert_singular_values(a, CUSOLVER(batchla.svdvals, a))


def test_the_environment_cannot_lower_the_precision(monkeypatch):
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "1")
    printed = run_python("""
        import numpy as np, batchla
        a = np.random.default_rng(0).standard_normal((4, 384, 384), "float32")
        for backend in None, "native", "cublas", "cusolver":
            x = batchla.solve(*map(batchla.to_device, (a, a[0, 0])), backend=backend).to_host()
            error = np.abs(a.astype(float) @ x[..., None] - a[0, 0, :, None]).sum(axis=(1, 2))
            print((error / np.linalg.norm(a, 1, (1, 2)) / np.abs(x).sum(axis=1)).max())
    """)
    assert max(map(float, printed.split())) < 4 * np.finfo("float32").eps
