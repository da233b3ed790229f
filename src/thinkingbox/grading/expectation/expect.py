"""What must be true after a task, as its author writes it."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.locate import name_of
from thinkingbox.core.task import ReferenceCall
from thinkingbox.diff.matchers import anything
from thinkingbox.diff.values import plain
from thinkingbox.files.validation import Strict
from thinkingbox.grading.conduct.rules import Conduct
from thinkingbox.grading.words.rules import Words


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Declared) or callable(value) else value


def _as_call(value: Any) -> Any:
    if isinstance(value, tuple) and len(value) == 2:
        return {"tool": value[0], "arguments": plain(value[1])}
    return value


def _as_address(value: Any) -> Any:
    return (
        name_of(value, getattr(value, "__module__", None), getattr(value, "__name__", "check"))
        if callable(value)
        else value
    )


Call = Annotated[ReferenceCall | tuple[str, Json], BeforeValidator(_as_call)]
Texts = Annotated[list[str] | str, BeforeValidator(_as_list)]


class Declared(Strict):
    """`insert: table` with `values`, `update` with `where` and `set`, `delete` with `where`, or `refresh: view`."""

    insert: str | None = None
    update: str | None = None
    delete: str | None = None
    refresh: str | None = None
    where: Json | None = None
    values: Json | None = None
    set: Json | None = None
    rest: Json | None = None
    """`anything()`, for the columns that an insert leaves out. `values` may hold it, if no column has that name."""

    @property
    def table(self) -> str:
        return self.insert or self.update or self.delete or self.refresh or ""

    @model_validator(mode="after")
    def _is_one_change(self) -> Self:
        given = {name for name, value in self if value is not None} - {"rest"}
        if self.rest is not None and (not self.insert or self.rest != anything()):
            raise ValueError("`rest` can only be {$any: true}, and only in an insert")
        if given not in ({"insert", "values"}, {"update", "where", "set"}, {"delete", "where"}, {"refresh"}):
            raise ValueError(
                "a change has `insert` and `values`; `update`, `where` and `set`; `delete` and `where`; or `refresh`"
            )
        return self


def insert(table: str, columns: Mapping[str, Any] | None = None, /, **values: Any) -> Declared:
    """With `rest=anything()`, the other columns may hold anything. `columns` can name any, even one called `rest`."""
    if not isinstance(columns, Mapping | None):
        raise InputError(f"insert({table!r}, {columns!r}): give the values by their columns, as in status='open'.")
    rest = values.pop("rest") if columns is not None and values.get("rest") == anything() else None
    return Declared(insert=table, values=plain({**(columns or {}), **values}), rest=rest)


def update(table: str, where: Mapping[str, Any], /, **values: Any) -> Declared:
    """The rows that `where` picks, as in `{"id": 7}`, get these values. Their other columns must not change."""
    if not isinstance(where, Mapping):
        raise InputError(f"update({table!r}, {where!r}): choose the rows by their columns, as in {{'id': {where!r}}}.")
    return Declared(update=table, where=plain(where), set=plain(values))


def delete(table: str, /, **where: Any) -> Declared:
    """The rows with these values are deleted."""
    return Declared(delete=table, where=plain(where))


def refresh(view: str, /) -> Declared:
    """Of a materialized view, after the changes that come before it."""
    return Declared(refresh=view)


class Outcome(Strict):
    """One acceptable end state: the seed after `calls`, then `sql`, then `changes`."""

    calls: list[Call] | None = None
    """Each `(tool, arguments)`."""
    sql: Texts = Field(default_factory=list)
    changes: Annotated[list[Declared], BeforeValidator(_as_list)] = Field(default_factory=list)
    """Made with `insert`, `update`, `delete` and `refresh`."""
    refusal: bool = False
    """The right outcome may be that nothing changes."""
    match: dict[str, Json] = Field(default_factory=dict)
    """`table.column` to a matcher, which replaces each value written there."""

    @property
    def is_stated(self) -> bool:
        return self.calls is not None or bool(self.sql or self.changes)


class Expect(Outcome, Words):
    """With no `calls`, `sql` or `changes`, the calls are the task's `reference`."""

    alternatives: list[Outcome] = Field(default_factory=list)
    """Other acceptable end states. A failure is shown against the nearest."""
    ignore: Texts = Field(default_factory=list)
    """Tables, `table.column`s, `*.column`s, and `+table` for one that the agent may create."""
    checks: list[Annotated[str | Callable[..., Any], BeforeValidator(_as_address)]] = Field(default_factory=list)
    """Functions of `x`, `world` or both, run when the state is right."""
    conduct: Conduct = Field(default_factory=list)
    """Rules for how the agent gets there."""
    unreviewed: bool = False
    """It is a draft that nobody has confirmed, so the task refuses to run."""
    unapproved: str | None = None
    """Why its approval cannot be read. The task refuses to run, and says this."""
