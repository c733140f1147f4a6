"""Products, on every back end that has them."""

import ctypes
import itertools
import mmap

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import each_of
from support.layouts import LAYOUTS
from support.libraries import captured
from support.matrices import extreme_scales, gaussian
from support.places import DTYPES, EMULATED, GPU, HOST, SMALL_CARD, Place, among
from support.ratios import widen
from support.results import to_host

import batchla
from batchla import matmul
from batchla._backends.simd.backend import INSTRUCTION_SETS

PLACES = [*among("native", "cublas", "simd", "lapack"), Place(True, "cublas", card="emulated")]
SQUARES = [(n, n, n) for n in (1, 2, 3, 4, 5, 7, 8, 11, 16, 17, 31, 32, 33, 54, 64, 65, 96, 97)]
OTHERS = [(1, 9, 1), (9, 1, 9), (2, 3, 4), (64, 64, 1), (1, 64, 64), (64, 2, 64), (3, 64, 2)]
OTHERS += [(20, 9, 37), (61, 7, 3), (3, 3, 700), (700, 3, 3), (3, 700, 3), (16, 333, 11)]
OTHERS += [(130, 70, 1), (1, 70, 130), (37, 128, 1), (2, 128, 128), (70, 130, 45)]
# One for each kind of kernel: a lane, part of a warp, several warps, tiles and dot products.
KINDS = [(3, 4, 2), (11, 9, 14), (50, 64, 41), (3, 130, 5), (100, 3, 4), (19, 37, 2)]
THIN = [(19, 37, 1), (1, 37, 19), (5, 19, 3), (2, 19, 1), (1, 3, 3), (40, 128, 4), (200, 5, 1)]
THIN += [(1, 200, 250), (77, 3, 1), (1, 2, 99), (3, 4, 201)]


def each_product(shapes, places=PLACES):
    """Takes the dtypes in turn where each pair of a shape and a dtype is a kernel to compile."""
    cases = [
        each.param(DTYPES[(i + turn) % 4], shape)
        for each in places
        for i, shape in enumerate(shapes)
        for turn in range(1 if each.card else 2 if each.name == "native" else 4)
        if each.name != "simd" or max(shape) <= 256
    ]
    return pytest.mark.parametrize(("backend", "dtype", "shape"), cases)


def operands(shape, dtype, batch=(37,)):
    m, n, k = shape
    batch = batch if max(shape) <= 33 else tuple(min(extent, 3) for extent in batch)
    return gaussian((*batch, m, n), dtype), gaussian((*batch, n, k), dtype, seed=1)


def assert_product(x, a, b):
    """Each element is within the bound of a plain sum, and of the reference's own."""
    expected = widen(a) @ widen(b)
    assert (x.shape, x.dtype) == (expected.shape, np.result_type(a, b))
    bound = 2 * (a.shape[-1] + 2) * np.finfo(x.dtype).eps * (abs(widen(a)) @ abs(widen(b)))
    assert (abs(x - expected) <= bound).all()


@each_product(SQUARES + OTHERS)
def test_accuracy(backend, dtype, shape):
    a, b = operands(shape, dtype)
    small, large = extreme_scales(dtype)[:2]
    a[0] *= small
    b[0] *= large
    x, info = backend.guarded(matmul, a, b)
    assert_product(x, a, b)
    assert_array_equal(info, np.zeros(len(a), "int32"), strict=True)


