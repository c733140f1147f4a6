"""Options that are true or false. Every string but the empty one is true, whatever it says."""

from typing import Any

_TRUE = ("true", "yes", "y", "on", "1")
# By keyword: the other strings that mean what they would do, from LAPACK and SciPy.
_ALSO_TRUE = {
    "lower": ("l",),
    "upper": ("u",),
    "unit_diagonal": ("u", "unit"),
    "adjoint": ("c", "h"),
    "compute_uv": ("v",),
    "full_matrices": ("a", "full", "complete"),
}


def is_set(name: str, keyword: str, value: Any) -> bool:
    if value and isinstance(value, (str, bytes)):
        word = (value if isinstance(value, str) else value.decode("latin-1")).lower()
        if word not in (keyword, *_TRUE, *_ALSO_TRUE.get(keyword, ())):
            raise ValueError(f"{name}: {keyword} must be True or False, not {value!r}.")
    return bool(value)
