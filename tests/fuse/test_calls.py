"""A fused function's arguments, results and failures, as one kernel and step by step."""

import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import each_of, on_gpus
from support.layouts import LAYOUTS
from support.matrices import dominant, gaussian, hermitian
from support.places import GUARD, SMALL_CARD
from support.results import assert_same, to_host

import batchla
from batchla import LinAlgError, fuse


@fuse
def blend(a, b, weight=0.5):
    return batchla.solve(a, b) * weight, a.mT @ b


def operands(batch=(70,), dtype="float64"):
    return dominant((*batch, 3, 3), dtype), gaussian((*batch, 3, 2), dtype, seed=1)


def assert_plain(results, function, *args, **kwargs):
    expected = function.__wrapped__(*args, **kwargs)
    for x, plain in zip(results, expected, strict=True):
        tolerance = 50 * np.finfo(np.result_type(plain, np.float32)).eps
        assert_allclose(x, plain, tolerance, tolerance, strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_same_bits(place, layout):
    a, b = operands(dtype="complex64")
    assert_same(place.fused(blend, *map(LAYOUTS[layout], (a, b))), place.fused(blend, a, b))


@pytest.mark.parametrize(
    "batches",
    [
        [(), ()],
        [(1,), (1,)],
        [(), (33,)],
        [(33,), ()],
        [(4, 1), (5,)],
        [(2, 1, 2, 1, 2, 1), (1, 2, 1, 2, 1, 2)],
        [(0,), (0,)],
    ],
)
def test_broadcasting(place, batches):
    a, b = operands(batches[0])[0], operands(batches[1])[1]
    results, info = place.fused(blend, a, b, return_info=True)
    assert_plain(results, blend, a, b)
    assert_array_equal(info, np.zeros(np.broadcast_shapes(*batches), "int32"), strict=True)


def test_bits_do_not_depend_on_the_batch(place):
    a, b = operands()
    whole = place.fused(blend, a, b)
    assert_same(place.fused(blend, a[-1], b[-1]), tuple(x[-1] for x in whole))


@pytest.mark.parametrize("batch", [(), (4, 1)])
def test_a_result_has_only_its_own_arguments_batch(place, batch):
    function = fuse(lambda a, b: (batchla.inv(a), a @ b, np.eye(2)))
    a, b = operands(batch)[0], operands((40,))[1]
    assert_plain(place.fused(function, a, b), function, a, b)


@pytest.mark.parametrize("other", ["bool", "uint8", "int64", "float16", ">f4"])
def test_other_dtypes(place, other):
    function = fuse(lambda a, b: (batchla.inv(a), a * b))
    a, b = np.tile(np.tri(3), (40, 1, 1)).astype(other), gaussian((40, 3, 3), "float32")
    assert_plain(place.fused(function, a, b), function, a, b)


@on_gpus
@pytest.mark.parametrize("narrow", ["float32", "int32", "float64"])
def test_narrow_elements_after_two_arrays_of_the_widest(place, narrow):
    """ptxas has given the last array the others' stride, which only a real GPU can show."""
    arrays = gaussian((70, 3, 3), "complex128"), gaussian((70, 7, 1), "complex128")
    arrays += (np.arange(350, dtype=narrow).reshape(70, 5, 1),)
    results = place.fused(fuse(lambda a, b, c: (-a, -b, -c)), *arrays)
    for x, given in zip(results, arrays, strict=True):
        assert_array_equal(x, -given, strict=True)


def test_floats_are_parameters_and_integers_select_a_trace(place):
    traces = []

    @fuse
    def advance(x, t, dt, steps, *, direction="up", turn=1j):
        traces.append((steps, direction))
        motion = x.__array_namespace__().asarray([[1, dt], [0, 1]])
        for _ in range(steps):
            x = motion @ x * turn + (dt**2 / 2 if direction == "up" else -dt)
        return x, t + steps * dt

    for count, dt in (3, 0.5), (40, 0.25):
        x = gaussian((count, 2, 1))
        results = place.fused(advance, x, 1.0, dt, 2, turn=dt + 1j)
        assert_plain(results, advance, x, 1.0, dt, 2, turn=dt + 1j)
        assert type(results[1]) is float
        traces.pop()
    place.fused(advance, x, 0.0, 0.5, 1, direction="down")
    assert traces == [(2, "up"), (1, "down")]


@dataclasses.dataclass(frozen=True)
class State:
    x: object
    gain: float
    name: str


def test_nested_arguments_and_results():
    @fuse
    def function(state, others):
        x = state.x * state.gain + others["more"][1]
        return {"state": State(x, 2.0, state.name), "eigh": [batchla.eigh(x), None]}

    x = gaussian((4, 2, 2))
    found = function(State(x, 3.0, "first"), {"more": [None, [[1, 0], [0, 1]]]})
    assert (found["state"].gain, found["state"].name, found["eigh"][1]) == (2.0, "first", None)
    assert_array_equal(found["state"].x, 3 * x + np.eye(2))
    assert_array_equal(found["eigh"][0].eigenvalues, batchla.eigvalsh(3 * x + np.eye(2)))


def test_results_share_no_memory():
    a = gaussian((4, 2, 2))
    first, second, *same = fuse(lambda a: (a, a.mT, *[a + 1] * 2))(a)
    assert not any(map(np.shares_memory, (a, a, same[0]), (first, second, same[1])))


def test_arithmetic_in_place(place):
    @fuse
    def function(a):
        total = alias = a * 0
        for k in range(3):
            total += a[..., k : k + 1] * np.float64(k)
        return total, alias

    a = gaussian((5, 3, 3), "float32")
    assert_plain(place.fused(function, a), function, a)


def test_arithmetic_in_place_once_a_view_is_gone(place):
    @fuse
    def function(a, h):
        r, step = a[..., :1] * 2, np.sqrt(h)
        length, doubled = r.mT @ r, step
        r -= r / length
        doubled *= 2
        return r * step, r * doubled

    a = gaussian((5, 3, 3))
    assert_plain(place.fused(function, a, 0.3), function, a, 0.3)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[..., 0],
        lambda x: np.broadcast_to(x, x.shape),
        lambda x: np.real(x),
        lambda x: x.conj(),
        lambda x: x.__array_namespace__().squeeze(x[..., None], axis=-1),
    ],
)
def test_arithmetic_in_place_under_a_view_is_refused(view):
    def function(a):
        x = a + 1
        seen = view(x)
        x *= 2
        return seen

    with pytest.raises(TypeError, match="in place"):
        fuse(function)(np.ones((3, 3)))


