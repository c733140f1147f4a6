"""batchla and its peers behind one interface, each in its fastest form that does not check."""

import functools
import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

import batchla

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

# Every library has these, with NumPy's name and arguments.
_COMMON = ("slogdet", "qr", "svd", "eigh")
BATCHLA: dict[str, Callable[..., Any]] = {
    **{name: getattr(batchla, name) for name in (*_COMMON, "solve", "inv", "cholesky", "det")},
    **{name: getattr(batchla, name) for name in ("lu_solve", "qr_factor", "svdvals", "eigvalsh")},
    **{name: getattr(batchla, name) for name in ("pinv", "matrix_rank", "cond", "matmul")},
    "lu": batchla.lu_factor,
    "thin_svd": functools.partial(batchla.svd, full_matrices=False),
    "pos_solve": functools.partial(batchla.solve, assume_a="pos"),
    "cho_solve": batchla.cholesky_solve,
    "trisolve": functools.partial(batchla.solve_triangular, lower=True),
    "lstsq": functools.partial(batchla.lstsq, compute_s=False),
    **{name: getattr(batchla, name) for name in ("expm", "polar", "nearest_rotation", "logmh")},
    "invsqrtmh": functools.partial(batchla.powmh, p=-0.5),
    "eigh_gen": lambda a, b, **options: batchla.eigh(a, b=b, **options),
    **{name: getattr(batchla, name) for name in ("eig", "eigvals", "schur", "rcond")},
    "rcond_solve": functools.partial(batchla.solve, rcond=1e-30),
    "sym_solve": functools.partial(batchla.solve, assume_a="sym"),
    "banded": functools.partial(batchla.solve_banded, (2, 2)),
    # Its diagonals have n elements each, as the peers' do.
    "tridiagonal": lambda dl, d, du, b, **options: batchla.solve_tridiagonal(
        dl[..., 1:], d, du[..., :-1], b, **options
    ),
}
# Those that are timed beside the peers.
OPERATIONS = (
    *("lu", "solve", "inv", "slogdet"),
    *("cholesky", "cho_solve", "trisolve", "qr"),
    *("svd", "eigh", "lstsq"),
)
FUNCTIONS = "expm", "polar", "invsqrtmh", "eigh_gen"
GENERAL = "eigvals", "eig"


@dataclass(frozen=True)
class Library:
    put: Callable[[NDArray[Any]], Any]
    get: Callable[[Any], NDArray[Any]]
    wait: Callable[[Any], object]
    functions: dict[str, Callable[..., Any]]  # Those of which it has a batched form.
    compiled: Callable[[Callable[..., Any]], Callable[..., Any]] = lambda function: function

    def timed(self, function: Callable[..., Any], *arrays: Any) -> Callable[..., Any]:
        """Return what calls a function, once or some times back to back, and waits for it."""

        def run(repeats: int = 1) -> Any:
            for _ in range(repeats - 1):
                function(*arrays)
            return self.wait(function(*arrays))

        return run


