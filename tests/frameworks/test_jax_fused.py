"""Fused functions under JAX's transformations."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import programs
from support.jax_calls import assert_close, handler_calls, loss_of, system
from support.matrices import gaussian
from support.places import DTYPES

import batchla


def ridge(a, b, damping):
    xp = a.__array_namespace__()
    normal = a.mT @ a + damping * damping * xp.eye(a.shape[-1], dtype=a.dtype)
    return batchla.solve(normal, a.mT @ b), batchla.det(normal)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(24))
def test_a_random_program(jax, seed):
    precision = DTYPES[seed % 4]
    *arrays, number = programs.arguments(seed, precision)
    expected, expected_info = programs.plain_results(seed, (*arrays, number))
    fused = functools.partial(batchla.fuse(programs.program(seed)), return_info=True)
    traced = jax.jit(fused, static_argnums=[4] * (seed % 3 == 0))
    results, info = traced(*arrays, number)
    assert_array_equal(info, expected_info, strict=True)
    assert_close(results, expected, 100 * np.finfo(precision).eps)


@pytest.mark.parametrize("axes", [(0, 0, None), (None, 0, None), (None, None, 0), (0, None, 0)])
def test_under_vmap_it_is_one_call_on_a_gpu(jax, axes):
    batched = *system((4, 5), dtype="float32"), np.linspace(0, 1, 4, dtype="float32")
    given = [x[1] if axis is None else x for x, axis in zip(batched, axes, strict=True)]
    mapped = jax.vmap(batchla.fuse(ridge), axes)
    assert handler_calls(mapped, *given, platform="cuda") == ["batchla_recordable"]
    assert_close(jax.jit(mapped)(*given), jax.vmap(ridge, axes)(*given), 1e-5)


def test_a_result_is_mapped_only_if_its_arguments_are(jax):
    a, b = system((4,))
    found = jax.vmap(batchla.fuse(ridge), (None, 0, None), (0, None))(a[0], b, 0.5)
    assert_close(found, ridge(a[0], b, 0.5))


def test_a_traced_float_keeps_the_arrays_dtype(jax):
    a, b = system((4,), dtype="float32")
    fused = jax.jit(batchla.fuse(ridge))
    assert_close(fused(a, b, 0.5), ridge(a, b, 0.5), 1e-5)
    assert fused(a, b, np.float64(0.5))[0].dtype == "float64"


def test_derivatives(jax):
    given = *system((4,)), 0.5
    for transform in jax.grad, jax.hessian:
        found, plain = (
            jax.jit(transform(loss_of(f), (0, 2))) for f in (batchla.fuse(ridge), ridge)
        )
        assert_close(found(*given), plain(*given))
    a, b, _ = given
    linear = batchla.fuse(lambda a, b: 2 * batchla.solve(a, b))
    found = jax.linear_transpose(functools.partial(linear, a), b)(b)
    assert_close(found, 2 * np.linalg.solve(a.mT, b))


def test_under_scan_with_stored_factors_and_many_core_dimensions(jax):
    @batchla.fuse
    def step(factors, b):
        x = factors.solve(b) + jax.numpy.ones((3, 1))
        return batchla.lu_factor(x @ x.mT + np.eye(3)), x[..., None] * x[..., None, :]

    a, b = system((2, 6))
    last, found = jax.lax.scan(step, batchla.lu_factor(jax.numpy.asarray(a[0])), b)
    middle, first = step(batchla.lu_factor(a[0]), b[0])
    assert_close((last, found), (step(middle, b[1])[0], np.stack([first, step(middle, b[1])[1]])))


@pytest.mark.parametrize(("batch", "n"), [((0,), 3), ((), 3), ((1,), 3), ((2,), 30)])
def test_few_or_large_matrices(jax, batch, n):
    a, b = system(batch, n)
    assert_close(jax.jit(batchla.fuse(ridge))(a, b, 0.5), ridge(a, b, 0.5))


def test_a_failed_item_gives_nan_and_info(jax):
    a, b = system((3,))
    a[1] = 0
    assert_array_equal(np.isnan(jax.jit(batchla.fuse(ridge))(a, b, 0.0)[0]).any((1, 2)), [0, 1, 0])
    _, info = jax.jit(functools.partial(batchla.fuse(ridge), return_info=True))(a, b, 0.0)
    assert_array_equal(info, [0, 1, 0])


def test_a_tracer_is_no_constant(jax):
    with pytest.raises(TypeError, match=r"traced.*Pass it as an argument"):
        jax.jit(lambda a, b: batchla.fuse(lambda x: x + b)(a))(*gaussian((2, 3, 3)))


def test_the_x64_setting_has_traces_of_its_own(jax):
    fused, a = batchla.fuse(lambda a: batchla.inv(a + np.eye(3))), system((4,), dtype="f4")[0]
    for is_wide, expected in (True, "f8"), (False, "f4"), (True, "f8"):
        with jax.enable_x64(is_wide):
            assert_close(jax.jit(fused)(a), np.linalg.inv(a + np.eye(3)).astype(expected), 1e-6)
