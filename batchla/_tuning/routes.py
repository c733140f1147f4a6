"""The order in which back ends are offered a call.

The first one that works on the operands' side and supports the call takes it. For matrices up to
64 x 64, no rule may depend on the batch count: that keeps a matrix's bits the same in any batch.
"""

ANY_SIZE = 2**31

# Back end, the most rows or columns, the fewest distinct matrices.
ROUTES = (
    ("native", ANY_SIZE, 0),
    ("cublas", 256, 8),
    ("cublas", 512, 16),
    ("cublas", 1024, 64),
    ("cusolver", ANY_SIZE, 0),
    ("cublas", ANY_SIZE, 0),
    ("simd", ANY_SIZE, 0),
    ("lapack", ANY_SIZE, 0),
)

# Here the size is that of a square matrix which takes about as much work.
QR_ROUTES = (
    ("native", 200, 0),
    ("native", 512, 16),
    ("native", 1024, 64),
    ("cusolver", ANY_SIZE, 0),
    ("native", ANY_SIZE, 0),
    ("simd", ANY_SIZE, 0),
    ("lapack", ANY_SIZE, 0),
)

# For all that needs eigenvalues or singular values, with sizes as for QR.
SPECTRAL_ROUTES = (*QR_ROUTES[:5], ("simd", 12, 0), ("lapack", ANY_SIZE, 0))
