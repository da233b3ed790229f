"""Generated tasks as an ordinary dataset. A domain's prompt and clauses are written once, however many tasks it has."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

from thinkingbox.core.errors import InputError
from thinkingbox.core.task import CLAUSES, Task
from thinkingbox.files.atomic import atomic_write
from thinkingbox.files.yaml import dump_yaml
from thinkingbox.suite.domain import load_domain
from thinkingbox.suite.draft import AGENT

AGENT_NAME = "think"
TEST_LIST = "tests.yaml"

_HEADER = b"# Written by `tb generate`, which may replace it if given --force.\n"
_FOLDERS = ("agent", "scenario", "test_case")
_FIELDS = {"query", "user_context", "bot_instructions", "max_user_sim_turns", "init", "reference"}


class _Alias(str):
    pass


def write_dataset(folder: Path, tasks: Iterable[Task], *, replace: bool = False) -> int:
    """Returns how many were written. Even with `replace`, only files that an earlier call wrote are touched."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file. Name a folder.")
    if not replace and folder.exists() and any(folder.iterdir()):
        raise InputError(
            f"{folder} is not empty. Name a new folder, or add --force to replace what was generated there."
        )
    stale = [path for name in _FOLDERS for path in sorted((folder / name).glob("*.yaml")) if _is_ours(path)]
    written = 0
    with ExitStack() as files:

        def begin(name: str, text: str = "") -> BinaryIO:
            path = folder / name
            if path.exists() and not _is_ours(path):
                raise InputError(
                    f"{path} was not written by `tb generate`, so it is kept. Move it, or name a new folder."
                )
            if path in stale:
                stale.remove(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            file = files.enter_context(atomic_write(path))
            file.write(_HEADER + text.encode())
            return file

        names, tests = begin(TEST_LIST), dict[str, BinaryIO]()
        begin(f"agent/{AGENT_NAME}.yaml", dump_yaml(AGENT.model_dump()))
        for task in tasks:
            if (name := task.metadata["domain"]) not in tests:
                begin(f"scenario/{name}.yaml", dump_yaml(task.scenario.model_dump(exclude_defaults=True)))
                clauses = [f"- &{_anchor(key)} {_flow(text)}\n" for key, text in load_domain(name).clauses.items()]
                tests[name] = begin(f"test_case/{name}.yaml", f"clauses:\n{''.join(clauses)}test_cases:\n")
            tests[name].write(_entry(task).encode())
            names.write(f"- {task.uid}\n".encode())
            written += 1
    for path in stale:
        path.unlink()
    return written


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_HEADER)) == _HEADER


def _entry(task: Task) -> str:
    metadata = task.metadata | {CLAUSES: {key: _Alias(_anchor(key)) for key in task.metadata[CLAUSES]}}
    fields = {"scenario": metadata.pop("scenario"), "tags": task.tags.labels, **task.model_dump(include=_FIELDS)}
    return f"- uid: {task.uid.partition(':')[2]}\n" + "".join(_block(fields | {"metadata": metadata}, "  "))


def _block(mapping: dict[str, Any], indent: str) -> Iterator[str]:
    """YAML with a line of JSON for each row or call: shorter than PyYAML's, and written many times faster."""
    for key, value in mapping.items():
        start = f"{indent}{key if key.isidentifier() and key not in ('on', 'off', 'yes', 'no') else _flow(key)}:"
        if value and isinstance(value, dict):
            yield f"{start}\n"
            yield from _block(value, indent + "  ")
        elif value and isinstance(value, list) and isinstance(value[0], dict):
            yield f"{start}\n"
            yield from (f"{indent}- {_flow(item)}\n" for item in value)
        else:
            yield f"{start} {_flow(value)}\n"


def _flow(value: Any) -> str:
    return f"*{value}" if isinstance(value, _Alias) else json.dumps(value, ensure_ascii=False)


def _anchor(number: str) -> str:
    return f"clause-{number.replace('.', '-')}"
