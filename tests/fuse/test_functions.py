"""The array functions of a fused function agree with NumPy's, on special values too."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.matrices import gaussian
from support.places import EMULATED_GPU, GPU, HOST

import batchla
from batchla._fuse.elementwise import FUNCTIONS, kind_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
PLACES = HOST, GPU, EMULATED_GPU
REALS = [
    0.0,
    -0.0,
    0.1,
    -0.5,
    1,
    -1,
    1.5,
    2.5,
    -3,
    7,
    1e-20,
    1e-42,
    80,
    1e30,
    np.inf,
    -np.inf,
    np.nan,
]


def pairs_of(dtype):
    if dtype == "bool":
        values = [False, True]
    elif "int" in dtype:
        values = [0, 1, -1, 7, -12, 30_000]
    elif "float" in dtype:
        values = REALS
    else:
        values = [complex(x, y) for x, y in itertools.product([0, 0.3, -2.5, 1e-25, 20], repeat=2)]
        values += [np.nan, 1e30 - 1e30j]
    return np.array([*itertools.product(values, repeat=2)], dtype).T[..., None, None]


@pytest.mark.parametrize(
    ("place", "kind"),
    [
        place.param(dtype)
        for place in PLACES
        for dtype in ("bool", "int32", "float32", "float64", "complex64", "complex128")
    ],
)
def test_each_elementwise_function(place, kind):
    names = [name for name, each in FUNCTIONS.items() if kind_of(kind) in each.code]
    x, y = pairs_of(kind)

    def function(x, y):
        xp = x.__array_namespace__()
        results = [getattr(xp, name)(*[x, y][: FUNCTIONS[name].arity]) for name in names]
        return xp.concat([xp.astype(each, x.dtype) for each in results], axis=-1)

    found, expected = place.fused(batchla.fuse(function), x, y), function(x, y)
    limits = np.finfo(kind if kind_of(kind) in "rc" else float)
    for i, name in enumerate(names):
        ours, theirs = found[..., i], expected[..., i]
        if kind_of(kind) == "c":  # Which part of a number that is not finite says so may differ.
            ours, theirs = (np.where(np.isfinite(z), z, np.nan) for z in (ours, theirs))
        assert_allclose(ours, theirs, 8 * limits.eps, 4 * limits.smallest_subnormal, err_msg=name)


SWAP = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, 1]])
ARRAY_FUNCTIONS = {
    "indices": lambda xp, a: (a[..., ::-1, 1:], a[..., None, 0, :], a[..., [2, 0]], a[..., -1, 2]),
    "joins": lambda xp, a: (xp.concat([a, a[..., :1]], axis=-1), xp.stack([a, a.mT], axis=-2)),
    "reductions": lambda xp, a: (
        xp.sum(a, axis=-1),
        xp.prod(a, axis=(-2, -1)),
        xp.max(a, axis=-2, keepdims=True),
        a.min(-1),
        a.mean(axis=-1, keepdims=True),
        xp.any(a > 1, axis=-1),
        xp.all(a < 1, axis=(-1, -2)),
        xp.sum(a > 0, axis=-1),
    ),
    "shapes": lambda xp, a: (
        xp.reshape(a, (*a.shape[:-2], -1)),
        xp.broadcast_to(a[..., :1], a.shape),
        xp.expand_dims(a, axis=-2),
        xp.squeeze(a[..., :1], axis=-1),
        xp.flip(a, axis=-1),
        xp.matrix_transpose(a),
        a.swapaxes(-1, -2).reshape(*a.shape[:-2], 1, 9),
    ),
    "constants": lambda xp, a: (
        a + xp.eye(a.shape[-1], dtype=a.dtype),
        SWAP @ a,
        a @ SWAP[0],
        SWAP[1] @ a,
        xp.zeros_like(a),
        xp.ones((*a.shape[:-2], 2), dtype=a.dtype),
        a * xp.asarray([1, -np.inf, 3]),
        xp.full((2, 2), 3),
        a * xp.arange(1, 4, dtype=a.dtype),
        xp.arange(3),
    ),
    "linalg": lambda xp, a: (
        xp.linalg.trace(a),
        xp.linalg.diagonal(a, offset=1),
        xp.linalg.cross(a[..., 0], a[..., 1]),
        xp.linalg.vector_norm(a, axis=-2),
        xp.linalg.vector_norm(a, axis=(-2, -1), ord=1),
        xp.linalg.matrix_norm(a),
        xp.vecdot(a, a.mT),
        xp.linalg.det(a),
        xp.tril(a) + 2 * xp.triu(a, k=1),
    ),
    "operators": lambda xp, a: (
        2**a + a**3 - abs(a) ** 0.5 + a**-1 + abs(a) ** 1.7,
        a // 0.3 + a % -0.7,
        (a > 0) & ~(a >= 1) | (a == a.mT) ^ (a != 0),
        xp.clip(-a, -0.5, 0.5),
        xp.where(a < 0, 0, a),
    ),
    "dtypes": lambda xp, a: (
        a * np.float64(2),
        (a > 0) * 2.0,
        a * 1j,
        (a > 0) @ (a > 0),
        xp.astype(3 * a, xp.int32) @ (a > 0),
        xp.astype(3 * a, xp.int32),
        xp.where(a > 0, 1.0, -1.0),
        xp.sqrt(xp.sum(a > 0, axis=-1)),
    ),
    "numpys": lambda xp, a: (
        np.arctan2(a, 2) + np.sum(a, -1, keepdims=True),
        np.concatenate([a, np.where(a > 0, a, 0)], axis=-1),
        np.linalg.inv(a + 5 * np.eye(3)),
    ),
}


@pytest.mark.parametrize("name", ARRAY_FUNCTIONS)
def test_array_functions(place, name):
    def function(a):
        return ARRAY_FUNCTIONS[name](a.__array_namespace__(), a)

    a = gaussian((2, 20, 3, 3), "float32")
    for x, expected in zip(place.fused(batchla.fuse(function), a), function(a), strict=True):
        if expected.dtype.kind in "bi":
            assert_array_equal(x, expected, strict=True)
        else:
            assert_allclose(x, expected, 2e-6, 2e-6, strict=True)
