"""Takes a user's call to the primitive, when its arrays are traced or sharded."""

from typing import Any

import jax
import jax.numpy as jnp

from batchla._derivatives.rules import Site
from batchla._frameworks.columns import with_columns, without_columns
from batchla._frameworks.jax.batches import Result, aligned
from batchla._frameworks.jax.handler import options_for
from batchla._frameworks.jax.library import as_jax, has_memory, is_tracing, library
from batchla._frameworks.jax.operation import Task, primitive
from batchla._frontend import invocation
from batchla._frontend.errors import LinAlgError, failure, raises
from batchla._frontend.flags import is_set
from batchla._frontend.request import Request
from batchla._frontend.shapes import abstract_eval


def _run_eagerly(request: Request, what: str) -> Any:
    if not all(map(has_memory, request.operands)):
        raise TypeError(f"{what} needs arrays on one device, outside any transformation.")
    with jax.core.eval_context():
        return invocation.run(request)


def _apply(request: Request, arrays: list[Any], informs: bool) -> list[Any]:
    operation = request.operation
    shapes, dtypes = [x.shape for x in arrays], [x.dtype for x in arrays]
    dtype = jax.dtypes.canonicalize_dtype(abstract_eval(operation, shapes, dtypes, None).dtype)
    pairs = zip(arrays, operation.inputs, strict=True)
    arrays = [x.astype(dtype) if argument.is_promoted else x for x, argument in pairs]
    arrays, has_vector = with_columns(arrays, [x.letters for x in operation.inputs])
    shapes, dtypes = [x.shape for x in arrays], [x.dtype for x in arrays]
    plan, count = abstract_eval(operation, shapes, dtypes, request.cutoff), len(operation.outputs)
    results = tuple(Result(core, jnp.dtype(name)) for core, name in plan.outputs[:count])
    site = Site(operation, request.flags, plan.cutoff, dtype, request.parameter)
    task = Task(site, request.backend, results)
    found = primitive.bind(*aligned(arrays, task.ranks), task=task.with_info() if informs else task)
    if has_vector:
        found[:count] = without_columns(found[:count], [x.letters for x in operation.outputs])
    return [*found]


def run(request: Request) -> Any:
    operation, name = request.operation, request.operation.name
    if isinstance(request.backend, invocation.Explained):
        return _run_eagerly(request, "explain")
    if request.out is not None or request.stream is not None:
        return _run_eagerly(request, f"{name}: {'stream' if request.out is None else 'out'}")
    options_for(False, 0, request.backend, [])  # It refuses an unknown back end.
    arrays = [*map(as_jax, request.operands, (x.label for x in operation.inputs))]
    informs = is_set(name, "return_info", request.return_info)
    checks = is_set(name, "check", request.check) and operation.raises and not informs
    checks = checks and not is_tracing()
    found = _apply(request, arrays, informs or checks)
    if checks and raises(operation, found[-1]).any():
        codes = library.to_host(found[-1], name)
        raise failure(LinAlgError, operation, [x.shape for x in arrays], codes, found[-1])
    return operation.result_of(found, informs)
