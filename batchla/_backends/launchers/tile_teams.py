"""How many GPU threads work on one matrix in the tile tier, and where that tier takes over.

Each is the fastest on Hopper, or near it.
"""

# The most rows; a strip's columns; warps; the most blocks on an SM, which bounds their registers.
TILE_TEAMS = {
    "float32": (
        (64, 32, 1, 16),
        (80, 16, 1, 16),
        (96, 32, 1, 12),
        (128, 32, 2, 8),
        (160, 32, 2, 6),
        (192, 32, 3, 5),
        (256, 32, 4, 4),
        (288, 32, 3, 4),
        (320, 32, 5, 3),
        (384, 32, 6, 2),
        (512, 32, 8, 2),
        (576, 32, 6, 2),
        (1024, 32, 16, 1),
        (2048, 16, 16, 1),
    ),
    "float64": (
        (64, 32, 1, 8),
        (112, 16, 2, 8),
        (128, 32, 2, 4),
        (160, 16, 3, 5),
        (192, 32, 2, 3),
        (256, 32, 4, 2),
        (288, 32, 3, 2),
        (512, 32, 8, 1),
        (576, 32, 6, 1),
        (1024, 16, 8, 1),
    ),
    "complex64": (
        (64, 16, 1, 16),
        (128, 16, 2, 8),
        (256, 16, 4, 4),
        (512, 16, 8, 2),
        (1024, 16, 8, 1),
    ),
    "complex128": ((64, 16, 1, 8), (128, 16, 2, 4), (256, 16, 4, 2), (512, 16, 8, 1)),
}

# QR has more in shared memory, and its steps cost each warp more.
QR_TILE_TEAMS = TILE_TEAMS | {
    "float32": (
        (80, 16, 1, 16),
        (96, 32, 1, 12),
        (112, 16, 2, 10),
        (128, 32, 2, 8),
        (160, 32, 2, 6),
        (192, 32, 3, 4),
        (224, 32, 4, 4),
        *(team for team in TILE_TEAMS["float32"] if 256 < team[0] < 1024),
        (1024, 32, 8, 1),
        (2048, 16, 16, 1),
    ),
    "float64": (
        (64, 16, 1, 16),
        (80, 16, 1, 12),
        (128, 16, 2, 8),
        (192, 16, 3, 5),
        (208, 16, 4, 4),
        (256, 32, 4, 2),
        (272, 16, 3, 4),
        (288, 32, 3, 2),
        (320, 16, 5, 3),
        *(team for team in TILE_TEAMS["float64"] if team[0] > 320),
    ),
}

# For eigh's reduction, which has no strip.
REDUCTION_TEAMS = {
    "float32": ((128, 0, 2, 8), (192, 0, 4, 4), (320, 0, 8, 2), (2048, 0, 16, 1)),
    "float64": ((112, 0, 2, 8), (160, 0, 4, 4), (256, 0, 8, 2), (1024, 0, 16, 1)),
    "complex64": ((112, 0, 2, 8), (160, 0, 4, 4), (256, 0, 8, 2), (2048, 0, 16, 1)),
    "complex128": ((96, 0, 2, 6), (160, 0, 4, 3), (1024, 0, 8, 1)),
}

# For its divide and conquer, which is real.
MERGE_TEAMS = {
    "float32": (
        (96, 32, 3, 5),
        (128, 32, 4, 4),
        (256, 32, 8, 2),
        (1024, 32, 8, 1),
        (2048, 16, 8, 1),
    ),
    "float64": (
        (96, 32, 3, 4),
        (128, 32, 4, 3),
        (256, 16, 8, 2),
        (512, 32, 8, 1),
        (1024, 16, 8, 1),
    ),
}

# Up to a square of this size, or as many elements, a team in registers is faster if there is one.
LARGEST_UNTILED = {
    kind: dict(zip(TILE_TEAMS, sizes, strict=True))
    for kind, sizes in {
        "lu": (72, 56, 48, 40),
        "inverse": (120, 104, 128, 80),
        "triangle": (104, 76, 80, 64),
        "qr": (136, 80, 72, 56),
        "stored_qr": (48, 48, 48, 48),
        "many_sides": (38, 37, 32, 32),
    }.items()
}
