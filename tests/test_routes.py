"""`backends`, `explain` and the command."""

import re
import subprocess
import sys

import numpy as np
import pytest
from conftest import why_no_gpu
from places import BACKENDS, GPU

import batchla


def stack(count, n, dtype="float32"):
    return np.zeros((count, n, n), dtype)


def test_backends_lists_each_with_its_reason():
    statuses = batchla.backends()
    assert list(statuses) == [each.name for each in BACKENDS]
    for each in BACKENDS:
        reason = why_no_gpu() if each.gpu else None
        assert statuses[each.name] == (reason is None, reason)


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
@pytest.mark.parametrize(
    ("a", "expected"),
    [
        (stack(1, 64, "complex128"), "native"),
        (stack(99, 128, "float64"), "native"),
        (stack(99, 128, "complex128"), "cublas"),
        (stack(99, 129), "cublas"),
        (stack(1, 300), "cusolver"),
        (stack(99, 129)[:, :5], "cusolver"),
    ],
)
def test_explain_on_a_gpu(a, expected):
    assert batchla.explain("lu_factor", GPU.put(a)).backend == expected


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("shape", "pivot", "expected"),
    [
        ((1, 2000, 16), False, "native"),
        ((99, 300, 300), False, "native"),
        ((1, 300, 300), False, "cusolver"),
        ((1, 300, 300), True, "native"),
    ],
)
def test_explain_qr_on_a_gpu(shape, pivot, expected):
    a = GPU.put(np.zeros(shape, "float32"))
    assert batchla.explain("qr_factor", a, pivot=pivot).backend == expected


def command(*arguments):
    line = [sys.executable, "-m", "batchla", *arguments]
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout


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
