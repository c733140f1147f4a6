"""Arrays of each library go in, and come back in the same library and on the same device."""

import contextlib
import ctypes
import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.libraries import OnlyDLPack, converters
from support.matrices import gaussian
from support.places import GPU, HOST
from support.processes import run_python
from support.results import arrays_of, assert_same

import batchla

gpu = pytest.mark.gpu
needs_versioned_dlpack = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="NumPy 2.0 has only the legacy capsule."
)


class OldDLPack(OnlyDLPack):
    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__(stream=stream)


@pytest.fixture
def in_double_precision(name):
    with pytest.importorskip("jax").enable_x64() if name == "jax" else contextlib.nullcontext():
        yield


LIBRARIES = [
    pytest.param(name, place, marks=[gpu] * place.gpu, id=f"{name}-{'gpu' if place.gpu else 'cpu'}")
    for name, place in [("torch", HOST), ("torch", GPU), ("cupy", GPU), ("jax", HOST), ("jax", GPU)]
]


@pytest.mark.parametrize(("name", "place"), LIBRARIES)
@pytest.mark.parametrize("batch", [(), (0,), (2, 5)])
@pytest.mark.usefixtures("in_double_precision")
def test_results_stay_in_the_library(name, place, dtype, batch):
    put, get = converters(name, place.gpu)
    a, b = gaussian((*batch, 3, 3), dtype), gaussian((*batch, 3, 1), dtype)
    like = put(a)

    def compare(result, expected):
        parts = arrays_of(result)
        assert all(type(x) is type(like) and x.device == like.device for x in parts)
        assert_same(tuple(map(get, parts)), expected)

    factors, expected = batchla.lu_factor(like), place(batchla.lu_factor, a)
    compare(factors, expected)
    compare(factors.solve(put(b)), place(batchla.lu_solve, expected, b))
    compare(batchla.slogdet(like), place(batchla.slogdet, a))
    compare(batchla.inv(like, return_info=True), place(batchla.inv, a, return_info=True))
    compare(batchla.solve(like.mT, put(b)), place(batchla.solve, a.mT, b))


@pytest.mark.parametrize(("name", "place"), LIBRARIES)
def test_the_error_carries_info_in_the_library(name, place):
    put, get = converters(name, place.gpu)
    with pytest.raises(batchla.LinAlgError) as caught:
        batchla.inv(put(np.array([np.eye(3), np.ones((3, 3))])))
    assert_array_equal(get(caught.value.info), [0, 2])
    assert type(caught.value.indices) is np.ndarray


def test_a_list_or_numpy_operand_follows_the_other(torch):
    assert type(batchla.solve(np.eye(2), torch.ones(2))) is torch.Tensor
    assert type(batchla.solve(torch.eye(2), [1, 2])) is torch.Tensor


@pytest.mark.not_emulated
def test_torch_lazy_flags_and_bfloat16(torch, place):
    put, get = converters("torch", place.gpu)
    a = gaussian((5, 3, 3), "complex64")
    tensor = put(a)
    assert tensor.conj().is_conj()
    assert tensor.conj().imag.is_neg()
    assert_same(get(batchla.inv(tensor.conj())), place(batchla.inv, a.conj()))
    assert_same(get(batchla.inv(tensor.conj().imag)), place(batchla.inv, -a.imag))
    short = tensor.real.bfloat16()
    assert_same(get(batchla.inv(short)), place(batchla.inv, get(short.float())))
    with pytest.raises(ValueError, match="lazy conjugate"):
        batchla.inv(put(a), out=tensor.conj())


