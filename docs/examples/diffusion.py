"""Smooths a photograph but keeps its edges, by implicit diffusion in alternating directions."""

from typing import Any

import numpy as np
from skimage.data import camera

import batchla

STEP, EDGE = 5.0, 0.05  # An explicit step would be stable only up to 0.25.


def data() -> list[Any]:
    return [camera() / 255]


def along_rows(image: Any, linalg: Any) -> Any:
    """Each row is a tridiagonal system. Little flows between neighbours that differ by much."""
    flow = STEP / (1 + ((image[:, 1:] - image[:, :-1]) / EDGE) ** 2)
    diagonal = 1 + 0 * image
    diagonal[:, 1:] += flow
    diagonal[:, :-1] += flow
    return linalg.solve_tridiagonal(-flow, diagonal, -flow, image[..., None])[..., 0]


def run(image: Any, linalg: Any = batchla) -> Any:
    """The columns are the rows of a transposed view, which is not copied."""
    return along_rows(along_rows(image, linalg).T, linalg).T


if __name__ == "__main__":
    (image,) = data()
    smooth = run(image)
    before, after = (np.abs(np.diff(x)).mean() for x in (image, smooth))
    print(f"The mean brightness stays {smooth.mean():.4f}, from {image.mean():.4f}.")
    print(f"The mean step between neighbours falls from {before:.3f} to {after:.3f}.")
