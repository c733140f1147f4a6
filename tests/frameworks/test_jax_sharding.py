"""Arrays that are sharded over eight host devices."""

import functools
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.jax_calls import PAIRS, assert_close, jax, loss_of, system
from support.matrices import gaussian

import batchla

P, AxisType = jax.sharding.PartitionSpec, jax.sharding.AxisType
pytestmark = pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit], ids=str)
fused = batchla.fuse(lambda a, b: batchla.solve(a + np.eye(3), 2 * b))


@pytest.fixture
def put(kind):
    """Shards an array. The mesh's axis x has four devices, and y two."""
    mesh = jax.make_mesh((4, 2), ("x", "y"), (kind, kind), devices=jax.devices("cpu"))
    with jax.enable_x64(), jax.set_mesh(mesh):
        yield lambda x, *axes: jax.device_put(x, P(*axes))


def run(function, *arrays):
    """Return a function's results, and the collectives in its program."""
    program = jax.jit(function).lower(*arrays).compile()
    names = "all-gather|all-reduce|all-to-all|collective-permute|reduce-scatter"
    return program(*arrays), set(re.findall(rf"\b({names})", program.as_text()))


def on_one_device(function, *arrays):
    with jax.set_mesh(None):
        return jax.jit(function)(*arrays)


def assert_sharded(results, rows):
    assert {x.addressable_shards[0].data.shape[0] for x in jax.tree.leaves(results)} == {rows}


@pytest.mark.parametrize("name", PAIRS)
def test_the_program_has_no_collective(put, name):
    def with_gradients(a, b):
        results, back = jax.vjp(PAIRS[name][0], a, b)
        return results, back(results)[0]

    arrays = system((16,))
    found, collectives = run(with_gradients, *(put(x, ("x", "y")) for x in arrays))
    assert not collectives
    assert_sharded(found, 2)
    assert_close(found, on_one_device(with_gradients, *arrays))


@pytest.mark.parametrize("function", [batchla.solve, fused], ids=["plain", "fused"])
@pytest.mark.parametrize(
    ("first", "second", "axes"),
    [
        ((), (16,), ((), ("x",))),
        ((16,), (1,), (("x",), ())),
        ((12, 1), (1, 6), (("x",), (None, "y"))),
        ((4, 1), (4, 20), (("x",), ("x",))),
        ((8,), (8,), ((), ("x",))),
    ],
)
def test_broadcasting_needs_no_collective(put, function, first, second, axes):
    a, b = system(first)[0], system(second)[1]
    sharded = put(a, *axes[0]), put(b, *axes[1])
    found, collectives = run(function, *sharded)
    assert not collectives
    for x in found, function(*sharded):
        assert_sharded(x, len(x) // 4)
        assert_close(x, function(a, b))
    gradients = jax.grad(loss_of(function), (0, 1))
    assert_close(run(gradients, *sharded)[0], on_one_device(gradients, a, b))


def test_matrices_that_are_cut_are_put_together(put):
    a, b = system((4,), 8)
    assert_close(batchla.solve(put(a, "x", "y"), put(b, None, "x")), np.linalg.solve(a, b))


def test_outside_jit_a_checked_call_raises(put):
    a, b = system((8,))
    a[5], a[6] = -np.eye(3), np.nan
    with pytest.raises(batchla.LinAlgError, match=r"1 of 8 .* a\[5\]") as caught:
        batchla.cholesky(put(a, "x"))
    assert_array_equal(caught.value.info, [0, 0, 0, 0, 0, 1, -1, 0])
    with pytest.raises(batchla.LinAlgError, match=r"1 of 8 items failed.* item \[5\]"):
        fused(put(a, "x"), b)
    assert_sharded(batchla.cholesky(put(a, "x"), return_info=True), 2)
    a[5] = np.eye(3)
    assert_close(fused(put(a, "x"), b), fused(a, b))
    assert_sharded(batchla.lu_factor(put(a, "x")), 2)
    with pytest.raises(TypeError, match="out needs arrays on one device"):
        batchla.inv(put(a, "x"), out=a)


@pytest.mark.parametrize("function", [batchla.solve, fused], ids=["plain", "fused"])
@pytest.mark.parametrize("manual", [{"x"}, {"x", "y"}], ids=["partly", "wholly"])
def test_shard_map(put, function, manual):
    a, b = system(())[0], gaussian((8, 6, 3, 2))
    shard_map = jax.shard_map(in_specs=(P(), P("x")), out_specs=P("x"), axis_names=manual)
    mapped = shard_map(function)
    sharded = put(a), put(b, "x", None if "y" in manual else "y")
    found, collectives = run(mapped, *sharded)
    # JAX 0.10 gathers along an explicit axis that is not mapped, whatever the function is.
    assert collectives <= run(shard_map(lambda _, b: 2 * b), *sharded)[1]
    assert_close(found, function(a, b))
    gradients = functools.partial(jax.grad, argnums=(0, 1))
    expected = on_one_device(gradients(loss_of(function)), a, b)
    assert_close(run(gradients(loss_of(mapped)), *sharded)[0], expected)


def test_vmap_and_second_derivatives(put):
    def curvature(a, b):
        return jax.jvp(jax.grad(loss_of(PAIRS["svd"][0])), (a, b), (a.mT, b))[1]

    a, b = system((8,))
    found, collectives = run(jax.vmap(curvature, (0, None)), put(a, "x"), put(b[0]))
    assert not collectives
    assert_close(found, on_one_device(jax.vmap(curvature, (0, None)), a, b[0]))


def test_the_switch(put, jax_switch):
    a, b = system((8,))
    with jax_switch.enabled():
        found, collectives = run(lambda a: jax.numpy.linalg.svd(a)[1], put(a, "x"))
        for function in jax.numpy.linalg.solve, jax.numpy.matmul:
            x, more = run(jax.grad(loss_of(function)), put(a, "x"), put(b, "x"))
            assert not more
            assert_close(x, on_one_device(jax.grad(loss_of(function)), a, b))
    assert not collectives
    assert jax_switch.routed()["svd"] == (1, 0)
    assert_close(found, np.linalg.svdvals(a))
