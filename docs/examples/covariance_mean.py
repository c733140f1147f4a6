"""The Riemannian mean of the covariances of an image's patches, and a gradient through it.

It needs scikit-image for the image, and PyTorch for the gradient.
"""

from typing import Any

import numpy as np
from skimage.data import camera

import batchla


def data(side: int = 16) -> list[Any]:
    """For each tile of the image, the covariances of five features in each of its 64 patches."""
    image = camera() / 255
    dy, dx = np.gradient(image)
    features = np.stack([image, dx, dy, np.gradient(dx, axis=1), np.gradient(dy, axis=0)])
    windows = np.lib.stride_tricks.sliding_window_view(features, (side, side), axis=(1, 2))
    patches = windows[:, :480:4, :480:4].reshape(5, 15, 8, 15, 8, side * side)
    samples = patches.transpose(1, 3, 2, 4, 0, 5).reshape(225, 64, 5, -1)
    centred = samples - samples.mean(axis=-1, keepdims=True)
    return [centred @ centred.mT / side**2 + 1e-6 * np.eye(5)]


def run(covariances: Any, linalg: Any = batchla, steps: int = 12) -> Any:
    """Each step averages the logarithms as seen from the last mean, and moves there."""
    mean = linalg.expmh(linalg.logmh(covariances).mean(axis=-3, keepdims=True))
    for _ in range(steps):
        root, inverse_root = linalg.sqrtmh(mean), linalg.powmh(mean, -0.5)
        whitened = linalg.matmul(linalg.matmul(inverse_root, covariances), inverse_root)
        move = linalg.logmh(whitened).mean(axis=-3, keepdims=True)
        mean = root @ linalg.expmh(move) @ root
    return mean[..., 0, :, :]


if __name__ == "__main__":
    import torch

    covariances = torch.tensor(data()[0][:20], requires_grad=True)
    # The last moves are near zero, where a gradient through `eigh` would divide by tiny gaps.
    batchla.slogdet(run(covariances)).logabsdet.sum().backward()
    # A mean's determinant is the geometric mean of the determinants, so the gradient is known.
    expected = batchla.inv(covariances.detach()) / covariances.shape[-3]
    found = (covariances.grad + covariances.grad.mT) / 2
    error = ((found - expected).norm() / expected.norm()).item()
    print(f"The gradient through {len(covariances)} means has {-np.log10(error):.0f} right digits.")
