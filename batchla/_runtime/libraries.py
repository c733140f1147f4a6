"""Finds the vendors' libraries."""

import ctypes
import os
import re
import sys
from pathlib import Path

DRIVER = "libcuda.so.1"
# The oldest CUDA that each library's soname number can belong to is that number plus this.
CUDA_BEYOND_SONAME = {"nvrtc": 0, "cublas": 0, "cudart": 0, "cusolver": 1}

driver_major: int | None = None  # The newest CUDA that the driver runs, once it has started.


def _require_match(name: str, path: str) -> None:
    soname = re.search(r"\.so\.(\d+)", Path(path).name)
    if not (soname and driver_major and name in CUDA_BEYOND_SONAME):
        return
    if (major := int(soname[1]) + CUDA_BEYOND_SONAME[name]) > driver_major:
        raise RuntimeError(
            f"NVIDIA's {name} library at {path} is for CUDA {major}, but the driver runs only CUDA "
            f"{driver_major}. Update the driver. Or uninstall nvidia-cuda-nvrtc, nvidia-cublas and "
            f"nvidia-cusolver, and install batchla with its extra cu{driver_major}."
        )


def load_library(name: str) -> int:
    """Return the `dlopen` handle of one of NVIDIA's, such as "nvrtc"."""
    from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib

    try:
        path = load_nvidia_dynamic_lib(name).abs_path
    except DynamicLibNotFoundError as error:
        raise RuntimeError(
            f"NVIDIA's {name} library was not found. Install batchla with its extra cu13, "
            "or cu12 for a CUDA 12 driver."
        ) from error
    _require_match(name, path)
    return ctypes.CDLL(path)._handle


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
