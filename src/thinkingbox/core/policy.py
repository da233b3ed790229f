"""The numbered clauses of a policy."""

import re
from collections import Counter

_CLAUSE = re.compile(
    r"[\s#>*+-]*(?:(?:clause|rule|section|§) ?)?"
    r"(?:[\[(]?(?P<marked>(?:[A-Z]{1,6}[-.]?)?\d{1,3}(?:\.\d{1,3})*)\**[.:)\]]"
    r"|(?P<plain>(?-i:[A-Z]{1,6})[-.]?\d{1,3}(?:\.\d{1,3})*|\d{1,3}(?:\.\d{1,3})+))\**\s+(?P<text>\S.*)",
    re.IGNORECASE,
)


def clauses_in(policy: str) -> dict[str, str]:
    """By number: `3.`, `3)`, `2.1` or `R1` at the start of a line. A second `3` is called `3 (2)`."""
    clauses: dict[str, str] = {}
    seen: Counter[str] = Counter()
    name = None
    for line in policy.splitlines():
        if found := _CLAUSE.fullmatch(line):
            seen[number := found["marked"] or found["plain"]] += 1
            name = number if seen[number] == 1 else f"{number} ({seen[number]})"
            clauses[name] = found["text"].strip()
        elif not line.strip() or line.startswith("#"):
            name = None
        elif name:
            clauses[name] += f" {line.strip()}"
    sections = {name.rpartition(".")[0] for name in clauses}
    return {name: text for name, text in clauses.items() if name not in sections or text.endswith(".")}
