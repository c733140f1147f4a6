"""Lets PyTorch's transforms and exported programs take batchla's results apart."""

import dataclasses
from typing import Any

from torch.utils import _pytree as pytree

from batchla._frontend.signature import OPERATIONS
from batchla._ops.cholesky import CholeskyResult
from batchla._ops.lu_result import LUResult
from batchla._ops.qr_result import QRResult


def _register_stored(cls: Any, name: str) -> None:
    """Exported programs hold the name and the context, which has the fields that are no arrays."""
    fields = [field.name for field in dataclasses.fields(cls)]

    def split(stored: Any) -> tuple[list[Any], list[Any]]:
        items = [(field, getattr(stored, field)) for field in fields]
        context = [[field, x] for field, x in items if x is None or field == "upper"]
        arrays = [(pytree.GetAttrKey(field), x) for field, x in items if field not in dict(context)]
        return arrays, context

    def flatten(stored: Any) -> tuple[list[Any], list[Any]]:
        arrays, context = split(stored)
        return [x for _, x in arrays], context

    def unflatten(arrays: Any, context: list[Any]) -> Any:
        fixed, others = dict(context), iter(arrays)
        return cls(*[fixed[field] if field in fixed else next(others) for field in fields])

    pytree.register_pytree_node(
        cls, flatten, unflatten, serialized_type_name=name, flatten_with_keys_fn=split
    )


def register() -> None:
    """A program's own registration stays."""
    for cls in LUResult, CholeskyResult, QRResult:
        if cls not in pytree.SUPPORTED_NODES:
            _register_stored(cls, f"batchla.{cls.__name__}")
    for named in {operation.result for operation in OPERATIONS.values()}:
        if hasattr(named, "_fields") and named not in pytree.SUPPORTED_NODES:
            pytree._register_namedtuple(named, serialized_type_name=f"batchla.{named.__name__}")
