"""How many GPU threads work on one matrix.

Each is the fastest on Hopper, or near it, among the shapes that compile in under three seconds.
Fewer threads, or for LU fewer rolled columns, are often a little faster, but take longer to
compile.
"""

from collections.abc import Mapping, Sequence

# The most rows or columns; lanes; warps; rolled columns; the most right-hand sides on chip at once.
# A single lane means the lane tier. See `Spec` in include/batchla/simt/spec.hpp.
LU_TEAMS = {
    "float32": (
        (10, 1, 1, 0, 10),
        (16, 4, 1, 2, 16),
        (17, 4, 1, 2, 20),
        (20, 4, 1, 4, 20),
        (26, 8, 1, 4, 28),
        (28, 16, 1, 2, 28),
        (32, 16, 1, 4, 32),
        (40, 16, 1, 6, 24),
        (48, 16, 1, 8, 24),
        (64, 32, 1, 8, 32),
        (72, 32, 2, 4, 32),
        (96, 32, 4, 4, 32),
        (128, 32, 8, 2, 32),
        (132, 32, 6, 4, 32),
        (144, 32, 8, 2, 32),
        (192, 32, 8, 4, 32),
    ),
    "float64": (
        (9, 1, 1, 0, 9),
        (12, 4, 1, 2, 12),
        (16, 8, 1, 2, 16),
        (18, 4, 1, 2, 18),
        (24, 8, 1, 4, 24),
        (32, 16, 1, 4, 32),
        (37, 16, 1, 10, 19),
        (50, 32, 1, 8, 25),
        (56, 32, 2, 4, 32),
        (64, 32, 4, 2, 32),
        (104, 32, 4, 4, 32),
        (128, 32, 8, 2, 32),
        (160, 32, 8, 4, 32),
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

# For Cholesky and triangular systems, which roll no columns. A last entry gives the splits, whose
# square must be a multiple of lanes times warps.
TRIANGLE_TEAMS = {
    "float32": (
        (10, 1, 1, 0, 10, 1),
        (20, 4, 1, 0, 20, 4),
        (24, 8, 1, 0, 24, 4),
        (36, 16, 1, 0, 32, 4),
        (88, 32, 1, 0, 32, 8),
        (104, 32, 2, 0, 32, 8),
        (144, 32, 4, 0, 32, 16),
        (208, 32, 8, 0, 32, 16),
    ),
    "float64": (
        (8, 1, 1, 0, 8, 1),
        (16, 4, 1, 0, 8, 4),
        (24, 8, 1, 0, 12, 4),
        (36, 16, 1, 0, 16, 4),
        (72, 32, 1, 0, 16, 8),
        (96, 32, 2, 0, 32, 8),
        (136, 32, 4, 0, 32, 16),
        (176, 32, 8, 0, 32, 16),
    ),
    "complex64": (
        (8, 1, 1, 0, 8, 1),
        (16, 8, 1, 0, 16, 4),
        (24, 16, 1, 0, 12, 4),
        (48, 32, 1, 0, 16, 8),
        (64, 32, 2, 0, 32, 8),
        (96, 32, 4, 0, 32, 16),
        (128, 32, 8, 0, 32, 16),
    ),
    "complex128": (
        (6, 1, 1, 0, 6, 1),
        (16, 8, 1, 0, 8, 4),
        (32, 32, 1, 0, 16, 8),
        (64, 32, 2, 0, 16, 8),
        (128, 32, 8, 0, 32, 16),
    ),
}

# For QR, the size is that of a square with as many elements.
QR_TEAMS = {
    "float32": (
        (10, 1, 1, 0, 10, 1),
        (16, 4, 1, 0, 16, 2),
        (34, 8, 1, 0, 16, 2),
        (46, 16, 1, 0, 32, 4),
        (72, 32, 1, 0, 32, 4),
        (96, 32, 2, 0, 32, 8),
        (136, 32, 4, 0, 32, 8),
        (182, 32, 8, 0, 32, 8),
    ),
    "float64": (
        (8, 1, 1, 0, 8, 1),
        (14, 4, 1, 0, 14, 2),
        (24, 8, 1, 0, 16, 2),
        (36, 16, 1, 0, 16, 4),
        (48, 32, 1, 0, 16, 4),
        (72, 32, 2, 0, 32, 8),
        (80, 32, 4, 0, 32, 8),
        (104, 32, 6, 0, 32, 8),
        (128, 32, 8, 0, 32, 8),
        (144, 32, 12, 0, 32, 8),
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

# For QR of tall matrices: the most columns; the fewest lanes; the most warps; the fewest rows for
# each column; the bytes that a thread should hold.
SLENDER_TEAMS = {
    "float32": ((12, 4, 8, 2, 384),),
    "float64": ((12, 4, 8, 2, 560),),
    "complex64": ((8, 4, 8, 4, 384),),
    "complex128": ((4, 4, 8, 4, 384), (8, 4, 8, 4, 560)),
}
# Least squares forms no Q, and gains with more columns.
SHORTENING_TEAMS = SLENDER_TEAMS | {
    "float32": ((12, 4, 8, 2, 384), (16, 4, 8, 2, 560)),
    "float64": ((16, 4, 8, 3, 560),),
}

# A team's threads share the rows of the matrix. The last entry is how many bytes of its rows a
# thread may keep in registers.
EIGH_TEAMS = {
    "float32": (
        (10, 1, 1, 0, 0),
        (20, 4, 1, 0, 704),
        (24, 8, 1, 0, 704),
        (48, 16, 1, 0, 704),
        (64, 32, 1, 0, 512),
        (80, 32, 1, 0, 704),
        (88, 32, 2, 0, 704),
    ),
    "float64": (
        (8, 1, 1, 0, 0),
        (10, 2, 1, 0, 704),
        (16, 4, 1, 0, 704),
        (24, 8, 1, 0, 704),
        (48, 16, 1, 0, 704),
        (64, 32, 2, 0, 384),
    ),
    "complex64": (
        (6, 1, 1, 0, 0),
        (8, 2, 1, 0, 704),
        (16, 4, 1, 0, 704),
        (24, 8, 1, 0, 704),
        (48, 16, 1, 0, 704),
        (64, 32, 2, 0, 512),
    ),
    "complex128": (
        (5, 1, 1, 0, 0),
        (6, 2, 1, 0, 640),
        (12, 4, 1, 0, 640),
        (24, 8, 1, 0, 640),
        (32, 32, 1, 0, 384),
        (64, 32, 2, 0, 640),
    ),
}
# With a second matrix, or a function to apply, a team wins sooner.
FUNCTION_TEAMS = {
    dtype: ((largest, 1, 1, 0, 0), *EIGH_TEAMS[dtype][1:])
    for dtype, largest in {"float32": 9, "float64": 7, "complex64": 5, "complex128": 5}.items()
}

# A derivative of a Hermitian matrix's function has only a lane's kernel.
DERIVATIVE_TEAMS = {
    dtype: ((largest, 1, 1, 0, 0),)
    for dtype, largest in {"float32": 8, "float64": 6, "complex64": 5, "complex128": 4}.items()
}

# For simt/steps.cuh. A thread has up to 16 elements of each product.
STEP_TEAMS = {
    dtype: (
        (8, 4, 1, 0, 0),
        (11, 8, 1, 0, 0),
        (16, 16, 1, 0, 0),
        (22, 32, 1, 0, 0),
        (32, 32, 2, 0, 0),
        (44, 32, 4, 0, 0),
        (64, 32, 8, 0, 0),
    )
    for dtype in EIGH_TEAMS
}


def _squares(**edges: Sequence[int]) -> dict[str, Sequence[tuple[int, ...]]]:
    """Takes the largest size for a lane, and then for squares of 4, 16, 64 and 256 threads."""
    shapes = (1, 1), (4, 1), (16, 1), (32, 2), (32, 8)
    return {
        dtype: [(size, *shape, 0, 0) for size, shape in zip(sizes, shapes, strict=True)]
        for dtype, sizes in edges.items()
    }


EXPM_TEAMS = _squares(
    float32=(7, 12, 28, 64, 128),
    float64=(5, 12, 24, 48, 96),
    complex64=(5, 10, 20, 48, 96),
    complex128=(3, 6, 16, 32, 64),
)
EXPM_DERIVATIVE_TEAMS = _squares(
    float32=(5, 6, 24, 48, 96),
    float64=(4, 8, 16, 32, 64),
    complex64=(3, 6, 16, 32, 64),
    complex128=(2, 4, 8, 16, 48),
)
POLAR_TEAMS = _squares(
    float32=(8, 12, 28, 64, 128),
    float64=(7, 12, 28, 56, 96),
    complex64=(6, 10, 20, 48, 96),
    complex128=(3, 8, 16, 32, 64),
)

# The size is the smaller extent. A team needs its splits for each pair of rows.
SVD_TEAMS = {
    "float32": (
        (9, 1, 1, 0, 0, 1),
        (16, 8, 1, 0, 0, 1),
        (32, 16, 1, 0, 0, 1),
        (64, 32, 1, 0, 0, 1),
        (128, 32, 4, 0, 0, 2),
        (160, 32, 16, 0, 0, 4),
    ),
    "float64": (
        (6, 1, 1, 0, 0, 1),
        (8, 4, 1, 0, 0, 1),
        (16, 8, 1, 0, 0, 1),
        (32, 16, 1, 0, 0, 1),
        (64, 32, 2, 0, 0, 2),
        (80, 32, 4, 0, 0, 2),
        (128, 32, 8, 0, 0, 4),
    ),
    "complex64": (
        (6, 1, 1, 0, 0, 1),
        (8, 4, 1, 0, 0, 1),
        (16, 8, 1, 0, 0, 1),
        (32, 16, 1, 0, 0, 1),
        (64, 32, 2, 0, 0, 2),
        (128, 32, 8, 0, 0, 4),
    ),
    "complex128": (
        (4, 1, 1, 0, 0, 1),
        (8, 4, 1, 0, 0, 1),
        (16, 8, 1, 0, 0, 1),
        (32, 32, 1, 0, 0, 2),
        (64, 32, 4, 0, 0, 4),
        (96, 32, 8, 0, 0, 4),
    ),
}

# For the whole of least squares in a lane. The last entry is how many bytes it may hold.
LSTSQ_TEAMS = {dtype: ((teams[0][0], 1, 1, 0, 700),) for dtype, teams in SVD_TEAMS.items()}

TEAMS: dict[str, Mapping[str, Sequence[tuple[int, ...]]]] = {
    "lu": LU_TEAMS,
    "triangle": TRIANGLE_TEAMS,
    "qr": QR_TEAMS,
    "eigh": EIGH_TEAMS,
    "svd": SVD_TEAMS,
    "expm": EXPM_TEAMS,
    "polar": POLAR_TEAMS,
}


# With an estimate, LU stays on chip only while that is faster than the tile tier's steps.
CONDITION_TEAMS = {
    dtype: tuple(team for team in teams if team[0] <= 144) for dtype, teams in LU_TEAMS.items()
}


def _doubling(*largest: int) -> tuple[tuple[int, ...], ...]:
    """Teams of 1, 2, 4 and so on threads. The last takes all that shared memory holds."""
    return tuple(
        (n, min(2**i, 32), max(2**i // 32, 1), 0, 0) for i, n in enumerate((*largest, 256))
    )


EIG_TEAMS = {
    "float32": _doubling(6, 9, 13, 20, 38, 44, 84),
    **dict.fromkeys(["float64", "complex64"], _doubling(4, 8, 10, 16, 32, 48, 72)),
    "complex128": _doubling(3, 6, 8, 14, 22, 40, 56),
}
EIGVALS_TEAMS = {
    "float32": _doubling(7, 13, 20, 28, 48, 90, 128),
    **dict.fromkeys(["float64", "complex64"], _doubling(6, 10, 16, 22, 36, 72, 100)),
    "complex128": _doubling(4, 8, 11, 18, 28, 52, 72),
}
