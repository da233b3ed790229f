"""An action that `claims` declares: the changes that are it, and the words that name it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.text import suggest
from thinkingbox.diff.changes import Ignored
from thinkingbox.diff.schema import Schema
from thinkingbox.grading.words.verbs import Wording, cues_of, wordings_of

Claims = Mapping[str, Sequence[str]]


@dataclass(frozen=True, eq=False)
class Action:
    name: str
    """`table`, `table.column`, or `table.column=value` with `|` between values."""
    wordings: tuple[Wording, ...]

    @classmethod
    def all_of(cls, claims: Claims) -> list["Action"]:
        return [_action(name, tuple(words)) for name, words in claims.items()]

    @cached_property
    def cues(self) -> frozenset[str]:
        return cues_of(self.wordings)

    @cached_property
    def things(self) -> set[str]:
        return {each.thing[-1] for each in self.wordings if each.thing}

    @property
    def table(self) -> str:
        return self.place.rpartition(".")[0] or self.place

    @cached_property
    def place(self) -> str:
        return self.name.partition("=")[0].strip()

    @cached_property
    def values(self) -> set[str]:
        return {spelt(each.strip()) for each in self.name.partition("=")[2].split("|")} if "=" in self.name else set()

    def is_in(self, change: Json) -> bool:
        if self.place == change["table"]:
            return True
        table, _, column = self.place.rpartition(".")
        after = change.get("after") or {}
        if table != change["table"] or column not in after:
            return False
        if self.values:
            return spelt(after[column]) in self.values
        return change["change"] == "update" or after[column] is not None

    def check(self, schema: Schema, ignored: Ignored) -> None:
        """A name that no change could have would make every claim false."""
        table, _, column = (self.place, "", "") if self.place in schema else self.place.rpartition(".")
        if table not in schema or (column and column not in schema[table].columns):
            known = [f"{table}.{each}" for each in schema[table].columns] if table in schema else schema
            raise InputError(
                f"`claims` names {self.place!r}, which is no table or table.column. {suggest(self.place, known)}"
            )
        if self.values and not column:
            raise InputError(f"`claims` names {self.name!r}. A value needs its column, as in 'orders.status=paid'.")
        if table in ignored.tables or (table, column) in ignored.columns:
            raise InputError(f"`claims` names {self.place!r}, which is ignored, so no change to it can be seen.")


@lru_cache(1024)
def _action(name: str, words: tuple[str, ...]) -> Action:
    return Action(name, tuple(each for word in words for each in wordings_of(word)))


def spelt(value: object) -> str:
    """The same for a cell and for how `claims` writes it."""
    text = str(value).casefold()
    return {"true": "1", "false": "0", "none": "null"}.get(text, text)
