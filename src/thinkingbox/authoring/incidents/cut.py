"""The rows that a conversation touched, with the rows that they refer to and some of those that refer to them.

The right answer may need a row that the traced agent never looked at, such as the customer's other orders.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from thinkingbox.authoring.incidents.mentions import Mention, singular, texts_in, words_of
from thinkingbox.authoring.incidents.personal import column_kinds, is_about_people
from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json, well_formed
from thinkingbox.diff.schema import Column, Place, Table
from thinkingbox.resources.sql.reader import Reader

MOST_ROWS = 10_000
MOST_CHILDREN = 50
"""Of one row through one foreign key, and of a table that is taken whole."""
_FEW_ROWS = 1000
"""Beyond so many, only parents are added."""
_BATCH = 500

_IDENTIFYING = re.compile(r"(^|_)(e?mail|email_address|code|number|no|sku|slug|ref(erence)?|uuid|(user)?name|title)$")
_CODE = re.compile(r"[\w.+'-]{1,64}@[\w.-]{1,200}\w|\w[\w-]{1,60}\w")


@dataclass(eq=False)
class Row:
    table: Table
    cells: Json
    seen: list[Mention] = field(default_factory=list)
    """The records that are this row."""
    parents: list["Row"] = field(default_factory=list)

    @property
    def key(self) -> Json:
        return {name: self.cells[name] for name in self.table.key or self.cells}


class Cut:
    def __init__(self, reader: Reader, links: dict[Place, Place]) -> None:
        """`links` are foreign keys that the schema does not declare."""
        self._reader, self.schema = reader, reader.schema
        self._rows: dict[tuple[str, str], Row] = {}
        self._names = {name: singular(name.rpartition(".")[2]) for name in self.schema}
        self._columns = {name: {_flat(c): c for c in table.columns} for name, table in self.schema.items()}
        self._links = {name: self._guessed_links(table) | dict(table.links) for name, table in self.schema.items()}
        for (name, column), parent in links.items():
            self._links[name][column] = parent
        self._holders: dict[str, set[Place]] = defaultdict(set)
        """For a field's name, the keys that it may hold."""
        for name, table in self.schema.items():
            for column, parent in self._links[name].items():
                self._holders[_flat(column)].add(parent)
            if len(table.key) == 1:
                for noun in self._nouns(name):
                    for ending in ("", "id", "number", "no", table.key[0]):
                        self._holders[_flat(noun + ending)].add((name, table.key[0]))
        self._holders.pop("id", None)
        self.gone: list[tuple[Table, Mention]] = []
        """Records of rows that the database no longer has."""
        self.shortened: set[str] = set()
        self.dangling: set[Place] = set()

    @property
    def rows(self) -> list[Row]:
        return list(self._rows.values())

    def take(self, mentions: Sequence[Mention], said: Sequence[str], everything: Sequence[str]) -> int:
        """Returns how many rows the conversation itself named."""
        named = [*self._by_fields(mentions), *self._by_words(said, everything)]
        level = list(dict.fromkeys(named))
        for _ in range(2):
            level = [child for row in level for child in self._children(row)]
        for table in self.schema.values():
            # Settings, plans and price lists, which any tool may consult.
            if not self._links[table.name] and table.columns and not column_kinds(self.schema, table):
                found = self._reader.rows(table, {}, MOST_CHILDREN + 1)
                self._add(table, found if len(found) <= MOST_CHILDREN else [])
        self.close(self.rows)
        return len(set(named))

    def close(self, rows: Iterable[Row]) -> None:
        """Under foreign keys."""
        waiting, known = list(rows), dict[str, list[Row]]()
        done = set(waiting)
        while waiting:
            row = waiting.pop()
            row.parents = []
            for column, parent, where in self._references(row):
                if (query := repr((parent.name, where))) not in known:
                    known[query] = self._add(parent, self._reader.rows(parent, where, MOST_CHILDREN))
                found = known[query] or [each for each in self._rows.values() if _is_at(each, parent, where)]
                row.parents += found
                waiting += [each for each in found if each not in done]
                done.update(found)
                if not found and column in row.table.links:
                    self.dangling.add((row.table.name, column))
                    row.cells[column] = row.cells[column] if row.table.columns[column].required else None

    def put(self, table: Table, cells: Json) -> Row:
        return self._add(table, [cells])[0]

    def drop(self, rows: Iterable[Row]) -> None:
        dropped = set(rows)
        self._rows = {key: row for key, row in self._rows.items() if row not in dropped}

    def cells_of(self, table: Table, mention: Mention) -> Json:
        columns = self._columns[table.name]
        return {columns[_flat(name)]: value for name, value in mention.fields.items() if _flat(name) in columns}

    def find(self, table: Table, name: str, values: Iterable[Any], most: int = MOST_ROWS + 1) -> list[Json]:
        wanted = list(dict.fromkeys(each for value in values for each in _readings(table.columns[name], value)))
        batches = (wanted[at : at + _BATCH] for at in range(0, len(wanted), _BATCH))
        return [row for batch in batches for row in self._reader.rows(table, {name: batch}, most)]

    def _add(self, table: Table, found: Iterable[Json]) -> list[Row]:
        rows, alike = [], Counter[str]()
        for row in (Row(table, cells) for cells in found):
            # A table with no key may have the same row twice.
            alike[key := repr(row.key)] += not table.key
            rows.append(self._rows.setdefault((table.name, f"{key} {alike[key]}"), row))
        if len(self._rows) > MOST_ROWS:
            raise InputError(f"it touches over {MOST_ROWS:,} rows. Shorten its tools' longest results.")
        return rows

    def _nouns(self, table: str) -> set[str]:
        """Django's `shop_order` holds orders."""
        name = self._names[table]
        short = name.partition("_")[2]
        return {name} if not short or short in self._names.values() else {name, short}

    def _guessed_links(self, table: Table) -> dict[str, Place]:
        keys = {
            _flat(f"{self._names[name]}_id"): (name, other.key[0])
            for name, other in self.schema.items()
            if len(other.key) == 1 and other is not table
        }
        return {name: keys[_flat(name)] for name in table.columns if _flat(name) in keys}

    def _table_of(self, mention: Mention) -> Table | None:
        """The one whose row it is: it has the key, and most of the columns or else the table's name beside it."""
        fields, scores = {_flat(name) for name in mention.fields}, {}
        under, tool = singular(mention.under), f"_{'_'.join(map(singular, words_of(mention.tool).split('_')))}_"
        for name, table in self.schema.items():
            if table.key and fields >= {_flat(key) for key in table.key}:
                nouns, shared = self._nouns(name), len(fields & self._columns[name].keys())
                is_named = under in nouns or any(f"_{noun}_" in tool for noun in nouns)
                if is_named or (shared > len(table.key) and 2 * shared > len(fields)):
                    scores[name] = (
                        shared + 2 * (under in nouns) + is_named + (table.key[0] not in self._links[name]) / 2
                    )
        return self.schema[max(scores, key=scores.__getitem__)] if scores else None

    def _by_fields(self, mentions: Sequence[Mention]) -> Iterator[Row]:
        wanted: dict[Place, list[Any]] = defaultdict(list)
        known: dict[str, list[Row]] = {}
        for mention in mentions:
            table = self._table_of(mention)
            cells = self.cells_of(table, mention) if table else {}
            if table and all((where := {k: _readings(table.columns[k], cells[k]) for k in table.key}).values()):
                if (query := repr((table.name, where))) not in known:
                    known[query] = self._add(table, self._reader.rows(table, where, 1))
                for row in known[query]:
                    row.seen.append(mention)
                    yield row
                self.gone += [] if known[query] else [(table, mention)]
            for name, value in mention.fields.items():
                # A row's own foreign keys lead to parents, whose other children are not wanted.
                if not (mention.is_result and table and _flat(name) in self._columns[table.name]):
                    value = value if mention.is_exact else value.partition(" ")[0].strip("#().")
                    for place in self._holders.get(_flat(name)) or self._holders[_flat(singular(name))]:
                        wanted[place] += value if isinstance(value, list) else [value]
        for (name, column), values in sorted(wanted.items()):
            yield from self._add(self.schema[name], self.find(self.schema[name], column, values))
        given = [text for each in mentions if not each.is_result for text in texts_in(each.fields)]
        yield from self._by_text([each for text in given if len(text) < 200 for each in (text, text.lower())])

    def _by_words(self, said: Sequence[str], everything: Sequence[str]) -> Iterator[Row]:
        for name, table in self.schema.items():
            if len(table.key) == 1:
                nouns = "|".join(re.escape(noun).replace("_", "[ _]?") for noun in self._nouns(name))
                found = re.findall(rf"(?i)\b(?:{nouns})s? ?(?:no\.?|number|id)?(?: is)?[ :#]*(\d+)\b", "\n".join(said))
                yield from self._add(table, self.find(table, table.key[0], found))
        codes = {code for text in everything for code in _CODE.findall(text) if re.search(r"\d|@", code)}
        codes = {code for code in codes if not re.fullmatch(r"\d{1,4}|\d{4}-\d\d-\d\d(T\d\d)?", code)}
        yield from self._by_text(sorted({each for code in codes for each in (code, code.lower(), code.upper())}))

    def _by_text(self, texts: Sequence[str]) -> Iterator[Row]:
        for table in self.schema.values():
            for name, column in table.columns.items():
                is_telling = table.key == (name,) or _IDENTIFYING.search(words_of(name))
                if is_telling and column.kind in ("text", "uuid") and name not in table.links:
                    yield from self._add(table, self.find(table, name, texts, 4 * MOST_CHILDREN))

    def _children(self, row: Row) -> Iterator[Row]:
        for table in self.schema.values():
            for name, (parent, key) in self._links[table.name].items():
                # An agent's other customers have no part in this, and a tenant's id picks out no one row.
                is_wanted = parent == row.table.name and key in row.cells and row.table.key[-1:] == (key,)
                if is_wanted and not (is_about_people(table.name) and is_about_people(parent)):
                    room = MOST_CHILDREN if len(self._rows) < _FEW_ROWS else 0
                    found = (
                        self.find(table, name, [row.cells[key]], room + 1)
                        if table.name not in self.shortened or room
                        else []
                    )
                    self.shortened |= {table.name} if len(found) > room else set()
                    yield from self._add(table, found[:room])

    def _references(self, row: Row) -> Iterator[tuple[str, Table, dict[str, list[Any]]]]:
        """A column that refers to part of a key is taken together with those that give the rest."""
        links = self._links[row.table.name]
        for name, (table, key) in links.items():
            if row.cells.get(name) is None or table not in self.schema:
                continue
            parent, sources = self.schema[table], {key: [name]}
            if parent.key != (key,):
                sources = {part: [part] for part in parent.key if part in links and key in parent.key}
                for part, group in itertools.groupby(
                    sorted((k, own) for own, (t, k) in links.items() if t == table), lambda pair: pair[0]
                ):
                    sources[part] = [own for _, own in group]
                sources[key] = [name]
            where = {
                part: [value for own in names for value in _readings(parent.columns[part], row.cells.get(own))]
                for part, names in sources.items()
            }
            if all(where.values()):
                yield name, parent, where


