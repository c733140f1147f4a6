"""The kernel cache on disk, its limit, and the command that fills it."""

import os
import sys
from inspect import Parameter, signature

import pytest
from emulator import real_cubin
from support.cases import on_gpus
from support.operands import public_arguments
from support.processes import run_python

from batchla import __main__
from batchla._core.table import DTYPES
from batchla._ops.common import FUNCTIONS
from batchla._plans import passes
from batchla._runtime import cache, compiler

SMALL = passes.kernels_for(DTYPES["float32"])[0]
KEYS, THIRD = [bytes([i]) * 32 for i in range(4)], bytes(2**20 // 3 - 100)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BATCHLA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_later_process_needs_no_compiler(folder):
    size = len(real_cubin(*SMALL, 90))
    printed = run_python(f"""
        import sys
        before = set(sys.modules)  # CUDA 12's bindings import their namespace at start-up.
        from batchla._runtime import compiler
        size = len(compiler.cubin(*{SMALL}, 90))
        print(size, any(name.split(".")[0] == "cuda" for name in set(sys.modules) - before))
    """)
    assert printed.split() == [str(size), "False"]


@pytest.mark.parametrize(
    "damage", [lambda x: b"", lambda x: x[: len(x) // 2], lambda x: x[:-1] + bytes([x[-1] ^ 1])]
)
def test_a_damaged_entry_is_replaced(folder, damage):
    image = real_cubin(*SMALL, 90)
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert real_cubin(*SMALL, 90) == image
    assert entry.read_bytes() == whole


def test_a_cache_that_cannot_be_written(folder):
    folder.write_text("A file is in the folder's way, which stops even root.")
    assert real_cubin(*SMALL, 90).startswith(b"\x7fELF")


@pytest.mark.gpu
def test_a_call_survives_a_damaged_cache(folder):
    code = """
        import batchla
        print(batchla.det(batchla.to_device([[2.0, 0], [0, 3]])).to_host())
    """
    assert run_python(code) == "6.0\n"
    for entry in folder.iterdir():
        entry.write_bytes(os.urandom(entry.stat().st_size))
    assert run_python(code) == "6.0\n"


def test_the_kernel_that_was_used_longest_ago_goes_first(folder, monkeypatch):
    monkeypatch.setenv("BATCHLA_CACHE_MIB", "1")
    for seconds, key in enumerate(KEYS[:3]):
        cache.write(key, THIRD)
        os.utime(folder / f"{key.hex()}.kernel", (seconds, seconds))
    assert cache.read(KEYS[0]) == THIRD
    cache.write(KEYS[3], THIRD)
    assert [cache.read(key) for key in KEYS] == [THIRD, None, THIRD, THIRD]


def test_only_kernels_are_removed(folder, monkeypatch):
    monkeypatch.setenv("BATCHLA_CACHE_MIB", "0")
    folder.mkdir()
    (folder / "mine.kernel").write_text("A user's file.")
    cache.write(KEYS[0], THIRD)
    assert [path.name for path in folder.iterdir()] == ["mine.kernel"]


@pytest.mark.parametrize("text", ["1G", "-1", "0.5"])
def test_a_wrong_limit_removes_nothing(folder, monkeypatch, text):
    cache.write(KEYS[0], THIRD)
    monkeypatch.setenv("BATCHLA_CACHE_MIB", text)
    with pytest.raises(ValueError, match=f"BATCHLA_CACHE_MIB must be .* not '{text}'"):
        cache.write(KEYS[1], THIRD)
    assert cache.read(KEYS[0]) == THIRD


def precompile(monkeypatch, arguments):
    monkeypatch.setattr(sys, "argv", ["batchla", "precompile", *arguments.split()])
    __main__.main()


@on_gpus
def test_every_function_can_be_precompiled(place, monkeypatch, capsys):
    names = " ".join(FUNCTIONS)
    precompile(monkeypatch, f"{names} --sizes 3 --dtypes float64 --batches 1 --sides 3")
    assert f"{len(FUNCTIONS)}/{len(FUNCTIONS)}" in capsys.readouterr().err
    monkeypatch.setattr(compiler, "cubin", lambda *kernel: pytest.fail(f"It lacks {kernel}."))
    for function in FUNCTIONS.values():
        given, parameters = public_arguments(function, place.put), signature(function).parameters
        function(**{x: given[x] for x in given if parameters[x].default is Parameter.empty})


@pytest.mark.gpu
def test_a_later_program_compiles_nothing(folder):
    run_python("""
        import sys
        from batchla.__main__ import main
        for line in "solve matmul eigh --sizes 5-6 150", "lstsq --sizes 40x7 --options compute_s=0":
            sys.argv = ["batchla", "precompile", *line.split(), "--dtypes", "float32"]
            main()
    """)
    printed = run_python("""
        import sys, numpy as np, batchla
        def random(*shape):
            return batchla.to_device(np.random.default_rng(0).random(shape, "float32"))
        for count, n in (100_000, 5), (1, 6), (1, 150), (2000, 150):
            a, b = random(count, n, n), random(count, n, 1)
            batchla.solve(a, b, check=False), batchla.matmul(a, a), batchla.eigh(a)
        batchla.lstsq(random(10_000, 40, 7), random(10_000, 40, 1), compute_s=False)
        print("cuda.core" in sys.modules)
    """)
    assert printed == "False\n"


@on_gpus
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("inv --sizes 9-3", "not of the form 8, 2-32 or 64x7"),
        ("inv --sizes 0", "not a positive whole number"),
        ("invert --sizes 3", "invalid choice: 'invert'"),
        ("inv --sizes 3x2 --batches 1", "square"),
        ("qr --sizes 3 --batches 1 --options mode", "not of the form compute_s=False"),
        ("qr --sizes 3 --batches 1 --options mode=thin", "mode must be"),
        ("qr --sizes 3 --batches 1 --device 99", "no GPU 99"),
    ],
)
def test_a_wrong_command(place, monkeypatch, capsys, arguments, message):
    with pytest.raises(SystemExit) as caught:
        precompile(monkeypatch, arguments)
    assert message in f"{caught.value.code} {capsys.readouterr().err}"
