"""The order in which back ends are offered a call, wherever no table of measurements gives it.

The first one that supports the call takes it. For matrices up to 64 x 64, nothing may depend on the
batch count: that keeps a matrix's bits the same in any batch.
"""

GPU_ORDER = ("native", "cublas", "cusolver")
# For products that are large and not slender.
LARGE_PRODUCT_ORDER = ("cublas", "native")
# This is reversed for the largest products and least squares. See order.pyx.
HOST_ORDER = ("simd", "lapack")
