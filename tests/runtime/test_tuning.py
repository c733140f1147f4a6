"""Tables of measurements: their files, and the routes that follow from them."""

import json
import subprocess
import sys

import pytest
from support.places import DTYPES, why_no_gpu
from support.processes import run_python

from batchla._dispatch.table import OPERATIONS, SHIPPED, Table, load, path_for, table_with
from batchla._runtime.driver import describe_devices
from batchla._tuner import measure

CARD = "Some Card/2"
TIMES = {"native": [[40, 40], [160, 160]], "cusolver": [[10, 1000], [20, 2000]]}
STORED = "lu_factor", "lu_solve", "inv", "cholesky", "solve_triangular", "qr_factor", "qr", "svd"
# Users have files like this, so every later release must open it.
FORMAT_1 = json.dumps(
    {
        "format": 1,
        "device": CARD,
        "sizes": [128, 512],
        "counts": [1, 100],
        "microseconds": dict.fromkeys(STORED, dict.fromkeys(DTYPES, TIMES)),
    }
)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BATCHLA_TUNING_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_card_with_no_table_gets_the_shipped_one(folder, operation):
    table, source = load(CARD)
    assert source == f"the shipped table for the {table.device}"
    assert all("native" in table.estimates(operation, dtype, 256, 8) for dtype in DTYPES)


def test_a_saved_table_opens_and_saves_whole(folder):
    path_for(CARD).write_text(FORMAT_1)
    table, source = load(CARD)
    assert source == f"the table in {folder}/Some-Card-2.json"
    table.save(folder / "copy.json")
    assert json.loads((folder / "copy.json").read_text()) == json.loads(FORMAT_1)


@pytest.mark.parametrize(
    ("size", "count", "expected"),
    [
        (128, 1, {"cusolver": 10, "native": 40}),
        (256, 10, {"native": 80, "cusolver": 20000**0.5}),
        (65, 10**6, {"native": 40, "cusolver": 1000}),
        (9000, 1, {"cusolver": 20, "native": 160}),
    ],
)
def test_times_between_and_beyond_the_measured_points(folder, size, count, expected):
    path_for(CARD).write_text(FORMAT_1)
    times = load(CARD)[0].estimates("inv", "float32", size, count)
    assert list(times) == list(expected)
    assert times == pytest.approx(expected)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (FORMAT_1, "", "JSONDecodeError"),
        (FORMAT_1, "[]", "TypeError"),
        ('"format": 1', '"format": 0', "format 0"),
        ('"format": 1', '"format": 2', "format 2"),
        ("[128, 512]", "[512, 128]", "must rise"),
        ("[128, 512]", "[128, 512, 1024]", "not valid"),
        ("2000", "NaN", "not valid"),
        ("2000", "-1", "not valid"),
        pytest.param("2000", "9" * 400, "not valid", id="a huge time"),
        pytest.param("512]", "9" * 30 + "]", "must rise", id="a huge size"),
        pytest.param("2000", "[" * 10**5, "RecursionError", id="deep nesting"),
        ("cusolver", "lapack", "not valid"),
        ("[[40, 40], [160, 160]]", '[["40", "40"], ["160", "160"]]', "TypeError"),
        ("[[40, 40], [160, 160]]", "[40, 40, 160, 160]", "not valid"),
    ],
)
def test_a_damaged_or_outdated_table_warns(folder, old, new, cause):
    path_for(CARD).write_text(FORMAT_1.replace(old, new))
    with pytest.warns(RuntimeWarning, match=f"{cause}.*Run `batchla tune`"):
        assert load(CARD)[0] == Table.read(SHIPPED)
    assert path_for(CARD).read_text() == FORMAT_1.replace(old, new)


def test_a_table_that_lacks_an_operation_serves_the_others(folder, monkeypatch):
    path_for(CARD).write_text(FORMAT_1.replace('"svd"', '"some_later_operation"'))
    monkeypatch.setattr("batchla._dispatch.table.table_of", lambda device: load(CARD))
    assert table_with(0, "inv")[1] == f"the table in {path_for(CARD)}"
    assert table_with(0, "svd")[0] == Table.read(SHIPPED)


@pytest.mark.gpu
def test_a_saved_table_steers_later_programs(folder):
    path = path_for(describe_devices()[0][0])
    path.write_text(FORMAT_1)
    lines = run_python("""
        import batchla, numpy as np

        def show(name, count, n, **options):
            print(*batchla.explain(name, batchla.to_device(np.ones((count, n, n))), **options))

        show("inv", 1, 128)
        show("inv", 100, 128)
        show("inv", 1, 64)
        show("qr_factor", 1, 128, pivot=True)
        show("svd", 1, 128)
        show("svd", 1, 128, check=False)
    """).splitlines()
    chosen = ["cusolver", "native", "native", "native", "cusolver", "native"]
    assert [line.split()[0] for line in lines] == chosen
    assert f"the table in {path} gives: cusolver 10 µs, native 40 µs." in lines[0]
    assert lines[3].endswith("cusolver: it cannot pivot columns.")
    assert "cusolver: it waits for the GPU, which an unchecked call avoids." in lines[5]


@pytest.mark.gpu
def test_measuring_covers_each_back_end_that_has_the_routine(folder):
    progress = []
    table = measure(0, progress.append, sizes=[128], counts=[1])
    assert (progress[0], progress[-1]) == (0, 1)
    assert progress == sorted(progress)
    assert list(table.microseconds["inv"]["float32"]) == ["native", "cublas", "cusolver"]
    assert list(table.microseconds["svd"]["complex128"]) == ["native", "cusolver"]
    table.save(path_for(table.device))
    assert load(table.device)[0] == table


def test_tune_says_when_there_is_no_gpu(folder, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    command = [sys.executable, "-m", "batchla", "tune"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith(f"There is nothing to tune. {why_no_gpu() or ''}")
    assert not list(folder.iterdir())