@pytest.fixture
def last_in_memory():
    """Three buffers, each just before a page that may not be touched."""
    size, buffers = 2**21, []
    for _ in range(3):
        buffers.append(np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)[:size])
        end = ctypes.c_void_p(buffers[-1].ctypes.data + size)
        assert ctypes.CDLL(None).mprotect(end, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return buffers


@pytest.mark.parametrize(("backend", "dtype"), [x.param(y) for x in among("simd") for y in DTYPES])
def test_every_block_of_the_hosts_kernels(backend, dtype, last_in_memory):
    """Sums of small integers are exact. To read or write past an operand's end would crash."""

    def placed(buffer, x, is_transposed):
        stored = buffer[-x.nbytes :].view(dtype).reshape(x.mT.shape if is_transposed else x.shape)
        view = stored.mT if is_transposed else stored
        view[...] = x
        return view

    whole = (4 * gaussian((2, 2, 256, 256), dtype)).round()
    heights, widths = [*range(1, 10), 19, 37], [*range(1, 10), *range(13, 128, 7), 16, 64, 128]
    shapes = [*itertools.product(heights, [1, 2, 3, 4, 5, 19, 128], widths)]
    shapes += [(256, 256, k) for k in (1, 2, 3, 4, 256) for _ in range(8)]
    for i, (m, n, k) in enumerate(shapes):
        a, b = whole[0, :, :m, :n], whole[1, :, :n, :k]
        for transposes in (0, 0, 0), (i & 1, i & 2, i & 4):
            x, y, out = map(placed, last_in_memory, (a, b, np.ones_like(a @ b)), transposes)
            matmul(x, y, out=out, backend="simd")
            assert np.array_equal(out, a @ b), (m, n, k, transposes)


@pytest.mark.parametrize(
    ("backend", "shape"), [SMALL_CARD.param(x) for x in [(64, 64, 64), (40, 90, 70)]]
)
def test_a_card_with_little_shared_memory(backend, shape):
    a, b = operands(shape, "complex128")
    assert_product(backend(matmul, a, b), a, b)


@each_product(KINDS)
def test_a_nan_or_an_infinity_reaches_only_its_row_or_column(backend, dtype, shape):
    a, b = operands(shape, dtype)
    a[1, -1, -1], b[2, -1, -1] = np.nan, np.inf
    x, info = backend(matmul, a, b, return_info=True)
    reached = np.zeros(x.shape, bool)
    reached[1, -1, :] = reached[2, :, -1] = True
    assert_array_equal(np.isfinite(x), ~reached)
    assert not info.any()


@each_product(KINDS)
def test_layouts(backend, dtype, shape):
    """batchla's own kernels give the same bits for each."""
    a, b = operands(shape, dtype)
    plain = backend(matmul, a, b)
    for arrange in LAYOUTS.values():
        for pair in (arrange(a), b), (a, arrange(b)):
            x = backend(matmul, *pair)
            assert_product(x, a, b)
            if backend.name in ("native", "simd"):
                assert_array_equal(x, plain)


@each_product(THIN, among("simd"))
def test_the_hosts_thin_products_have_the_same_bits_either_way(backend, dtype, shape):
    a, b = operands(shape, dtype)
    a[0], b[0] = -np.finfo(dtype).tiny, np.finfo(dtype).tiny
    assert_product((x := backend(matmul, a, b))[1:], a[1:], b[1:])
    assert backend(matmul, *map(LAYOUTS["transposed"], (a, b))).tobytes() == x.tobytes()


@each_product(KINDS)
def test_broadcasting(backend, dtype, shape):
    a, b = operands(shape, dtype, (3, 2))
    for x, y in (a[0, 0], b), (a, b[0, 0]), (a[:, :1], b[0]), (a[::-1, 0], b[:, 1]):
        assert_product(backend(matmul, x, y), x, y)


@each_product([*KINDS, *((n, n, n) for n in (24, 32, 33, 64, 65))], among("native", "simd"))
def test_bits_do_not_depend_on_the_batch(backend, dtype, shape):
    """On a GPU, a batch of over 128 gets narrower teams."""
    m, n, k = shape
    a, b = gaussian((131, m, n), dtype), gaussian((131, n, k), dtype, seed=1)
    assert_product(x := backend(matmul, a, b), a, b)
    assert_array_equal(backend(matmul, a[-1], b[-1]), x[-1])


@each_product([(4, 4, 4), (40, 40, 40), (100, 100, 100)])
@pytest.mark.parametrize("replaced", [0, 1])
def test_out_may_be_an_operand(backend, dtype, shape, replaced):
    a, b = operands(shape, dtype)
    placed = backend.put((a.copy(), b.copy()))
    matmul(*placed, out=placed[replaced], backend=backend.name)
    assert_product(to_host(placed[replaced]), a, b)


@each_product(KINDS)
@pytest.mark.parametrize("layout", ["transposed", "padded", "reversed"])
def test_out_may_have_any_strides(backend, dtype, shape, layout):
    a, b = operands(shape, dtype)
    out = backend.put(LAYOUTS[layout](np.zeros_like(a @ b)))
    matmul(*backend.put((a, b)), out=out, backend=backend.name)
    assert_product(to_host(out), a, b)


@pytest.mark.parametrize("n", [3, 70])
@pytest.mark.parametrize("shapes", ["n 2n3", "23n n", "n n", "n n3", "3n n"])
def test_vectors(place, n, shapes):
    a, b = (
        gaussian([n if x == "n" else int(x) for x in shape], seed=i)
        for i, shape in enumerate(shapes.split())
    )
    assert_product(place(matmul, a, b), a, b)


@pytest.mark.parametrize("shape", [(0, 3, 2), (2, 0, 3), (2, 3, 0), (0, 0, 0), (70, 0, 70)])
@pytest.mark.parametrize("count", [0, 2])
def test_empty_shapes(place, shape, count):
    a, b = operands(shape, "float64", (count,))
    x, info = place(matmul, a, b, return_info=True)
    assert_array_equal(x, a @ b, strict=True)
    assert_array_equal(info, np.zeros(count))


@pytest.mark.not_emulated
@pytest.mark.parametrize(("m", "k"), [(1, 1), (1, 3), (3, 1), (3, 3)])
def test_a_long_sum_of_equal_terms(place, m, k):
    """Taken one by one in single precision, it would be 4% too large."""
    a, b = np.full((2**22, m), 0.1, "float32"), np.ones((2**22, k), "float32")
    assert_allclose(place(matmul, a.T, b), 0.1 * len(a), rtol=2e-4)


def test_dtypes_are_promoted(place):
    a, b = np.arange(6).reshape(2, 3), gaussian((4, 3, 3), "complex64")
    assert_product(place(matmul, a, b), a, b)
    assert_array_equal(place(matmul, a, a.T), a @ a.T.astype("float64"), strict=True)


@settings(max_examples=200)
@given(
    mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=5, max_side=6),
    st.sampled_from(DTYPES),
    st.sampled_from(["simd", "lapack"]),
    st.lists(st.sampled_from(list(LAYOUTS)[1:]), min_size=2, max_size=2),
)
def test_agrees_with_numpy(shapes, dtype, name, layouts):
    a, b = (gaussian(shape, dtype, seed) for seed, shape in enumerate(shapes.input_shapes))
    assert_product(matmul(LAYOUTS[layouts[0]](a), LAYOUTS[layouts[1]](b), backend=name), a, b)


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ((2, 3), (4, 5), r"b has shape \(4, 5\), but must have shape \(..., 3, k\)"),
        ((5, 2, 3), (5, 3), r"pass b\[..., None\]"),
        ((3,), (4,), "b has shape"),
        ((), (3, 3), "a has shape"),
        ((3, 3), (), "b has shape"),
        ((2, 3, 3), (4, 3, 3), "does not broadcast"),
    ],
)
def test_wrong_shapes(a, b, message):
    with pytest.raises(ValueError, match=message):
        matmul(np.ones(a), np.ones(b))


