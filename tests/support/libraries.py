"""The arrays of other libraries, and PyTorch's graphs."""

import numpy as np
import pytest


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def converters(name, on_gpu=False):
    """Return functions from NumPy to a library, and back."""
    library = pytest.importorskip(name)
    if name == "torch":
        device = "cuda" if on_gpu else "cpu"
        return lambda x: library.tensor(x, device=device), lambda x: x.cpu().numpy()
    if name == "jax":
        device = library.devices("gpu" if on_gpu else "cpu")[0]
        return lambda x: library.device_put(x, device), np.asarray
    if name == "dask.array":
        return lambda x: library.from_array(x, (20, -1, -1)), np.asarray
    return library.asarray, library.asnumpy if name == "cupy" else np.asarray


def captured(torch, work):
    """Return a graph of `work`, and the results that it writes. A first call loads the kernels."""
    work()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        return graph, work()
