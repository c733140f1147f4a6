"""Finds NVIDIA's libraries."""

import ctypes


def load_library(name: str) -> int:
    """Return the `dlopen` handle of "nvrtc", "cublas" or "cusolver"."""
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    try:
        return ctypes.CDLL(load_nvidia_dynamic_lib(name).abs_path)._handle
    except DynamicLibNotFoundError as error:
        raise RuntimeError(
            f"NVIDIA's {name} library was not found. Install batchla with its extra cu13, "
            "or cu12 for a CUDA 12 driver."
        ) from error
