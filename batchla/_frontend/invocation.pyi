from typing import Any

from batchla._frontend.request import Request

class Explained(Exception):
    route: tuple[str, str]
    def __init__(self, backend: str | None) -> None: ...

def run(request: Request | tuple[Any, ...]) -> Any: ...
