"""Sphinx's settings for the manual."""

from typing import Any

import batchla

project, release = "batchla", batchla.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
myst_heading_anchors = 3
default_role = "py:obj"
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False


def drop_common_keywords(app: Any, kind: str, name: str, x: Any, _: Any, lines: list[str]) -> None:
    """The reference states them once."""
    if "Other Parameters" in lines:
        del lines[lines.index("Other Parameters") :]


def is_tuple_field(app: Any, kind: str, name: str, x: Any, *_: Any) -> bool | None:
    """A named tuple's signature shows its fields, and their docstrings say only their places."""
    return str(x.__doc__).startswith("Alias for field") or None


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", is_tuple_field)
    app.connect("autodoc-process-docstring", drop_common_keywords, priority=0)
