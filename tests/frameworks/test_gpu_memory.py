"""Memory that batchla shares with another library on a GPU."""

import gc

import numpy as np
import pytest
from support.matrices import dominant
from support.places import OFF_CHIP
from support.processes import run_python
from support.results import assert_same

import batchla

pytestmark = pytest.mark.gpu
SLOW = 10**8  # Cycles.


@pytest.mark.parametrize("protocol", ["from_dlpack", "as_tensor"])
def test_a_lent_array_outlives_work_on_a_side_stream(torch, protocol):
    side, array = torch.cuda.Stream(), batchla.to_device(np.ones(2**20))
    with torch.cuda.stream(side):
        borrowed = getattr(torch, protocol)(array)
        borrowed.sum()  # A kernel's first launch would wait for the whole device.
        torch.cuda._sleep(SLOW)
        total = borrowed.sum()
    del array, borrowed
    gc.collect()
    others = [batchla.to_device(np.zeros(2**20)) for _ in range(3)]
    side.synchronize()
    assert (total.item(), len(others)) == (2**20, 3)


def test_lent_arrays_are_freed_in_the_end(torch, pool):
    before = pool.reset_peak()
    for _ in range(40):
        torch.from_dlpack(batchla.to_device(np.ones(2**22)))
    assert pool.peak() - before <= 2**28 + 2**26


@pytest.mark.parametrize("non_blocking", [False, True])
def test_an_array_may_be_dropped_during_capture(non_blocking):
    cupy = pytest.importorskip("cupy")
    array, x = batchla.to_device(np.ones(9)), cupy.zeros(4)
    x += 1
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=non_blocking) as stream:
        stream.begin_capture()
        x += 1
        del array
        stream.end_capture().launch()
        assert x.get().tolist() == [2] * 4


def test_scratch_comes_from_the_operands_library(torch, pool):
    cupy = pytest.importorskip("cupy")
    a = dominant((50, OFF_CHIP, OFF_CHIP), "float32")
    expected, before = batchla.det(batchla.to_device(a / 852)).to_host(), pool.reset_peak()
    assert_same(batchla.det(torch.tensor(a / 852, device="cuda")).cpu().numpy(), expected)
    assert_same(batchla.det(cupy.asarray(a / 852)).get(), expected)
    assert pool.peak() == before


def test_a_graphs_scratch_is_not_given_to_other_arrays():
    cupy = pytest.importorskip("cupy")
    a = cupy.asarray(dominant((4096, 4, 4), "float16"))
    expected = batchla.inv(a).get()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        x = batchla.inv(a, check=False)
        graph = stream.end_capture()
        others = [cupy.zeros_like(x) for _ in range(4)]
        graph.launch()
        assert_same(x.get(), expected)
        assert not any(other.any() for other in others)


def test_a_green_context():
    printed = run_python("""
        import numpy as np, batchla
        from cuda.bindings import driver as cu

        host = np.triu(np.random.default_rng(0).random((600, 600)))
        a = batchla.to_device(host)
        _, whole = cu.cuDeviceGetDevResource(0, cu.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM)
        _, parts, _, _ = cu.cuDevSmResourceSplitByCount(1, whole, 0, 8)
        _, description = cu.cuDevResourceGenerateDesc(parts[:1], 1)
        flags = cu.CUgreenCtxCreate_flags.CU_GREEN_CTX_DEFAULT_STREAM
        _, green = cu.cuGreenCtxCreate(description, 0, flags)
        _, stream = cu.cuGreenCtxStreamCreate(green, cu.CUstream_flags.CU_STREAM_NON_BLOCKING, 0)
        s = batchla.svdvals(a, stream=int(stream), backend="native").to_host()
        print(parts[0].sm.smCount, np.allclose(s, np.linalg.svdvals(host)))
    """)
    assert printed == "8 True\n"
