from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from batchla._frontend.signature import Operation

class AbstractResult(NamedTuple):
    input_cores: list[str]
    outputs: list[tuple[tuple[int, ...], str]]
    cutoff: float
    dtype: str

def abstract_eval(
    operation: Operation,
    shapes: Sequence[tuple[int, ...]],
    dtypes: Sequence[Any],
    cutoff: Callable[[float, int, int], float] | float | None,
) -> AbstractResult: ...