def test_autograd_notices_out(torch):
    a = torch.nn.Parameter(torch.eye(3))
    with torch.no_grad():
        assert batchla.det(a) == 1
    saved = torch.ones(3, 3)
    loss = (a * saved).sum()
    batchla.inv(torch.eye(3), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_torch_tensors_that_are_not_plain_memory(torch):
    for tensor in torch.eye(3).to_sparse(), torch.eye(3, device="meta"):
        with pytest.raises(TypeError, match="must be a dense one"):
            batchla.inv(tensor)


def test_jax_arrays_are_not_written_to():
    put, _ = converters("jax")
    with pytest.raises(TypeError, match="cannot be written to"):
        batchla.inv(put(np.eye(3)), out=put(np.eye(3)))


@pytest.mark.parametrize("wrap", [OnlyDLPack, OldDLPack])
def test_dlpack(place, wrap):
    a = gaussian((5, 3, 3))
    result = batchla.inv(wrap(batchla.to_device(a) if place.gpu else a))
    assert type(result) is (batchla.DeviceArray if place.gpu else np.ndarray)
    assert_same(result.to_host() if place.gpu else result, place(batchla.inv, a))


@needs_versioned_dlpack
def test_read_only_dlpack_is_not_written_to():
    with pytest.raises(ValueError, match="read-only"):
        batchla.inv(np.eye(3), out=OnlyDLPack(np.broadcast_to(np.eye(3), (3, 3))))


@gpu
def test_a_reversed_cupy_view():
    put, get = converters("cupy")
    a = gaussian((5, 3, 3), "float32")
    view, expected = put(a)[::-1, :, ::-1], GPU(batchla.inv, a[::-1, :, ::-1])
    assert_same(get(batchla.inv(view)), expected)
    assert_same(batchla.inv(OnlyDLPack(view)).to_host(), expected)


@gpu
def test_device_array(torch):
    cupy = pytest.importorskip("cupy")
    host = gaussian((4, 2, 3), ">f4").mT
    array = batchla.to_device(host)
    assert repr(array) == "DeviceArray(shape=(4, 3, 2), dtype=float32, device=0)"
    assert array.strides == (24, 8, 4)
    assert_array_equal(array.to_host(), host)
    with pytest.raises(TypeError, match="to_host"):
        np.asarray(array)

    borrowed = torch.from_dlpack(array), cupy.from_dlpack(array), cupy.asarray(array)
    assert {borrowed[0].data_ptr(), borrowed[1].data.ptr, borrowed[2].data.ptr} == {array.ptr}
    unconsumed, alive = array.__dlpack__(), weakref.ref(array)
    del array
    assert_array_equal(borrowed[0].cpu(), host)
    del borrowed, unconsumed
    gc.collect()
    assert alive() is None


def test_importing_loads_no_framework_and_no_cuda():
    loaded = run_python("""
        import sys
        before = set(sys.modules)  # CUDA 12's bindings import their namespace at start-up.
        import batchla
        batchla.inv([[2.0]])
        new = {name.split(".")[0] for name in set(sys.modules) - before}
        print(new & {"torch", "cupy", "jax", "cuda"})
        print("libcuda" in open("/proc/self/maps").read())
    """)
    assert loaded.split() == ["set()", "False"]


@pytest.mark.gpu
@pytest.mark.magma
def test_a_launch_that_magma_gives_up_on_leaves_no_error_for_torch(torch):
    a = torch.from_numpy(gaussian((2, 1000, 21), "complex128")).cuda()
    p, l, u = batchla.lu_factor(a, backend="magma").unpack()
    assert torch.allclose(p @ l @ u, a)


@pytest.mark.parametrize(
    "name", ["inv", "cholesky", "qr", "eigh", "svd", "pinv", "slogdet", "solve"]
)
def test_a_subclass_of_ndarray_comes_back_as_in_numpy(name):
    class Sub(np.ndarray):
        pass

    operands = [np.array([np.eye(2)] * 3).view(Sub)] * (1 + (name == "solve"))
    ours, theirs = (arrays_of(getattr(each, name)(*operands)) for each in (batchla, np.linalg))
    assert list(map(type, ours)) == list(map(type, theirs))


@needs_versioned_dlpack
def test_a_later_major_version_of_dlpack_is_refused():
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule, array = np.eye(2).__dlpack__(max_version=(1, 0)), OnlyDLPack(np.eye(2))
    start = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    ctypes.c_uint32.from_address(start).value = 2
    array.__dlpack__ = lambda **_: capsule
    with pytest.raises(TypeError, match="comes in DLPack 2"):
        batchla.inv(array)