def test_changing_a_nested_argument_is_refused():
    with pytest.raises(TypeError, match=r"change its arguments.*Return"):
        fuse(lambda state: state.update(x=state["x"] + 1))({"x": np.ones((3, 3))})


def test_a_fused_function_within_another(place):
    @fuse
    def outer(a, b):
        (x, _), info = blend(a, b, 2.0, return_info=True)
        return a.__array_namespace__().where(info[..., None, None] == 0, x, 0), blend(
            a + 1, b, check=False
        )[1]

    a, b = operands()
    a[3] = 0
    results = place.fused(outer, a, b)
    assert_plain(results, outer, a, b)
    assert not results[0][3].any()


def test_out(place):
    a, b = operands()
    padded = [place.put(np.full((72, 3, 2), GUARD, "float64")) for _ in range(2)]
    out = tuple(x[1:-1] for x in padded)
    assert all(x is y for x, y in zip(blend(*place.put((a, b)), out=out), out, strict=True))
    assert_plain([to_host(x)[1:-1] for x in padded], blend, a, b)
    assert all((to_host(x)[[0, -1]] == GUARD).all() for x in padded)


def test_out_may_be_the_arguments_in_any_order(place):
    function, (a, b) = fuse(lambda a, b: (a.mT, a @ b)), gaussian((2, 70, 3, 3))
    x, y = place.put((a.copy(), b.copy()))
    function(x, y, out=(y, x))
    assert_plain(to_host((y, x)), function, a, b)


def test_wrong_outs():
    a, b = operands()
    for out, error, message in [
        (b, TypeError, "must hold 2"),
        ((b, b[:5].copy()), ValueError, r"out\[1\] has shape"),
        ((b, b.astype("float32")), TypeError, "must have float64"),
        ((b, b), ValueError, "overlaps"),
        ((b, a[..., :2]), ValueError, "overlaps a"),
    ]:
        with pytest.raises(error, match=message):
            blend(a, b, out=out)
    assert_same((a, b), operands())


