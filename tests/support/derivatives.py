"""The differentiable calls on tensors. Importing this needs PyTorch."""

import pytest

from .differentiable import arrays_for, squares

torch = pytest.importorskip("torch")


def leaves(place, *arrays):
    return [torch.tensor(x, device=place.torch_device, requires_grad=True) for x in arrays]


def operands(place, name, dtype):
    return leaves(place, *arrays_for(name, dtype))


def gradients(function, inputs, **options):
    results = function(*inputs)
    results = [results] if torch.is_tensor(results) else results
    return torch.autograd.grad(sum(squares(x + 1).sum() for x in results), inputs, **options)
