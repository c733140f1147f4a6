"""The package in docs/examples/cython_package builds against an installed wheel, and runs."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest
from support.consumers import made_once
from support.processes import run_python, succeed

ROOT = Path(__file__).parents[2]
PIP = sys.executable, "-m", "pip"
ALONE = "--no-deps", "--no-build-isolation", "--no-index"


def make_wheel(folder):
    """The checkout's compiled modules are reused, since building them again takes minutes."""
    source, built = folder / "source", folder / "built"
    for name in "batchla", "pyx", "include", "build/cython":
        if (ROOT / name).exists():
            ignore = shutil.ignore_patterns("*.so")
            shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=ignore)
    for name in "setup.py", "pyproject.toml", "README.md":
        shutil.copy2(ROOT / name, source)
    for module in ROOT.glob("batchla/**/*.so"):
        copy = built / module.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(module, copy)
        os.utime(copy, (time.time() + 3600,) * 2)
    (source / "setup.cfg").write_text(f"[build]\nbuild_lib = {built}\n")
    succeed(*PIP, "wheel", *ALONE, "--wheel-dir", folder, source)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The options for a process that sees the wheel and the example, and not the checkout."""

    def install(folder):
        example = shutil.copytree(ROOT / "docs/examples/cython_package", folder / "example")
        for package in make_wheel(folder), example:
            succeed(*PIP, "install", *ALONE, "--target", folder / "site", package, **seeing(folder))

    def seeing(folder):
        more = {"PYTHONPATH": str(folder / "site"), "OMP_NUM_THREADS": "3"}
        return {"cwd": folder, "env": os.environ | more}

    return seeing(made_once(tmp_path_factory, "example", install))


SYSTEMS = """
        import os, numpy as np, batchla, many_systems
        assert batchla.__file__.startswith(os.getcwd())
        a, b = np.random.default_rng(0).random((5000, 4, 4)), np.ones((5000, 4, 1))
        a[7], info = 1, np.zeros(5000, "int32")
"""


def test_the_host_half(installed):
    code = """
        expected, _ = batchla.solve(a, b, return_info=True)
        many_systems.solve(a, b, info)
        print(np.array_equal(b, expected, equal_nan=True), info.nonzero()[0])
        try:
            many_systems.solve(a, b[:, :3], info)
        except ValueError as error:
            print(error)
    """
    assert run_python(SYSTEMS + code, **installed).startswith("True [7]\nsolve: b has shape")


@pytest.mark.gpu
def test_the_device_half(installed):
    code = """
        a, b, info = map(batchla.to_device, (a, b, info))
        expected = batchla.solve(a, b, check=False).to_host()
        many_systems.solve_on_gpu(5000, 4, a.ptr, b.ptr, info.ptr)
        print(np.array_equal(b.to_host(), expected, equal_nan=True), info.to_host().nonzero()[0])
    """
    assert run_python(SYSTEMS + code, **installed) == "True [7]\n"
