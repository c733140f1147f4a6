"""What the reports on PyTorch's and JAX's switches share."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from .markdown import factor


class Timing(NamedTuple):
    call: str  # Its first word is the operation's name.
    dtype: str
    n: int
    batch: int
    off: float  # In microseconds.
    on: float
    is_taken: bool

    @property
    def lead(self) -> float:
        return self.off / self.on

    @property
    def excess(self) -> float:
        """What the switch adds beyond a tenth."""
        return self.on - 1.1 * self.off


def rows(
    timings: Sequence[Timing], names: Iterable[str], worst: Callable[[Sequence[Timing]], str]
) -> Iterator[list[str]]:
    """For each operation: how many calls were taken, their mean lead, and the `worst` of all."""
    for name in names:
        own = [x for x in timings if x.call.split()[0] == name]
        leads = [x.lead for x in own if x.is_taken]
        mean = statistics.geometric_mean(leads or [1])
        yield [f"`{name}`", f"{len(leads)} of {len(own)}", factor(mean), worst(own)]
