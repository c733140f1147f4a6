"""The examples in docstrings and in the manual run as shown."""

import doctest
from pathlib import Path

import numpy as np
import pytest

import batchla

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXTS = {name: getattr(batchla, name).__doc__ for name in batchla.__all__} | {
    page.name: page.read_text().replace("```", "") for page in PAGES
}


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if ">>>" in text])
def test_examples(name):
    names = {"batchla": batchla, "numpy": np}
    example = doctest.DocTestParser().get_doctest(TEXTS[name], names, name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0
