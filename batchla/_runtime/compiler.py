"""Compiles kernels with NVRTC. cuda.core is slow to import, so a cached kernel does without it."""

import contextlib
import functools
import hashlib
import re
import threading
from concurrent import futures
from pathlib import Path

from batchla._runtime import cache
from batchla._runtime.libraries import load_library

INCLUDE = Path(__file__).parents[1] / "include"

# cuda.core 1.2 swaps its own module while it is imported, so a second thread can find it half made.
_IMPORT_LOCK = threading.RLock()


def source_of(entry: str, definition: dict[str, int] | str = "") -> str:
    """`entry` names a file in include/batchla/kernels/.

    `definition` has the fields of the kernel's `Spec` in order, or is code to follow the file.
    """
    header = f'#include "batchla/kernels/{entry}.cuh"\n'
    if isinstance(definition, str):
        return header + definition
    fields = ",".join(f"{value:d}" for value in definition.values())
    return f"#define BATCHLA_SPEC {fields}\n{header}"


def headers_of(entry: str) -> dict[str, bytes]:
    """Return all that an entry point includes, by path."""
    headers: dict[str, bytes] = {}
    unread = [source_of(entry).encode()]
    while unread:
        for name in map(bytes.decode, re.findall(rb'#include "(.+)"', unread.pop())):
            if name not in headers:
                headers[name] = (INCLUDE / name).read_bytes()
                unread.append(headers[name])
    return headers


@functools.cache
def digest_of(entry: str) -> bytes:
    """An edit changes the digests of only those families that include the file."""
    sources = [Path(__file__).read_bytes(), *headers_of(entry).values()]
    return hashlib.sha256(b"".join(sources)).digest()


def _compile(source: str, arch: int) -> bytes:
    load_library("nvrtc")
    with _IMPORT_LOCK:
        from cuda.bindings.nvrtc import nvrtcGetSupportedArchs, nvrtcVersion
        from cuda.core import Program, ProgramOptions

    # For a card that is newer than NVRTC, the driver finishes the work from PTX.
    known = max((each for each in nvrtcGetSupportedArchs()[1] if each <= arch), default=arch)
    options = ProgramOptions(
        arch=f"sm_{arch}" if known == arch else f"compute_{known}",
        std="c++20",
        fma=False,
        device_as_default_execution_space=True,  # For generic lambdas.
        # From 12.9 on, NVRTC would keep a far larger copy in the driver's own cache.
        no_cache=tuple(nvrtcVersion()[1:]) >= (12, 9),
        include_path=str(INCLUDE),
    )
    program = Program(source, "c++", options)
    return bytes(program.compile("cubin" if known == arch else "ptx").code)


def cubin(entry: str, definition: dict[str, int] | str, arch: int, *, reuse: bool = True) -> bytes:
    """Return a kernel's image for the driver."""
    source = source_of(entry, definition)
    key = hashlib.sha256(digest_of(entry) + f"{source} {arch}".encode()).digest()
    if not (reuse and (image := cache.read(key))):
        image = _compile(source, arch)
        cache.write(key, image)
    return image


def cubins(kernels: list[tuple[str, dict[str, int]]], arch: int) -> list[bytes]:
    """Return the images of several kernels, or none if there is an error, which `cubin` repeats.

    An executor also raises once the main thread has ended.
    """
    with contextlib.suppress(RuntimeError), futures.ThreadPoolExecutor() as pool:
        return list(pool.map(lambda kernel: cubin(kernel[0], kernel[1], arch), kernels))
    return []
