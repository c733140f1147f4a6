"""Builds modules that cimport batchla, as a downstream package would, and their operands."""

import fcntl
import importlib.util
import re
import sys
from pathlib import Path

import numpy as np

import batchla

from .processes import succeed

PACKAGE = Path(batchla.__file__).parent
C_TYPES = {"float32": ("float", "float"), "complex128": ("double complex", "double")}
PREAMBLE = """
cimport cython
from libc.stdint cimport int32_t, int64_t
from batchla cimport cython_api
from batchla.vendor cimport constants, cublas, cusolver, magma
"""
BUILD = """
import sys, setuptools, Cython.Build
name, include = sys.argv[1:]
extension = setuptools.Extension(
    name, [name + ".pyx"], include_dirs=[include], extra_compile_args=["-O0", "-g0"]
)
setuptools.setup(
    ext_modules=Cython.Build.cythonize(extension, compiler_directives={"binding": False}),
    script_args=["build_ext", "--inplace"],
)
"""


class OnGpu:
    """A stack in column-major order, and the addresses of its members."""

    def __init__(self, values):
        self.array = batchla.to_device(np.ascontiguousarray(values.swapaxes(1, -1)))
        self.ptr, step = self.array.ptr, self.array.strides[0]
        self.addresses = batchla.to_device(self.ptr + step * np.arange(len(values)))
        self.each = self.addresses.ptr

    def get(self):
        return self.array.to_host().swapaxes(1, -1)


def code_of(module):
    text = PACKAGE.joinpath(*module.split(".")).with_suffix(".pxd").read_text()
    return re.sub(r" *#.*", "", text)


def declarations(module):
    """Each function's result, name, parameters and ending."""
    found = re.findall(r"^cdef (\S+) (\w+)\((.*?)\) (.*?)$", code_of(module), re.M | re.S)
    return [
        (result, name, re.findall(r"\s*(\w[^,\[]*(?:\[.*?\])?) (\w+)(?:,|\s*$)", parameters), end)
        for result, name, parameters, end in found
    ]


def wrappers(module, dtypes):
    """A Python function `name_dtype` for each declaration. It takes pointers as integers."""
    lines, short = [], module.split(".")[-1]
    for _, name, parameters, _ in declarations(module):
        for dtype in dtypes:
            formal, actual = [], []
            for declared, argument in parameters:
                kind = declared.replace("Strides", "int64_t*")
                kind = kind.replace("complex_scalar", "real complex")
                kind = kind.replace("scalar", C_TYPES[dtype][0]).replace("real", C_TYPES[dtype][1])
                formal.append(f"{'size_t' if '*' in kind else kind} {argument}")
                actual.append(f"<{kind}>{argument}" if "*" in kind else argument)
            lines += [
                f"def {short}_{name}_{dtype}({', '.join(formal)}):",
                "    cdef Py_ssize_t returned",
                "    with nogil:",
                f"        returned = <Py_ssize_t>{short}.{name}({', '.join(actual)})",
                "    return returned",
            ]
    return "\n".join(lines) + "\n"


def made_once(tmp_path_factory, name, make):
    """Return a folder that `make(folder)` has filled, in one of the suite's processes."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if own.name.startswith("popen") else own) / name
    folder.mkdir(exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            make(folder)
            (folder / "done").touch()
    return folder


def build(tmp_path_factory, name, source, preamble=PREAMBLE, prepare=lambda folder: None):
    """Compile, as C unless the source says otherwise, and import."""

    def make(folder):
        prepare(folder)
        (folder / f"{name}.pyx").write_text(preamble + source)
        succeed(sys.executable, "-c", BUILD, name, batchla.get_include(), cwd=folder)

    folder = made_once(tmp_path_factory, name, make)
    spec = importlib.util.spec_from_file_location(name, next(folder.glob("*.so")))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
