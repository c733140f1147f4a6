"""A table for each study's saved results."""

from collections.abc import Callable
from itertools import starmap

from benchmarks.cases import REALS, batch_for
from benchmarks.libraries import OPERATIONS

from .markdown import SMALLER_BATCH, TIMES, factor, shown, table
from .studies import COMPLEX, RELATED, SIZES, SMALL_BATCHES, Results
from .timing import Case, Times, best_peer

NAMES = {
    "lu": "lu_factor",
    "cho_solve": "cholesky_solve",
    "trisolve": "solve_triangular",
    "pos_solve": 'solve(assume_a="pos")',
    "thin_svd": "svd(full_matrices=False)",
    "invsqrtmh": "powmh(a, -0.5)",
    "eigh_gen": "eigh(a, b=b)",
    "tridiagonal": "solve_tridiagonal",
    "banded": "solve_banded((2, 2))",
    "rcond_solve": "solve(rcond=...)",
    "sym_solve": 'solve(assume_a="sym")',
}
MICROSECOND = 1000


def name_of(operation: str) -> str:
    return f"`{NAMES.get(operation, operation)}`"


def _where(results: Results, **fields: object) -> Results:
    return {case: x for case, x in results.items() if fields.items() <= case._asdict().items()}


def _ours(results: Results) -> dict[Case, float]:
    return {case: float(times["batchla"]) for case, times in results.items()}


def lead(times: Times) -> float:
    return (best_peer(times) or [float("inf")])[0] / float(times["batchla"])


def lead_of(case: Case, times: Times) -> str:
    """A mark says that the best peer ran a smaller batch."""
    peer, device = (best_peer(times) or (0, ""))[1], "cpu" if "numpy" in times else "gpu"
    is_smaller = batch_for(peer, device, case.operation, case.n, case.batch) < case.batch
    return factor(lead(times)) + SMALLER_BATCH * is_smaller


def _beside_peer(case: Case, times: Times, unit: float = 1) -> str:
    ours, peer = times["batchla"], best_peer(times)
    if peer is None or isinstance(ours, str):
        return shown(ours, unit)
    initial = peer[1][0].upper()
    return f"{shown(ours, unit)} / {shown(peer[0], unit)} {initial} ({lead_of(case, times)})"


def by_size(results: Results, *operations: str) -> str:
    def row(dtype: str, n: int) -> list[object]:
        chosen = _where(results, dtype=dtype, n=n).items()
        cells = {case.operation: _beside_peer(case, times) for case, times in chosen}
        return [n, *(cells[each] for each in operations)]

    sizes = sorted({case.n for case in results})
    return "\n\n".join(
        table([f"n, {dtype}", *map(name_of, operations)], (row(dtype, n) for n in sizes))
        for dtype in REALS
    )


def products(results: Results) -> str:
    sizes = sorted({case.n for case in results})
    rows = ([n, *starmap(_beside_peer, _where(results, n=n).items())] for n in sizes)
    return table(["n", *REALS], rows)


def steps(results: Results) -> str:
    def largest(operation: str, dtype: str) -> str:
        chosen = _ours(_where(results, operation=operation, dtype=dtype))
        times = {case.n: x for case, x in chosen.items()}
        step, n = max((times[n] / times[n - 1], n) for n in times if n - 1 in times)
        return f"{factor(step)} at {n}"

    return table(["", *REALS], ([name_of(x), *(largest(x, y) for y in REALS)] for x in OPERATIONS))


def _other_input(times: dict[Case, float]) -> str:
    changes: dict[str, Callable[[Case], Case]] = {
        "transposed": lambda case: case._replace(variant="transposed"),
        "`check=True`": lambda case: case._replace(variant="checked"),
        "complex": lambda case: case._replace(dtype=COMPLEX[case.dtype]),
    }
    plain = [case for case in times if case.dtype in REALS and not case.variant]

    def span(operation: str, change: Callable[[Case], Case]) -> str:
        ratios = [times[change(x)] / times[x] for x in plain if x.operation == operation]
        return f"{min(ratios):.2f} to {max(ratios):.2f}"

    rows = ([name_of(x), *(span(x, change) for change in changes.values())] for x in OPERATIONS)
    return table(["", *changes], rows)


def _related(results: Results) -> str:
    def row(operation: str, variant: str, dtype: str) -> list[str]:
        times = _ours(_where(results, operation=operation, variant=variant, dtype=dtype))
        return [", ".join(filter(None, [name_of(operation), variant])), *map(shown, times.values())]

    return "\n\n".join(
        table([dtype, *SIZES], (row(*each, dtype) for each in RELATED)) for dtype in REALS
    )


def variants(results: Results, part: str) -> str:
    return _related(results) if part == "related" else _other_input(_ours(results))


def tall(results: Results) -> str:
    """With peers, the matrices are few, and the times are in microseconds for the call."""

    def cell(case: Case) -> str:
        times = results[case]
        return _beside_peer(case, times, MICROSECOND / case.batch if len(times) > 1 else 1)

    def row(case: Case) -> list[str]:
        shape = f"{case.batch:,} of {case.rows:,} {TIMES} {case.n}"
        return [name_of(case.operation), shape, *(cell(case._replace(dtype=x)) for x in REALS)]

    return table(["", "matrices", *REALS], map(row, _where(results, dtype=REALS[0])))


def batches(results: Results) -> str:
    def least(operation: str, batch: int) -> str:
        chosen = _where(results, operation=operation, batch=batch)
        case = min(chosen, key=lambda case: lead(chosen[case]))
        return f"{lead_of(case, chosen[case])} at {case.n}, {case.dtype}"

    rows = ([name_of(x), *(least(x, batch) for batch in SMALL_BATCHES)] for x in OPERATIONS)
    return table(["", *(f"batch of {batch:,}" for batch in SMALL_BATCHES)], rows)


def large(results: Results) -> str:
    def row(operation: str) -> list[str]:
        chosen = _where(results, operation=operation).items()
        return [name_of(operation), *(_beside_peer(*each, MICROSECOND) for each in chosen)]

    columns = (f"{x.batch} of {x.n}, {x.dtype}" for x in _where(results, operation=OPERATIONS[0]))
    return table(["", *columns], map(row, OPERATIONS))


def routes(results: Results, operation: str) -> str:
    chosen = _where(results, operation=operation)
    cells = {
        (case.n, case.batch): " / ".join(
            shown(x, MICROSECOND / case.batch) for x in times.values() if x
        )
        for case, times in chosen.items()
    }
    sizes, counts = (sorted(set(each)) for each in zip(*cells, strict=True))
    rows = ([n, *(cells[n, count] for count in counts)] for n in sizes)
    return table([f"n, {name_of(operation)}", *counts], rows)


TABLES: dict[str, Callable[..., str]] = {
    "gpu": by_size,
    "steps": steps,
    "variants": variants,
    "many_tall": tall,
    "few_tall": tall,
    "batches": batches,
    "large": large,
    "routes": routes,
    "cpu": by_size,
    "functions": by_size,
    "host_functions": by_size,
    **dict.fromkeys(["general", "bands", "estimates", "host_general", "host_bands"], by_size),
    "products": products,
    "host_products": products,
}