@fuse
def chain(a, b, c, d):
    x = batchla.solve(a, b)
    x = x + batchla.cholesky(b)
    x = x + batchla.inv(c, check=False)
    return x + batchla.eigh(d).eigenvectors * batchla.det(c)[..., None, None]


def chain_operands():
    return [hermitian(dominant((40, 2, 2), seed=seed)) for seed in range(4)]


@pytest.mark.parametrize(
    ("which", "value", "code", "words"),
    [
        (0, [[1, 1], [1, 1]], 2, r"in solve is singular: its pivot 2 .*\n.*batchla.solve\(a, b\)"),
        (1, -1, 1, r"in cholesky is not positive definite.*\n.*test_calls.py, line"),
        (3, np.nan, -1, r"in eigh is not finite"),
        (0, np.nan, -1, None),
        (2, 0, 1, None),
    ],
)
def test_a_failure_in_each_step(place, which, value, code, words):
    """As in the plain function, neither an unchecked step nor a NaN in a solve raises."""
    arrays, expected = chain_operands(), np.zeros(40, "int32")
    arrays[which][[7, 35]], expected[[7, 35]] = value, code
    x, info = place.fused(chain, *arrays, return_info=True)
    assert_array_equal(info, expected)
    assert_array_equal(np.isnan(x).any(axis=(1, 2)), expected != 0)
    assert_array_equal(place.fused(chain, *arrays, check=words is None), x)
    if words:
        with pytest.raises(LinAlgError, match=rf"chain: 2 of 40 .* item \[7\].*{words}") as caught:
            place.fused(chain, *arrays)
        assert_array_equal(to_host(caught.value.info), expected, strict=True)
        assert_array_equal(caught.value.indices, [[7], [35]])


def test_info_is_the_first_failure(place):
    arrays = chain_operands()
    arrays[0][1] = arrays[2][2] = 1
    arrays[1][1] = arrays[1][2] = -1
    assert_array_equal(place.fused(chain, *arrays, return_info=True)[1][:4], [0, 2, 1, 0])


def test_a_step_whose_result_is_unused_still_raises(place):
    with pytest.raises(LinAlgError, match="the only item"):
        place.fused(fuse(lambda a: (batchla.inv(a), a + 1)[1]), np.zeros((2, 2)))


@pytest.mark.parametrize(
    ("function", "remedy"),
    [
        (lambda a: a if a[..., 0, 0] > 0 else -a, "where"),
        (lambda a: float(a[..., 0, 0]), "where"),
        (lambda a: np.asarray(a), "__array_namespace__"),
        (lambda a: a[0], "from the end"),
        (lambda a: a[:, 0], "from the end"),
        (lambda a: a[..., 0, 0, 0], "from the end"),
        (lambda a: a[a > 0], "where"),
        (lambda a: a.sum(), "axis=-1"),
        (lambda a: a.mean(axis=0), "axis=-1"),
        (lambda a: np.stack([a, a]), "axis=-1"),
        (lambda a: a * batchla.det(a), r"x\[..., None\]"),
        (lambda a: a @ a[..., 0], r"x\[..., None\]"),
        (lambda a: batchla.solve(a, a[..., 0]), r"x\[..., None\]"),
        (lambda a: a + np.ones((3, 3, 3)), "as an argument"),
        (lambda a: a.T, "mT"),
        (lambda a: a / a.shape[0], "from the end"),
        (lambda a: a / len(a), "from the end"),
        (lambda a: a / len(a.shape), "from the end"),
        (lambda a: a * (a.shape == (3, 3, 3)), "from the end"),
        (lambda a: a.transpose(-2, -1), "__array_namespace__"),
        (lambda a: a.reshape((-1, 9)), "Keep its dimensions"),
        (lambda a: np.cumsum(a, -1), "__array_namespace__"),
        (lambda a: a.__iadd__(1), "x = x"),
        (lambda a: a.__setitem__((..., 0, 0), 1), "concat"),
        (lambda a: batchla.inv(a, out=a), "to the fused function"),
    ],
)
def test_what_cannot_be_fused_is_refused(place, function, remedy):
    with pytest.raises(TypeError, match=rf"{remedy}.*\n  At .*test_calls.py, line \d+: \(lambda"):
        fuse(function)(place.put(np.ones((3, 3, 3))))


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        ((np.ones(3), np.ones((3, 1))), ValueError, "blend: a has shape .* stack of matrices"),
        ((np.ones((2, 3, 3)), np.ones((4, 3, 1))), ValueError, "blend: b .* does not broadcast"),
        ((np.ones((3, 3)), np.ones((2, 1))), ValueError, "solve: b has shape"),
        ((np.ones((3, 3)), object()), TypeError, "blend: b is a object"),
        ((np.ones((3, 3), "U1"), 1.0), TypeError, "blend: a has dtype"),
        ((1.0, 2.0), TypeError, "needs an array"),
    ],
)
def test_wrong_arguments(args, error, message):
    with pytest.raises(error, match=message):
        blend(*args)


