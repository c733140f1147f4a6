"""Smooths an unevenly sampled signal and finds its slope, by fitting a cubic around each sample."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import batchla

REACH = 15  # Samples on each side.


def data(count: int = 200_000) -> list[Any]:
    """The times and the values in each window on a noisy sine, and the powers of the fit."""
    random = np.random.default_rng(0)
    times = random.exponential(0.05, count).cumsum()
    values = np.sin(times) + 0.05 * random.standard_normal(count)
    windows = [sliding_window_view(x, 2 * REACH + 1).copy() for x in (times, values)]
    return [*windows, np.arange(4.0)]


def run(times: Any, values: Any, powers: Any, linalg: Any = batchla) -> Any:
    """Return the value and the slope at the middle of each window."""
    design = (times - times[:, REACH, None])[..., None] ** powers
    return linalg.lstsq(design, values[..., None], compute_s=False)[0][:, :2, 0]


if __name__ == "__main__":
    times, values, powers = data()
    error = run(times, values, powers)[:, 0] - np.sin(times[:, REACH])
    print(f"{len(error):,} fits bring the noise from 0.05 to {error.std():.3f}.")
