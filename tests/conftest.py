import os

# Read when JAX, OpenBLAS and PyTorch start. Several test processes share the GPU and the cores.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ["JAX_NUM_CPU_DEVICES"] = "8"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Routes come from the shipped table, even where `batchla tune` has run.
os.environ["BATCHLA_TUNING_DIR"] = "/nonexistent"

import contextlib
import gc
import re
from collections import Counter

import emulator
import hypothesis
import pytest
from support.places import BACKENDS, DEFAULT_PLACES, DTYPES, Place, why_no_gpu
from support.teams import LARGEST_EMULATED, without_teams

import batchla
from batchla._backends.simd import backend as simd

# These only use its routines as steps.
NOT_OF_THE_TILE_TIER = {
    f"test_{name}"
    for name in ("svd", "rank", "real_data", "hermitian_functions", "generalized_eigh", "matmul")
}

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--require-gpu", action="store_true", help="fail any GPU test that would be skipped"
    )
    parser.addoption(
        "--count-lines", metavar="FOLDER", help="have emulated kernels write gcov's data there"
    )


def pytest_configure(config):
    """A process has one driver, so the emulator serves only where there is no GPU."""
    if why_no_gpu():
        # Such machines have few cores, and LLVM's optimiser takes a third of the JAX tests' time.
        os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
        counted = config.getoption("count_lines")
        emulator.install(counted or config.cache.mkdir("emulator"), coverage=bool(counted))


def case_of(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def is_emulated(item, seen):
    """Of the cases that differ only in their dtype, one is enough: each is a kernel to compile."""
    if not emulator.installed or item.get_closest_marker("not_emulated"):
        return False
    case = case_of(item)
    n = case.get("n", 0)
    m = case.get("m", n)
    if m * n * max(min(m, n), 10) > LARGEST_EMULATED**3:
        return False
    return seen.setdefault((item.function, repr(case | {"dtype": None})), item) is item


def places_of(item):
    return [x for x in case_of(item).values() if isinstance(x, Place)]


def is_tiled(item):
    return any(x.tiled for x in places_of(item))


def pytest_collection_modifyitems(config, items):
    seen = {}
    emulated = [item for item in items if item.get_closest_marker("emulated")]
    # Most tests that name one dtype name this one, so they share their kernels.
    emulated.sort(key=lambda item: "float64" not in item.name)
    dropped = {item for item in emulated if not is_emulated(item, seen)}
    dropped |= {x for x in items if is_tiled(x) and x.path.stem in NOT_OF_THE_TILE_TIER}
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]


def pytest_runtest_setup(item):
    if emulator.installed:
        emulator.installed.start_orders(item.nodeid)
    if item.get_closest_marker("gpu") and why_no_gpu():
        pytest.skip(why_no_gpu())
    if item.get_closest_marker("magma") and (reason := batchla.backends()["magma"].reason):
        pytest.skip(reason)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("require_gpu") and item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr[2]}"
    return report


def cause_of(skip):
    cause = skip.longrepr[2].removeprefix("Skipped: ")
    if lacks := re.match("could not import '(torch|jax|lineax|numpyro)", cause):
        cause = f'{lacks[1]} is not installed. Run: pip install -e ".[test,frameworks]"'
    return "whole files" if skip.when == "collect" else "tests", cause


def pytest_terminal_summary(terminalreporter):
    """Say what was skipped and why, with one line for each cause."""
    skips = {skip.nodeid: skip for skip in terminalreporter.stats.get("skipped", [])}
    for (unit, cause), count in Counter(map(cause_of, skips.values())).most_common():
        terminalreporter.line(f"Skipped {count:,} {unit}: {cause}", yellow=True)


@pytest.fixture(autouse=True)
def instruction_set(request):
    name = next((x.instructions for x in places_of(request.node) if x.instructions), None)
    if name:
        simd.use(name)
    yield
    if name:
        simd.use(simd.INSTRUCTION_SETS[0])


@pytest.fixture(autouse=True)
def teams(request):
    with without_teams() if is_tiled(request.node) else contextlib.nullcontext():
        yield


@pytest.fixture(params=[place.param() for place in BACKENDS])
def backend(request) -> Place:
    """Each back end, forced."""
    return request.param


@pytest.fixture(params=[place.param() for place in DEFAULT_PLACES])
def place(request) -> Place:
    """The host and the GPU, with their default routes."""
    return request.param


@pytest.fixture(params=DTYPES)
def dtype(request):
    return request.param


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def jax(request):
    """JAX in double precision, with the host or the GPU as its default device."""
    jax = pytest.importorskip("jax", "0.10")
    device = jax.devices(request.param)[0]
    with jax.enable_x64(), jax.default_device(device), jax.default_matmul_precision("highest"):
        yield jax


@pytest.fixture
def switch(monkeypatch):
    """`batchla.torch`, made to take even the calls that are too small to gain."""
    pytest.importorskip("torch", "2.11")
    import batchla.torch
    from batchla._frameworks.torch.switch import gains

    for table in "ON_GPU", "ON_HOST":
        monkeypatch.setattr(gains, table, dict.fromkeys(gains.ON_GPU, ((2048, 1),)))
    monkeypatch.setattr(gains, "ON_ONE_THREAD", {})
    yield batchla.torch
    batchla.torch.disable()


@pytest.fixture
def jax_switch(monkeypatch):
    """`batchla.jax`, made to take even the calls that are too small to gain."""
    pytest.importorskip("jax", "0.10")
    import batchla.jax
    from batchla._frameworks.jax.switch import gains

    for table in "ON_GPU", "ON_HOST":
        monkeypatch.setattr(gains, table, dict.fromkeys(gains.ON_GPU, ((2048, 1),)))
    yield batchla.jax
    batchla.jax.disable()


@pytest.fixture
def scratch_limit():
    """Sets the limit for one test."""
    previous = batchla.set_scratch_limit(2**30)
    yield batchla.set_scratch_limit
    batchla.set_scratch_limit(previous)


class Pool:
    """The driver's own account of the memory that batchla has taken on GPU 0."""

    def __init__(self):
        from cuda.bindings import driver

        self.driver, self.sample = driver, batchla.to_device([0.0])
        attribute = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE
        self.handle = driver.cuPointerGetAttribute(attribute, self.sample.ptr)[1]

    def _attribute(self, name):
        return getattr(self.driver.CUmemPool_attribute, f"CU_MEMPOOL_ATTR_USED_MEM_{name}")

    def _read(self, name):
        self.sample.to_host()
        return int(self.driver.cuMemPoolGetAttribute(self.handle, self._attribute(name))[1])

    def used(self):
        return self._read("CURRENT")

    def peak(self):
        return self._read("HIGH")

    def reset_peak(self):
        gc.collect()
        used, zero = self.used(), self.driver.cuuint64_t(0)
        self.driver.cuMemPoolSetAttribute(self.handle, self._attribute("HIGH"), zero)
        return used


@pytest.fixture
def pool():
    return Pool()
