"""The output formats that `-f` chooses.

A command builds plain blocks and rows. Each printer escapes them for its own medium, so names and messages from a
result file stay text.
"""

import csv
import io
import json
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from thinkingbox.core.secrets import mask_within, redact
from thinkingbox.core.text import printable

_UNLIMITED = 100_000


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = Table | list[str]
"""A table, or a paragraph's lines. Indented lines are items under the one before."""


@dataclass(frozen=True)
class Case:
    """One test case of a JUnit file."""

    name: str
    status: Literal["passed", "failure", "error", "skipped"]
    message: str


def fits_terminal(table: Table) -> bool:
    width = sum(max(map(len, column)) + 3 for column in zip(table.columns, *table.rows, strict=True)) + 1
    return not sys.stdout.isatty() or width <= shutil.get_terminal_size().columns


def print_text(blocks: Iterable[Block]) -> None:
    for index, block in enumerate(filter(None, blocks)):
        if index:
            write("\n")
        write(_boxed(block) if isinstance(block, Table) else "".join(f"{_one_line(line)}\n" for line in block))


def _boxed(table: Table) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    grid = Grid(title=Text(_one_line(table.title)), box=box.DOUBLE)
    for index, column in enumerate(table.columns):
        grid.add_column(Text(column), justify="right" if index else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(_one_line(cell)) for cell in row))
    terminal = sys.stdout.isatty()
    console = Console(width=None if terminal else _UNLIMITED, force_terminal=terminal)
    with console.capture() as captured:
        console.print(grid)
    return captured.get()


def print_markdown(blocks: Iterable[Block]) -> None:
    parts = []
    for block in filter(None, blocks):
        if isinstance(block, Table):
            rows = [" | ".join(map(_markdown, row)) for row in (block.columns, *block.rows)]
            rows.insert(1, " | ".join(["---", *["---:"] * (len(block.columns) - 1)]))
            parts.append(f"### {_markdown(block.title)}\n\n" + "".join(f"| {row} |\n" for row in rows))
        else:
            parts.append(
                "".join(f"{'  ' if line.startswith(' ') else ''}- {_markdown(line.strip())}\n" for line in block)
            )
    write("\n".join(parts))


def _markdown(text: str) -> str:
    # An underscore between letters is not markup, and names are full of them.
    return re.sub(r"[\\`*\[\]<>|~&#$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", _one_line(text))


def print_json(value: Any) -> None:
    write(json.dumps(mask_within(to_jsonable_python(value)), indent=2) + "\n")


def print_json_line(value: Any) -> None:
    """For output that is streamed, a trial at a time."""
    write(json.dumps(mask_within(to_jsonable_python(value), redact)) + "\n")


def print_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_csv_cell(row.get(column)) for column in columns] for row in rows)
    write(buffer.getvalue())


def _csv_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = _one_line(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def print_junit(suite: str, cases: Sequence[Case], notes: Sequence[str]) -> None:
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    totals = {"tests": str(len(cases))}
    for key, status in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        totals[key] = str(sum(case.status == status for case in cases))
    root = Element("testsuites")
    parent = SubElement(root, "testsuite", {"name": suite, **totals})
    for case in cases:
        element = SubElement(parent, "testcase", classname=suite, name=_one_line(case.name))
        message = _one_line(case.message)
        if case.status == "passed":
            SubElement(element, "system-out").text = message
        else:
            SubElement(element, case.status, message=message).text = message
    SubElement(parent, "system-out").text = "\n".join(map(_one_line, notes))
    indent(root)
    write(f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="us-ascii").decode()}\n')


def _one_line(text: str) -> str:
    """Printable, and also fit for a table's cell and for XML."""
    return re.sub("[\n\t\u2028\u2029\ufffe\uffff]", lambda found: ascii(found[0])[1:-1], printable(text))


def write(text: str) -> None:
    """To standard output, spelling out what its encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
    sys.stdout.flush()
