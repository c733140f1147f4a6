"""A program that a release saved with `torch.export` loads, and gives that release's results."""

from pathlib import Path

import numpy as np
import pytest

import batchla

torch = pytest.importorskip("torch")
HERE = Path(__file__).parent


def test_every_released_key_names_an_operation():
    from batchla._frameworks.torch.operator import _OPERATIONS

    keys = (HERE / "operator_keys_1.txt").read_text().splitlines()
    assert keys
    assert not set(keys) - set(_OPERATIONS)


def test_a_released_program_runs():
    """It calls each operation. Its archive has two operands, and then the results."""
    pytest.importorskip("torch", "2.11", reason="PyTorch 2.11 saved it.")
    batchla.det(torch.eye(2, requires_grad=True))  # The operator's first use defines it.
    with np.load(HERE / "program_1_results.npz") as stored:
        a, b, *expected = map(torch.tensor, stored.values())
    results = torch.export.load(HERE / "program_1.pt2").module()(a, b)
    torch.testing.assert_close(list(results), expected, rtol=1e-12, atol=1e-12)
