"""Runs an operation on each chunk of Dask arrays, lazily."""

import functools
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from batchla._frontend import invocation
from batchla._frontend.errors import LinAlgError
from batchla._frontend.numpy import as_ndarray
from batchla._frontend.signature import Operation, abstract_eval


def _run_chunk(
    operation: Operation,
    flags: int,
    check: bool,
    return_info: bool,
    backend: str | None,
    cutoff: float,
    *chunks: Any,
) -> Any:
    try:
        result = invocation.run(
            operation, chunks, flags, check, return_info, None, None, backend, lambda *_: cutoff
        )
    except LinAlgError as error:
        error.add_note("These counts and indices are within one chunk of a Dask array.")
        raise
    result, *info = result if return_info else (result,)
    arrays = (*operation.arrays_of(result), *info)
    return arrays if len(arrays) > 1 else arrays[0]


def _require_whole_matrices(label: str, name: str, array: Any, core: str) -> None:
    axes = range(-len(core), 0)
    if isinstance(array, da.Array) and any(array.numblocks[axis] > 1 for axis in axes):
        whole = dict.fromkeys(axes, -1)
        raise ValueError(
            f"{label}: {name} has chunks of shape {array.chunksize}, which split its matrices. "
            f"Pass {name}.rechunk({whole})."
        )


def run(
    operation: Operation,
    operands: tuple[Any, ...],
    flags: int,
    check: bool,
    return_info: bool,
    out: Any,
    stream: Any,
    backend: str | None,
    cutoff: Callable[[float, int], float] | None,
) -> Any:
    name = operation.name
    if name.endswith("_factor") or isinstance(backend, invocation.Explained):
        raise TypeError(f"{name}: stored factors and routes are not for Dask arrays. Pass a chunk.")
    if out is not None or stream is not None:
        raise TypeError(f"{name}: out and stream are not for Dask arrays, whose results are lazy.")
    arrays = [x if hasattr(x, "shape") else as_ndarray(x, name) for x in operands]
    # A filter leaves the length of a batch unknown. Each chunk's is checked when it is run.
    shapes = [tuple(1 if np.isnan(size) else size for size in x.shape) for x in arrays]
    plan = abstract_eval(operation, shapes, [x.dtype for x in arrays], cutoff)
    for argument, array, core in zip(operation.inputs, arrays, plan.input_cores, strict=True):
        _require_whole_matrices(name, argument.name, array, core)

    outputs = plan.outputs[: None if return_info else -1]
    # Dask would take a letter that comes twice for a diagonal, so each core axis has its own name.
    inputs = [[f"i{i}{j}" for j in range(len(core))] for i, core in enumerate(plan.input_cores)]
    sizes = [{f"o{i}{j}": n for j, n in enumerate(shape)} for i, (shape, _) in enumerate(outputs)]
    signature = "->".join(
        ",".join(f"({','.join(axes)})" for axes in side) for side in (inputs, sizes)
    )
    like = next(x for x in arrays if isinstance(x, da.Array))
    metas = tuple(meta_from_array(like, dtype=dtype) for _, dtype in outputs)
    results = da.apply_gufunc(
        functools.partial(_run_chunk, operation, flags, check, return_info, backend, plan.cutoff),
        signature,
        *arrays,
        output_sizes={axis: size for output in sizes for axis, size in output.items()},
        meta=metas if len(metas) > 1 else metas[0],
        allow_rechunk=True,
    )
    return operation.result_of(results if len(metas) > 1 else (results,), return_info)
