"""Tests written as entries of a YAML file's `test_cases`."""

import ast
import logging
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thinkingbox.core.errors import InputError
from thinkingbox.core.messages import Record
from thinkingbox.core.wording import option
from thinkingbox.datasets.definition import Definition, Fields, syntax_error
from thinkingbox.datasets.lint import warn_of_ineffective_checks
from thinkingbox.files.yaml import Document, load_yaml

log = logging.getLogger(__name__)


class _Named(Record, extra="allow"):
    uid: str


class _File(Record, extra="allow"):
    test_cases: list[_Named]


class _Entry(Fields):
    uid: str
    test_code: str


class _WorldEntry(_Entry):
    test_code: str = ""


@dataclass
class _YamlTest(Definition):
    entry: Document

    def document(self) -> Document:
        return self.entry

    def fields(self, *, strict: bool) -> Fields:
        init = self.entry.data.get("init")
        expects = isinstance(init, dict) and any(isinstance(each, dict) and "expect" in each for each in init.values())
        return self.entry.validate(_WorldEntry if expects or "reference" in self.entry.data else _Entry)

    def code(self) -> str:
        code: str = self.entry.data.get("test_code", "")
        if error := syntax_error(code):
            raise InputError(f"{self._where(error[0])}: {error[1]}")
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
        warn_of_ineffective_checks(tree, self._where)
        if code and "__tb_test_fn" not in code:
            message = "%s: this code cannot grade anything. End it with `__tb_test_fn = <your function>`."
            log.warning(message, self.entry.where("test_code"))
        return code

    def _where(self, line_of_code: int) -> str:
        line = self.entry.line("test_code")
        is_block = "|" in self.entry.written("test_code").partition("test_code")[2][:8]
        return f"{self.path}:{line + line_of_code if is_block else line}"


def read_yaml_tests(path: Path) -> list[Definition]:
    document = load_yaml(path)
    if isinstance(document.data, list) and all(isinstance(item, str) for item in document.data):
        raise InputError(f"{path}:1: this is a list of names, not of tests. Pass it as {option('--test-list')}.")
    names = [entry.uid for entry in document.validate(_File).test_cases]
    _warn_of_defaults(document)
    seen = set()
    for index, name in enumerate(names):
        if name in seen:
            message = "%s: `%s` is defined again, so only this test can be chosen by name. Rename one."
            log.warning(message, document.where("test_cases", index, "uid"), name)
        seen.add(name)
    return [_YamlTest(path, name, document.at("test_cases", index)) for index, name in enumerate(names)]


def _warn_of_defaults(document: Document) -> None:
    """Other top-level keys are left alone: they are where people keep anchors."""
    entries: list[dict[str, Any]] = document.data["test_cases"]
    for key in document.data:
        if key in Fields.model_fields and not any(key in entry for entry in entries):
            log.warning("%s: `%s` is ignored here. Set it in each test.", document.where(key), key)
