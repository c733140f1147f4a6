"""Batches and operands past the limits of grids, 32-bit offsets and scratch memory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cases import each_of, every_tier
from support.matrices import dominant, gaussian
from support.places import BACKENDS, GPU
from support.processes import run_python
from support.ratios import assert_factors, assert_inverts, assert_solves
from support.results import assert_same

import batchla

batched = each_of("backend", [each for each in BACKENDS if each.name != "cusolver"])


@batched
@pytest.mark.parametrize("count", [65_535, 65_536, 65_537, 524_281])
@pytest.mark.not_emulated
def test_batch_counts_around_grid_limits(backend, count):
    a, b = gaussian((count, 3, 3), "float32"), gaussian((count, 3, 1), "float32", seed=1)
    assert_factors(a, backend(batchla.lu_factor, a))
    assert_solves(a, backend(batchla.solve, a, b), b)
    assert_inverts(a, backend(batchla.inv, a))


@batched
@pytest.mark.not_emulated
def test_many_matrices_against_one_b(backend):
    a, b = gaussian((256, 256, 5, 5)), gaussian((5, 1))
    assert_solves(a, backend(batchla.solve, a, b), b)


@pytest.mark.not_emulated
def test_one_matrix_against_many_bs(backend):
    a, b = gaussian((3, 3)), gaussian((512, 512, 3, 1))
    assert_solves(a, backend(batchla.solve, a, b), b)


@every_tier
@pytest.mark.not_emulated
def test_very_many_right_hand_sides(backend, n):
    a, b = gaussian((2, n, n), "float32"), gaussian((2, n, 1_800_000 // n), "float32")
    assert_solves(a, backend(batchla.solve, a, b), b)


@pytest.mark.not_emulated
def test_one_large_matrix_against_many_vectors(place):
    # A copy of the matrix for each vector would take 400 GB, and factoring each would take hours.
    a = dominant((1000, 1000), "float32")
    b = np.random.default_rng(0).random((100_000, 1000, 1), "float32")
    x = place(batchla.solve, a, b)
    assert_solves(a, x[::-997], b[::-997])
    assert np.isfinite(x).all()


@pytest.mark.parametrize("n", [70, 140])
def test_repeated_large_matrices(place, n, scratch_limit):
    a, b = gaussian((5, 1, n, n)), gaussian((6, n, 2))
    a[3, 0, :, 4] = 0
    for limit in 2**30, 200_000, 1:
        scratch_limit(limit)
        x, info = place(batchla.solve, a, b, return_info=True)
        assert_array_equal(info.T, [[0, 0, 0, 5, 0]] * 6)
        assert_solves(np.delete(a, 3, 0), np.delete(x, 3, 0), b)
        repeated = np.broadcast_to(a[:3], (3, 6, n, n))
        assert_inverts(repeated, place(batchla.inv, repeated))
        assert_allclose(place(batchla.slogdet, repeated), np.linalg.slogdet(repeated))
        with pytest.raises(batchla.LinAlgError, match=r"6 of 30 .* a\[3, 0\]"):
            place(batchla.solve, a, b)


@every_tier
def test_chunks_cover_the_batch(backend, n, scratch_limit):
    a = (100 * gaussian((7, 1, 9, n, n))).astype("int16")
    b = gaussian((3, 9, n, 1), "float32")
    a[4, 0, 5, :, 1] = 0
    whole, whole_info = backend(batchla.solve, a, b, return_info=True)
    scratch_limit(3000)
    x, info = backend(batchla.solve, a, b, return_info=True)
    assert_array_equal(info, whole_info)
    assert_allclose(x, whole, rtol=1e-8, atol=1e-12)


def test_host_scratch_is_bounded():
    grown = run_python("""
        import resource, numpy as np, batchla
        a = np.ones((40_000, 40, 40), "int8")
        batchla.det(a[:100])
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        batchla.det(a)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    """)
    assert int(grown) < 16 * 1024  # KiB, where the whole batch in float64 is 500,000.


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["native", "cublas"])
def test_gpu_scratch_is_bounded(name, scratch_limit, pool):
    a = batchla.to_device(np.ones((40_000, 40, 40), "int8"))
    out = batchla.to_device(np.ones(40_000))
    scratch_limit(2**24)
    before = pool.reset_peak()
    assert_array_equal(batchla.det(a, out=out, backend=name).to_host(), 0)
    assert 0 < pool.peak() - before <= 2**24


@pytest.mark.parametrize("name", ["simd", "lapack"])
def test_host_offsets_past_2_to_the_31_elements(name):
    # Only the pages that are touched take memory.
    memory = np.zeros((3, 2**30 + 8), "float32")
    a, out = (memory[:, start : start + 9].reshape(3, 3, 3) for start in (0, 9))
    a[...] = gaussian((3, 3, 3))
    assert_inverts(a, batchla.inv(a, out=out, backend=name))


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "n"), [("native", 3), ("native", 40), ("cublas", 14)])
def test_gpu_operands_past_2_to_the_31_elements(torch, name, n):
    a = dominant((1000, n, n), "float32")
    stack = torch.from_numpy(a).cuda().repeat(2**31 // a.size + 2, 1, 1, 1)
    batchla.inv(stack, out=stack, backend=name)
    assert_inverts(a, stack[-1].cpu().numpy())
    assert all(bool((part == stack[-1]).all()) for part in stack.chunk(16))
    del stack
    torch.cuda.empty_cache()


@pytest.mark.parametrize("n", [3, 14, 40])
def test_a_matrix_has_the_same_bits_alone_and_in_a_batch(place, dtype, n):
    count = 150 if place.card else 3000
    a, b = gaussian((count, n, n), dtype), gaussian((count, n, 1), dtype, seed=1)
    for function, operands in (batchla.solve, (a, b)), (batchla.inv, (a,)), (batchla.det, (a,)):
        together = place(function, *operands)
        for i in 0, len(a) // 3, -1:
            assert_same(place(function, *(x[i] for x in operands)), together[i])


@pytest.mark.gpu
def test_running_out_of_memory_leaves_the_library_usable():
    one = GPU.put(np.broadcast_to(np.eye(3), (2**36, 3, 3))[:1])
    one.__cuda_array_interface__ |= {"shape": (2**36, 3, 3), "strides": (0, 24, 8)}
    with pytest.raises(MemoryError, match="out of memory"):
        batchla.inv(one)
    assert_same(GPU(batchla.inv, np.eye(3)), np.eye(3))
