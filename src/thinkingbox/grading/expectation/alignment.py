"""Which row of one run of the reference is which row of another."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from thinkingbox.diff.changes import Change, meaning
from thinkingbox.diff.compare import split
from thinkingbox.diff.matchers import Matcher
from thinkingbox.diff.pieces import pieces_of, text_of
from thinkingbox.grading.expectation.reference import Run

Versions = tuple[Change, ...]
"""One change, as each run made it."""

_Cells = list[tuple[str, ...]]


def aligned(runs: Sequence[Run]) -> list[Versions] | None:
    """None if they did not all change the same rows, and insert as many."""
    freed = {each for run in runs for each in run.freed}
    groups: dict[Any, list[list[Change]]] = defaultdict(lambda: [[] for _ in runs])
    for at, run in enumerate(runs):
        for change in split(run.changes, freed):
            before = change.before and meaning(change.table, change.before, change.before)
            groups[change.table.name, change.kind, before][at].append(change)
    if any(len(set(map(len, group))) > 1 for group in groups.values()):
        return None
    return [
        row for first, *rest in groups.values() for row in zip(first, *(_as(first, each) for each in rest), strict=True)
    ]


def _as(first: list[Change], other: list[Change]) -> list[Change]:
    """In the order of `first`. Rows come in the order they were made, unless the engine keeps them by a random key."""
    if len(first) == 1 or first[0].after is None:
        return other
    mine, theirs = ([_cells(change) for change in changes] for changes in (first, other))
    ranks = [_ranked(one, two) for one, two in ((mine, theirs), (theirs, mine))]
    by_content = [at for _, at in sorted(zip(*ranks, strict=True))]

    def distance(order: Sequence[int]) -> int:
        rows = zip(mine, (theirs[at] for at in order), strict=True)
        return sum(len(set(a) ^ set(b)) for one, two in rows for a, b in zip(one, two, strict=True) if a != b)

    return [other[at] for at in min(list(range(len(other))), by_content, key=distance)]


def _cells(change: Change) -> _Cells:
    """Without punctuation, which random texts share by chance."""
    columns = change.table.columns
    return [
        (repr(cell.written()),)
        if isinstance(cell, Matcher)
        else tuple(piece for piece in pieces_of(text_of(cell, columns[name].kind)[1]) if piece[-1].isalnum())
        for name, cell in (change.after or {}).items()
    ]


def _ranked(rows: list[_Cells], others: list[_Cells]) -> list[int]:
    """Their places, sorted by the pieces that occur as often in the same column of the other run."""
    steady = []
    for at in range(len(rows[0])):
        mine, theirs = (Counter(piece for row in each for piece in row[at]) for each in (rows, others))
        steady.append({piece for piece, times in mine.items() if theirs[piece] == times})
    keys = [[[p for p in cell if p in kept] for cell, kept in zip(row, steady, strict=True)] for row in rows]
    return sorted(range(len(rows)), key=keys.__getitem__)
