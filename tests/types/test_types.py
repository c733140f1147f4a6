"""What users' type checkers see, and what `help` shows."""

import inspect
import json
import re
import runpy
import shutil
import sys
import typing
from pathlib import Path

import pytest
from support.operands import public_arguments
from support.processes import succeed

import batchla
from batchla._dispatch.registry import NAMES
from batchla._ops.common import FUNCTIONS

ROOT = Path(__file__).parents[2]
PROGRAM = Path(__file__).with_name("user_program.py")
OPTIONS = [
    pytest.param(function, name, typing.get_args(x.annotation), id=f"{function.__name__}-{name}")
    for function in FUNCTIONS.values()
    for name, x in inspect.signature(function).parameters.items()
    if typing.get_origin(x.annotation) is typing.Literal
]


def test_the_stub_is_current():
    tool = runpy.run_path(str(ROOT / "tools/write_stub.py"))
    assert tool["STUB"].read_text() == tool["stub"](), "Run tools/write_stub.py."


@pytest.fixture
def project(tmp_path):
    """A user's folder. The checkers cannot follow an editable install, so batchla is linked."""
    for library in "torch", "jax":
        pytest.importorskip(library)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/batchla").symlink_to(Path(batchla.__file__).parent)
    shutil.copy(PROGRAM, tmp_path)
    return tmp_path


def test_the_users_program_runs(project):
    assert runpy.run_path(str(project / PROGRAM.name), run_name="__main__")["matrix"].size


def test_mypy(project):
    (project / "mypy.ini").write_text("[mypy]\nstrict = True\nmypy_path = site\n")
    mypy = sys.executable, "-m", "mypy", "--follow-imports=silent"
    assert "no issues" in succeed(*mypy, PROGRAM.name, cwd=project)


def test_pyright(project):
    settings = {"extraPaths": ["site"], "reportUnnecessaryTypeIgnoreComment": "error"}
    (project / "pyrightconfig.json").write_text(json.dumps(settings))
    pyright = sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable
    summary = json.loads(succeed(*pyright, PROGRAM.name, cwd=project))["summary"]
    assert (summary["filesAnalyzed"], summary["errorCount"]) == (1, 0)


@pytest.mark.parametrize(("function", "name", "values"), OPTIONS)
def test_a_literal_lists_the_values_that_its_option_takes(function, name, values):
    with pytest.raises(ValueError, match=f"{name} must be") as caught:
        function(**public_arguments(function) | {name: "?"})
    listed = re.search(r"must be (.*), not", str(caught.value))[1]
    assert {*re.split(", | or ", listed)} == {*map(repr, values)}


def test_the_literal_of_back_ends():
    assert tuple(batchla.backends()) == NAMES


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_result_has_its_annotated_type_which_is_exported(function):
    kind = type(function(**public_arguments(function)))
    if kind.__module__.startswith("batchla"):
        assert getattr(batchla, kind.__name__) is kind
        assert kind in typing.get_args(inspect.signature(function).return_annotation)
    else:
        assert kind.__module__ == "numpy"


def test_help_names_every_function():
    assert {*FUNCTIONS} <= {*re.findall(r"\w+", batchla.__doc__)}
