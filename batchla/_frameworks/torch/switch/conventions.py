"""PyTorch's conventions that several of its kernels share."""

from typing import Any

import torch

from batchla._frameworks.torch.direct import Declined, column_major_strides


def require(condition: object) -> None:
    if not condition:
        raise Declined


def by_columns(shape: tuple[int, ...], like: Any) -> Any:
    """Return a new stack of column-major matrices."""
    strides = column_major_strides(shape)
    return torch.empty_strided(shape, strides, dtype=like.dtype, device=like.device)


def as_pytorchs(info: Any) -> Any:
    """PyTorch has no negative info. On a GPU, its own is 0 for a matrix that is not finite too."""
    return info.clamp_min_(0) if info.is_cuda else info


def is_vector(a: Any, b: Any) -> bool:
    """Whether PyTorch takes right-hand sides for a stack of vectors."""
    return bool(b.ndim == 1 or b.shape == a.shape[:-1])


def no_prior(like: Any) -> Any:
    """The info of factors that come without one."""
    return like.new_zeros((), dtype=torch.int32)
