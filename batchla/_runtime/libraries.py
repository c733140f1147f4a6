"""Finds the vendors' libraries."""

import ctypes
import os
import sys
from pathlib import Path

DRIVER = "libcuda.so.1"


def load_library(name: str) -> int:
    """Return the `dlopen` handle of one of NVIDIA's, such as "nvrtc"."""
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    try:
        return ctypes.CDLL(load_nvidia_dynamic_lib(name).abs_path)._handle
    except DynamicLibNotFoundError as error:
        raise RuntimeError(
            f"NVIDIA's {name} library was not found. Install batchla with its extra cu13, "
            "or cu12 for a CUDA 12 driver."
        ) from error


def load_magma() -> int:
    """Return MAGMA's handle. Its symbols stay local, because PyTorch has the same names."""
    for name in "cudart", "cublas", "cusparse":
        load_library(name)
    in_conda = Path(os.environ.get("CONDA_PREFIX", sys.prefix), "lib", "libmagma.so")
    path = os.environ.get("BATCHLA_MAGMA") or (in_conda if in_conda.exists() else in_conda.name)
    try:
        return ctypes.CDLL(str(path), ctypes.RTLD_LOCAL)._handle
    except OSError as error:
        raise RuntimeError(
            f"MAGMA was not loaded ({error}). Install it with `conda install -c conda-forge "
            "libmagma`, or set BATCHLA_MAGMA to the path of libmagma.so."
        ) from error
