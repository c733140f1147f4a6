"""The quick form of sweep.py."""

import pytest
from sweep import sweep

COUNTS = {(3, 3): 2000, (14, 14): 150, (40, 40): 20, (6, 3): 500, (213, 213): 2}


@pytest.mark.parametrize(("m", "n"), COUNTS)
def test_hostile_matrices_pass_wherever_they_do_in_scipy(place, dtype, m, n):
    assert not sweep(place, 1, COUNTS[m, n] // (4 if place.card else 1), m, n, dtype)
