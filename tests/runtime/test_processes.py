"""Threads, fork and exit."""

import threading

import numpy as np
import pytest
from support.matrices import gaussian
from support.processes import resident_bytes, run_python
from support.results import assert_same

import batchla


@pytest.mark.not_emulated
def test_four_threads_make_the_first_call_at_once(backend):
    run_python(f"""
        import threading, numpy as np, batchla
        from concurrent.futures import ThreadPoolExecutor
        a, start = np.random.default_rng(0).random((50, 5, 5)), threading.Barrier(4)

        def invert(_):
            start.wait()
            there = batchla.to_device(a) if {backend.gpu} else a
            x = batchla.inv(there, backend="{backend.name}")
            return x.to_host() if {backend.gpu} else x

        for x in ThreadPoolExecutor(4).map(invert, range(4)):
            np.testing.assert_allclose(x @ a - np.eye(5), 0, atol=1e-9)
    """)


def test_many_short_lived_threads(backend):
    a, results = gaussian((4, 3, 3)), []

    def run_threads(count):
        for _ in range(count):
            thread = threading.Thread(target=lambda: results.append(backend(batchla.inv, a)))
            thread.start()
            thread.join()

    run_threads(10)
    before = resident_bytes()
    run_threads(200)
    assert resident_bytes() - before < 2**23
    assert_same(np.array(results), np.array([backend(batchla.inv, a)] * 210))


def test_the_host_path_works_after_fork():
    printed = run_python("""
        import multiprocessing, numpy as np, batchla
        inputs = [2 * np.eye(3), 2 * np.eye(40)]
        expected = [batchla.det(a) for a in inputs]
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(batchla.det, inputs) == expected)
    """)
    assert printed == "True\n"


@pytest.mark.gpu
def test_a_gpu_call_after_fork_suggests_spawn():
    printed = run_python("""
        import os, numpy as np, batchla
        a = batchla.to_device(np.eye(3))
        if os.fork() == 0:
            try:
                batchla.inv(a)
            except RuntimeError as error:
                del a
                print(error, batchla.det(np.eye(3)), flush=True)
            os._exit(0)
        os.wait()
    """)
    assert "'spawn'" in printed
    assert printed.endswith("1.0\n")


@pytest.mark.not_emulated
@pytest.mark.parametrize(("first_import", "n"), [("batchla", 40), ("numpy", 3)])
def test_a_thread_that_outlives_the_main_one(place, first_import, n):
    printed = run_python(f"""
        import threading, {first_import}, numpy as np
        if {place.gpu}:
            import jax
        a = jax.numpy.eye({n}) if {place.gpu} else np.eye({n})[None].repeat(10**6 // {n}**2, 0)

        def late():
            threading.main_thread().join()
            import batchla
            print(float(batchla.det(a, check=False).min()))

        threading.Thread(target=late).start()
    """)
    assert printed == "1.0\n"