@pytest.mark.parametrize(
    ("place", "shape", "expected"),
    [
        HOST.param((64, 64, 64), "simd"),
        HOST.param((3, 3, 129), "lapack"),
        *(
            each.param(shape, name)
            for each in (GPU, Place(True, card=EMULATED.card))
            for shape, name in [
                ((96, 96, 96), "native"),
                ((3, 3, 1000), "native"),
                ((3, 100, 3), "native"),
                ((3, 10**4, 3), "cublas"),
                ((128, 128, 128), "cublas"),
            ]
        ),
    ],
)
def test_routes(place, shape, expected):
    assert batchla.explain("matmul", *place.put(operands(shape, "float32"))).backend == expected


@each_of("backend", among("simd"))
@pytest.mark.parametrize(("size", "count"), [(200, 15), (200, 16), (257, 16)])
def test_routes_of_large_products_on_the_host(backend, size, count):
    a = np.ones((count, size, size), "float32")
    is_own = (size, count, backend.instructions or INSTRUCTION_SETS[0]) == (200, 16, "avx512")
    assert batchla.explain("matmul", a, a).backend == ("simd" if is_own else "lapack")


DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", [*KINDS, (1, 1, 1), (70, 70, 1), (1, 70, 70), (70, 70, 70)])
def test_lazy_conjugates(torch, device, shape):
    a, b = operands(shape, "complex64")

    def forms(x):
        yield torch.tensor(x, device=device)
        yield torch.tensor(x.conj(), device=device).conj()
        yield torch.tensor(x.conj().mT.copy(), device=device).mH

    for x in forms(a):
        for y in forms(b):
            assert_product(matmul(x, y).cpu().numpy(), a, b)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(
    "shapes", ["223 234", "23 234", "223 34", "2123 334", "3 234", "223 3", "3 3"]
)
def test_gradients(torch, device, dtype, shapes):
    a, b = (
        torch.tensor(gaussian([*map(int, shape)], dtype, i), device=device, requires_grad=True)
        for i, shape in enumerate(shapes.split())
    )
    assert torch.autograd.gradcheck(matmul, (a, b))
    assert torch.autograd.gradgradcheck(matmul, (a, b))


