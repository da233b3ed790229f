"""CSV seeds as spreadsheets and databases export them. Columns say how to read each cell, and nothing is guessed."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from thinkingbox.core.errors import InputError
from thinkingbox.core.text import suggest
from thinkingbox.diff.schema import Column, Schema, Table
from thinkingbox.files.text import read_text
from thinkingbox.resources.sql.seeds.rows import SeedRow
from thinkingbox.resources.sql.seeds.values import DATE_ORDERS, NUMERIC, only, read_time, time_in, truth

_MOST_TITLE_ROWS = 20
_NULL_MARKS = ("NULL", "\\N")
_OPTION = "Pass the file as Csv(path, ...) with"
_NULL_OPTION = 'null="NULL", or with null="" if it is text'
_DEFAULT = object()
_NONE_QUOTED: frozenset[int] = frozenset()
_FREE_TEXT = ("text", "other", "blob")
_NUMBERS = {
    mark: re.compile(rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{mark}]\d+)?(?<=\d)([eE][+-]?\d{{1,3}})?")
    for mark, group in ((".", ","), (",", "."))
}
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt):?", re.IGNORECASE)
_ENDLESS = ("infinity", "-infinity", "inf", "-inf", "nan")
_EPOCH = re.compile(r"\d{9,19}")
"""Too long for a spreadsheet's count of days, or for 20260131."""


@dataclass(frozen=True)
class Csv:
    """A CSV seed, with what its content cannot settle."""

    path: str | Path
    table: str | None = None
    """By default, the file's name."""
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    null: str | None = None
    """The cell that stands for NULL, such as `"NULL"` or `""`."""


class _Line(NamedTuple):
    number: int
    cells: list[str]
    quoted: frozenset[int]


def read_csv(seed: Csv, schema: Schema) -> Iterator[SeedRow]:
    path = Path(seed.path)
    name = _matching(seed.table or path.stem, list(schema))
    if name is None:
        advice = suggest(seed.table or path.stem, schema)
        raise InputError(f"{path}: no table has this name. Rename the file, or pass Csv(path, table=...). {advice}")
    separator, columns, lines = _split(path, schema[name])
    style = _Style(seed, separator, columns, lines)
    for line in lines:
        values = {}
        for at, (column, cell) in enumerate(zip(columns, line.cells, strict=False)):
            if column is None and cell.strip():
                raise InputError(
                    f"{path}:{line.number}: {cell!r} is under no heading. Quote cells that hold a separator."
                )
            if column and not column.computed:
                try:
                    if (value := style.read(column, cell, at in line.quoted)) is not _DEFAULT:
                        values[column.name] = value
                except ValueError as error:
                    raise InputError(f"{path}:{line.number}: {cell!r} in the column {column.name} {error}.") from None
        yield SeedRow(name, values, partial(_where, path, line.number))


def _where(path: Path, line: int, *_: str) -> str:
    return f"{path}:{line}"


class _Style:
    """How one file writes numbers, dates and NULL, as far as its options and its cells show."""

    def __init__(self, seed: Csv, separator: str, columns: list[Column | None], lines: list[_Line]) -> None:
        typed = {
            (column, _tidy(cell))
            for at, column in enumerate(columns)
            if column and column.kind not in _FREE_TEXT
            for cell in {line.cells[at] for line in lines}
        }
        numbers = [each for each in typed if each[0].kind in NUMERIC]
        days = [each for each in typed if each[0].kind in ("date", "timestamp")]
        self._marks = [seed.decimal] if seed.decimal else _possible([".", ","], numbers, _number)
        if separator == "," and not seed.decimal and "." in self._marks and not any("," in each for _, each in numbers):
            # Where the comma is the decimal mark, spreadsheets do not separate cells with it.
            self._marks = ["."]
        self._orders = [seed.dates] if seed.dates else _possible(list(DATE_ORDERS), days, time_in)
        self._is_told = seed.null is not None
        self._nulls = {cell for _, cell in typed if cell in _NULL_MARKS} if seed.null is None else {seed.null}
        self._quotes_tell = any(cell and at not in line.quoted for line in lines for at, cell in enumerate(line.cells))
        """An export that quotes only some cells quotes text that would otherwise be read as NULL."""

    def read(self, column: Column, cell: str, quoted: bool) -> Any:
        text = cell.strip()
        if column.kind in _FREE_TEXT:
            is_literal = quoted and self._quotes_tell and (text or column.kind == "text")
            if is_literal or (column.required and column.kind == "text"):
                return cell
            if text in self._nulls and (text or not cell):
                return None
            if text in _NULL_MARKS and not self._is_told and not self._nulls:
                if text == "NULL":
                    raise ValueError(f"is ambiguous: it could be text or no value. {_OPTION} {_NULL_OPTION}")
                return None
            if text or (column.kind == "text" and (cell or self._nulls)):
                return cell
        elif text in self._nulls or text in _NULL_MARKS:
            return None
        elif text:
            return self._typed(column, cell)
        if column.required:
            raise ValueError("is empty, and the column needs a value")
        return _DEFAULT

    def _typed(self, column: Column, cell: str) -> Any:
        text = _tidy(cell)
        if column.kind == "bool":
            return truth(text)
        if text.lower() in _ENDLESS and column.kind in ("real", "decimal", "date", "timestamp"):
            return float(text) if column.kind == "real" and text.lower() != "nan" else text
        if column.kind in NUMERIC:
            wanted = "a whole number" if column.kind == "integer" else "a number"
            readings = {_number(column, text, mark) for mark in self._marks}
            return only(readings, wanted, f'{_OPTION} decimal="." or decimal=","')
        if column.kind in ("date", "timestamp"):
            if _EPOCH.fullmatch(text):
                return text
            return read_time(column, text, self._orders, f'{_OPTION} dates="dmy" or dates="mdy"')
        if column.kind == "json":
            try:
                value = json.loads(cell)
            except (ValueError, RecursionError):
                raise ValueError("is not JSON") from None
            return cell.strip() if isinstance(value, str | list | dict) else value
        return text


