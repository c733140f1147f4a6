"""The sizes that reach each shape of team, and a way to take the teams away."""

import contextlib

from batchla._backends.launchers import factorizations, iterations, slender
from batchla._backends.launchers.teams import (
    EIG_TEAMS,
    EIGH_TEAMS,
    EIGVALS_TEAMS,
    EXPM_DERIVATIVE_TEAMS,
    EXPM_TEAMS,
    FUNCTION_TEAMS,
    LU_TEAMS,
    POLAR_TEAMS,
    QR_TEAMS,
    SVD_TEAMS,
    TRIANGLE_TEAMS,
)

from .places import DTYPES

OF_EIGH = EIGH_TEAMS, FUNCTION_TEAMS
TILED_TEAMS = LU_TEAMS, TRIANGLE_TEAMS, QR_TEAMS, EIGH_TEAMS
POLYNOMIAL_TEAMS = EXPM_TEAMS, EXPM_DERIVATIVE_TEAMS, POLAR_TEAMS
# Larger batches of matrices take minutes in the emulator. Its small card leaves the chip sooner.
LARGEST_EMULATED, LARGEST_EMULATED_ITERATION, LARGEST_EMULATED_POLYNOMIAL = 70, 50, 25


@contextlib.contextmanager
def without_teams():
    """Only the smallest eigenproblem keeps its kernel, which has nothing to reduce."""
    eigh = iterations.LAUNCHERS[0]
    others = *factorizations.LAUNCHERS, *slender.LAUNCHERS
    for launcher in others:
        launcher.set_teams(dict.fromkeys(launcher.table, ()))
    eigh.set_teams(dict.fromkeys(eigh.table, ((1, 1, 1, 0, 0),)))
    try:
        yield
    finally:
        for launcher in *others, eigh:
            launcher.set_teams(launcher.table)


def team_sizes(teams, dtype):
    """The smallest and the largest for each shape of team."""
    edges = [largest for largest, *_ in teams[dtype]]
    return sorted({1, 2, 3, *edges, *(edge + 1 for edge in edges[:-1])})


def sample_of_sizes(teams, dtype):
    """Each is a kernel to compile, so the dtypes share the kinds of team out between them."""
    most = (
        LARGEST_EMULATED_ITERATION
        if teams in (*OF_EIGH, SVD_TEAMS, EIG_TEAMS, EIGVALS_TEAMS)
        else LARGEST_EMULATED
    )
    most = LARGEST_EMULATED_POLYNOMIAL if teams in POLYNOMIAL_TEAMS else most
    sizes = [n for n in team_sizes(teams, dtype) if n <= most]
    return sizes[-1 - DTYPES.index(dtype) :: -max(len(sizes) // 2, 4)]


def sizes_for(backend, dtype, teams, vendor_sizes):
    """Sizes on both sides of each boundary that the back end has."""
    if backend.tiled:
        if teams not in TILED_TEAMS:
            return []
        return [35] if backend.card else [2, 7, 16, 33, 64, 65, 100]
    if backend.card:
        return sample_of_sizes(teams, dtype)
    if backend.name == "native":
        sizes = team_sizes(teams, dtype)
        return [*sizes, sizes[-1] + 1, 260]
    if backend.name == "simd":
        return [1, 2, 3, 4, 5, 8, 17, 32] + [11, 16, 24, 25, 67, 128] * (teams in OF_EIGH)
    return vendor_sizes or [1, 2, 3, 8, 16, 17, 32, 33, 65, 129, 260]
