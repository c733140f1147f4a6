"""The order in which back ends are offered a call, wherever no table of measurements gives it.

The first one that supports the call takes it. For matrices up to 64 x 64, nothing may depend on the
batch count: that keeps a matrix's bits the same in any batch.
"""

GPU_ORDER = ("native", "cublas", "cusolver")
HOST_ORDER = ("simd", "lapack")

# Above a square matrix of this size, or one that takes as much work, the host's order is reversed
# for all that needs eigenvalues or singular values.
LARGEST_SIMD_ITERATION = {"avx512": 32, "avx2": 26, "baseline": 13}
