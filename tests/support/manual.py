"""The manual's pages, and the blocks of code in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {
    path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def snippets(page, language):
    """Sessions, which start with a prompt, are left out."""
    return re.findall(rf"```{language}\n(?!>>>)(.*?)```", PAGES[page], re.DOTALL)
