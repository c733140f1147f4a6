"""All that knows an array library. Importing this registers them, and imports none of them."""

from batchla._frameworks.torch import tracer
from batchla._frontend.entry import TRACERS
from batchla._frontend.libraries import BY_PACKAGE, BY_PROTOCOL

BY_PACKAGE.update(
    torch=f"{__name__}.torch.library",
    dask=f"{__name__}.dask.library",
    cupy=f"{__name__}.cupy",
    jax=f"{__name__}.jax.library",
    jaxlib=f"{__name__}.jax.library",
)
BY_PROTOCOL.update(
    dict.fromkeys(["__dlpack__", "__cuda_array_interface__"], f"{__name__}.protocols")
)
TRACERS.append(tracer)
