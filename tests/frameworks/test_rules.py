"""The derivative rules with no framework: on NumPy's arrays, and as fused kernels."""

import numpy as np
import pytest
from support.matrices import gaussian
from support.operands import operands_for
from support.places import EMULATED, GPU
from support.ratios import widen

import batchla
from batchla._derivatives import rules
from batchla._derivatives.algebra import Algebra
from batchla._derivatives.fused import compiled_rule, in_kernels
from batchla._frontend.entry import run
from batchla._frontend.signature import OPERATIONS

NUMPY = Algebra(np, "cpu", lambda x: x)
# The third derivative of a function is its last.
KEYS = [key for key, x in OPERATIONS.items() if rules.rule_of(x) and "third" not in key]
KEYS = [key for key in KEYS if "schur" not in key]
OF_BANDS = [key for key in KEYS if "banded" in key or "tridiagonal" in key]
# One for each file of rules, since each is a kernel to compile.
EMULATED_NAMES = "det", "cholesky", "QRResult.apply_q", "eigh", "lstsq", "logmh"
EMULATED_TEAMS = ("eigh", "complex128", 9), ("polar", "float32", 23), ("lstsq", "float64", 12)


def directions(arrays, are_varied, seed):
    return [
        gaussian(x.shape, x.dtype, seed + i) if is_varied else None
        for i, (x, is_varied) in enumerate(zip(arrays, are_varied, strict=True))
    ]


def call_of(key, dtype, n=3):
    """Return a site, its inputs and outputs, and random tangents and gradients."""
    operation = OPERATIONS[key]
    inputs = operands_for(operation, n, dtype, 37)
    if operation.routine == "det" and n > 16:
        inputs[0] = inputs[0] / abs(inputs[0]).max()
    result = run(operation, (*inputs,), 0, False, False, None, None, None, 1e-5, 0.5)
    outputs = [*operation.arrays_of(result)]
    tangents = directions(inputs, [x.is_promoted for x in operation.inputs], 10)
    gradients = directions(outputs, [x.dtype.kind != "i" for x in outputs], 20)
    return (
        rules.Site(operation, 0, 1e-5, inputs[0].dtype, 0.5),
        inputs,
        outputs,
        tangents,
        gradients,
    )


def inner(first, second):
    pairs = zip(first, second, strict=True)
    return sum((x.conj() * y).real.sum() for x, y in pairs if x is not None and y is not None)


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_reverse_mode_is_the_adjoint_of_forward_mode(key, dtype):
    site, inputs, outputs, tangents, gradients = call_of(key, dtype)
    pushed = rules.forward(site, NUMPY, inputs, outputs, tangents)
    pulled = rules.reverse(site, NUMPY, inputs, outputs, gradients, [True] * len(inputs))
    assert inner(pushed, gradients) == pytest.approx(inner(tangents, pulled), rel=1e-9)
    assert inner(pushed, gradients) != 0


def test_only_what_is_asked_for_is_computed():
    site, inputs, _, _, gradients = call_of("solve lu_solve 0 a:nn b:nk x:nk", "float64")
    # The solution is needed only for the matrix's gradient.
    of_a, of_b = rules.reverse(site, NUMPY, inputs, [None], gradients, [False, True])
    assert of_a is None
    np.testing.assert_allclose(inputs[0].mT @ of_b, gradients[0])


def on_gpu(*arrays):
    return tuple(None if x is None else batchla.to_device(x) for x in arrays)


def fused_cases():
    emulated = {OPERATIONS[key].name: key for key in KEYS}
    for name in EMULATED_NAMES:
        yield pytest.param(emulated[name], "float64", 2, marks=EMULATED.param().marks)
    for key in [key for key in KEYS if "derivative" not in key and "banded" not in key]:
        for dtype, n in ("float32", 3), ("complex128", 2):
            yield pytest.param(key, dtype, n, marks=pytest.mark.gpu)


def team_cases():
    emulated = {OPERATIONS[key].name: key for key in KEYS}
    for name, dtype, n in EMULATED_TEAMS:
        yield pytest.param(emulated[name], dtype, n, marks=EMULATED.param().marks)
    # A product with a vector fits in a thread, and a pivoted QR's solve has too many arrays.
    for key in [
        x for x in KEYS if "product 4" not in x and "info: pivots" not in x and x not in OF_BANDS
    ]:
        for dtype, n in ("float32", 33), ("complex128", 10):
            yield pytest.param(key, dtype, n, marks=pytest.mark.gpu)


def both_modes(site, inputs, outputs, tangents, gradients):
    needed = [x is not None for x in tangents]
    found = rules.forward(site, NUMPY, inputs, outputs, tangents)
    return found + rules.reverse(site, NUMPY, inputs, outputs, gradients, needed)


def largest(x):
    return abs(x).max(tuple(range(1, x.ndim)), keepdims=True)


def compare_kernels(site, inputs, outputs, tangents, gradients, *, is_for_a_thread):
    """Yield each result of the kernels and of the steps, and how far apart they may be."""
    for x in gradients:
        if x is not None:
            x[5] = 0
    found = []
    for vectors, needed in (tangents, None), (gradients, tuple(x is not None for x in tangents)):
        arrays = on_gpu(*inputs, *outputs, *vectors)
        assert bool(compiled_rule(site, arrays, needed)[1]) == is_for_a_thread
        found += in_kernels(site, arrays, needed)
    expected = both_modes(site, inputs, outputs, tangents, gradients)
    assert [x is None for x in found] == [x is None for x in expected]
    for x, plain in zip(found, expected, strict=True):
        if x is not None:
            sizes = largest(plain) + abs(plain).mean()
            yield x.to_host(), plain, 3000 * np.finfo(site.dtype).eps * sizes


@pytest.mark.parametrize(("key", "dtype", "n"), [*fused_cases()])
def test_a_rule_is_one_kernel(key, dtype, n):
    for x, plain, bound in compare_kernels(*call_of(key, dtype, n), is_for_a_thread=True):
        assert (abs(x - plain) <= bound).all()


@pytest.mark.parametrize(("key", "dtype", "n"), [*team_cases()])
def test_a_larger_rule_is_a_few_kernels(key, dtype, n):
    """Some of these are ill-conditioned, so the steps' own error in single precision counts too."""
    site, *arrays = call_of(key, dtype, n)
    compared = [*compare_kernels(site, *arrays, is_for_a_thread=False)]
    wide = [[x if x is None or x.dtype.kind == "i" else widen(x) for x in each] for each in arrays]
    exact = [x for x in both_modes(site._replace(dtype=wide[0][0].dtype), *wide) if x is not None]
    for (x, plain, bound), best in zip(compared, exact, strict=True):
        assert (abs(x - best) <= np.maximum(bound, 10 * abs(plain - best).max())).all()


@pytest.mark.parametrize("key", OF_BANDS)
@pytest.mark.parametrize(
    "rows",
    [pytest.param(x, marks=each.param().marks) for x in (3, 100) for each in (GPU, EMULATED)],
)
def test_a_bands_rule_in_kernels(key, rows):
    site, inputs, outputs, _, gradients = call_of(key, "float64", rows)
    needed = (True,) * len(inputs)
    expected = rules.reverse(site, NUMPY, inputs, outputs, gradients, needed)
    found = in_kernels(site, on_gpu(*inputs, *outputs, *gradients), needed)
    for x, plain in zip(found, expected, strict=True):
        np.testing.assert_allclose(x.to_host(), plain, atol=1e-12)
