"""How many GPU threads work on one matrix.

LU's were the fastest on an H100 among the shapes that compile in about a second. Fewer turns are
a few percent faster, until the code outgrows the instruction cache, but take longer to compile.
The other families' teams follow LU's and are not chosen by measurement.
"""

# The most rows or columns; lanes; warps; turns; the most right-hand sides on chip at once.
# A single lane means the lane tier. See `Spec` in include/batchla/gpu/spec.hpp.
LU_TEAMS = {
    "float32": (
        (10, 1, 1, 0, 10),
        (16, 4, 1, 2, 16),
        (24, 8, 1, 4, 24),
        (32, 16, 1, 4, 32),
        (48, 16, 1, 12, 24),
        (64, 32, 1, 8, 32),
        (96, 32, 4, 4, 32),
        (128, 32, 8, 2, 32),
    ),
    "float64": (
        (9, 1, 1, 0, 9),
        (12, 4, 1, 2, 12),
        (16, 8, 1, 2, 16),
        (24, 8, 1, 4, 24),
        (32, 16, 1, 4, 16),
        (36, 16, 1, 9, 18),
        (48, 32, 1, 12, 24),
        (64, 32, 4, 2, 32),
        (96, 32, 4, 4, 32),
        (128, 32, 8, 2, 32),
    ),
    "complex64": (
        (8, 1, 1, 0, 8),
        (12, 4, 1, 4, 12),
        (24, 8, 1, 8, 24),
        (32, 32, 1, 4, 32),
        (64, 32, 4, 2, 32),
        (128, 32, 8, 4, 32),
    ),
    "complex128": (
        (6, 1, 1, 0, 6),
        (12, 4, 1, 4, 6),
        (16, 8, 1, 4, 8),
        (32, 32, 1, 4, 16),
        (64, 32, 8, 2, 32),
        (96, 32, 12, 2, 24),
    ),
}

# For Cholesky and triangular systems, which take no turns. Warps must divide lanes, and more than
# about 24 columns for each of several warps take too long to compile.
TRIANGLE_TEAMS = {
    "float32": (
        (10, 1, 1, 0, 10),
        (16, 4, 1, 0, 16),
        (32, 16, 1, 0, 32),
        (48, 32, 2, 0, 32),
        (64, 32, 4, 0, 32),
        (128, 32, 8, 0, 32),
    ),
    "float64": (
        (8, 1, 1, 0, 8),
        (16, 8, 1, 0, 16),
        (32, 16, 1, 0, 16),
        (64, 32, 4, 0, 32),
        (128, 32, 8, 0, 32),
    ),
    "complex64": (
        (8, 1, 1, 0, 8),
        (16, 8, 1, 0, 16),
        (32, 32, 2, 0, 32),
        (64, 32, 4, 0, 32),
        (128, 32, 8, 0, 32),
    ),
    "complex128": (
        (6, 1, 1, 0, 6),
        (16, 8, 1, 0, 8),
        (32, 32, 2, 0, 16),
        (64, 32, 8, 0, 32),
        (128, 32, 16, 0, 32),
    ),
}

# For QR, the size is that of a square with as many elements, and a last entry gives its splits.
QR_TEAMS = {
    "float32": (
        (10, 1, 1, 0, 10, 1),
        (24, 8, 1, 0, 16, 2),
        (32, 16, 1, 0, 32, 2),
        (48, 32, 1, 0, 32, 4),
        (64, 32, 2, 0, 32, 4),
        (96, 32, 4, 0, 32, 8),
        (181, 32, 8, 0, 32, 8),
    ),
    "float64": (
        (8, 1, 1, 0, 8, 1),
        (16, 8, 1, 0, 16, 2),
        (24, 16, 1, 0, 16, 2),
        (32, 32, 1, 0, 16, 4),
        (48, 32, 2, 0, 32, 4),
        (64, 32, 4, 0, 32, 8),
        (128, 32, 8, 0, 32, 8),
    ),
    "complex64": (
        (7, 1, 1, 0, 7, 1),
        (16, 8, 1, 0, 16, 2),
        (32, 32, 1, 0, 16, 4),
        (64, 32, 4, 0, 32, 8),
        (128, 32, 8, 0, 32, 8),
    ),
    "complex128": (
        (5, 1, 1, 0, 5, 1),
        (16, 16, 1, 0, 8, 4),
        (32, 32, 2, 0, 16, 4),
        (96, 32, 8, 0, 32, 8),
    ),
}

TEAMS = {"lu": LU_TEAMS, "triangle": TRIANGLE_TEAMS, "qr": QR_TEAMS}
