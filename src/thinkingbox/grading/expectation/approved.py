"""Expectations that were recorded and approved. A task reads its file as it is made, and is plain data from then on."""

import hashlib
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.jsonio import Json, well_formed
from thinkingbox.core.task import Task
from thinkingbox.diff.matchers import Matcher, label_of
from thinkingbox.files.text import read_text
from thinkingbox.files.yaml import Document, parse_yaml
from thinkingbox.grading.expectation.expect import Declared, Expect, Outcome
from thinkingbox.grading.words.actions import Claims
from thinkingbox.grading.words.phrases import Phrases

LARGEST = 1 << 20
APPROVAL = "approval"
"""The key of an approved task's metadata that holds its `file` and `match`."""

_AGAIN = "Mend the file, or record it again with `pytest --tb-approve`."
_PORTABLE = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))[a-z0-9_][a-z0-9_.-]{0,79}")


class _File(Outcome):
    alternatives: list[Outcome] = Field(default_factory=list)


NOT_RECORDED = [name for name in Expect.model_fields if name not in (*_File.model_fields, "unreviewed", "unapproved")]
"""The fields of `Expect` that the test gives, and the file does not hold."""


@dataclass(frozen=True)
class Approved:
    folder: Path
    given: Expect
    """What the test itself says."""

    def for_task(self, uid: str) -> tuple[Expect, Json]:
        """What it expects, and its metadata. A file that is missing or damaged stops that task alone, when it runs."""
        path, given = self.folder / file_name(uid), self.given
        own = {name: getattr(given, name) for name in NOT_RECORDED}
        try:
            if not path.exists():
                raise InputError(f"nothing is approved yet. Run `pytest --tb-approve`, which writes {path}.")
            found = parsed(text_of(path), path, given.match).model_copy(update=own)
        except (ThinkingBoxError, OSError) as error:
            problem = f"{path}: {error.strerror}. {_AGAIN}" if isinstance(error, OSError) else str(error)
            found = Expect(unapproved=problem).model_copy(update=own)
        return found, {APPROVAL: {"file": str(path), "match": given.match}}


def approved(
    *,
    ignore: str | Sequence[str] = (),
    match: Mapping[str, Json] | None = None,
    checks: Sequence[Callable[..., Any]] | Callable[..., Any] = (),
    tells: Phrases = (),
    never_tells: Phrases = (),
    claims: Claims | None = None,
    conduct: Sequence[Json] = (),
) -> Approved:
    """What `pytest --tb-approve` has written to `approved/UID.yaml`, beside the file that calls this.

    Args:
        ignore: Tables and columns that are neither recorded nor graded.
        match: For `table.column`, a matcher in place of whatever was recorded there.
        checks: As in `Expect`, like the arguments after it. No trial that fails one of them is approved.
    """
    words = {"tells": tells, "never_tells": never_tells, "claims": claims or {}}
    given = Expect.parse(
        {"ignore": ignore or [], "match": match or {}, "checks": checks or [], "conduct": conduct, **words}
    )
    for name, matcher in given.match.items():
        if Matcher.parse(matcher) is None:
            raise InputError(f"`match` gives {name} a value. Give it a matcher, such as contains('word').")
    caller = Path(sys._getframe(1).f_globals.get("__file__") or "_").absolute()
    return Approved(caller.parent / "approved", given)


def file_of(task: Task) -> Path | None:
    found = task.metadata.get(APPROVAL)
    return Path(found["file"]) if isinstance(found, dict) and "file" in found else None


def file_name(uid: str) -> str:
    """The same on every file system, and another for each uid even where case is ignored."""
    if _PORTABLE.fullmatch(uid):
        return f"{uid}.yaml"
    words = re.sub(r"[^A-Za-z0-9_]+", "-", uid).strip("-")[:60].rstrip("-")
    return f"{words or 'task'}-{hashlib.sha256(well_formed(uid).encode()).hexdigest()[:8]}.yaml"


def text_of(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: this is not a file. Remove it, and run `pytest --tb-approve`.")
    if path.stat().st_size > LARGEST:
        raise InputError(f"{path}: this is over the limit of {LARGEST >> 20} MiB for an approval. {_AGAIN}")
    return read_text(path)


def parsed(text: str, path: Path, match: Mapping[str, Json]) -> Expect:
    try:
        if found := re.search(r"^(<{7}|>{7}) ", text, re.MULTILINE):
            raise InputError(f"{path}:{text.count(chr(10), 0, found.start()) + 1}: this is a merge conflict.")
        document = parse_yaml(text, path, unique_keys=True)
        file = document.validate(_File)
        _check(file, document, match)
        for number, each in enumerate(file.alternatives):
            _check(each, document.at("alternatives", number), match)
    except InputError as error:
        raise InputError(f"{error}\n{_AGAIN}") from None
    return Expect.model_construct(**dict(file))


def _check(outcome: Outcome, document: Document, match: Mapping[str, Json]) -> None:
    if not (outcome.calls or outcome.sql or outcome.changes):
        if not outcome.refusal:
            raise InputError(f"{document.where()}: it has neither `changes` nor `refusal: true`.")
        # Or else the task's reference would say what is expected.
        outcome.calls = []
    for number, change in enumerate(outcome.changes):
        given = change.values or change.set or {}
        for name, value in given.items():
            try:
                Matcher.parse(value)
            except InputError as error:
                raise InputError(f"{document.where('changes', number, _part(change), name)}: {error}") from None
            if not label_of(value):
                given[name] = matcher_for(match, change.table, name) or value


def _part(change: Declared) -> str:
    return "values" if change.insert else "set"


def matcher_for(match: Mapping[str, Json], table: str, column: str) -> Json | None:
    return match.get(f"{table}.{column}") or match.get(f"*.{column}")
