"""Gives the derivative rules to PyTorch's autograd, in both modes and under any transforms."""

import cmath
import functools
from collections.abc import Callable, Sequence
from typing import Any

import array_api_compat.torch as xp
import torch
from torch._C._functorch import is_legacy_batchedtensor, unwrap_if_dead
from torch.autograd import forward_ad

from batchla._derivatives import rules
from batchla._derivatives.algebra import Algebra
from batchla._derivatives.fused import in_kernels
from batchla._derivatives.rules import Site
from batchla._frameworks.torch.library import library

Tensors = Sequence[Any]  # None stands for zero.
_is_transforming = torch._C._are_functorch_transforms_active


def algebra_for(x: Any) -> Algebra:
    return Algebra(xp, x.device, torch.detach)


def _parts(site: Site, saved: Tensors) -> tuple[Tensors, Tensors]:
    """Return the inputs and the outputs. Info comes last, unless the operation cannot fail."""
    first = len(site.operation.inputs)
    return saved[:first], saved[first : first + len(site.operation.outputs)]


def _tangents(site: Site, saved: Tensors, tangents: Tensors) -> list[Any]:
    inputs, outputs = _parts(site, saved)
    found = in_kernels(site, (*inputs, *outputs, *tangents)) if saved[0].is_cuda else None
    found = found or rules.forward(site, algebra_for(saved[0]), inputs, outputs, tangents)
    return [
        (torch.zeros_like(x) if tangent is None else tangent.expand_as(x))
        if x.is_floating_point() or x.is_complex()
        else None
        for x, tangent in zip(outputs, found, strict=True)
    ]


def _is_differentiated() -> bool:
    return bool(torch.is_grad_enabled() or forward_ad._current_level >= 0 or _is_transforming())


def _in_steps(site: Site, saved: Tensors, needed: tuple[bool, ...], grads: Tensors) -> list[Any]:
    (inputs, outputs), last = _parts(site, saved), saved[-1]
    batch = outputs[0].shape[: outputs[0].ndim - len(site.operation.outputs[0].letters)]
    arguments = site, algebra_for(last), inputs, outputs, grads, needed, batch
    if not rules.can_fail(site.operation):
        return rules.reverse(*arguments)
    if _is_differentiated():
        return rules.reverse(*arguments, succeeded=last == 0)
    # On the host it costs no wait to learn whether a trial has met a hard matrix.
    if last.is_cpu and type(last) is torch.Tensor and not library.observer():
        found = rules.reverse(*arguments, is_trial=True)
        if all(x is None or cmath.isfinite(x.sum().item()) for x in found):
            return found
    return rules.reverse(*arguments)


def _of_input(x: Any, grad: Any) -> Any:
    if grad is None:
        return torch.zeros_like(x)
    own = grad if grad.dtype is x.dtype or x.is_complex() else grad.real
    return own if own.shape == x.shape else own.sum_to_size(x.shape)


def _vectorized(function: Callable[[Tensors], list[Any]], tensors: Tensors) -> list[Any]:
    """`jacobian(vectorize=True)` has an older kind of batched tensor, which `vmap` replaces."""
    given, levels = {i: x for i, x in enumerate(tensors) if x is not None}, 0
    while any(map(is_legacy_batchedtensor, given.values())):
        levels += 1
        given = {i: torch._remove_batch_dim(x, levels, 1, 0) for i, x in given.items()}
    if not levels:
        return function(tensors)
    sizes = torch.broadcast_shapes(*(x.shape[:levels] for x in given.values()))
    results: list[Any] = []

    def mapped(each: dict[int, Any]) -> dict[int, Any]:
        results[:] = function([each.get(i) for i in range(len(tensors))])
        return {i: x for i, x in enumerate(results) if x is not None}

    nested = functools.reduce(lambda inner, _: torch.vmap(inner), range(levels), mapped)
    found = nested({i: x.expand(*sizes, *x.shape[levels:]) for i, x in given.items()})
    for level in range(1, levels + 1):
        found = {i: torch._add_batch_dim(x, levels - level, level) for i, x in found.items()}
    return [found.get(i) for i in range(len(results))]


def _unless_zero(tensors: Tensors) -> list[Any]:
    """PyTorch's own formulas sometimes give a zero that has no memory."""
    return [None if x is None or x._is_zerotensor() else x for x in tensors]


class _Differentiable(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, site: Site, compute: Callable[..., Tensors], *operands: Any) -> Any:
        ctx.site, outputs = site, compute(operands)
        ctx.save_for_backward(*operands, *outputs)
        ctx.save_for_forward(*operands, *outputs)
        ctx.set_materialize_grads(False)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        site, saved, needed = ctx.site, ctx.saved_tensors, ctx.needs_input_grad[2:]
        inputs, outputs = _parts(site, saved)
        given, found = _unless_zero(grads[: len(outputs)]), None
        if not any(map(torch.is_tensor, given)):
            return (None,) * (2 + len(needed))
        if saved[0].is_cuda and not _is_differentiated():
            found = in_kernels(site, (*inputs, *outputs, *given), needed)
        if found is None:
            unwrapped = [*map(unwrap_if_dead, saved)]
            found = _vectorized(functools.partial(_in_steps, site, unwrapped, needed), given)
        for i, argument in enumerate(site.operation.inputs):
            found[i] = (
                _of_input(inputs[i], found[i]) if needed[i] and argument.is_promoted else None
            )
        return None, None, *found

    @staticmethod
    def jvp(ctx: Any, _site: None, _compute: None, *tangents: Any) -> tuple[Any, ...]:
        # PyTorch turns forward mode off here, so an outer transform would see no second derivative.
        with forward_ad._set_fwd_grad_enabled(True):
            saved = [torch._unpack_dual(x, 0).primal for x in ctx.saved_tensors]
            found = _vectorized(
                functools.partial(_tangents, ctx.site, saved), _unless_zero(tangents)
            )
        return *found, *[None] * (len(saved) - len(tangents) - len(found))


# Takes a `Site`, a function that gives the operands' outputs and any info, and the operands.
# Unlike `Function.apply`, it records only the innermost transform, as PyTorch's own operators do.
recorded = super(torch.autograd.Function, _Differentiable).apply
