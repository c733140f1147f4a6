"""JAX arrays, on the host or a GPU."""

from typing import Any

import jax

from batchla._device_array import DeviceArray
from batchla._frameworks.protocols import Protocols
from batchla._frontend.view import View
from batchla._runtime.waiter import in_background


class Jax(Protocols):
    changes_results = True

    def view(self, array: Any, label: str, stream: int | None) -> View:
        if isinstance(array, jax.core.Tracer):
            raise TypeError(
                f"{label} is a JAX tracer, which has no values. Call batchla outside jax.jit, "
                "jax.grad and jax.vmap."
            )
        return super().view(array, label, stream)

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