def _require(module: str) -> Any:
    """asv skips a benchmark whose set-up raises NotImplementedError."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise NotImplementedError(str(error)) from error


def _named(linalg: Any, *more: str) -> dict[str, Callable[..., Any]]:
    return {name: getattr(linalg, name) for name in (*_COMMON, *more)}


def _with_composed(functions: dict[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    """Add what a library lacks, as its users make it from its decompositions."""

    def adjoint(x: Any) -> Any:
        return x.swapaxes(-1, -2).conj()

    def thin_svd(a: Any) -> Any:
        return functions["svd"](a, full_matrices=False)

    def polar(a: Any) -> Any:
        u, s, vh = functions["svd"](a)
        return u @ vh, adjoint(vh) * s[..., None, :] @ vh

    def invsqrtmh(a: Any) -> Any:
        w, v = functions["eigh"](a)
        return v * w[..., None, :] ** -0.5 @ adjoint(v)

    def eigh_gen(a: Any, b: Any) -> Any:
        inverse = functions["inv"](functions["cholesky"](b))
        w, v = functions["eigh"](inverse @ a @ adjoint(inverse))
        return w, adjoint(inverse) @ v

    return {each.__name__: each for each in (thin_svd, polar, invsqrtmh, eigh_gen)} | functions


def _batchla(gpu: bool) -> Library:
    if gpu and (reason := batchla.backends()["native"].reason):
        raise NotImplementedError(reason)
    # On a GPU it works on PyTorch's tensors, so that both pay for the same allocator.
    arrays = _torch(gpu) if gpu else _numpy(gpu)
    unchecked = {name: functools.partial(each, check=False) for name, each in BATCHLA.items()}
    return replace(arrays, functions=dict(unchecked))


def _numpy(gpu: bool) -> Library:
    if gpu:
        raise NotImplementedError("NumPy has no GPU arrays")
    functions = _named(np.linalg, "solve", "inv", "cholesky", "matmul", *GENERAL)
    functions["lu"] = functools.partial(scipy.linalg.lu_factor, check_finite=False)
    return Library(np.asarray, np.asarray, lambda _: None, _with_composed(functions))


def _scipy(gpu: bool) -> Library:
    """Only for what NumPy lacks."""
    eigh = functools.partial(scipy.linalg.eigh, check_finite=False)
    functions = {"expm": scipy.linalg.expm, "polar": scipy.linalg.polar, "eigh_gen": eigh}
    functions["banded"] = functools.partial(scipy.linalg.solve_banded, (2, 2), check_finite=False)
    return replace(_numpy(gpu), functions=functions)


def _torch(gpu: bool) -> Library:
    torch = _require("torch")
    if gpu and not torch.cuda.is_available():
        raise NotImplementedError("PyTorch sees no GPU")
    linalg = torch.linalg
    return Library(
        lambda x: torch.from_numpy(x).to("cuda" if gpu else "cpu"),
        lambda x: x.cpu().numpy(),
        lambda _: gpu and torch.cuda.synchronize(),
        _with_composed(
            {
                "expm": linalg.matrix_exp,
                # On a GPU, its lstsq assumes full rank.
                **_named(linalg, "lstsq", "matmul", "det", *GENERAL),
                "lu": linalg.lu_factor_ex,
                "solve": lambda a, b: linalg.solve_ex(a, b)[0],
                "inv": lambda a: linalg.inv_ex(a)[0],
                "cholesky": lambda a: linalg.cholesky_ex(a)[0],
                "cho_solve": lambda a, b: torch.cholesky_solve(b, a),
                "trisolve": functools.partial(linalg.solve_triangular, upper=False),
            }
        ),
    )


def _magma_in_torch(gpu: bool) -> Library:
    """Only for what MAGMA takes as a batch."""
    torch, plain = _require("torch"), _torch(gpu)
    if not gpu or not torch.cuda.has_magma:
        raise NotImplementedError("PyTorch has no MAGMA here")

    def by_magma(function: Callable[..., Any], *arrays: Any) -> Any:
        torch.backends.cuda.preferred_linalg_library("magma")
        try:
            return function(*arrays)
        finally:
            torch.backends.cuda.preferred_linalg_library("default")

    names = "lu", "solve", "inv", "slogdet", "cholesky", "cho_solve", "trisolve"
    functions = {name: functools.partial(by_magma, plain.functions[name]) for name in names}
    return replace(plain, functions=dict(functions))


def _by_cusparse(dl: Any, d: Any, du: Any, b: Any) -> Any:
    """Only its routine for a single system pivots."""
    cupy, cusparse = _require("cupy"), _require("cupy_backends.cuda.libs.cusparse")
    (count, n), x, letter = d.shape, b.copy(), "sdcz"["fdFD".index(d.dtype.char)]
    name, pointers = f"{letter}gtsv2", [each.data.ptr for each in (dl, d, du, x)]
    arguments = [cupy.cuda.device.get_cusparse_handle(), n, 1, *pointers, n]
    if count > 1:
        name, arguments = f"{name}StridedBatch", [arguments[0], n, *pointers, count, n]
    room = cupy.empty(getattr(cusparse, f"{name}_bufferSizeExt")(*arguments), "uint8")
    getattr(cusparse, name)(*arguments, room.data.ptr)
    return x


def _cupy(gpu: bool) -> Library:
    if not gpu:
        raise NotImplementedError("CuPy has no host arrays")
    cupy, triangular = _require("cupy"), _require("cupyx.scipy.linalg").solve_triangular
    functions = _named(cupy.linalg, "solve", "inv", "cholesky", *GENERAL)
    functions |= {"matmul": cupy.matmul, "tridiagonal": _by_cusparse}
    functions["trisolve"] = functools.partial(triangular, lower=True)
    return Library(
        cupy.asarray,
        cupy.asnumpy,
        lambda _: cupy.cuda.Device().synchronize(),
        _with_composed(functions),
    )


def _jax(gpu: bool) -> Library:
    jax = _require("jax")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")  # Or it would use TF32.
    if gpu and jax.default_backend() != "gpu":
        raise NotImplementedError("JAX sees no GPU")
    device, linalg = jax.devices("gpu" if gpu else "cpu")[0], jax.numpy.linalg
    functions = {
        **_named(linalg, "solve", "inv", "det", "matmul", *GENERAL),
        "lu": lambda a: jax.lax.linalg.lu(a)[:2],
        "cholesky": functools.partial(jax.lax.linalg.cholesky, symmetrize_input=False),
        "cho_solve": lambda a, b: jax.scipy.linalg.cho_solve((a, True), b),
        "trisolve": functools.partial(jax.scipy.linalg.solve_triangular, lower=True),
        "eigh": functools.partial(linalg.eigh, symmetrize_input=False),
        "lstsq": jax.vmap(linalg.lstsq),
        "expm": jax.scipy.linalg.expm,
        "tridiagonal": jax.lax.linalg.tridiagonal_solve,
    }
    if gpu:  # Its iteration, since the other peers take an SVD.
        functions["polar"] = jax.vmap(jax.scipy.linalg.polar)
    return Library(
        lambda x: jax.device_put(x, device),
        np.asarray,
        jax.block_until_ready,
        {name: jax.jit(each) for name, each in _with_composed(functions).items()},
        jax.jit,
    )


def _jitted(gpu: bool) -> Library:
    jax = _jax(gpu)
    return replace(jax, functions={name: jax.compiled(each) for name, each in BATCHLA.items()})


# batchla and its peers, and then batchla under `jax.jit`.
COMPARED = {
    "batchla": _batchla,
    "torch": _torch,
    "magma_in_torch": _magma_in_torch,
    "cupy": _cupy,
    "jax": _jax,
    "numpy": _numpy,
    "scipy": _scipy,
}
LIBRARIES = COMPARED | {"jitted": _jitted}
