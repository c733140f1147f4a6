"""A program that a release saved with `torch.export` loads, and gives that release's results."""

from pathlib import Path

import numpy as np
import pytest
from support.matrices import dominant, hermitian
from support.results import arrays_of

import batchla

torch = pytest.importorskip("torch")
HERE = Path(__file__).parent


def test_every_released_key_names_an_operation():
    from batchla._frameworks.torch.operator import FORMS, RETIRED_GRADIENTS

    keys = [x for path in HERE.glob("operator_keys_*.txt") for x in path.read_text().splitlines()]
    assert keys
    assert not set(keys) - {*FORMS, *RETIRED_GRADIENTS}


@pytest.mark.parametrize("name", ["cholesky", "eigh"])
def test_the_released_keys_of_backward_passes(name):
    keys = (HERE / "operator_keys_1.txt").read_text().splitlines()
    (key,) = (x for x in keys if x.startswith(f"{name}_gradient"))
    a = torch.tensor(hermitian(dominant((5, 3, 3), "complex128")), requires_grad=True)
    results = arrays_of(getattr(batchla, name)(a))
    grads = [x.detach().cos() for x in results]
    (expected,) = torch.autograd.grad(results, a, grads)
    operands = [x.detach() for pair in zip(results[::-1], grads[::-1], strict=True) for x in pair]

    def gradient(*given):
        return torch.ops.batchla.run([*given], key, 0, None, 1e-15)[0]

    for way in gradient, torch.vmap(gradient), torch.compile(gradient, backend="aot_eager"):
        torch.testing.assert_close(way(*operands), expected)


def test_a_released_program_runs():
    """It calls each operation. Its archive has two operands, and then the results."""
    pytest.importorskip("torch", "2.11", reason="PyTorch 2.11 saved it.")
    batchla.det(torch.eye(2, requires_grad=True))  # The operator's first use defines it.
    with np.load(HERE / "program_1_results.npz") as stored:
        a, b, *expected = map(torch.tensor, stored.values())
    results = torch.export.load(HERE / "program_1.pt2").module()(a, b)
    torch.testing.assert_close(list(results), expected, rtol=1e-12, atol=1e-12)
