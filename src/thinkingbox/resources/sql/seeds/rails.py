"""Rails fixtures, as the rows that Rails would store. The schema stands in for the models."""

import calendar
import re
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from thinkingbox.core.errors import InputError
from thinkingbox.diff.schema import Column, Schema, Table
from thinkingbox.files.scalars import Unquoted
from thinkingbox.files.text import read_text
from thinkingbox.resources.sql.seeds.rows import SeedRow, Where, problem, seed_row, table_at
from thinkingbox.resources.sql.seeds.values import in_utc

_MAX_ID = 2**30 - 1
_STAMPS = ("created_at", "updated_at", "created_on", "updated_on")
_LABELLED = re.compile(r"(?:[ \t]*(?:#.*|---.*|<%.*)?\n)*[^\s#-].*:[ \t]*(&\S+[ \t]*)?(\{|\n(?:\s*#.*\n)*\s+[^\s#-])")
_ERB_TIME = re.compile(
    r"<%=\s*(?:(?P<count>\d+)\.(?P<unit>second|minute|hour|day|week|month|year)s?\.(?P<way>ago|from_now)"
    r"|(?:Date)?Time\.(?:now|current|zone\.now)|(?P<today>Date\.(?:today|current)))"
    r"(?:\.utc)?(?P<day>\.to_date)?(?:\.to_f?s(?:\(:db\)| :db)?|\.iso8601)?\s*%>"
)
_ERB_ID = re.compile(r"""<%=\s*ActiveRecord::FixtureSet\.identify\([:"'](\w+)["']?\)\s*%>""")
_POLYMORPHIC = re.compile(r"(.*?)\s*\(([^)]*)\)\s*")
_SYMBOL = re.compile(r":[a-z_]\w+")


def namespaced_fixtures(folder: Path) -> list[Path]:
    """Those in the subfolders of a folder of fixtures. `files` holds what tests upload."""
    found = [each for each in sorted(folder.glob("[!.]*/**/[!.]*.yml")) if each.relative_to(folder).parts[0] != "files"]
    if found and any(_LABELLED.match(read_text(each)) for each in folder.glob("[!.]*.yml")):
        return [each for each in found if _LABELLED.match(read_text(each))]
    return []


def without_erb(path: Path, text: str, now: datetime) -> str:
    """Times counted from the present, and labels' ids, are worked out. No Ruby is run."""
    if "<%" not in text or not _LABELLED.match(text):
        return text
    lines = text.split("\n")
    for at, line in enumerate(lines):
        if "<%" in line and not line.lstrip().startswith("#"):
            with suppress(ValueError, OverflowError):
                line = _ERB_TIME.sub(lambda found: _time(found, now), line)
            lines[at] = _ERB_ID.sub(lambda found: str(_identify(found[1], Column("id", "integer"))), line)
            if "<%" in lines[at]:
                raise InputError(f"{path}:{at + 1}: this is ERB that only Ruby can run. Write its value instead.")
    return "\n".join(lines)


def _time(found: re.Match[str], now: datetime) -> str:
    count, unit = int(found["count"] or 0) * (-1 if found["way"] == "ago" else 1), found["unit"] or "day"
    if unit in ("month", "year"):
        year, month = divmod(now.year * 12 + now.month - 1 + count * (12 if unit == "year" else 1), 12)
        moment = now.replace(year, month + 1, min(now.day, calendar.monthrange(year, month + 1)[1]))
    else:
        moment = now + timedelta(**{f"{unit}s": count})
    return moment.date().isoformat() if found["today"] or found["day"] else in_utc(moment.isoformat())


def is_rails_fixture(data: Any) -> bool:
    return isinstance(data, Mapping) and bool(data) and all(isinstance(row, Mapping) for row in data.values())


def rails_rows(schema: Schema, path: Path, data: Mapping[str, Any], now: datetime, where: Where) -> Iterator[SeedRow]:
    """`admin/users.yml` fills admin_users, or else users."""
    names = ["_".join([*path.parent.parts[at:], path.stem]) for at in range(1, len(path.parts))]
    advice = " A file of labelled rows is named for its table."
    table = table_at(schema, next((name for name in names if name in schema), path.stem), where, advice)
    ignored = {"_fixture", "DEFAULTS", *_labels(data.get("_fixture", {}).get("ignore") or [])}
    for label, fields in data.items():
        if label not in ignored:
            yield from _rows(schema, table, str(label), fields, now, partial(where, label))


def _rows(
    schema: Schema, table: Table, label: str, fields: Mapping[str, Any], now: datetime, where: Where
) -> Iterator[SeedRow]:
    cells: dict[str, Any] = _stamps(table, now)
    if len(table.key) == 1 and (key := table.columns[table.key[0]]).kind in ("integer", "uuid"):
        cells[key.name] = _identify(label, key)
    joined = []
    for field, value in fields.items():
        if isinstance(value, str):
            value = value[1:] if _SYMBOL.fullmatch(value) else value.replace("$LABEL", label)
        if column := table.columns.get(field):
            if column.kind == "integer" and isinstance(value, str) and value.isidentifier():
                message = (
                    f"{value!r} in {table.name}.{field} is not a number. If it is an enum's name, write its number."
                )
                raise problem(where, message, field)
            cells[field] = in_utc(value) if column.kind == "timestamp" and isinstance(value, str) else value
        elif column := table.columns.get(f"{field}_id"):
            if f"{field}_type" in table.columns and (found := _POLYMORPHIC.fullmatch(str(value))):
                value, cells[f"{field}_type"] = found.groups()
            cells[column.name] = None if value is None else _identify(str(value), column)
        elif join := _join_table(schema, table, field):
            joined += [(*join, each) for each in _labels(value or [])]
        else:
            cells[field] = value
    row = seed_row(schema, table.name, cells, where)
    yield row
    for join_table, own, other, target in joined:
        ends = {own: row.cells.get(table.key[0]), other: _identify(target, join_table.columns[other])}
        yield seed_row(schema, join_table.name, _stamps(join_table, now) | ends, where)


def _stamps(table: Table, now: datetime) -> dict[str, Any]:
    text = in_utc(now.isoformat())
    return {
        name: text[:10] if table.columns[name].kind == "date" else text for name in _STAMPS if name in table.columns
    }


def _identify(label: str, column: Column) -> int | str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, label)) if column.kind == "uuid" else zlib.crc32(label.encode()) % _MAX_ID


def _labels(value: Any) -> list[str]:
    labels = str(value).split(",") if isinstance(value, str | Unquoted) else value
    return [str(each).strip().removeprefix(":") for each in labels]


def _join_table(schema: Schema, table: Table, other: str) -> tuple[Table, str, str] | None:
    """The one table that has a column for each, with those columns."""

    def columns_for(join: Table, parent: str) -> list[str]:
        linked = [name for name, (target, _) in join.links.items() if target == parent]
        singulars = parent[:-1], parent[:-2], f"{parent[:-3]}y"
        return linked or [f"{each}_id" for each in singulars if f"{each}_id" in join.columns]

    found = [
        (join, own, far)
        for join in schema.values()
        for own in columns_for(join, table.name)
        for far in columns_for(join, other)
        if own != far and table.key and join.name not in (table.name, other)
    ]
    found = [each for each in found if each[0].name == "_".join(sorted([table.name, other]))] or found
    return found[0] if len(found) == 1 else None
