"""What names say about references, where neither the schema nor an experiment does."""

import re
from functools import lru_cache

_ENDINGS = ("", "id", "uuid", "key", "fk", "no", "number", "ref")
_MEASURE = re.compile(
    r"n|num|qty|quantity|count|amount|total|sum|price|cost|fee|balance|stock|size|weight|length|age|duration|score"
    r"|rating|rank|level|priority|severity|position|order|seq|index|line|step|version|revision|type|kind|state"
    r"|year|month|week|day|hour|floor|percent|discount|rate|limit|is|has|active|enabled|\w+s"
)


def _stems(table: str) -> set[str]:
    plural = re.sub(r"[\W_]", "", table.rpartition(".")[2]).lower()
    return {plural, plural.removesuffix("s"), plural.removesuffix("es"), re.sub("ies$", "y", plural)} - {""}


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name) if word]


@lru_cache(4096)
def is_named_for(name: str, table: str) -> bool:
    """As `order_id`, `parentOrder` and the text "See order no." are for `orders`."""
    words = _words(name)
    tails = {"".join(words[at:]) for at in range(len(words))}
    return any(stem + ending in tails for stem in _stems(table) for ending in _ENDINGS)


def is_a_serial_number(column: str) -> bool:
    return _words(column)[-1:] in (["number"], ["no"], ["nr"], ["code"], ["ref"], ["reference"], ["serial"])


def is_a_measure(column: str) -> bool:
    """Whether its name says that its numbers count or grade something."""
    return not is_an_id(column) and any(map(_MEASURE.fullmatch, _words(column)))


def is_an_id(column: str) -> bool:
    return _words(column)[-1:] in (["id"], ["pk"], ["ref"], ["key"])
