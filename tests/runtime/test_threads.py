"""Threads across a batch on the host."""

import os
import signal
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest
import threadpoolctl
from support.matrices import dominant, gaussian
from support.processes import run_python
from support.results import assert_same

import batchla


@pytest.fixture
def threads():
    previous = batchla.set_num_threads(None)
    yield batchla.set_num_threads
    batchla.set_num_threads(previous)


def seen_during(call, look):
    """Repeat a call, and return each value that another thread saw meanwhile."""
    seen, done = set(), threading.Event()

    def watch():
        while not done.wait(0.0005):
            seen.add(look())

    watcher = threading.Thread(target=watch)
    watcher.start()
    for _ in range(5):
        call()
    done.set()
    watcher.join()
    return seen


def most_helpers(call):
    def count():
        return len(os.listdir("/proc/self/task"))

    call()
    before = count()
    return max(seen_during(call, count)) - before - 1


@pytest.mark.parametrize("shape", [(100_003, 3), (7, 501, 8), (301, 40), (3, 5, 100)])
@pytest.mark.parametrize("name", ["inv", "qr", "svd", "eigh"])
def test_any_number_of_threads_gives_the_same_bits(threads, shape, name):
    a = gaussian((*shape, shape[-1]), "float32")[::-1]
    a[-1] = np.nan
    threads(1)
    expected = getattr(batchla, name)(a, return_info=True)
    threads(5)
    assert_same(getattr(batchla, name)(a, return_info=True), expected)


def test_broadcasting_and_a_failure_in_any_slice(threads):
    a, b = dominant((40, 1, 70, 70)), gaussian((9, 70, 1))
    threads(3)
    np.testing.assert_allclose(batchla.solve(a, b), np.linalg.solve(a, b), atol=1e-12)
    a[33] = 0
    with pytest.raises(batchla.LinAlgError, match=r"a\[33, 0\]"):
        batchla.solve(a, b)


def test_the_setting_bounds_the_threads(threads):
    a = gaussian((400, 48, 48))
    for count in 1, 3:
        threads(count)
        assert most_helpers(lambda: batchla.svd(a)) == count - 1


def test_the_default_follows_affinity(threads):
    a, allowed = gaussian((400, 48, 48)), os.sched_getaffinity(0)
    try:
        for count in {1, min(2, len(allowed))}:
            os.sched_setaffinity(0, sorted(allowed)[:count])
            assert most_helpers(lambda: batchla.svd(a)) == count - 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_threads_share_the_scratch_limit(threads, scratch_limit):
    a = gaussian((40, 200, 200))
    threads(4)
    scratch_limit(5 * a[0].nbytes // 2)
    assert most_helpers(lambda: batchla.slogdet(a)) == 1


@pytest.fixture
def blas_threads():
    """Gives every BLAS two threads, and returns a function that reads the most that one has."""
    batchla.svd(np.eye(40))
    blas = threadpoolctl.ThreadpoolController().select(user_api="blas")
    own = [library for library in blas.lib_controllers if "scipy" in library.filepath]
    with blas.limit(limits=2):
        yield lambda: max(library.num_threads for library in own or blas.lib_controllers)


@pytest.mark.parametrize(("count", "shape"), [(2, (400, 48)), (1, (400, 40)), (1, (1, 400))])
def test_blas_has_one_thread_meanwhile(threads, blas_threads, count, shape):
    a = gaussian((*shape, shape[-1]))
    threads(count)
    assert 1 in seen_during(lambda: batchla.svd(a), blas_threads)
    assert blas_threads() == 2


def test_overlapping_calls_restore_blas(threads, blas_threads):
    threads(2)
    short, long = gaussian((100, 40, 40)), gaussian((2000, 40, 40))
    later = threading.Timer(0.005, batchla.svd, [long])
    later.start()
    while blas_threads() == 2 and later.is_alive():
        batchla.svd(short)
    later.join()
    assert blas_threads() == 2


def test_a_signal_handler_may_call_batchla():
    printed = run_python(
        """
        import signal, numpy as np, threadpoolctl, batchla
        a = np.tile(np.eye(40), (100, 1, 1))
        batchla.set_num_threads(2)
        batchla.det(a)
        threadpoolctl.threadpool_limits(2)
        found = []

        def handle(*_):
            found.append(batchla.det(a[:2]).sum())
            signal.setitimer(signal.ITIMER_REAL, 1e-4 * (len(found) < 3000))

        signal.signal(signal.SIGALRM, handle)
        handle()
        while len(found) < 3000:
            assert batchla.det(a[:1]) == batchla.det(a).min() == 1
        print(min(found), min(x["num_threads"] for x in threadpoolctl.threadpool_info()))
        """,
        timeout=60,
    )
    assert printed == "2.0 2\n"


def test_threads_work_after_fork():
    printed = run_python(
        """
        import multiprocessing, numpy as np, batchla
        batchla.set_num_threads(3)
        inputs = [np.tile(2 * np.eye(n), (10**6 // n**2, 1, 1)) for n in (3, 40)]
        expected = [batchla.det(a) for a in inputs]
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*map(np.array_equal, pool.map(batchla.det, inputs), expected))
        """,
        timeout=60,
    )
    assert printed == "True True\n"


@pytest.mark.parametrize(
    ("n", "count", "call"),
    [
        (30, 1, "det(repeated(a), out=np.empty((10**5, len(a))))"),
        (40, 2, "det(repeated(a), out=np.empty((10**5, len(a))))"),
        (1500, 2, "solve(a[0], repeated(np.broadcast_to(a[0, :, :1], (5, 1500, 1))))"),
    ],
)
def test_ctrl_c_stops_a_long_call(n, count, call):
    code = f"""
        import numpy as np, signal, batchla
        signal.signal(signal.SIGINT, signal.default_int_handler)
        batchla.set_num_threads({count})
        a = np.random.default_rng(0).random((2000 if {n} < 100 else 1, {n}, {n}))
        batchla.det(a[:200])

        def repeated(x):
            return np.broadcast_to(x, (10**5, *x.shape))

        try:
            print(flush=True)
            batchla.{call}
        except KeyboardInterrupt:
            print(batchla.det(np.eye(2)))
    """
    command = [sys.executable, "-c", textwrap.dedent(code)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.3)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=20)[0] == "1.0\n"
        finally:
            process.kill()


def test_the_environment_variable(monkeypatch):
    monkeypatch.setenv("BATCHLA_NUM_THREADS", "3")
    assert run_python("import batchla; print(batchla.set_num_threads(None))") == "3\n"
    monkeypatch.setenv("BATCHLA_NUM_THREADS", "many")
    with pytest.raises(AssertionError, match="must be a positive integer, not 'many'"):
        run_python("import batchla")


@pytest.mark.parametrize(("n", "error"), [(0, ValueError), (-1, ValueError), (1.5, TypeError)])
def test_a_wrong_setting(n, error):
    with pytest.raises(error):
        batchla.set_num_threads(n)
