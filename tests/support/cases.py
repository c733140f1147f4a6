"""Marks that run a test in several places, each with the sizes and dtypes that suit it."""

import pytest

from batchla._backends.launchers.teams import LU_TEAMS

from .places import BACKENDS, DTYPES, EMULATED_GPU, GPU, among
from .teams import sizes_for


def each_of(name, places):
    return pytest.mark.parametrize(name, [each.param() for each in places])


def each_of_sizes(backends, sizes, dtypes=DTYPES):
    """`sizes(backend, dtype)` lists them."""
    cases = [each.param(x, n) for each in backends for x in dtypes for n in sizes(each, x)]
    return pytest.mark.parametrize(("backend", "dtype", "n"), cases)


def each_size(backends, teams, vendor_sizes=None):
    return each_of_sizes(backends, lambda each, dtype: sizes_for(each, dtype, teams, vendor_sizes))


def each_polynomial_size(teams, dtypes=DTYPES):
    def sizes(backend, dtype):
        found = sizes_for(backend, dtype, teams, [1, 2, 3, 17, 65, 97])
        return [n for n in found if n <= 16] + [16] if backend.name == "simd" else found

    return each_of_sizes(POLYNOMIAL, sizes, dtypes)


def each_shape(backends, shapes):
    """Takes the dtypes in turn, because each pair of a shape and a dtype is a kernel to compile."""
    cases = [
        each.param(DTYPES[(i + turn) % 4], m, n)
        for each in backends
        for i, (m, n) in enumerate(shapes)
        for turn in range(1 if each.card else 2 if each.name == "native" else 4)
        if each.name != "simd" or max(m, n) <= 32
    ]
    return pytest.mark.parametrize(("backend", "dtype", "m", "n"), cases)


def each_tier(backends, off_chip=True):
    cases = [each.param(n) for each in backends for n in each.tiers(off_chip)]
    return pytest.mark.parametrize(("backend", "n"), cases)


every_size, every_tier = each_size(BACKENDS, LU_TEAMS), each_tier(BACKENDS)
SPECTRAL = among("native", "cusolver", "simd", "lapack")
spectral_tiers = each_tier(SPECTRAL, off_chip=False)
POLYNOMIAL = GENERAL = [each for each in among("native", "simd", "lapack") if not each.tiled]
polynomial_tiers = each_tier(POLYNOMIAL, off_chip=False)
own_kernels = each_tier(among("native", "simd"))
on_gpus = each_of("place", [GPU, EMULATED_GPU])
