from collections.abc import Sequence

PLAIN: object
RECORDABLE: object

def options_for(
    on_gpu: bool, flags: int, backend: str | None, layouts: Sequence[tuple[bool, Sequence[int]]]
) -> list[int]: ...
