"""Finds an operation's rule, and uses it in forward or reverse mode."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from batchla._core.table import FACTORED
from batchla._derivatives import banded, eig, functions, lu, qr, rank, spectral, triangular
from batchla._derivatives.algebra import Algebra
from batchla._derivatives.linear import Tangent, evaluate, transpose
from batchla._derivatives.point import Point
from batchla._derivatives.product import product
from batchla._frontend.signature import Operation

# A rule takes a `Point` and the tangent of each promoted input. It returns those of the outputs,
# and may leave out the last ones if they have none or are not wanted.
Rule = Callable[..., list[Tangent]]

# By routine, for calls that start from a matrix and for those that start from its factors.
_OF_MATRICES: dict[str, Rule] = {
    "lu_factor": lu.factor,
    "lu_solve": lu.solve,
    "lu_invert": lu.invert,
    "det": lu.det,
    "slogdet": lu.slogdet,
    "cholesky_factor": triangular.cholesky_factor,
    "cholesky_solve": triangular.positive_solve,
    "qr_factor": qr.factor,
    "form_q": qr.form_q,
    "form_r": qr.form_r,
    "eigh": spectral.eigh,
    "svd": spectral.svd,
    "pinv": rank.pinv,
    "lstsq": rank.lstsq,
    "cond": rank.cond,
    "frobenius_cond": rank.frobenius_cond,
    "nuclear_cond": rank.nuclear_cond,
    "sum_cond": rank.sum_cond,
    "product": product,
    "generalized_eigh": spectral.generalized_eigh,
    "hermitian_function": functions.hermitian_function,
    "function_derivative": functions.hermitian_function,
    "skew_solve": functions.skew_solve,
    "expm": functions.expm,
    "expm_derivative": functions.expm_derivative,
    "polar": functions.polar,
    "nearest_rotation": functions.nearest_rotation,
    "eig": eig.eig,
    "schur": eig.schur,
    "complex_schur": eig.schur,
    "tridiagonal_solve": banded.tridiagonal,
    "banded_solve": banded.banded,
    "conditioned_solve": lu.solve,
    "conditioned_invert": lu.invert,
    "symmetric_solve": lu.symmetric_solve,
}
_OF_FACTORS: dict[str, Rule] = {
    "lu_solve": lu.stored_solve,
    "lu_invert": lu.stored_invert,
    "det": lu.stored_det,
    "slogdet": lu.stored_slogdet,
    "unpack_lu": lu.unpack,
    "cholesky_solve": triangular.stored_solve,
    "cholesky_invert": triangular.stored_invert,
    "logdet": triangular.logdet,
    "triangular_solve": triangular.triangular_solve,
    "form_q": qr.stored_q,
    "form_r": qr.stored_r,
    "apply_q": qr.apply_q,
    "qr_solve": qr.stored_solve,
}


@functools.cache
def rule_of(operation: Operation) -> Rule | None:
    """Return None for an operation whose results count as constants."""
    if operation.routine in ("matrix_rank", "rcond"):
        return None
    if operation.routine == "product" and operation.inputs[1].letters == "n":
        return functools.partial(product, b_is_vector=True)
    return (_OF_FACTORS if operation.flags & FACTORED else _OF_MATRICES)[operation.routine]


def can_fail(operation: Operation) -> bool:
    return operation.routine != "product"


class Site(NamedTuple):
    """All of a call but its arrays. In those, a right-hand side is always a matrix."""

    operation: Operation
    flags: int
    cutoff: float
    dtype: Any  # To which the operands are promoted, as their library names it.
    parameter: float = 0.0


def _point(site: Site, algebra: Algebra, inputs: Sequence[Any], *rest: Any) -> Point:
    named = {
        argument.operand: algebra.cast(x, site.dtype) if argument.is_promoted else x
        for argument, x in zip(site.operation.inputs, inputs, strict=True)
    }
    flags = site.operation.flags | site.flags
    return Point(algebra, flags, site.cutoff, site.parameter, named, *rest)


def _linearized(
    site: Site, p: Point, varied: Sequence[bool]
) -> tuple[list[Tangent], list[Tangent]]:
    """Return a tangent for each input, and one for each output.

    A rule with a b takes care of its matrix's gradient itself, with `Point`'s methods.
    """
    rule, variables, given = rule_of(site.operation), [], []
    for argument, is_varied in zip(site.operation.inputs, varied, strict=True):
        variables.append(t := Tangent(p.algebra, is_variable=is_varied and argument.is_promoted))
        is_b = argument.operand == "b"
        if argument.is_promoted:
            is_guarded = is_b or "b" not in p.inputs
            given.append(p.guarded(t, len(argument.letters), is_b) if is_guarded else t)
    is_empty = "b" not in p.inputs and 0 in p.a.shape[-2:]
    results = rule(p, *given) if rule and any(given) and not is_empty else []
    return variables, (results + [p.zero] * len(p.outputs))[: len(p.outputs)]


def forward(
    site: Site,
    algebra: Algebra,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    tangents: Sequence[Any],
) -> list[Any]:
    """Return the outputs' tangents, which broadcast to their shapes. None stands for zero."""
    p = _point(site, algebra, inputs, outputs, [True] * len(outputs))
    variables, results = _linearized(site, p, [x is not None for x in tangents])
    pairs = zip(variables, tangents, strict=True)
    return evaluate(results, {t: algebra.cast(x, site.dtype) for t, x in pairs if t})


def _are_used(site: Site, algebra: Algebra, gradients: Sequence[Any]) -> Any:
    found = []
    for argument, x in zip(site.operation.outputs, gradients, strict=True):
        axes = tuple(range(-len(argument.letters), 0))
        if x is not None:
            found.append(algebra.is_nonzero(x, axes))
    return functools.reduce(operator.or_, found)


def _shared_axes(site: Site, inputs: Sequence[Any], batch: Sequence[int], of_b: bool) -> Any:
    axes = [axis for axis in range(-len(batch), 0) if batch[axis] != 1]
    for argument, x in zip(site.operation.inputs, inputs, strict=True):
        if (argument.operand == "b") == of_b:
            own = x.shape[: x.ndim - len(argument.letters)]
            axes = [axis for axis in axes if -axis > len(own) or own[axis] == 1]
    return tuple(axes)


def reverse(
    site: Site,
    algebra: Algebra,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    gradients: Sequence[Any],
    needed: Sequence[bool],
    batch: Sequence[int] = (),
    succeeded: Any = None,
    is_trial: bool = False,
) -> list[Any]:
    """From the outputs' gradients, return those of the `needed` inputs. None stands for zero.

    They have the promoted dtype, and may still need a sum over dimensions that were broadcast.
    Given the `batch`'s shape, it takes those sums that save memory. `succeeded` is true where info
    is 0. It is needed if the result will be differentiated, as a gradient of zero has a derivative.
    A trial leaves out the care for failed and singular matrices, and is right if it is all finite.
    """
    keep = None
    if can_fail(site.operation) and not is_trial:
        keep = _are_used(site, algebra, gradients)
        keep = keep if succeeded is None else keep | succeeded
    shared = [_shared_axes(site, inputs, batch, of_b) if batch else () for of_b in (False, True)]
    p = _point(
        site, algebra, inputs, outputs, [x is not None for x in gradients], keep, is_trial, *shared
    )
    variables, results = _linearized(site, p, needed)
    pairs = zip(results, gradients, strict=True)
    return transpose([(t, x) for t, x in pairs if x is not None], variables)
