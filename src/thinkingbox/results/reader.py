"""Trials from a result file, one at a time.

JSONL is streamed, so a file of any length takes the memory of one record. One record as YAML or indented JSON, and
the result files of τ-bench and τ²-bench, are read whole. Only a torn last line is ever passed over.
"""

import itertools
import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, ValidationError

from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.core.text import count
from thinkingbox.core.trial import FORMAT, Trial
from thinkingbox.files.text import read_lines
from thinkingbox.files.yaml import load_yaml, parse_yaml
from thinkingbox.results.records import LONGEST_LINE
from thinkingbox.results.tau import reading as tau

log = logging.getLogger(__name__)

_Line = tuple[int, str]
RECORD_START = '{"uid"'
_RECORD_OPENING = re.compile(r'\{"uid": ?"[^"]*", ?"messages"')


class _Annotated(Trial):
    """A record to which somebody added keys. They are written back with it."""

    model_config = ConfigDict(extra="allow")


def as_trial(record: Any) -> Trial:
    has_more = isinstance(record, dict) and not record.keys() <= Trial.model_fields.keys()
    return (_Annotated if has_more else Trial).model_validate(record)


def read_trials(source: Path | str) -> Iterator[Trial]:
    """Every trial of a file, in its order; `-` is standard input."""
    return (trial for _, trial in read_numbered(source))


def read_numbered(source: Path | str) -> Iterator[tuple[int, Trial]]:
    """The same, each with the number that `read_line` finds it by."""
    with _within_memory(source):
        for position, (number, record) in enumerate(_records(source), 1):
            yield number or position, _trial(record, _place(source, number))


def read_line(source: Path | str, number: int) -> Trial:
    """The trial on that line of a JSONL file, from 1, whatever the other lines hold. Other files go by position."""
    with _within_memory(source):
        lines = _filled_lines(source)
        head = list(itertools.islice(lines, 2))
        if not _is_jsonl(head):
            records = list(_document(source, [*head, *lines]))
            if number > len(records):
                raise InputError(
                    f"{name_of(source)} holds {count(len(records), 'record')}, so there is no record {number}."
                )
            return _trial(records[number - 1][1], name_of(source))
        last = 0
        for last, text in itertools.chain(head, lines):
            if last == number:
                return trial_in_line(text, source, number)
            if last > number:
                raise InputError(f"{_place(source, number)}: this line is blank. The next record is on line {last}.")
        raise InputError(f"{name_of(source)} has no line {number}: its last record is on line {last}.")


def trial_in_line(text: str | bytes, source: Path | str, number: int) -> Trial:
    return _trial(_parse_line(text, _place(source, number)), _place(source, number))


@contextmanager
def _within_memory(source: Path | str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(f"{name_of(source)}: there is not enough memory to read this. Allow more.") from None


def metadata_path(results: Path | str) -> Path:
    return Path(results).parent / f"{Path(results).stem}_run_metadata.yaml"


def read_metadata(source: Path | str) -> dict[str, Any]:
    """What the run noted beside its results, if anything."""
    path = metadata_path(source)
    metadata = load_yaml(path).data if str(source) != "-" and path.is_file() else None
    return metadata if isinstance(metadata, dict) else {}


def planned_trials(source: Path | str) -> int | None:
    """How many trials the run set out to make, if its metadata says."""
    path, planned = metadata_path(source), read_metadata(source).get("planned_trials")
    if planned is not None and (type(planned) is not int or planned < 0):
        raise InputError(f"{path}: planned_trials is {planned!r}. Make it a whole number, or remove it.")
    return planned


def name_of(source: Path | str) -> str:
    return "standard input" if str(source) == "-" else str(source)


def _place(source: Path | str, number: int | None) -> str:
    return f"{name_of(source)}:{number}" if number else name_of(source)


def _filled_lines(source: Path | str) -> Iterator[_Line]:
    """Numbered lines that are not blank. Files joined with `cat` keep their byte order marks, which are dropped."""
    for number, line in enumerate(read_lines(source, LONGEST_LINE), 1):
        text = line.lstrip("\ufeff").rstrip("\r\n")
        if text and not text.isspace():
            yield number, text


def _records(source: Path | str) -> Iterator[tuple[int | None, Any]]:
    lines = _filled_lines(source)
    head = list(itertools.islice(lines, 2))
    if not _is_jsonl(head):
        yield from _document(source, [*head, *lines])
        return
    rest = itertools.chain(head, lines)
    for number, text in rest:
        try:
            record = _parse_line(text, _place(source, number))
        except InputError:
            if not _may_be_torn(text) or next(rest, None):
                raise
            log.warning("%s: the last line is cut short, so it is left out.", _place(source, number))
        else:
            yield number, record


def _is_jsonl(head: list[_Line]) -> bool:
    """Judged by two lines, so that damage to the first is reported without reading the whole file."""
    match [text for _, text in head]:
        case [only]:
            value = jsonio.loads_or(only)
            if value is None:
                return only.startswith((RECORD_START, "\0")) or RECORD_START.startswith(only)
            return isinstance(value, dict) and not tau.is_document(value)
        case [first, second]:
            if jsonio.loads_or(first) is not None:
                return True
            return first.strip() != "[" and second.startswith("{") and isinstance(jsonio.loads_or(second), dict)
    return True


def _may_be_torn(text: str) -> bool:
    """A crash leaves the start of one record, or on some file systems a run of zero bytes.

    A line that holds a whole record, or the start of a second, is not that: a trial would be lost with it.
    """
    text = text.lstrip()
    try:
        json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError) as error:
        # A cut leaves no mistake before a closing brace. An edit does, and the record is still there to be mended.
        is_misspelt = getattr(error, "pos", len(text)) < len(text) and "Unterminated" not in str(error)
        if is_misspelt and text.endswith("}") and "\0" not in text:
            return False
        return text.startswith(("{", "\0")) and not _RECORD_OPENING.search(text, 1)
    return False


def _parse_line(text: str | bytes, place: str) -> Any:
    try:
        return jsonio.loads(text)
    except ValueError as error:
        reason = str(error).replace("line 1 column", "column")
        raise InputError(f"{place}: this line is not JSON ({reason}). Mend or delete it.") from None


def _document(source: Path | str, lines: list[_Line]) -> Iterator[tuple[None, Any]]:
    # Blank lines go back in: they belong to YAML's block strings, and errors count them.
    filled = dict(lines)
    text = "".join(f"{filled.get(number, '')}\n" for number in range(1, lines[-1][0] + 1))
    try:
        value = jsonio.loads(text)
    except ValueError as error:
        if re.match(r'[\s\[]*\{\s*"', text):
            place = _place(source, getattr(error, "lineno", None))
            raise InputError(f"{place}: this is not valid JSON ({error}). Check that the file is whole.") from None
        value = parse_yaml(text, name_of(source)).data
    if tau.is_document(value):
        value = tau.records(value, Path(source), name_of(source))
    elif not isinstance(value, list):
        value = [value]
    return ((None, record) for record in value)


def _trial(record: Any, place: str) -> Trial:
    if not isinstance(record, dict):
        raise InputError(f"{place}: this is not a result record. Give a file written by `tb infer`.")
    details = record.get("thinkingbox")
    version = details.get("format") if isinstance(details, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{place}: this record has format {version}, and this release reads up to format {FORMAT}. "
            "Upgrade thinkingbox."
        )
    try:
        return as_trial(record)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise InputError(
            f"{place}: this is not a result record ({key}: {first['msg']}). Give a file written by `tb infer`."
        ) from None
