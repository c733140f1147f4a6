from typing import Any

from batchla._frontend.view import View

CUDA: int
DEFAULT_STREAM: int

def view_dlpack(array: Any, label: str, stream: int | None) -> View: ...
def export_dlpack(view: View, versioned: bool) -> object: ...
