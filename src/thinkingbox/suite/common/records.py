"""Generic tools over a domain's tables. They check the types of what they are given, and know no rule of the policy."""

from collections.abc import Callable, Sequence
from datetime import date
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from thinkingbox.core.jsonio import Json
from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.resources.sql.state import Row, WorldState
from thinkingbox.suite.common.contacts import by_email, phone_number

_MOST = 100
_TYPES: dict[str, TypeAdapter[Any]] = {
    "integer": TypeAdapter(Annotated[int, Field(gt=-(10**12), lt=10**12)]),
    "date": TypeAdapter(date),
    "bool": TypeAdapter(bool),
    "text": TypeAdapter(Annotated[str, Field(max_length=1000)]),
}


class Files(NamedTuple):
    """The table of the people whose files these are, and the tables that an agent may write."""

    people: str
    writable: Sequence[str]


def record_tools(files: Files, tables: Sequence[str]) -> list[Callable[..., Any]]:
    """The `tables` include those of `records.sql`."""
    people, writable = files

    def find_person(world: WorldState, email: str) -> Row:
        """Find a person's record by their e-mail address."""
        return by_email(world[people], email)

    def query_records(world: WorldState, table: str, where: Json) -> Json:
        """Get all the records of a table that match. They come in no useful order.

        Args:
            where: Columns, each with the value that it must have or a list of choices. With {} you get every record.
        """
        filters = {
            name: [_typed(world, table, name, each) for each in _choices(wanted)] for name, wanted in where.items()
        }
        found = world[table].where(**filters)
        return {"columns": list(world._schema[table].columns), "rows": [list(row.values()) for row in found]}

    def lock_file(world: WorldState, person_id: str) -> Json:
        """Lock the requester's file for the rest of this chat. Names the records that other desks changed meanwhile."""
        postings = world.postings.where(person_id=world[people].get(person_id).id)
        if not world.locks.find(person_id):
            world.locks.insert(person_id=person_id)
            for each in postings:
                world[each.table_name].update(each.record_id, **_fields(world, each.table_name, each.fields))
        return {"locked": person_id, "changed": [{"table": each.table_name, "id": each.record_id} for each in postings]}

    def create_records(world: WorldState, table: str, records: list[Json]) -> Json:
        """Add records to a table, all or none. Returns their ids.

        Args:
            records: Each has columns and their values. Leave out `id` and `made_on`, which are filled in.
        """
        _need_lock(world)
        if not 0 < len(records) <= _MOST or not all(records):
            raise Refusal(f"Give 1 to {_MOST} records, none of them empty.")
        return {"ids": [world[table].insert(**_fields(world, table, each)).id for each in records]}

    def update_record(world: WorldState, table: str, record_id: str, fields: Json) -> Json:
        """Change some columns of one record.

        Args:
            fields: Columns and their new values.
        """
        _need_lock(world)
        return {"updated": world[table].update(record_id, **_fields(world, table, fields)).id}

    choice: Any = Literal
    query_records.__annotations__["table"] = choice[tuple(sorted(set(tables) - {"postings", "tickets"}))]
    create_records.__annotations__["table"] = update_record.__annotations__["table"] = choice[tuple(sorted(writable))]
    return [find_person, query_records, lock_file, create_records, update_record]


def _need_lock(world: WorldState) -> None:
    if not world.locks.count():
        raise Refusal("No file is locked. Call lock_file first.")


def _choices(wanted: Any) -> list[Any]:
    choices = wanted if isinstance(wanted, list) else [wanted]
    if len(choices) > _MOST:
        raise Refusal(f"Give at most {_MOST} choices for a column.")
    return choices


def _fields(world: WorldState, table: str, given: Json) -> Json:
    if fixed := [name for name in ("id", "made_on") if name in given]:
        raise Refusal(f"Leave out `{fixed[0]}`, which is filled in and cannot be changed.")
    return {name: _typed(world, table, name, value) for name, value in given.items()}


def _typed(world: WorldState, table: str, name: str, value: Any) -> Any:
    columns = world._schema[table].columns
    if name not in columns:
        raise Refusal(f"The table {table} has no column {name!r:.60}. It has {', '.join(columns)}.")
    if value is None:
        return None
    try:
        value = _TYPES[columns[name].kind].validate_python(value)
    except ValidationError as error:
        raise Refusal(f"{table}.{name}: {error.errors()[0]['msg']}.") from None
    return phone_number(value) if name == "phone" else value