def test_a_parameter_may_not_hide_a_keyword():
    with pytest.raises(TypeError, match="parameter named out"):
        fuse(lambda a, out: a)


def repeated(a, count):
    for _ in range(count):
        a = a @ a
    return a


@on_gpus
@pytest.mark.parametrize(
    ("function", "n", "reason"),
    [
        (lambda a: a + 1, 30, "too large for a thread"),
        (batchla.svdvals, 10, "svdvals of 10 x 10 is too large"),
        (lambda a: repeated(a, 1000), 4, "too long to compile"),
        (lambda a: [a] * 12, 2, "at most 12 arrays"),
        (lambda a: np.tanh(1j * a), 2, "no tanh for complex128"),
        (lambda a: batchla.inv(a, backend="cublas"), 2, "names a back end"),
        (lambda a: a.astype("float16") * 2, 2, "float16"),
    ],
)
def test_explain_says_why_it_is_not_one_kernel(place, function, n, reason):
    fused, a = fuse(lambda a: function(a)), place.put(np.ones((2, n, n)))
    route = batchla.explain(fused, a)
    assert route.backend == "plain"
    assert reason in route.reason
    with pytest.raises(TypeError, match=f"{reason}.*Mirror has no arithmetic"):
        fused(a, return_info=True)


@on_gpus
@pytest.mark.parametrize(("dtype", "is_fused"), [("int32", True), ("uint32", False)])
def test_an_arguments_limit_counts_the_type_that_it_is_widened_to(place, dtype, is_fused):
    fused, a = fuse(lambda a: a[..., :1, :1] * 0.5), place.put(np.ones((2, 16, 16), dtype))
    assert (batchla.explain(fused, a).backend != "plain") == is_fused


@on_gpus
def test_operations_alone_need_no_arithmetic(place):
    function, a = fuse(lambda a: (batchla.inv(a @ a),)), dominant((3, 14, 14))
    assert batchla.explain(function, place.put(a)).backend == "plain"
    assert_plain(to_host(function(place.put(a))), function, a)
    with pytest.raises(LinAlgError, match="inv: 3 of 3"):
        function(place.put(0 * a))


@each_of("place", [SMALL_CARD])
def test_the_largest_arguments_fit_a_small_card(place):
    function, a = fuse(lambda a: (a.mT,)), gaussian((40, 16, 12))
    assert_plain(place.fused(function, a), function, a)


@on_gpus
def test_no_text_of_the_users_reaches_the_source(place, monkeypatch):
    from batchla._runtime import compiler

    sources, cubin = [], compiler.cubin
    monkeypatch.setattr(compiler, "cubin", lambda *args: sources.append(args[1]) or cubin(*args))

    def private_name(private_array, private_word):
        return batchla.inv(private_array) * 1.2345 * len(private_word)

    place.fused(fuse(private_name), np.eye(2), "private")
    assert len(sources) == 1
    assert "private" not in sources[0]
    assert "test_calls" not in sources[0]


def test_it_pickles_as_a_function_does():
    assert pickle.loads(pickle.dumps(blend)) is blend
    assert pickle.loads(pickle.dumps(fuse(repeated)))(np.full((1, 1), 2.0), 2) == 16
