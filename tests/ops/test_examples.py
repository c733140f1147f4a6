"""The scripts in docs/examples run, and agree with the same code on NumPy."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from support.bands import as_band

import batchla

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
PRINTS = {
    "normals": "face up",
    "alignment": "200,000 sets fit to within 0.009",
    "kalman": "10,000 targets have a mean speed of 1.",
    "covariance_mean": "20 means has 1",
    "local_fits": "from 0.05 to 0.01",
    "polynomial_roots": "1,000,000 polynomials have 1.67",
    "diffusion": "stays 0.5061, from 0.5061",
}


def composed(a, function):
    w, v = np.linalg.eigh(a)
    return v * function(w)[..., None, :] @ v.mT


def by_scipy(dl, d, du, b):
    pairs = zip(as_band(dl, d, du), b, strict=True)
    return np.stack([scipy.linalg.solve_banded((1, 1), *each) for each in pairs])


NUMPY = SimpleNamespace(
    matmul=np.matmul,
    sqrtmh=lambda a: composed(a, np.sqrt),
    logmh=lambda a: composed(a, np.log),
    expmh=lambda a: composed(a, np.exp),
    powmh=lambda a, p: composed(a, lambda w: w**p),
    eigh=np.linalg.eigh,
    eigvals=np.linalg.eigvals,
    solve_tridiagonal=by_scipy,
    svd=np.linalg.svd,
    det=np.linalg.det,
    cholesky=lambda a, check: np.linalg.cholesky(a),
    solve_triangular=lambda a, b, lower, check: np.linalg.solve(a, b),
    lstsq=lambda a, b, compute_s: [np.linalg.pinv(a) @ b],
)


def load(name, **options):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), **options)


@pytest.mark.parametrize("name", PRINTS)
def test_on_the_host(name, capsys):
    if name == "covariance_mean":
        pytest.importorskip("torch")
    example = load(name, run_name="__main__")
    assert PRINTS[name] in capsys.readouterr().out
    arrays = example["data"]()
    assert_allclose(example["run"](*arrays), example["run"](*arrays, linalg=NUMPY), atol=1e-7)


@pytest.mark.gpu
@pytest.mark.parametrize("name", PRINTS)
def test_on_a_gpu(name, torch):
    example = load(name)
    arrays = example["data"]()
    result = example["run"](*(torch.from_numpy(x).cuda() for x in arrays))
    assert_allclose(result.cpu(), example["run"](*arrays), atol=1e-7)


@pytest.mark.gpu
def test_the_filters_replay_on_new_sightings(torch):
    example = load("kalman")
    sightings, *rest = example["data"](100)
    tensors = [torch.from_numpy(x).cuda() for x in (sightings, *rest)]
    replay = example["as_graph"](*tensors)
    tensors[0] *= 3
    assert_allclose(replay().cpu(), example["run"](3 * sightings, *rest), atol=1e-9)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "function"), [("alignment", "fused_rotations"), ("kalman", "fused_step")]
)
def test_a_step_is_one_kernel(name, function):
    example = load(name)
    arrays = [batchla.to_device(x) for x in example["data"](100)]
    assert batchla.explain(example[function], *arrays).backend == "native"


@pytest.mark.gpu
def test_a_users_own_kernel(capsys):
    pytest.importorskip("cupy")
    load("cuda_kernel/run")
    assert "100,000 of 100,000 normals" in capsys.readouterr().out
