"""Runs an operation on each chunk of Dask arrays, lazily."""

import functools
from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from batchla._frontend import invocation
from batchla._frontend.errors import LinAlgError
from batchla._frontend.numpy import as_ndarray
from batchla._frontend.request import Request
from batchla._frontend.shapes import abstract_eval


def _run_chunk(request: Request, cutoff: float, *chunks: Any) -> Any:
    try:
        result = invocation.run(request._replace(operands=chunks, cutoff=cutoff))
    except LinAlgError as error:
        error.add_note("These counts and indices are within one chunk of a Dask array.")
        raise
    result, *info = result if request.return_info else (result,)
    arrays = (*request.operation.arrays_of(result), *info)
    return arrays if len(arrays) > 1 else arrays[0]


def _require_known_core(label: str, name: str, array: Any, core: str) -> None:
    if core and np.isnan(array.shape[-len(core) :]).any():
        raise ValueError(
            f"{label}: {name} has shape {array.shape}, so the size of its matrices is unknown. "
            f"Pass {name}.compute_chunk_sizes()."
        )


def _require_whole_matrices(label: str, name: str, array: Any, core: str) -> None:
    axes = range(-len(core), 0)
    if isinstance(array, da.Array) and any(array.numblocks[axis] > 1 for axis in axes):
        whole = dict.fromkeys(axes, -1)
        raise ValueError(
            f"{label}: {name} has chunks of shape {array.chunksize}, which split its matrices. "
            f"Pass {name}.rechunk({whole})."
        )


def run(request: Request) -> Any:
    operation, return_info, name = request.operation, request.return_info, request.operation.name
    if name.endswith("_factor") or isinstance(request.backend, invocation.Explained):
        raise TypeError(f"{name}: stored factors and routes are not for Dask arrays. Pass a chunk.")
    if request.out is not None or request.stream is not None:
        raise TypeError(f"{name}: out and stream are not for Dask arrays, whose results are lazy.")
    arrays = [x if hasattr(x, "shape") else as_ndarray(x, name) for x in request.operands]
    for argument, array in zip(operation.inputs, arrays, strict=True):
        _require_known_core(name, argument.name, array, argument.letters)
    # A filter leaves the length of a batch unknown. Each chunk's is checked when it is run.
    shapes = [tuple(1 if np.isnan(size) else size for size in x.shape) for x in arrays]
    plan = abstract_eval(operation, shapes, [x.dtype for x in arrays], request.cutoff)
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
        functools.partial(_run_chunk, request._replace(operands=(), cutoff=None), plan.cutoff),
        signature,
        *arrays,
        output_sizes={axis: size for output in sizes for axis, size in output.items()},
        meta=metas if len(metas) > 1 else metas[0],
        allow_rechunk=True,
    )
    return operation.result_of(results if len(metas) > 1 else (results,), return_info)
