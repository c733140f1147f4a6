"""What a compiled downstream module relies on may grow, but never change."""

import ctypes
import importlib
import re
from pathlib import Path

from support.consumers import code_of, declarations

SNAPSHOT = Path(__file__).with_name("cython_abi.txt")
MODULES = "cython_api", "vendor.cublas", "vendor.cusolver", "vendor.magma"
capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)


def present_abi():
    """The signatures that Cython checks at import omit a memoryview's dtype, so both are kept."""
    for name, members in re.findall(r"fused (\w+):\n((?: +.+\n)+)", code_of("scalars")):
        for i, member in enumerate(members.splitlines()):
            yield f"{name}[{i}] is {member.strip()}"
    yield from re.findall(r"ctypedef .*", code_of("cython_api"))
    for constant in re.findall(r'(\w+) "BATCHLA_', code_of("vendor.constants")):
        yield f"constant {constant}"
    for module in MODULES:
        for result, name, parameters, end in declarations(module):
            yield f"{module}: {result} {name}({', '.join(map(' '.join, parameters))}) {end}"
        for name, capsule in importlib.import_module(f"batchla.{module}").__pyx_capi__.items():
            yield f"{module}: {name} is {capsule_name(capsule).decode()}"


def test_nothing_has_changed_or_gone():
    assert not set(SNAPSHOT.read_text().splitlines()) - set(present_abi())


def test_additions_are_in_the_snapshot():
    known = SNAPSHOT.read_text().splitlines()
    new = [line for line in present_abi() if line not in known]
    assert not new, f"Append to {SNAPSHOT.name}:\n" + "\n".join(new)
