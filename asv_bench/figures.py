"""Measure batchla beside its peers, and rewrite the tables and plots of the manual."""

import argparse
import functools
import importlib
import re
from collections.abc import Callable

from report import plot
from report.studies import FOLDER, STUDIES, load, save
from report.summaries import SUMMARIES
from report.tables import TABLES
from report.timing import best_device

PAGES = FOLDER.parent / "performance.md", FOLDER / "gpu.md", FOLDER / "cpu.md"
# Modules of `report` that need PyTorch and a GPU, and whose figures are kept in the pages alone.
SCRIPTS = (
    *("overhead", "gradients", "examples", "fused", "programs", "switch"),
    *("jax_calls", "jax_programs", "jax_switch", "function_gradients"),
)


def rewrite(name: str, table: Callable[..., str]) -> None:
    """Fill the pages between each `<!-- name arguments -->` and the next `<!-- end -->`."""
    marked = re.compile(rf"(<!-- {name}\b([\w ]*)-->\n).*?(?=<!-- end -->)", re.DOTALL)
    for page in PAGES:
        text = marked.sub(lambda m: f"{m[1]}\n{table(*m[2].split())}\n\n", page.read_text())
        page.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=[*STUDIES, *SCRIPTS], help="default: all for the best device"
    )
    parser.add_argument("--saved", action="store_true", help="measure nothing")
    options = parser.parse_args()
    on_host = [name for name, study in STUDIES.items() if study.device == "cpu"]
    on_gpu = [name for name in (*STUDIES, *SCRIPTS) if name not in on_host]
    if not options.saved:
        for name in options.only or (on_gpu if best_device() == "gpu" else on_host):
            if name in SCRIPTS:
                rewrite(name, importlib.import_module(f"report.{name}").measured_table)
            else:
                save(name)
    for name, table in TABLES.items():
        rewrite(name, functools.partial(table, load(name)))
    for name, table in SUMMARIES.items():
        rewrite(name, table)
    plot.draw_times()
    plot.draw_leads()


if __name__ == "__main__":
    main()
