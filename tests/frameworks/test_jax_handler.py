"""The handler among XLA's threads, memory, graphs and caches."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support.jax_calls import assert_close, handler_calls, system
from support.jax_calls import jax as any_jax
from support.operands import operands_for
from support.processes import assert_compiles, run_python

import batchla
from batchla._frontend.entry import run
from batchla._frontend.signature import OPERATIONS
from batchla._runtime.compiler import INCLUDE

gpu = pytest.mark.gpu
PLATFORMS = ["cpu", pytest.param("cuda", marks=gpu)]


def run_on(platform, code, **variables):
    return run_python(code, env=os.environ | {"JAX_PLATFORMS": platform} | variables, timeout=100)


def test_the_declarations_match_jaxs_header():
    assert_compiles(Path(__file__).with_name("xla_header.cpp"), INCLUDE, any_jax.ffi.include_dir())


def test_running_out_of_memory_on_the_host_raises():
    printed = run_on(
        "cpu",
        """
        import resource, jax, batchla
        a, svd = jax.numpy.ones((1, 6000, 6000)), jax.jit(batchla.svdvals)
        for n in 50, 3:
            svd(jax.numpy.ones((2000, n, n))).block_until_ready()
        svd = svd.lower(a).compile()
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 10**8, -1))
        try:
            svd(a).block_until_ready()
        except jax.errors.JaxRuntimeError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        print(jax.jit(batchla.det)(2 * jax.numpy.eye(3)))
        """,
    )
    assert "RESOURCE_EXHAUSTED: batchla: Could not allocate" in printed
    assert printed.endswith("8.0\n")


@gpu
def test_running_out_of_xlas_memory_on_a_gpu_raises():
    printed = run_on(
        "cuda",
        """
        import jax, batchla
        limit = jax.devices()[0].memory_stats()["bytes_limit"]
        a = jax.numpy.zeros((int(0.6 * limit) // 4096, 32, 32)).block_until_ready()
        batchla.set_scratch_limit(2**40)
        rank = jax.jit(lambda a: batchla.cond(a, 1))
        try:
            rank(a).block_until_ready()
        except jax.errors.JaxRuntimeError as error:
            print(error)
        batchla.set_scratch_limit(2**24)
        before = jax.devices()[0].memory_stats()["bytes_in_use"]
        print(rank(a).min(), jax.devices()[0].memory_stats()["bytes_in_use"] < before + 2**23)
        """,
        XLA_PYTHON_CLIENT_MEM_FRACTION="0.01",
    )
    assert "RESOURCE_EXHAUSTED" in printed
    assert "batchla: Could not allocate" in printed
    assert printed.endswith("inf True\n")


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("n", [8, 50])
def test_the_process_may_end_while_xla_is_at_work(platform, n):
    printed = run_on(
        platform,
        f"""
        import atexit, jax, batchla
        atexit.register(lambda: print(kept.block_until_ready().ndim))
        a = jax.random.normal(jax.random.key(0), (10**6 // {n}**2, {n}, {n}))
        step = jax.jit(lambda a: batchla.svd(a).U + a)
        kept = a = step(step(a))
        for _ in range(4):
            a = step(a)
        print("queued")
        """,
    )
    assert printed == "queued\n3\n"


@pytest.mark.parametrize("platform", PLATFORMS)
def test_a_program_from_the_persistent_cache(platform, tmp_path):
    """On a GPU, XLA records the loop's calls before any of their kernels has run."""
    code = """
        import jax, numpy as np, batchla
        events = []
        jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
        twice = batchla.fuse(lambda a: 2 * batchla.inv(a))

        def step(a, _):
            return twice(batchla.inv(batchla.matmul(batchla.qr(a).Q.mT, a))), None

        a = np.triu(np.ones((1000, 3, 3), "float32"))
        found = jax.jit(lambda a: jax.lax.scan(step, a, length=4)[0])(a)
        print(abs(np.asarray(found) - 16 * a).max() < 1e-4, any("cache_hits" in x for x in events))
    """
    variables = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "XLA_FLAGS": "--xla_gpu_graph_min_graph_size=1",
    }
    assert [run_on(platform, code, **variables) for _ in range(2)] == [
        "True False\n",
        "True True\n",
    ]


@pytest.mark.parametrize("n", [4, 50, 80])
def test_it_needs_no_gil(n):
    """XLA keeps the GIL while it waits for its threads to end."""
    printed = run_on(
        "cpu",
        f"""
        import ctypes, sys, jax, batchla
        sys.setswitchinterval(1000)
        a = jax.random.normal(jax.random.key(0), (40_000 // {n}**2, {n}, {n}))

        def calls(a):
            a = jax.lax.fori_loop(0, 20_000, lambda _, x: x.at[0].set(jax.numpy.sin(x[0])), a)
            names = "svd", "eigh", "qr", "inv", "pinv", "cholesky", "slogdet"
            found = [getattr(batchla, x)(a) for x in names]
            return found, batchla.lstsq(a, a), batchla.matmul(a, a)

        last = jax.jit(calls)(a)
        sleep, is_ready = ctypes.PyDLL(None).usleep, last[-1].is_ready
        for _ in range(3000):
            if is_ready():
                break
            sleep(10_000)  # It keeps the GIL.
        print(is_ready())
        """,
    )
    assert printed == "True\n"


def test_calls_from_many_threads(jax):
    arrays = [jax.device_put(system((3000,), n)) for n in (2, 8, 40) * 2]
    solve = jax.jit(batchla.solve)

    def repeated(pair):
        with jax.enable_x64():
            return [np.asarray(solve(*pair)) for _ in range(3)]

    with ThreadPoolExecutor(len(arrays)) as pool:
        for found, pair in zip(pool.map(repeated, arrays), arrays, strict=True):
            assert_close(found, [np.linalg.solve(*pair)] * 3)


def test_a_call_that_the_process_does_not_know_raises(jax):
    jax.jit(batchla.det)(np.eye(2))
    on_gpu = jax.numpy.zeros(()).device.platform != "cpu"
    call = jax.ffi.ffi_call("batchla", jax.ShapeDtypeStruct((2, 2), float))
    attributes = {"numbers": np.zeros(2), "options": np.int64([on_gpu, 0, -1, 0])}
    for job, words in ("fused 0", "does not know"), ("inv lu_invert 0 a:nn x:nn", "do not fit"):
        with pytest.raises((ValueError, RuntimeError), match=words):
            call(np.eye(3), job=job, **attributes).block_until_ready()


@gpu
@pytest.mark.parametrize(
    ("n", "precision"), [(3, "float32"), (32, "complex128"), (64, "float32"), (64, "float64")]
)
def test_xla_may_record_every_call_that_says_so(n, precision):
    """Such a call gets no scratch, and its first stage no stream, so any other would raise."""
    recorded = set()
    for operation in OPERATIONS.values():
        arrays = operands_for(operation, n, precision)

        def apply(*arrays, operation=operation):
            return run(operation, arrays, 0, False, True, None, None, None, lambda *_: 1e-4)

        with any_jax.enable_x64():
            if handler_calls(apply, *arrays) == ["batchla_recordable"]:
                recorded.add(operation.name)
                assert not any_jax.jit(apply)(*arrays)[1].any()
    assert {"solve", "cholesky"} <= recorded
    assert not {"pinv", "lstsq"} & recorded
