"""The manual's pages, and the code and commands in them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted(ROOT.glob("*_jax/weights/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    """The words of each command that uses the product. Those that install, test or benchmark it are left out."""
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").replace("&&", "\n").splitlines():
        words = shlex.split(line, comments=True)
        if words and (words[0] in ("arm-jax", "pcm-jax") or {"train.py", "eval.py", "-c"} & set(words[1:2])):
            yield words
