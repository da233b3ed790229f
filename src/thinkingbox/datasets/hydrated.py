"""Hydrated JSONL: one self-contained task a line, which runs with no dataset.

Two things that upstream's records lack are derived on reading, and so are left out on writing: a reference taken from
the golden calls, and an `eval_type` inherited from the scenario. Both programs then write the same bytes.
"""

import json
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.core.task import ScenarioConfig, Task
from thinkingbox.datasets.checks import agent_problems, task_problems
from thinkingbox.datasets.definition import syntax_error
from thinkingbox.datasets.problems import Problems
from thinkingbox.datasets.reference import derive_reference
from thinkingbox.files.atomic import atomic_write
from thinkingbox.files.text import read_lines
from thinkingbox.files.validation import MAX_DEPTH, refuse
from thinkingbox.files.yaml import Document

# A record holds a scenario file one level down.
_DEEPEST = MAX_DEPTH + 1

_OPTIONAL = ("user_script", "reference_function")


def read_hydrated(path: Path) -> list[Task]:
    """Every record, checked. Tags are taken as they are, since the taxonomy stayed with the dataset."""
    reader = _Reader(path)
    tasks: list[Task] = []
    problems = Problems()
    for number, line in enumerate(read_lines(path), 1):
        # Files joined with `cat` keep their byte-order marks.
        if text := line.lstrip("\ufeff").strip():
            if not tasks and text in ("[", "{"):
                raise InputError(f"{path}:{number}: this is indented JSON. Put each test on one line of its own.")
            with problems.gather():
                tasks.append(reader.read(text, number))
    problems.raise_any()
    return tasks


def write_hydrated(path: Path, tasks: Iterable[Task]) -> None:
    with atomic_write(path) as file:
        for task in tasks:
            record = task.model_dump(exclude={name for name in _OPTIONAL if not getattr(task, name)})
            if task.reference is None or task.reference == derive_reference(task.init):
                del record["reference"]
            if task.tags.eval_type == task.scenario.tags.eval_type:
                record["tags"]["eval_type"] = None
            file.write(jsonio.dumps(record) + b"\n")


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen_keys: set[str] = set()
        # Each record repeats its scenario, which can be most of its size.
        self._scenarios: dict[bytes, ScenarioConfig] = {}

    def read(self, line: str, number: int) -> Task:
        where = f"{self._path}:{number}"
        record = self._parse(line, where)
        try:
            written = jsonio.dumps(record.get("scenario"))
        except RecursionError:
            raise _too_deep(where) from None
        if written in self._scenarios:
            record["scenario"] = self._scenarios[written]
        _check_depth(record, where)
        # An unknown key is usually in every record, and one warning is enough.
        ignore, self._seen_keys = self._seen_keys, self._seen_keys.union(record)
        task = Document(record, str(self._path), first_line=number).validate(Task, ignore=ignore)
        self._scenarios[written] = task.scenario

        found = [problem for _, problem in (*agent_problems(task.agent), *task_problems(task))]
        if error := syntax_error(task.test_code):
            found.append(f"in line {error[0]} of `test_code`, {error[1]}")
        refuse(f"{where}: {problem}" for problem in found)
        tags = task.tags.model_copy(update={"eval_type": task.tags.eval_type or task.scenario.tags.eval_type})
        reference = derive_reference(task.init) if task.reference is None else task.reference
        return task.model_copy(update={"tags": tags, "reference": reference})

    def _parse(self, line: str, where: str) -> dict[str, Any]:
        try:
            record = json.loads(line, object_pairs_hook=partial(_unique, where))
        except RecursionError:
            raise _too_deep(where) from None
        except ValueError as error:
            reason = getattr(error, "msg", error)
            raise InputError(f"{where}: this line is not JSON ({reason}). Run `tb dump-tests` again.") from None
        if not isinstance(record, dict):
            raise InputError(f"{where}: this is not a test. Each line is one object, as `tb dump-tests` writes them.")
        if "messages" in record and "query" not in record:
            raise InputError(f"{self._path}: this holds results, not tests. `tb dump-tests` writes tests as JSONL.")
        return record


def _unique(where: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"{where}: `{key}` is given twice in one object. Remove one.")
    return members


def _check_depth(record: Any, where: str) -> None:
    level = [record]
    for _ in range(_DEEPEST):
        values = (value for each in level for value in (each.values() if isinstance(each, dict) else each))
        if not (level := [value for value in values if isinstance(value, (dict, list))]):
            return
    raise _too_deep(where)


def _too_deep(where: str) -> InputError:
    return InputError(f"{where}: this is nested more than {MAX_DEPTH} levels deep. Flatten it.")