@pytest.mark.parametrize("device", DEVICES)
def test_the_gradient_of_a_shared_matrix_in_single_precision(torch, device):
    a, b = gaussian((3, 3), "float32"), gaussian((10**5, 3, 3), "float32")
    shared, many = (
        torch.tensor(a, device=device, requires_grad=True),
        torch.tensor(b, device=device),
    )
    matmul(shared, many).square().sum().backward()
    expected = 2 * widen(a) @ (widen(b) @ widen(b).mT).sum(0)
    assert_allclose(shared.grad.cpu(), expected, atol=1e-4 * abs(expected).max())


def test_vmap_over_vectors(torch):
    a, b = torch.tensor(gaussian((5, 3))), torch.tensor(gaussian((5, 3, 4)))
    for other in b, b[..., 0]:
        expected = torch.vmap(torch.matmul)(a, other)
        torch.testing.assert_close(torch.vmap(matmul)(a, other), expected)


def test_dask():
    da = pytest.importorskip("dask.array")
    a, b = operands((2, 3, 4), "float64")
    chunked = da.from_array(b, (10, 3, 4))
    assert_product(matmul(a[0], chunked).compute(), a[0], b)
    assert_product(matmul(a[0, 0], chunked).compute(), a[0, 0], b)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(3, 3, 3), (3, 300, 3), (128, 128, 128)])
def test_a_graph_replays(torch, shape):
    a, b = (torch.tensor(x, device="cuda") for x in operands(shape, "float32", (9,)))
    graph, x = captured(torch, lambda: matmul(a, b))
    a.mul_(2)
    graph.replay()
    assert_product(*(y.cpu().numpy() for y in (x, a, b)))


@pytest.mark.gpu
@pytest.mark.parametrize(("shape", "count"), [((2, 2, 2), 2**22 + 5), ((3, 3, 2**24 + 5), 1)])
def test_more_than_a_grid_has_rows(shape, count):
    m, n, k = shape
    a, b = gaussian((count, m, n), "float32"), gaussian((count, n, k), "float32", seed=1)
    assert_product(GPU(matmul, a, b), a, b)
