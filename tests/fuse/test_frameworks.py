"""Fused functions on the arrays of PyTorch, CuPy, JAX and Dask."""

import array_api_compat
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.libraries import converters
from support.matrices import dominant, gaussian

import batchla
from batchla import LinAlgError, fuse

gpu = pytest.mark.gpu
on_devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=gpu)])


def each_library(on_host, on_gpu):
    cases = [(x, False) for x in on_host] + [pytest.param(x, True, marks=gpu) for x in on_gpu]
    return pytest.mark.parametrize(("name", "on_gpu"), cases)


def plain(a, b, damping):
    xp = array_api_compat.array_namespace(a)
    eye = xp.eye(a.shape[-1], dtype=a.dtype, device=a.device)
    x = batchla.solve(a.mT @ a + damping * eye, a.mT @ b)
    return xp.concat([xp.tanh(x), xp.where(b > 0, b, 0.0)], axis=-1), xp.sum(x, axis=-2) > 0


fused = fuse(plain)


def operands(n, dtype="float32"):
    return dominant((50, n, n), dtype), gaussian((50, n, 1), dtype)


@pytest.mark.parametrize("n", [3, 20])
@each_library(["torch", "jax", "dask.array"], ["torch", "cupy", "jax"])
def test_each_library(name, on_gpu, n):
    put, get = converters(name, on_gpu)
    a, b = operands(n)
    arguments = put(a), put(b), 0.5
    is_one_kernel = n == 3 and on_gpu
    assert batchla.explain(fused, *arguments).backend == ("native" if is_one_kernel else "plain")
    results, info = fused(*arguments, return_info=True)
    assert {type(x) for x in (*results, info, *fused(*arguments))} == {type(arguments[0])}
    for x, expected in zip(results, plain(a, b, 0.5), strict=True):
        assert_allclose(get(x), expected, atol=1e-5, strict=True)
    assert_array_equal(get(info), np.zeros(50, "int32"), strict=True)
    if name != "dask.array":
        a[9] = 0
        with pytest.raises(LinAlgError, match=r"item \[9\]") as caught:
            fused(put(a), put(b), 0.0)
        assert_array_equal(get(caught.value.info), np.arange(50) == 9)


@on_devices
def test_pytorchs_own_functions_constants_and_dtypes(torch, device):
    weights = torch.tensor([1.0, 2.0], device=device)

    def function(a, h):
        eye = torch.eye(2, dtype=a.dtype, device=a.device)
        x = torch.cat([eye @ a.mH, torch.exp(a) * np.sqrt(2)], dim=-1).sum(-1, keepdim=True)
        return weights * x.abs(), (a.real > 0) * 2.0, torch.linalg.inv(h + 3 * eye)

    a = torch.tensor(gaussian((40, 2, 2), "complex64"), device=device)
    arguments, fused = (a.conj(), (a.conj().imag / 4).bfloat16()), fuse(function)
    assert batchla.explain(fused, *arguments).backend == {"cpu": "plain", "cuda": "native"}[device]
    for _ in range(2):
        torch.testing.assert_close(fused(*arguments), function(*arguments))
        weights.mul_(3)


def with_floats(x, t):
    xp = array_api_compat.array_namespace(x)
    own = {"dtype": x.dtype, "device": x.device}
    c, s = np.cos(t), np.sin(t)
    return (
        xp.asarray([[1, t], [0, 1]], **own) @ x,
        xp.asarray([[c, -s], [s, c]], **own) @ x,
        x * np.sqrt(t),
        *(
            xp.asarray(data, device=x.device) * x
            for data in ([c, s], [1, t], -c, [np.float64(0.1)], [0.1], [0.1j], [1, 2])
        ),
        xp.full((2,), c, device=x.device) * x,
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", [float, np.float64])
@each_library(["numpy", "torch", "jax"], ["torch"])
def test_floats_keep_their_digits(name, on_gpu, kind, dtype):
    """PyTorch's default dtype is float32, also beside tensors in float64."""
    put, get = converters(name, on_gpu)
    x, t = put(gaussian((40, 2, 2), dtype)), kind(0.1)
    for found, expected in zip(fuse(with_floats)(x, t), with_floats(x, t), strict=True):
        tolerance = 20 * np.finfo(get(x).dtype).eps
        assert_allclose(get(found), get(expected), tolerance, tolerance, strict=True)


def test_names_that_mean_something_else_in_pytorch(torch):
    a, constant = torch.tensor(gaussian((5, 2, 2))), torch.full((2, 2), 7.0)

    def function(a):
        return a.where(a > 0, -a), constant.where(a > 0, a), a.transpose(-2, -1).amax(-1)

    torch.testing.assert_close(fuse(function)(a), function(a))
    for function, remedy in [
        (lambda a: a.max(-1), "amax"),
        (lambda a: torch.min(a, dim=-1), "amin"),
        (lambda a: torch.equal(a, a), "=="),
    ]:
        with pytest.raises(TypeError, match=remedy):
            fuse(function)(a)


@on_devices
def test_gradients(torch, device):
    a, b = (torch.tensor(x[:3], device=device, requires_grad=True) for x in operands(2, "float64"))
    assert "autograd" in batchla.explain(fused, a, b, 0.5).reason
    assert torch.autograd.gradcheck(lambda a, b: fused(a, b, 0.5)[0], (a, b))
    with pytest.raises(TypeError, match=r"needs a gradient.*as an argument"):
        fuse(lambda x: x @ a[0])(a.detach())


def test_vmap_and_compile(torch):
    a, b = map(torch.tensor, operands(3))
    expected = plain(a, b, 0.5)
    torch.testing.assert_close(torch.vmap(lambda *x: fused(*x, 0.5, check=False))(a, b), expected)
    compiled = torch.compile(lambda a, b: fused(a / 2 * 2, b, 0.5), backend="aot_eager")
    torch.testing.assert_close(compiled(a, b), expected)


def test_a_numpy_argument_beside_a_tensor(torch):
    a, b = operands(3)
    results = fused(a.astype(">f4"), torch.tensor(b), 0.5)
    assert_allclose(results[0].numpy(), plain(a, b, 0.5)[0], atol=1e-5)


@gpu
@pytest.mark.parametrize("n", [3, 20])
def test_a_graph_replays(torch, n):
    a, b = (torch.tensor(x, device="cuda") for x in operands(n))
    fused(a, b, 0.5, check=False)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = fused(a, b, 0.5, check=False)
        with pytest.raises(RuntimeError, match="check=False"):
            fused(a, b, 0.5)
    b.neg_()
    graph.replay()
    torch.testing.assert_close(results, plain(a, b, 0.5))


@gpu
@pytest.mark.parametrize("n", [3, 20])
def test_it_runs_on_the_given_stream(torch, n):
    a, b = (torch.tensor(x, device="cuda") for x in operands(n))
    expected, stream = fused(a, -b, 0.5), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(10**8)
        b.neg_()
    results = fused(a, b, 0.5, check=False, stream=stream)
    stream.synchronize()
    torch.testing.assert_close(results, expected)


@gpu
def test_a_shared_argument_as_out(torch):
    function = fuse(lambda p, x: (p @ p, p @ x))
    p, x = (torch.tensor(gaussian(shape), device="cuda") for shape in [(2, 2), (10**6, 2, 1)])
    expected = function(p, x)
    function(p, x, out=(p, x))
    torch.testing.assert_close((p, x), expected)