def _is_at(row: Row, table: Table, where: dict[str, list[Any]]) -> bool:
    return row.table is table and all(row.cells.get(name) in values for name, values in where.items())


def _flat(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _readings(column: Column, value: Any) -> list[Any]:
    """What the column could hold that is this value. A server refuses to compare it with anything else."""
    if value is None or isinstance(value, bool | dict | list) or column.computed:
        return []
    text = str(value)
    if column.kind in ("integer", "decimal", "real"):
        if re.fullmatch(r"-?[0-9]{1,19}", text) and abs(int(text)) < 1 << 63:
            return [int(text)]
        return [] if isinstance(value, str | int) else [value]
    is_uuid = re.fullmatch(r"[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){4}[0-9a-fA-F]{8}", text)
    if isinstance(value, bytes) or column.kind == "blob":
        return [UUID(text).bytes] if is_uuid else [value] if isinstance(value, bytes) else []
    if column.kind == "uuid" and not is_uuid:
        return []
    if column.kind in ("date", "timestamp") and not re.match(r"\d{4}-\d\d-\d\d", text):
        return []
    if "\0" in text or text != well_formed(text) or (column.choices and text not in column.choices):
        return []
    # Django stores one without its dashes.
    return list(dict.fromkeys([text, UUID(text).hex])) if is_uuid else [text if column.kind == "text" else value]