def _split(path: Path, table: Table) -> tuple[str, list[Column | None], list[_Line]]:
    """The header is the early row that names most of the table's columns, under whichever separator.

    `csv.Sniffer` does not know the columns, and gives up on a file with one of them, or with two title rows.
    """
    text, names = read_text(path), list(table.columns)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    best: tuple[int, str, int] = (0, ",", 0)
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for at, row in zip(range(_MOST_TITLE_ROWS), reader, strict=False):
            if (score := len({_matching(cell, names) for cell in row} - {None})) > best[0]:
                best = score, separator, at
    if not best[0]:
        raise InputError(f"{path}: no row names the columns of {table.name}. Add a header: {', '.join(names)}.")
    padded = bool(re.search(f"{re.escape(best[1])} ", text.split("\n")[best[2]]))
    (line, header, _), *lines = list(_lines(path, text, best[1], padded))[best[2] :]
    columns: list[Column | None] = []
    for cell in header:
        name = _matching(cell, names)
        if name is None and cell.strip():
            raise InputError(f"{path}:{line}: {table.name} has no column {cell!r}. {suggest(cell, names)}")
        if name and table.columns[name] in columns:
            raise InputError(f"{path}:{line}: the column {name} is given twice. Remove one.")
        columns.append(table.columns[name] if name else None)
    lines = [each for each in lines if any(map(str.strip, each.cells)) and each.cells != header]
    if len(lines) > 1 and _is_totals([cell.strip() for cell in lines[-1].cells[: len(header)]]):
        raise InputError(
            f"{path}:{lines[-1].number}: this looks like a row of totals. Remove it, or move it up if it is data."
        )
    width = max(at for at, column in enumerate(columns) if column) + 1
    for line, row, _ in lines:
        if len(row) < width:
            raise InputError(f"{path}:{line}: this row has {len(row)} of {width} cells. Complete it, or remove it.")
    return best[1], columns + [None] * max((len(each.cells) for each in lines), default=0), lines


def _lines(path: Path, text: str, separator: str, padded: bool) -> Iterator[_Line]:
    physical, first = io.StringIO(text).readlines(), 0
    reader = csv.reader(physical, delimiter=separator, skipinitialspace=padded, strict=True)
    try:
        for cells in reader:
            yield _Line(first + 1, cells, _quoted("".join(physical[first : reader.line_num]), cells, padded))
            first = reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}:{first + 1}: a quoted cell is broken ({error}). Double its quotes.") from None


def _quoted(record: str, cells: list[str], padded: bool) -> frozenset[int]:
    """Which cells stood in quotes. The reader does not say, but their lengths do."""
    found, at = [], 0
    for number, cell in enumerate(cells if '"' in record else ()):
        while padded and record.startswith(" ", at):
            at += 1
        if record.startswith('"', at):
            found.append(number)
            at += 2 + cell.count('"')
        at += len(cell) + 1
    return frozenset(found) if found else _NONE_QUOTED


def _is_totals(row: list[str]) -> bool:
    label, *rest = filter(None, row) if any(row) else [""]
    are_figures = bool(rest) and not any(letter.isalpha() for cell in rest for letter in cell)
    return bool(_TOTAL.fullmatch(label)) and (are_figures or (row[0] == label and not all(row)))


def _matching(written: str, names: list[str]) -> str | None:
    def folded(name: str) -> str:
        return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).strip("\ufeff\u200b")).casefold()

    found = [written] if written in names else [name for name in names if folded(name) == folded(written)]
    return found[0] if len(found) == 1 else None


def _tidy(cell: str) -> str:
    return " ".join(cell.replace("\u2212", "-").split())


def _possible(styles: list[Any], cells: list[tuple[Column, str]], read: Callable[[Column, str, Any], Any]) -> list[Any]:
    """The styles that can read every cell which any style can. If the file mixes them, all stay possible."""
    readings = [[style for style in styles if read(*cell, style) is not None] for cell in cells]
    return [style for style in styles if all(style in each for each in readings if each)] or styles


def _number(column: Column, text: str, mark: str) -> Decimal | int | None:
    if not _NUMBERS[mark].fullmatch(text):
        return None
    number = Decimal(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", "."))
    if column.kind != "integer":
        return number
    # A spreadsheet that shows a long id as 1.23457E+11 has lost its last digits.
    return int(number) if number == int(number) and "e" not in text.lower() else None
