"""The surface normal at each point of a depth image: the direction of least spread around it."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from skimage.data import stereo_motorcycle

import batchla

# The calibration that scikit-image gives for this Middlebury 2014 scene, in pixels and millimetres.
FOCAL_LENGTH, CENTRE, OFFSET, BASELINE = 994.978, (311.193, 254.877), 31.086, 193.001


def data() -> list[Any]:
    """The 5 x 5 points around each pixel, wherever all of them have a depth."""
    disparity = stereo_motorcycle()[2]
    rows, columns = np.indices(disparity.shape)
    rays = np.stack([columns - CENTRE[0], rows - CENTRE[1], np.full(rows.shape, FOCAL_LENGTH)], -1)
    points = rays * BASELINE / (disparity[..., None] + OFFSET)
    known = sliding_window_view(np.isfinite(disparity), (5, 5)).all(axis=(2, 3))
    return [sliding_window_view(points, (5, 5), (0, 1))[known].reshape(-1, 3, 25)]


def run(patches: Any, linalg: Any = batchla) -> Any:
    centres = patches.mean(axis=-1, keepdims=True)
    spread = patches - centres
    normals = linalg.eigh(spread @ spread.mT).eigenvectors[..., 0]
    # Turn each to face the camera, which is at the origin.
    facing = (normals * centres[..., 0]).sum(axis=-1, keepdims=True)
    return normals * -facing / abs(facing)


if __name__ == "__main__":
    normals = run(*data())
    print(f"Of {len(normals):,} points, {np.mean(normals[:, 1] < -0.9):.0%} face up.")
