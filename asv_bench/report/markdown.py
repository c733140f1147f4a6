"""Numbers and tables as Markdown."""

from collections.abc import Iterable, Sequence

TIMES = "\N{MULTIPLICATION SIGN}"
SMALLER_BATCH = "\N{DAGGER}"


def shown(x: float | str, unit: float = 1) -> str:
    """To three digits, with no exponent."""
    return x if isinstance(x, str) else f"{float(f'{x / unit:.3g}'):,.10g}"


def factor(x: float) -> str:
    return f"{x:,.{(x < 100) + (x < 2)}f}{TIMES}"


def table_row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def table(columns: Sequence[object], rows: Iterable[Sequence[object]] = ()) -> str:
    return "\n".join(table_row(*row) for row in (columns, ["---:"] * len(columns), *rows))
