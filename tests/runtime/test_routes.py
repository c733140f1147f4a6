"""`backends`, `explain` and the command."""

import json
import re
import sys

import numpy as np
import pytest
from support.places import BACKENDS, GPU, MAGMA, why_no_gpu
from support.processes import run_python, succeed

import batchla


def stack(count, n, dtype="float32"):
    return np.zeros((count, n, n), dtype)


def test_backends_lists_each_with_its_reason():
    """In a process of its own, which has no emulator."""
    statuses = json.loads(run_python("import json, batchla; print(json.dumps(batchla.backends()))"))
    assert list(statuses) == list(dict.fromkeys(each.name for each in BACKENDS))
    for each in BACKENDS:
        reason = why_no_gpu() if each.gpu else None
        if each is not MAGMA or reason:
            assert statuses[each.name] == [reason is None, reason]


@pytest.mark.gpu
def test_asking_for_a_missing_magma_says_how_to_install_it(monkeypatch):
    monkeypatch.setenv("BATCHLA_MAGMA", "/nonexistent/libmagma.so")
    printed = run_python("""
        import batchla
        a = batchla.to_device([[2.0]])
        try:
            batchla.inv(a, backend="magma")
        except RuntimeError as error:
            print(error, batchla.inv(a).to_host())
    """)
    assert "conda install -c conda-forge libmagma" in printed
    assert printed.endswith("[[0.5]]\n")


def test_explain_on_the_host():
    assert batchla.explain("solve", stack(9, 32), np.ones(32)).backend == "simd"
    assert batchla.explain("det", stack(9, 3), backend="lapack") == ("lapack", "It was asked for.")
    route = batchla.explain("lu_factor", stack(9, 33), pivot=False)
    assert route.backend == "lapack"
    assert "simd: its matrices have at most 32" in route.reason


def test_explain_does_no_work():
    out = np.ones((9, 3, 3), "float32")
    batchla.explain("inv", stack(9, 3), out=out)
    assert (out == 1).all()


@pytest.mark.gpu
@pytest.mark.parametrize("count", [1, 2, 1000])
def test_small_matrices_keep_one_route_on_a_gpu(dtype, count):
    for name in "lu_factor", "inv", "cholesky", "qr_factor", "svd", "eigh":
        route = batchla.explain(name, GPU.put(stack(count, 64, dtype)))
        assert route.backend == "native"
        assert "the order is fixed" in route.reason


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "a", "options"),
    [
        ("lu_factor", stack(99, 128, "float64"), {}),
        ("qr_factor", np.zeros((1, 2000, 16), "float32"), {}),
        ("qr_factor", stack(99, 300), {}),
        ("qr_factor", stack(1, 300), {"pivot": True}),
    ],
)
def test_larger_matrices_that_stay_on_native(name, a, options):
    assert batchla.explain(name, GPU.put(a), **options).backend == "native"


def command(*arguments):
    return succeed(sys.executable, "-m", "batchla", *arguments)


def test_info_command():
    printed = command("info")
    assert re.search(r"simd +available", printed)
    assert (why_no_gpu() or "compute capability") in printed


def test_demo_command():
    printed = command("demo")
    residuals = re.findall(r"ms +worst residual (\S+)", printed)
    assert len(residuals) == 2
    assert max(map(float, residuals)) < 1e-14
    assert ("Using the CPU" in printed) == bool(why_no_gpu())
