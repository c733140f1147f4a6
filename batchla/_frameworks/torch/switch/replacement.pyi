from collections.abc import Callable, Sequence
from typing import Any

class Counts:
    taken: int
    passed_on: int

class Replacement:
    def __init__(
        self,
        kernel: Callable[..., Any],
        original: Callable[..., Any],
        counts: Counts,
        roles: str,
        limits: Sequence[tuple[int, int]],
        on_one_thread: Sequence[tuple[int, int]],
        on_gpu: bool,
    ) -> None: ...
