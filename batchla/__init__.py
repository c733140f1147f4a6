"""Batched dense linear algebra for many small matrices, on NVIDIA GPUs and on CPUs."""

try:
    from batchla._dispatch.chunks import set_scratch_limit
except ModuleNotFoundError as error:
    if error.name != "batchla._dispatch.chunks":
        raise
    raise ImportError(
        f"The batchla in {__path__[0]} is not built. Run `pip install -e .` in its checkout, "
        "or start Python in another folder."
    ) from None

from batchla import _frameworks  # noqa: F401 (It registers the array libraries.)
from batchla._device_array import DeviceArray, to_device
from batchla._dispatch.threads import set_num_threads
from batchla._frontend.errors import LinAlgError
from batchla._fuse.decorator import fuse
from batchla._inspect import backends, explain, get_include
from batchla._ops.banded import solve_banded, solve_tridiagonal
from batchla._ops.cholesky import CholeskyResult, cholesky, cholesky_factor, cholesky_solve
from batchla._ops.condition import rcond
from batchla._ops.eig import eig, eigvals, schur
from batchla._ops.eigh import eigh, eigvalsh
from batchla._ops.functions import expm, expmh, logmh, powmh, sqrtmh
from batchla._ops.lu import det, inv, lu_factor, lu_solve, slogdet, solve
from batchla._ops.lu_result import LUResult
from batchla._ops.polar import nearest_rotation, polar
from batchla._ops.product import matmul
from batchla._ops.qr import qr, qr_factor
from batchla._ops.qr_result import QRResult
from batchla._ops.rank import lstsq, matrix_rank, pinv
from batchla._ops.svd import cond, svd, svdvals
from batchla._ops.triangular import solve_triangular

__all__ = [
    "CholeskyResult",
    "DeviceArray",
    "LUResult",
    "LinAlgError",
    "QRResult",
    "backends",
    "cholesky",
    "cholesky_factor",
    "cholesky_solve",
    "cond",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "explain",
    "expm",
    "expmh",
    "fuse",
    "get_include",
    "inv",
    "logmh",
    "lstsq",
    "lu_factor",
    "lu_solve",
    "matmul",
    "matrix_rank",
    "nearest_rotation",
    "pinv",
    "polar",
    "powmh",
    "qr",
    "qr_factor",
    "rcond",
    "schur",
    "set_num_threads",
    "set_scratch_limit",
    "slogdet",
    "solve",
    "solve_banded",
    "solve_triangular",
    "solve_tridiagonal",
    "sqrtmh",
    "svd",
    "svdvals",
    "to_device",
]
