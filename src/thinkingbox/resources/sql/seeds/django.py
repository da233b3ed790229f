"""What Django's `dumpdata` writes, as the rows that `loaddata` would store. The schema stands in for the models."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from thinkingbox.diff.schema import Column, Schema, Table
from thinkingbox.resources.sql.seeds.rows import SeedRow, Where, problem, seed_row, table_at
from thinkingbox.resources.sql.seeds.values import in_utc

_DURATION = re.compile(r"(?:(-?\d+) )?(\d\d):(\d\d):(\d\d)(?:\.(\d{6}))?")
_MILLISECONDS = re.compile(r"\d\d:\d\d:\d\d\.\d{3}")
_NATURAL = "Dump the data again without --natural-foreign and --natural-primary."


def is_django_fixture(data: Any) -> bool:
    return (
        isinstance(data, list)
        and bool(data)
        and all(isinstance(each, Mapping) and each.keys() - {"pk"} == {"model", "fields"} for each in data)
        and all(isinstance(each["fields"], Mapping) for each in data)
    )


def django_rows(schema: Schema, entry: Mapping[str, Any], where: Where) -> Iterator[SeedRow]:
    """One object's row, then those of its many-to-many fields."""

    def where_field(*column: str) -> str:
        return where("fields", column[0] if column[0] in fields else column[0][:-3]) if column else where()

    model, fields = str(entry["model"]).lower(), entry["fields"]
    advice = ' If the model sets db_table, write that name as its "model".'
    table = table_at(schema, _table_name(schema, model), where, advice)
    cells = {table.key[0]: entry["pk"]} if entry.get("pk") is not None and table.key else {}
    joined = []
    for field, value in fields.items():
        column = f"{field}_id" if field not in table.columns and f"{field}_id" in table.columns else field
        if column not in table.columns and isinstance(value, list):
            if value:
                join = table_at(schema, f"{table.name}_{field}", lambda: where("fields", field))  # noqa: B023
                joined += [(join, field, each) for each in value]
        else:
            cells[column] = value
        if column != field and isinstance(value, list):
            raise problem(
                where, f"{field} holds a natural key, which only the model can read. {_NATURAL}", "fields", field
            )
    yield _row(schema, table, cells, where_field)
    for join, field, other in joined:
        if isinstance(other, list) or entry.get("pk") is None:
            raise problem(where, f"{field} needs the keys of both rows. {_NATURAL}", "fields", field)
        ends = [name for name in join.columns if name.endswith("_id")]
        if len(ends) != 2:
            raise problem(where, f"{join.name} is not the table of a many-to-many field.", "fields", field)
        ends.sort(key=lambda name: name.removeprefix("from_") != f"{model.rpartition('.')[2]}_id")
        yield _row(schema, join, dict(zip(ends, (entry["pk"], other), strict=True)), lambda *_: where())


def _table_name(schema: Schema, model: str) -> str:
    """Django's default, or else the one table that `db_table` could have named for the model."""
    app, _, name = model.rpartition(".")
    for usual in (model, f"{app}_{name}", "django_admin_log" if model == "admin.logentry" else ""):
        if usual in schema:
            return usual
    named = re.compile(
        f"(django|{re.escape(app.replace('_', ''))})?{re.escape(name[:-1])}({re.escape(name[-1:])}(e?s)?|ies)"
    )
    found = [each for each in schema if named.fullmatch(each.replace("_", "").lower())]
    return found[0] if len(found) == 1 else f"{app}_{name}"


def _row(schema: Schema, table: Table, cells: dict[str, Any], where: Where) -> SeedRow:
    for name, value in cells.items():
        if isinstance(value, str) and name in table.columns:
            try:
                cells[name] = _as_stored(table.columns[name], value)
            except ValueError:
                raise problem(where, f"{table.name}.{name} is binary, and this is not base64.", name) from None
    return seed_row(schema, table.name, cells, where)


def _as_stored(column: Column, text: str) -> Any:
    """SQLite has no type for a time or a duration, and Django's queries expect its own spelling of each."""
    if column.kind == "timestamp":
        return in_utc(text)
    if column.kind == "json" or column.json_text:
        return json.dumps(text)
    if column.kind == "blob":
        return base64.b64decode(text, validate=True)
    if column.type_name == "time" and _MILLISECONDS.fullmatch(text):
        return f"{text}000"
    if column.kind == "integer" and (found := _DURATION.fullmatch(text)):
        days, hours, minutes, seconds, rest = (int(part or 0) for part in found.groups())
        return timedelta(days, seconds, rest, minutes=minutes, hours=hours) // timedelta(microseconds=1)
    return text
