"""Dask arrays, whose chunks come back here one at a time."""

from typing import Any

from batchla._frontend.library import Handover
from batchla._frontend.numpy import NumPy
from batchla._frontend.view import View


class Dask(NumPy):
    def view(self, array: Any, label: str, stream: int | None) -> View:
        raise Handover("batchla._frameworks.dask.chunks")

    def view_to_write(self, array: Any, label: str, stream: int | None) -> View:
        raise TypeError(f"{label} is a Dask array, which cannot be written to.")


library = Dask()
