"""Builds each `pyx/x/y.pyx` as the extension `batchla.x.y`, and the `simd` back end's libraries."""

import os
import platform
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

HEADERS = sorted(map(str, Path("include").rglob("*.h*")))
GENERATED = Path("build/cython")
# With no contraction, a matrix gives the same bits on every path through the code.
FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden"]
INSTRUCTION_SETS: dict[str, list[str]] = {"baseline": []}
if platform.machine() == "x86_64":
    # With its default tuning, GCC copies a struct of vectors in halves, which stalls the next load.
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma", "-mtune=skylake-avx512"]
    INSTRUCTION_SETS["avx512"] = ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mfma"]
    # GCC 12 finds fault with its own intrinsics.
    INSTRUCTION_SETS["avx512"] += ["-Wno-uninitialized", "-Wno-maybe-uninitialized"]


def extension(source: Path, *flags: str) -> Extension:
    return Extension(
        ".".join(("batchla", *source.relative_to("pyx").with_suffix("").parts)),
        [str(source)],
        language="c++",
        include_dirs=["include"],
        depends=HEADERS,
        libraries=["dl", "pthread"],
        extra_compile_args=[*FLAGS, *flags],
    )


def declarations_changed() -> bool:
    """Cython does not notice a change to a `.pxd` that is not beside its `.pyx`."""
    oldest = min((path.stat().st_mtime for path in GENERATED.rglob("*.cpp")), default=0)
    return any(path.stat().st_mtime > oldest for path in Path("batchla").rglob("*.pxd"))


# Python's own flags make integers wrap, which keeps index arithmetic inside the loops.
LIBRARIES = [
    extension(Path(f"pyx/_backends/simd/{name}.cpp"), "-fno-wrapv", "-fstrict-overflow", *flags)
    for name, flags in INSTRUCTION_SETS.items()
]

setup(
    ext_modules=LIBRARIES
    + cythonize(
        [extension(source) for source in sorted(Path("pyx").rglob("*.pyx"))],
        build_dir=str(GENERATED),
        include_path=["."],
        force=declarations_changed(),
        compiler_directives={
            "language_level": 3,
            "cdivision": True,
            "infer_types": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
