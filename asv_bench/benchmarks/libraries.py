"""batchla and its peers behind one interface, each in its fastest form that does not check."""

import functools
import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

import batchla

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

OPERATIONS = (
    *("lu", "solve", "inv", "slogdet"),
    *("cholesky", "cho_solve", "trisolve", "qr"),
    *("svd", "eigh", "lstsq"),
)


@dataclass(frozen=True)
class Library:
    put: Callable[[NDArray[Any]], Any]
    get: Callable[[Any], NDArray[Any]]
    wait: Callable[[Any], object]
    # In the order of OPERATIONS, with None where the library has no batched form.
    functions: tuple[Callable[..., Any] | None, ...]


def _require(module: str) -> Any:
    """asv skips a benchmark whose set-up raises NotImplementedError."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise NotImplementedError(str(error)) from error


def _batchla(gpu: bool) -> Library:
    functions: tuple[Callable[..., Any], ...] = (
        batchla.lu_factor,
        batchla.solve,
        batchla.inv,
        batchla.slogdet,
        batchla.cholesky,
        batchla.cholesky_solve,
        functools.partial(batchla.solve_triangular, lower=True),
        batchla.qr,
        batchla.svd,
        batchla.eigh,
        functools.partial(batchla.lstsq, compute_s=False),
    )
    unchecked = tuple(functools.partial(function, check=False) for function in functions)
    # On a GPU it works on PyTorch's tensors, so that both pay for the same allocator.
    arrays = _torch(gpu) if gpu else _numpy(gpu)
    return Library(arrays.put, arrays.get, arrays.wait, unchecked)


def _numpy(gpu: bool) -> Library:
    if gpu:
        raise NotImplementedError("NumPy has no GPU arrays")
    factor = functools.partial(scipy.linalg.lu_factor, check_finite=False)
    functions = (
        factor,
        np.linalg.solve,
        np.linalg.inv,
        np.linalg.slogdet,
        np.linalg.cholesky,
        None,
        None,
        np.linalg.qr,
        np.linalg.svd,
        np.linalg.eigh,
        None,
    )
    return Library(np.asarray, np.asarray, lambda _: None, functions)


def _torch(gpu: bool) -> Library:
    torch = _require("torch")
    if gpu and not torch.cuda.is_available():
        raise NotImplementedError("PyTorch sees no GPU")
    linalg = torch.linalg
    return Library(
        lambda x: torch.from_numpy(x).to("cuda" if gpu else "cpu"),
        lambda x: x.cpu().numpy(),
        lambda _: gpu and torch.cuda.synchronize(),
        (
            linalg.lu_factor_ex,
            lambda a, b: linalg.solve_ex(a, b)[0],
            lambda a: linalg.inv_ex(a)[0],
            linalg.slogdet,
            lambda a: linalg.cholesky_ex(a)[0],
            lambda a, b: torch.cholesky_solve(b, a),
            lambda a, b: linalg.solve_triangular(a, b, upper=False),
            linalg.qr,
            linalg.svd,
            linalg.eigh,
            # On a GPU this assumes full rank.
            linalg.lstsq,
        ),
    )


def _cupy(gpu: bool) -> Library:
    if not gpu:
        raise NotImplementedError("CuPy has no host arrays")
    cupy = _require("cupy")
    linalg, triangular = cupy.linalg, _require("cupyx.scipy.linalg").solve_triangular
    functions = (
        None,
        linalg.solve,
        linalg.inv,
        linalg.slogdet,
        linalg.cholesky,
        None,
        functools.partial(triangular, lower=True),
        linalg.qr,
        linalg.svd,
        linalg.eigh,
        None,
    )
    return Library(
        cupy.asarray, cupy.asnumpy, lambda _: cupy.cuda.Device().synchronize(), functions
    )


def _jax(gpu: bool) -> Library:
    jax = _require("jax")
    jax.config.update("jax_enable_x64", True)
    if gpu and jax.default_backend() != "gpu":
        raise NotImplementedError("JAX sees no GPU")
    device, linalg = jax.devices("gpu" if gpu else "cpu")[0], jax.numpy.linalg
    functions = (
        lambda a: jax.lax.linalg.lu(a)[:2],
        linalg.solve,
        linalg.inv,
        linalg.slogdet,
        lambda a: jax.lax.linalg.cholesky(a, symmetrize_input=False),
        lambda a, b: jax.scipy.linalg.cho_solve((a, True), b),
        lambda a, b: jax.scipy.linalg.solve_triangular(a, b, lower=True),
        linalg.qr,
        linalg.svd,
        functools.partial(linalg.eigh, symmetrize_input=False),
        jax.vmap(linalg.lstsq),
    )
    return Library(
        lambda x: jax.device_put(x, device),
        np.asarray,
        jax.block_until_ready,
        tuple(map(jax.jit, functions)),
    )


LIBRARIES = {"batchla": _batchla, "torch": _torch, "cupy": _cupy, "jax": _jax, "numpy": _numpy}
