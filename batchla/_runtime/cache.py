"""Keeps compiled kernels on disk. A cache that cannot be used only costs time.

cuda.core has a disk cache, but importing it takes many times longer than loading a kernel, and it
does not detect a damaged file.
"""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

DIGEST_BYTES = hashlib.sha256().digest_size
MEBIBYTE, DEFAULT_MEBIBYTES = 2**20, 1024


def folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("BATCHLA_CACHE_DIR") or Path(caches, "batchla"))


def limit() -> int:
    """Return the most bytes that the kernels may take."""
    text = os.environ.get("BATCHLA_CACHE_MIB") or str(DEFAULT_MEBIBYTES)
    if not text.strip().isdecimal():
        raise ValueError(f"BATCHLA_CACHE_MIB must be a whole number of MiB, not {text!r}.")
    return int(text) * MEBIBYTE


def sizes() -> dict[Path, int]:
    """Return the bytes of each kernel's file, from the most recently used to the least."""
    found = {}
    for path in folder().glob(f"{'[0-9a-f]' * 2 * DIGEST_BYTES}.kernel"):
        with contextlib.suppress(OSError):  # Another process may have removed it.
            found[path] = path.stat()
    return {x: found[x].st_size for x in sorted(found, key=lambda x: -found[x].st_mtime_ns)}


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that no other process reads part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
        draft = Path(drafts, path.name)
        draft.write_bytes(content)
        draft.replace(path)


def _path(key: bytes) -> Path:
    return folder() / f"{key.hex()}.kernel"


def _checksum(key: bytes, image: bytes) -> bytes:
    return hashlib.sha256(key + image).digest()


def read(key: bytes) -> bytes | None:
    """Return an image if it is there and whole, and mark it as used."""
    path, stored = _path(key), b""
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        os.utime(path)
    checksum, image = stored[:DIGEST_BYTES], stored[DIGEST_BYTES:]
    return image if checksum == _checksum(key, image) else None


def write(key: bytes, image: bytes) -> None:
    """Keep an image, and remove the kernels that were used longest ago until the rest fit."""
    room = limit()
    with contextlib.suppress(OSError):
        write_whole(_path(key), _checksum(key, image) + image)
        for path, size in sizes().items():
            room -= size
            if room < 0:
                path.unlink(missing_ok=True)
