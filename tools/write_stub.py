"""Writes batchla/__init__.pyi, which is what users' type checkers read.

An operation's result has its operands' array type, and is paired with info on request. Saying that
takes up to two dozen overloads, so they are made here from the operation's one signature.
"""

import ast
import inspect
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import batchla
from batchla._ops.common import FUNCTIONS
from batchla._ops.stored import Stored

STUB = Path(__file__).parents[1] / "batchla/__init__.pyi"
HEAD = """\
# Written by tools/write_stub.py. Run that after changing a public signature.
# fmt: off
# ruff: noqa: E501, I001
# mypy: disable-error-code=overload-overlap
# pyright: reportOverlappingOverload=false
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeAlias, TypedDict
from typing import Unpack, overload

from numpy.typing import ArrayLike, NDArray
from typing_extensions import TypeVar

from batchla._ops.common import Backend, Trans, Triangle
from batchla._ops.stored import Stored
{imports}

__version__: str
__all__ = {names}

# Arrays of these kinds give results of their own type. NumPy's are of none of them.
class _Standard(Protocol):
    def __dlpack_device__(self) -> tuple[Enum, int]: ...
class _OnGpu(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...
class _OfJax(Protocol):
    def block_until_ready(self) -> Any: ...
class _OfDask(Protocol):
    @property
    def numblocks(self) -> Any: ...
class _DLPack(Protocol):
    def __dlpack__(self) -> Any: ...

_Own = TypeVar("_Own", bound=_Standard | _OnGpu | _OfJax | _OfDask)
_Held = TypeVar("_Held", covariant=True, default=Any)
_Operand: TypeAlias = ArrayLike | _DLPack | _OnGpu

class _Keywords(TypedDict, total=False):
    check: bool
    out: Any
    stream: Any
    backend: Backend | None
"""
COMMON = "check", "return_info", "out", "stream", "backend"
INFORMED = {
    "Literal[False] = ...": "{result}",
    "Literal[True]": "tuple[{result}, {array}]",
    "bool": "{result} | tuple[{result}, {array}]",
}
# The values of an option that narrow the result.
NARROWED = {
    "qr": [
        ("mode", "Literal['reduced', 'complete'] = ...", "QR"),
        ("mode", "Literal['r']", "Array"),
        ("mode", "Literal['raw']", "tuple[Array, Array]"),
    ],
    "svd": [
        ("compute_uv", "Literal[True] = ...", "SVDResult"),
        ("compute_uv", "Literal[False]", "Array"),
    ],
}
DEFINITIONS: dict[str, Any] = {
    node.name: node
    for path in STUB.parent.glob("_ops/*.py")
    for node in ast.parse(path.read_text()).body
    if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name in batchla.__all__
}
# These classes hold arrays, and so are generic in their type.
HOLDERS = sorted(DEFINITIONS.keys() - FUNCTIONS.keys())
Parameters = dict[str, str]  # Each annotation, with any default. A key may also be "*".


def holding(annotation: str, array: str) -> str:
    held = "Any" if array == "_Operand" else array
    annotation = re.sub(rf"\b({'|'.join(HOLDERS)})\b", rf"\1[{held}]", annotation)
    return re.sub(r"\bArray\b", array, annotation)


def own_parameters(arguments: ast.arguments) -> Parameters:
    def described(some: list[ast.arg], defaults: list[Any]) -> Parameters:
        missing = len(some) - len(defaults)
        return {
            x.arg: ast.unparse(x.annotation) + (" = ..." if default else "")
            for x, default in zip(some, [*[None] * missing, *defaults], strict=True)
            if x.annotation and x.arg not in COMMON
        }

    by_name = described(arguments.kwonlyargs, arguments.kw_defaults)
    return {**described(arguments.args, arguments.defaults), "*": "", **by_name}


def narrowed(parameters: Parameters, option: str, annotation: str) -> Parameters:
    """A required option that follows a default can only be given by name."""
    names = [*parameters]
    if "=" not in annotation and "=" in parameters[names[names.index(option) - 1]]:
        names.insert(names.index(option), names.pop(names.index("*")))
    return {name: annotation if name == option else parameters[name] for name in names}


def overloads(function: Any, is_method: bool = False) -> Iterator[str]:
    """The first operand or the last may lead with its own type. Otherwise the default holds."""
    name, parameters = function.name, own_parameters(function.args)
    forms = [(narrowed(parameters, *option), result) for *option, result in NARROWED.get(name, [])]
    forms.append((parameters, ast.unparse(function.returns.slice)))
    operands = [x for x, text in parameters.items() if re.search(r"\bArray\b(?!.*=)", text)]
    leaders = [*dict.fromkeys(operands[:1] + operands[-1:]), None]
    for leader, (given, result), informs in itertools.product(leaders, forms, INFORMED):
        array = "_Own" if leader else "_Held" if is_method else "NDArray[Any]"
        listed = ["self"] * is_method + [
            f"{x}: {holding(text, array if x == leader else '_Operand')}" if text else x
            for x, text in given.items()
        ]
        listed += [f"return_info: {informs}", "**keywords: Unpack[_Keywords]"]
        returns = INFORMED[informs].format(result=holding(result, array), array=array)
        yield from ("@overload", f"def {name}({', '.join(listed)}) -> {returns}: ...")


def holder(name: str) -> Iterator[str]:
    is_stored = issubclass(getattr(batchla, name), Stored)
    yield from ["@dataclass(frozen=True)"] * is_stored
    yield f"class {name}({'Stored' if is_stored else 'NamedTuple'}, Generic[_Held]):"
    for node in DEFINITIONS[name].body:
        if isinstance(node, ast.AnnAssign):
            # A field that is None only on request must not need a check at every use.
            text = ast.unparse(node).replace("| None = None", "| Any = None")
            yield f"    {holding(text, '_Held')}"
        elif isinstance(node, ast.FunctionDef) and node.name == "__iter__":
            yield "    def __iter__(self) -> Iterator[_Held]: ..."
        elif isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            yield from (f"    {x}" for x in overloads(node, is_method=True))


def stub() -> str:
    imports = [
        ast.unparse(ast.ImportFrom(node.module, plain, 0))
        for node in ast.walk(ast.parse(inspect.getsource(batchla)))
        if isinstance(node, ast.ImportFrom)
        if (plain := [x for x in node.names if x.name in {*batchla.__all__} - {*DEFINITIONS}])
    ]
    parts = [holder(name) for name in HOLDERS]
    parts += [overloads(DEFINITIONS[name]) for name in sorted(FUNCTIONS)]
    head = HEAD.format(imports="\n".join(imports), names=batchla.__all__)
    return "\n".join([head, *("\n".join(lines) + "\n" for lines in parts)])


if __name__ == "__main__":
    STUB.write_text(stub())
