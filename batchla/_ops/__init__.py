"""The public operations, a module for each family."""

from collections.abc import Callable
from typing import Any

from batchla._ops.lu import det, inv, lu_factor, lu_solve, slogdet, solve

FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (lu_factor, lu_solve, solve, inv, det, slogdet)
}
