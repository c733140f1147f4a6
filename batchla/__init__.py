"""Batched dense linear algebra for many small matrices, on NVIDIA GPUs and on CPUs.

Pass a stack of matrices, of shape (..., m, n), from NumPy, PyTorch, CuPy, JAX or Dask. The work
happens where the data is, and the result belongs to the same library. A function with the name of
one in numpy.linalg takes and returns what that one does.

>>> a = numpy.array([numpy.eye(2), numpy.ones((2, 2))])
>>> x, info = batchla.solve(a, [2.0, 4.0], return_info=True)
>>> x[info == 0]
array([[2., 4.]])

A matrix that fails raises `LinAlgError`. With ``return_info=True`` it gives NaN instead, and its
``info`` is not 0. On a GPU, that or ``check=False`` also keeps a call from waiting.

Systems
    solve, inv, solve_triangular, solve_tridiagonal, solve_banded, lstsq, pinv
Factors to reuse
    lu_factor, lu_solve, cholesky_factor, cholesky_solve, qr_factor
Decompositions
    cholesky, qr, svd, svdvals, eigh, eigvalsh, eig, eigvals, schur, polar
Numbers
    det, slogdet, matrix_rank, cond, rcond
Products and functions of matrices
    matmul, expm, sqrtmh, logmh, expmh, powmh, nearest_rotation

To speed up an unedited program, import `batchla.torch` or `batchla.jax` and call its ``enable()``.
To make a whole function of small matrices one GPU kernel, decorate it with `fuse`. `explain` says
how a call would run, and the command ``batchla info`` shows what this machine offers.
"""

__version__ = "0.2.0"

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
from batchla._inspect import BackendStatus, Route, backends, explain, get_include
from batchla._ops.banded import solve_banded, solve_tridiagonal
from batchla._ops.cholesky import CholeskyResult, cholesky, cholesky_factor, cholesky_solve
from batchla._ops.condition import rcond
from batchla._ops.eig import EigResult, SchurResult, eig, eigvals, schur
from batchla._ops.eigh import EighResult, eigh, eigvalsh
from batchla._ops.functions import expm, expmh, logmh, powmh, sqrtmh
from batchla._ops.lu import det, inv, lu_factor, lu_solve, slogdet, solve
from batchla._ops.lu_result import LUResult, SlogdetResult
from batchla._ops.polar import PolarResult, nearest_rotation, polar
from batchla._ops.product import matmul
from batchla._ops.qr import QR, qr, qr_factor
from batchla._ops.qr_result import QRResult
from batchla._ops.rank import LstsqResult, lstsq, matrix_rank, pinv
from batchla._ops.svd import SVDResult, cond, svd, svdvals
from batchla._ops.triangular import solve_triangular

__all__ = [
    "QR",
    "BackendStatus",
    "CholeskyResult",
    "DeviceArray",
    "EigResult",
    "EighResult",
    "LUResult",
    "LinAlgError",
    "LstsqResult",
    "PolarResult",
    "QRResult",
    "Route",
    "SVDResult",
    "SchurResult",
    "SlogdetResult",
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
