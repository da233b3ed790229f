"""The manual's pages, and the code blocks in them."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GENERATED = [ROOT / f"docs/reference/{name}.md" for name in ("commands", "python", "record")]
BLOCK = re.compile(r"^( *)(```+|~~~+)(\w*)([^\n]*)\n(.*?)^ *\2", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    marks: dict[str, str]
    """The words after the language, such as `title="agent.py"` or `fragment`."""
    body: str


def blocks_in(text):
    return [
        Block(language, dict(word.partition("=")[::2] for word in shlex.split(marks)), body)
        for _, _, language, marks, body in BLOCK.findall(text)
    ]


def name_of(page):
    return str(page.relative_to(ROOT))
