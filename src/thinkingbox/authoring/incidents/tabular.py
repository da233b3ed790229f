"""The records in a result that is no JSON object: a table, XML or Python's `repr`."""

import ast
import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

from thinkingbox.core.jsonio import Json

_LABEL = re.compile(r'"?[A-Za-z][\w.]{0,40}(?: \w{1,20})?"?|')
_ELEMENT = re.compile(r"<(?:\w{1,20}:)?(\w{1,60})(?: [^<>]{0,200})?>([^<>]{1,300})</")


def records_in(text: str) -> Iterator[Json]:
    yield from ({name: value} for name, value in _ELEMENT.findall(text))
    if text.startswith(("{'", "[{'")):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            yield {"data": ast.literal_eval(text)}
    lines = text.splitlines()
    if start := next(((at, found) for at, line in enumerate(lines[:5]) if (found := _delimiter_of(line))), None):
        with suppress(csv.Error):
            table = csv.reader(lines[start[0] :], delimiter=start[1])
            names, *rows = ([cell.strip() for cell in row] for row in table)
            yield from records_of({"columns": names, "rows": [*takewhile(lambda row: len(row) == len(names), rows)]})


def records_of(fields: Json) -> Iterator[Json]:
    """Of `columns` with `rows`, or of a `key` with its `value`."""
    names, rows = fields.get("columns"), fields.get("rows", fields.get("data"))
    if isinstance(names, list) and isinstance(rows, list):
        labels = [str(each.get("name") if isinstance(each, dict) else each) for each in names]
        yield from (
            dict(zip(labels, row, strict=True)) for row in rows if isinstance(row, list) and len(row) == len(labels)
        )
    if "value" in fields:
        yield {key: fields["value"] for each in ("key", "field", "label") if isinstance(key := fields.get(each), str)}


def _delimiter_of(line: str) -> str | None:
    """If it is a header."""
    cells = {each: line.split(each) for each in "|\t,;" if each in line}
    return next((each for each in cells if all(_LABEL.fullmatch(cell.strip()) for cell in cells[each])), None)
