"""The object that `fuse` returns."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from batchla._frontend.entry import TRACERS
from batchla._frontend.errors import LinAlgError
from batchla._frontend.flags import is_set
from batchla._frontend.libraries import library_of
from batchla._fuse import failures
from batchla._fuse.call import FusedCall
from batchla._fuse.compiled import Compiled
from batchla._fuse.plain import batch_of
from batchla._fuse.trace import refusal
from batchla._fuse.traced import Traced
from batchla._fuse.trees import filled

_KEYWORDS = {"check", "return_info", "out", "stream"}
_POSITIONAL = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD


class Fused:
    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._name = getattr(function, "__name__", "A fused function")
        parameters = inspect.signature(function).parameters
        if taken := _KEYWORDS & parameters.keys():
            raise TypeError(
                f"fuse: {self._name} has a parameter named {min(taken)}, which is a keyword of "
                "every fused function. Give it another name."
            )
        names = [name for name, x in parameters.items() if x.kind in _POSITIONAL]
        self._labels = tuple(f"{self._name}: {name}" for name in names)
        self._compiled: dict[Any, Compiled] = {}

    def __repr__(self) -> str:
        return f"fuse({self.__wrapped__!r})"

    def __reduce__(self) -> Any:
        """As a function is, it is pickled by name if its module has it under that name."""
        name = getattr(self, "__qualname__", "")
        is_global = getattr(inspect.getmodule(self.__wrapped__), name, None) is self
        return name if is_global else (Fused, (self.__wrapped__,))

    def __call__(
        self,
        *args: Any,
        check: bool = True,
        return_info: bool = False,
        out: Any = None,
        stream: Any = None,
        **kwargs: Any,
    ) -> Any:
        for tracer in TRACERS:
            if (framework := tracer()) is not None:
                return framework.untraced(self._run)(args, kwargs, check, return_info, out, stream)
        return self._run(args, kwargs, check, return_info, out, stream)

    def _run(self, args: Any, kwargs: Any, check: Any, informs: Any, out: Any, stream: Any) -> Any:
        if type(check) is not bool or type(informs) is not bool:
            check = is_set(self._name, "check", check)
            informs = is_set(self._name, "return_info", informs)
        call = FusedCall(self._name, self._labels, args, kwargs, stream)
        if isinstance(call.leader, Traced):
            if out is not None or stream is not None:
                raise refusal(f"pass out or stream to {self._name}", "Pass them to the outer one.")
            return self._run_within(call.leader, args, kwargs, check, informs)
        compiled = self._compiled_for(call, args, kwargs)
        checking = check and compiled.can_raise and not informs
        call.prepare(compiled.plan, out, checking)
        if call.stager:
            outputs = call.stager.run(compiled, call, checking, informs)
        elif obstacle := call.obstacle or compiled.obstacle:
            outputs = self._run_plainly(compiled, call, obstacle, checking, informs)
        else:
            outputs = call.launch(checking, informs)
            if call.failed:
                verdicts, info = call.settle_verdicts(failures.info_from)
                raise failures.failure(self._name, compiled.fallible, verdicts, info)
        info = outputs.pop() if informs else None
        result = filled(compiled.template, compiled.with_numbers(outputs, call))
        return (result, info) if informs else result

    def _compiled_for(self, call: FusedCall, args: Any, kwargs: Any) -> Compiled:
        compiled = self._compiled.get(call.key)
        if compiled is None or not compiled.guards.hold():
            compiled = self._compiled[call.key] = Compiled(self.__wrapped__, call, args, kwargs)
        return compiled

    def _run_within(self, like: Traced, args: Any, kwargs: Any, check: bool, informs: bool) -> Any:
        """Its steps become those of the fused function that calls it."""
        fallible, start = like.trace.fallible, len(like.trace.fallible)
        result = self.__wrapped__(*args, **kwargs)
        for step in fallible[start:]:
            step.is_checked &= check and not informs
        if not informs:
            return result
        info = failures.first_failure(like.trace, fallible[start:])
        del fallible[start:]
        return result, Traced(like.trace, info)

    def _run_plainly(
        self, compiled: Compiled, call: FusedCall, obstacle: str, checking: bool, informs: bool
    ) -> list[Any]:
        run = compiled.plain_run((*compiled.outputs, *[compiled.info] * informs), checking)
        has_arithmetic = compiled.dialect.has_arithmetic
        if not has_arithmetic and (run.needs_arithmetic or informs or call.is_placed):
            raise TypeError(
                f"{self._name} cannot be one kernel. {obstacle} Its steps cannot run one by one "
                f"either, as a {type(call.leader).__name__} has no arithmetic. Pass arrays of "
                "PyTorch, CuPy or JAX."
            )
        arguments = call.leaves, call.numbers, not call.is_observed
        with call.on_stream():
            # After a step has raised, a second run finds every item's verdict.
            with contextlib.suppress(*[LinAlgError] * (checking and has_arithmetic)):
                outputs = run(*arguments)
                if informs:
                    outputs[-1] = _for_each_item(compiled, call.leaves, outputs[-1])
                for i, to in enumerate(call.given):
                    to[...], outputs[i] = outputs[i], to
                return outputs
            (found,) = compiled.plain_run((compiled.verdict,))(*arguments)
            found = _for_each_item(compiled, call.leaves, found)
            verdicts = library_of(found).to_host(found, self._name)
            info = compiled.dialect.put(failures.info_from(verdicts))
        raise failures.failure(self._name, compiled.fallible, verdicts, info)

    def why_plain(self, args: Any, kwargs: dict[str, Any]) -> str | None:
        """Return why a call's steps would run one by one, or None if they would not."""
        own = {key: x for key, x in kwargs.items() if key not in _KEYWORDS}
        call = FusedCall(self._name, self._labels, args, own, kwargs.get("stream"))
        if call.stager:
            raise TypeError("explain needs arrays on one device, outside any transformation.")
        compiled = self._compiled_for(call, args, own)
        call.prepare(compiled.plan, kwargs.get("out"), False)
        return call.obstacle or compiled.obstacle


def _for_each_item(compiled: Compiled, leaves: Sequence[Any], info: Any) -> Any:
    """A step may depend on only some of the arguments, but info has the whole batch's shape."""
    dialect = compiled.dialect
    batches = map(batch_of, map(dialect.adopt, leaves), compiled.program.arrays)
    batch = np.broadcast_shapes(*batches)
    spread = dialect.xp.broadcast_to(info, batch)
    return dialect.xp.astype(spread, dialect.dtype("int32"), copy=True)
