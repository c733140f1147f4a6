"""Builds each `pyx/x/y.pyx` as the extension `batchla.x.y`."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

HEADERS = sorted(map(str, Path("include").rglob("*.hpp")))
GENERATED = Path("build/cython")


def extension(source: Path) -> Extension:
    return Extension(
        ".".join(("batchla", *source.relative_to("pyx").with_suffix("").parts)),
        [str(source)],
        language="c++",
        include_dirs=["include"],
        depends=HEADERS,
        libraries=["dl"],
        # With no contraction, a matrix gives the same bits on every path through the code.
        extra_compile_args=["-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"],
    )


def declarations_changed() -> bool:
    """Cython does not notice a change to a `.pxd` that is not beside its `.pyx`."""
    oldest = min((path.stat().st_mtime for path in GENERATED.rglob("*.cpp")), default=0)
    return any(path.stat().st_mtime > oldest for path in Path("batchla").rglob("*.pxd"))


setup(
    ext_modules=cythonize(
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
