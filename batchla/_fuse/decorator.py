"""The public `fuse`. All else in this package is imported at its first use."""

from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeVar, overload

from batchla._frontend.libraries import BY_PROTOCOL

BY_PROTOCOL["_is_traced_by_batchla"] = "batchla._fuse.operations"


Result = TypeVar("Result", covariant=True)


class FusedFunction(Protocol[Result]):
    @overload
    def __call__(
        self, *args: Any, return_info: Literal[False] = False, **kwargs: Any
    ) -> Result: ...
    @overload
    def __call__(
        self, *args: Any, return_info: Literal[True], **kwargs: Any
    ) -> tuple[Result, Any]: ...
    @overload
    def __call__(self, *args: Any, return_info: bool, **kwargs: Any) -> Any: ...


def fuse(function: Callable[..., Result]) -> FusedFunction[Result]:
    """Make a function of small matrices run as one GPU kernel. It returns what it did before.

    Each array argument is a stack of matrices, and their batch dimensions broadcast. Floats may
    change from call to call. Integers, booleans and strings select a kernel. The function is traced
    once for each set of dtypes and core shapes, and all else that it reads is a constant.

    Where it cannot be one kernel, as on the host, its steps run one by one, and `explain` says why.
    Whatever would mix items of the batch or branch on values raises TypeError.

    Parameters
    ----------
    function : callable
        It may use batchla's operations, ``@``, arithmetic, comparisons, constant indices, and the
        functions of its arguments' ``__array_namespace__()``.

    Returns
    -------
    callable
        It also takes `check`, `return_info`, `out` and `stream`. An item's ``info`` is that of the
        first of its steps to fail.

    Examples
    --------
    >>> @batchla.fuse
    ... def ridge(a, b, damping):
    ...     return batchla.solve(a.mT @ a + damping * numpy.eye(2), a.mT @ b)
    >>> ridge(numpy.ones((1, 3, 2)), numpy.ones((3, 1)), 2.0)
    array([[[0.375],
            [0.375]]])
    """
    from batchla._fuse.function import Fused

    return Fused(function)
