"""JAX arrays, on the host or a GPU. Those that are traced or sharded are handed over."""

import contextlib
from typing import Any

import jax
import jax.extend

from batchla._device_array import DeviceArray
from batchla._frameworks.protocols import Protocols
from batchla._frontend.libraries import library_of
from batchla._frontend.library import Handover
from batchla._frontend.numpy import library as numpy
from batchla._frontend.view import View, dtype_code
from batchla._ops.cholesky import CholeskyResult
from batchla._ops.lu_result import LUResult
from batchla._ops.qr_result import QRResult
from batchla._runtime.waiter import in_background

CALLS = "batchla._frameworks.jax.calls"
IS_RECENT = jax.__version_info__ >= (0, 10)


def require_recent(what: str) -> None:
    if not IS_RECENT:
        raise RuntimeError(
            f"{what} needs JAX 0.10 or later, not {jax.__version__}. With this one, batchla's "
            "functions take arrays on one device, outside any transformation."
        )


def is_traced(array: Any) -> bool:
    return isinstance(array, jax.core.Tracer)


def has_memory(array: Any) -> bool:
    """Whether an array of any library is in one place."""
    if is_traced(array):
        return False
    return not isinstance(array, jax.Array) or len(array.sharding.device_set) == 1


def is_tracing() -> bool:
    return IS_RECENT and type(jax.extend.core.find_top_trace(())).__name__ != "EvalTrace"


def as_jax(array: Any, label: str) -> Any:
    """Another library's array becomes a constant."""
    if isinstance(array, jax.Array):
        dtype_code(array.dtype, label)  # It words the error.
        if not all(isinstance(extent, int) for extent in array.shape):
            raise TypeError(f"{label} has shape {array.shape}, but its extents must be numbers.")
        return array
    try:
        return jax.numpy.asarray(library_of(array).to_host(array, label))
    except Handover:
        raise TypeError(f"{label} is lazy or needs a gradient, which JAX cannot follow.") from None


class Jax(Protocols):
    staging = "batchla._frameworks.jax.fused"

    def observer(self) -> str | None:
        return CALLS if is_tracing() else None

    def view(self, array: Any, label: str, stream: int | None) -> View:
        # JAX's own wrapper of a NumPy array has no device.
        if not (isinstance(array, jax.Array) and has_memory(array)):
            require_recent(f"{label} is traced or sharded, which")
            raise Handover(CALLS)
        return super().view(array, label, stream)

    def to_host(self, array: Any, label: str) -> Any:
        """Every process that has a part of a sharded array must ask."""
        if not isinstance(array, jax.Array):
            return numpy.to_host(array, label)
        if has_memory(array) or is_traced(array):
            return super().to_host(array, label)
        from jax.experimental.multihost_utils import process_allgather

        whole = array if array.is_fully_addressable else process_allgather(array, tiled=True)
        return numpy.to_host(whole, label)

    def view_to_write(self, array: Any, label: str, stream: int | None) -> View:
        raise TypeError(f"{label} is a JAX array, which cannot be written to.")

    def deliver(self, array: Any, like: Any, is_matrix: bool) -> Any:
        if not isinstance(array, DeviceArray):
            return jax.device_put(array, like.device)
        # JAX may release borrowed memory while its own kernels still read it. A copy is its own.
        result = jax.numpy.copy(jax.dlpack.from_dlpack(array))

        def end_loan() -> None:
            result.block_until_ready()
            array._end_loan()

        in_background(end_loan)
        return result


library = Jax()

for _stored in LUResult, CholeskyResult, QRResult:
    _fields = _stored.__dataclass_fields__
    with contextlib.suppress(ValueError):  # A program's own registration stays.
        jax.tree_util.register_dataclass(
            _stored, [x for x in _fields if x != "upper"], [x for x in _fields if x == "upper"]
        )
