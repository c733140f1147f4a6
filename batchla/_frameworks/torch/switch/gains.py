"""The calls that batchla speeds up. `asv_bench/report/switch.py` measures them."""

from batchla._frameworks.switches import Limits

ON_GPU: Limits = {
    "lu_factor": ((8, 2**16), (16, 2**13), (32, 1024), (256, 1), (2048, 4)),
    **dict.fromkeys(["solve", "inv", "det", "slogdet", "qr", "geqrf"], ((256, 1), (2048, 4))),
    **dict.fromkeys(["lu_solve", "householder_product"], ((128, 1), (2048, 4))),
    **dict.fromkeys(["cholesky", "cholesky_solve", "cholesky_inverse"], ((48, 1), (2048, 4))),
    "solve_triangular": ((48, 1), (2048, 4)),
    "triangular_solve": ((32, 2048), (2048, 4)),
    "ormqr": ((32, 4), (128, 1), (2048, 16)),
    "lstsq": ((8, 2**15), (128, 1), (2048, 4)),
    "eigh": ((96, 1), (256, 4)),
    **dict.fromkeys(["eig", "eigvals"], ((80, 1), (256, 16), (512, 64))),
    "svd": ((2048, 1),),
    "matrix_exp": ((96, 1),),
    **dict.fromkeys(["bmm", "baddbmm"], ((28, 4096),)),
}
ON_HOST: Limits = {
    # PyTorch shares out the batch of these among threads that it keeps ready.
    **dict.fromkeys(["lu_factor", "det", "slogdet", "bmm", "baddbmm"], ()),
    "lu_solve": ((8, 1024),),
    "solve": ((16, 1024),),
    "inv": ((16, 1), (32, 256)),
    "cholesky": ((8, 256), (24, 32)),
    "cholesky_solve": ((16, 256),),
    "cholesky_inverse": ((24, 64),),
    "solve_triangular": ((4, 512), (8, 2048)),
    "triangular_solve": ((4, 512),),
    **dict.fromkeys(["qr", "geqrf", "lstsq"], ((4, 128), (32, 32))),
    **dict.fromkeys(["ormqr", "householder_product"], ((32, 256),)),
    "eigh": ((24, 32),),
    **dict.fromkeys(["eig", "eigvals"], ((64, 16),)),
    "svd": ((16, 32),),
    "matrix_exp": ((32, 1),),
}
# These hold instead while PyTorch has one thread.
ON_ONE_THREAD: Limits = {
    "lu_factor": ((4, 1024), (32, 256)),
    "solve": ((4, 512), (32, 128)),
    "inv": ((256, 1),),
    **dict.fromkeys(["det", "slogdet"], ((8, 2048), (32, 256))),
    **dict.fromkeys(["bmm", "baddbmm"], ((8, 4096), (64, 256))),
}
