from typing import Any

from batchla._frontend.library import Library

library: Library

def needs_derivative(array: Any) -> bool: ...
