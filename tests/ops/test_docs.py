"""The examples in docstrings and in the manual run as shown."""

import doctest
import re

import numpy as np
import pytest
from support.manual import PAGES, snippets
from support.processes import run_python

import batchla

DOCUMENTED = [batchla, batchla.LUResult.select, *(getattr(batchla, x) for x in batchla.__all__)]
TEXTS = {x.__name__: x.__doc__ for x in DOCUMENTED}
TEXTS |= {name: text.replace("```", "") for name, text in PAGES.items()}
SCRIPTS = [
    pytest.param(code, id=f"{name}-{i}", marks=[pytest.mark.gpu] * on_gpu)
    for name in PAGES
    for i, code in enumerate(snippets(name, "python"))
    for on_gpu in [bool(re.search('to_device|device="cuda"[^ ]', code))]
]


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if ">>>" in text])
def test_a_session_prints_what_it_shows(name):
    names = {"batchla": batchla, "numpy": np}
    example = doctest.DocTestParser().get_doctest(TEXTS[name], names, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.mark.parametrize("code", SCRIPTS)
def test_a_script_runs(code):
    """A comment after `print` is what it prints."""
    for library in re.findall(r"\b(torch|jax)\b", code):
        pytest.importorskip(library)
    printed = run_python(code)
    assert all(shown in printed for shown in re.findall(r"print\(.*\)  # (.*)", code))
