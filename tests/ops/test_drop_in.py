"""Each function with NumPy's name behaves as NumPy's does, but for what docs/numpy.md lists."""

import inspect

import numpy as np
import pytest

import batchla

NUMPY = np.lib.NumpyVersion(np.__version__)
NAMES = [name for name in batchla.__all__ if name in np.linalg.__all__ and name.islower()]
OPTIONS = {
    "cholesky": {"upper": [True]},
    "cond": {"p": [1, -1, 2, -2, np.inf, -np.inf, "fro", "f", "nuc"]},
    "eigh": {"UPLO": ["U", "u"]},
    "eigvalsh": {"UPLO": ["U"]},
    "lstsq": {"rcond": [-1, 0.5]},
    "matrix_rank": {"tol": [1.5], "rtol": [0.7]},
    "pinv": {"rcond": [0.7]},
    "qr": {"mode": ["complete", "r", "raw"]},
    "svd": {"full_matrices": [False], "compute_uv": [False], "hermitian": [True]},
}
CALLS = [(name, {}) for name in NAMES] + [
    (name, {keyword: value})
    for name, keywords in OPTIONS.items()
    for keyword, values in keywords.items()
    for value in values
]
SHAPES = [
    (1, 1),
    (3, 3),
    (4, 3),
    (3, 4),
    (2, 1, 3, 3),
    (0, 3, 3),
    (0, 0),
    (2, 0, 0),
    (0, 3),
    (3, 0),
]
DTYPES = ["float32", "complex64", "complex128", "int8", "uint64", ">f8", "longdouble"]


def positive(shape):
    return np.ones(shape) + 4 * np.eye(*shape[-2:])


INPUTS = {
    **{str(shape): positive(shape) for shape in SHAPES},
    **{dtype: positive((3, 3)).astype(dtype) for dtype in DTYPES},
    "bool": np.eye(3, dtype=bool),
    "list": positive((3, 3)).tolist(),
    "matrix": positive((3, 3)).view(np.matrix),
    "singular": np.zeros((3, 3)),
    "vector": np.ones(3),
    "ragged": [[1, 2], [3]],
}


def right_hand_sides(name, a):
    if name not in ("solve", "lstsq", "matmul"):
        return [()]
    m = len(a) if isinstance(a, list) or a.ndim < 2 else a.shape[-1 if name == "matmul" else -2]
    too_long = [(m + 1, 2)] if a is INPUTS["(3, 3)"] else []
    return [(np.ones(shape, "float32"),) for shape in [(m,), (m, 2), *too_long]]


def outcome(function, *operands, **options):
    try:
        result = function(*operands, **options)
    except (TypeError, ValueError) as error:
        kinds = np.linalg.LinAlgError, ValueError, TypeError
        return next(kind for kind in kinds if isinstance(error, kind))
    # The residuals differ by design.
    return (result[0], *result[2:]) if function.__name__ == "lstsq" else result


def as_complex(result):
    """Before 2.5, NumPy's general eigenproblems give real arrays where the values are real."""
    if isinstance(result, tuple):
        return result._make(map(as_complex, result))
    return result if isinstance(result, type) else result + 0j


def assert_alike(ours, theirs, up_to_signs):
    if isinstance(theirs, type) or isinstance(ours, type):
        assert ours is theirs
    elif isinstance(theirs, tuple):
        assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
        for x, y in zip(ours, theirs, strict=True):
            assert_alike(x, y, up_to_signs)
    else:
        theirs = np.int64(theirs) if type(theirs) is int else theirs
        assert (type(ours), ours.shape, ours.dtype) == (type(theirs), theirs.shape, theirs.dtype)
        if not up_to_signs:
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


def test_every_function_is_covered():
    assert len(NAMES) == 17


@pytest.mark.parametrize("name", NAMES)
def test_signatures(name):
    ours, theirs = (inspect.signature(getattr(x, name)).parameters for x in (batchla, np.linalg))
    for position, expected in enumerate(theirs.values()):
        found = list(ours.values())[position]
        if expected.kind is not expected.POSITIONAL_ONLY:
            assert (found.name, found.kind) == (expected.name, expected.kind)
        assert expected.default is np._NoValue or found.default == expected.default
    for extra in list(ours.values())[len(theirs) :]:
        assert extra.kind is extra.KEYWORD_ONLY
        assert extra.default is not extra.empty


@pytest.mark.parametrize("name", ["cond", "eigh", "eigvalsh", "qr"])
def test_a_wrong_option(name):
    for library in batchla, np.linalg:
        assert outcome(getattr(library, name), np.eye(3), "wrong") is ValueError


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(("name", "options"), CALLS, ids=str)
def test_results_and_exceptions(name, options):
    for label, a in INPUTS.items():
        if name == "lstsq" and label != "ragged" and np.ndim(a) > 2:
            continue
        if name == "matmul" and label in ("int8", "bool", "longdouble", "matrix"):
            continue
        if "hermitian" in options and label in ("(0, 3)", "(3, 0)"):
            continue
        if options.get("p") == "nuc" and label == "singular" and NUMPY < "2.5.4":
            continue  # It takes the SVD of an inverse that is NaN, and raises.
        if (
            name == "matrix_rank"
            and NUMPY < "2.4.0"
            and 0 in np.shape(a if label != "ragged" else 1)
        ):
            continue  # It raises.
        for b in right_hand_sides(name, a):
            ours, theirs = (
                outcome(getattr(x, name), a, *b, **options) for x in (batchla, np.linalg)
            )
            if name == "cond" and NUMPY < "2.4.0" and not isinstance(theirs, type):
                theirs = theirs.real  # It is complex for complex matrices.
            if name in ("eig", "eigvals") and NUMPY < "2.5.0":
                theirs = as_complex(theirs)
            try:
                assert_alike(ours, theirs, up_to_signs=name in ("svd", "eigh", "eig"))
            except AssertionError as error:
                error.add_note(f"With the input {label}, and b of shape {np.shape(b)[1:]}.")
                raise
