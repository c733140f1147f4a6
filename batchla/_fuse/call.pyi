from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from batchla._frontend.library import Stager
from batchla._fuse.program import Value

class Plan:
    def __init__(
        self,
        inputs: Sequence[int],
        outputs: Sequence[Value],
        write_kernel: Callable[[Sequence[tuple[int, bool]]], Any],
    ) -> None: ...

class FusedCall:
    name: str
    leaves: list[Any]
    numbers: list[Any]
    given: list[Any]
    scalars: dict[int, bool]
    key: tuple[Hashable, ...]
    leader: Any
    stager: Stager | None
    obstacle: str | None
    is_observed: bool
    is_on_gpu: bool
    is_placed: bool
    failed: bool
    shared_limit: int
    def __init__(
        self,
        name: str,
        labels: tuple[str, ...],
        args: Any,
        kwargs: dict[str, Any],
        stream: Any,
        ranks: tuple[int, ...] = (),
    ) -> None: ...
    def cores(self) -> list[tuple[tuple[int, ...], int]]: ...
    def on_stream(self) -> AbstractContextManager[Any]: ...
    def prepare(self, plan: Plan, out: Any, checking: bool) -> None: ...
    def launch(self, checking: bool, informs: bool) -> list[Any]: ...
    def settle_verdicts(self, info_from: Callable[[Any], Any]) -> tuple[Any, Any]: ...
