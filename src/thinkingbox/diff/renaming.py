"""The exact question: does some renaming of new keys, and some pairing of rows, make two sets of changes the same?"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from thinkingbox.core.errors import Fault
from thinkingbox.diff.items import Item, Quoters
from thinkingbox.diff.patterns import Token

_MOST_STEPS = 500_000


def are_equivalent(wanted: Sequence[Item], found: Sequence[Item], colour: Mapping[Token, int]) -> bool:
    if Counter(item.signature(colour) for item in wanted) != Counter(item.signature(colour) for item in found):
        return False
    return _Search(wanted, found, colour).run()


class _Search:
    def __init__(self, wanted: Sequence[Item], found: Sequence[Item], colour: Mapping[Token, int]) -> None:
        self._wanted, self._found, self._colour = wanted, found, colour
        self._users: dict[Token, list[Item]] = defaultdict(list)
        for item in [*wanted, *found]:
            for token in set(item.tokens):
                self._users[token].append(item)
        self._quoters = Quoters(found)
        self._quoting: dict[Token, list[Item]] = defaultdict(list)
        for item in wanted:
            for token in set(item.quoted):
                self._quoting[token].append(item)
        self._renaming: dict[Token, Token] = {}
        self._names: dict[Token, Token] = {}
        """Each renamed token, of either side, to its expected self."""
        self._steps = 0

    def run(self) -> bool:
        if not self._pair(self._wanted, self._found, self._colour, None):
            return False
        # A key that nothing refers to can be renamed at will, so only the others are searched.
        linked = {token.origin for token, users in self._users.items() if len(users) > 1}
        linked |= {
            t.origin for item in [*self._wanted, *self._found] if len(item.tokens) > len(item.own) for t in item.tokens
        }
        linked |= {token.origin for item in self._wanted for token in item.quoted}
        order = self._neighbours_together(linked)
        choices = defaultdict(list)
        for token in self._users:
            if token.side:
                choices[self._colour[token]].append(token)
        trail: list[Iterator[Token]] = []
        while True:
            if len(trail) < len(order):
                trail.append(iter(choices[self._colour[order[len(trail)]]]))
            elif self._pair(self._wanted, self._found, self._names, self._renaming):
                return True
            while trail and not self._advance(order[len(trail) - 1], trail[-1]):
                trail.pop()
            if not trail:
                return False

    def _neighbours_together(self, linked: set[Any]) -> list[Token]:
        order: dict[Token, None] = {}
        pending = [token for token in self._users if not token.side and token.origin in linked]
        while pending:
            if (token := pending.pop()) not in order:
                order[token] = None
                pending += [other for item in self._users[token] for other in item.tokens if other.origin in linked]
        return list(order)

    def _advance(self, token: Token, choices: Iterator[Token]) -> bool:
        """Give the token its next name under which the rows that hold it can still be paired."""
        if token in self._renaming:
            del self._names[self._renaming.pop(token)], self._names[token]
        for choice in choices:
            if choice in self._names:
                continue
            self._renaming[token], self._names[token], self._names[choice] = choice, token, token
            mine, theirs = (self._firm_users(each) for each in (token, choice))
            if self._pair(mine, theirs, self._names, None) and all(map(self._has_a_like, self._quoting[token])):
                return True
            del self._renaming[token], self._names[token], self._names[choice]
        return False

    def _has_a_like(self, item: Item) -> bool:
        if (like := self._quoters.like(item, self._renaming)) is None:
            return True
        self._spend(len(like))
        mark = item.signature(self._colour)
        return any(each.signature(self._colour) == mark and self._fits(item, each, self._renaming) for each in like)

    def _firm_users(self, token: Token) -> list[Item]:
        users = self._users[token]
        return [item for item in users if any(c == token for name, c in item.cells.items() if name not in item.loose)]

    def _pair(
        self,
        wanted: Sequence[Item],
        found: Sequence[Item],
        names: Mapping[Token, Any],
        renaming: Mapping[Token, Token] | None,
    ) -> bool:
        self._spend(len(wanted))
        groups: dict[Any, tuple[list[Item], list[Item]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate((wanted, found)):
            for item in items:
                groups[item.signature(names)][side].append(item)
        return all(len(mine) == len(theirs) and self._marry(mine, theirs, renaming) for mine, theirs in groups.values())

    def _marry(self, wanted: list[Item], found: list[Item], renaming: Mapping[Token, Token] | None) -> bool:
        """Whether each expected row can have an actual row of its own that its matchers accept."""
        if not wanted[0].tested:
            return True
        partner: dict[Item, Item] = {}
        held: dict[Item, Item] = {}
        everyone = set(found)
        for start in wanted:
            reached_from: dict[Item, Item] = {}
            queue, free = [start], None
            while queue and free is None:
                mine = queue.pop()
                quoting = self._quoters.like(mine, renaming) if renaming and mine.quoted else None
                among = found if quoting is None else [each for each in quoting if each in everyone]
                for theirs in chain(
                    (each for each in among if each not in partner), filter(partner.__contains__, among)
                ):
                    self._spend(1)
                    if theirs not in reached_from and self._fits(mine, theirs, renaming):
                        reached_from[theirs] = mine
                        if theirs not in partner:
                            free = theirs
                            break
                        queue.append(partner[theirs])
            if free is None:
                return False
            while free is not None:
                mine = partner[free] = reached_from[free]
                held[mine], free = free, held.get(mine)
        return True

    def _fits(self, mine: Item, theirs: Item, renaming: Mapping[Token, Token] | None) -> bool:
        for name in mine.cells.keys() & mine.tested:
            is_unnamed = isinstance(cell := mine.cells[name], Token) and cell not in (renaming or ())
            if not mine.agrees(theirs, name, None if is_unnamed else renaming):
                return False
        return True

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS + 20 * len(self._wanted):
            problem = (
                "Too many new rows look alike to tell if the state is right. Use fewer matchers, or `ignore` some."
            )
            raise Fault("test", problem, retryable=False)
