"""A dataset folder, and the tasks made from it. Each file is read once, when it is first needed."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from thinkingbox.core.errors import InputError, NotFoundError, ThinkingBoxError
from thinkingbox.core.messages import MessageT, Record
from thinkingbox.core.tags import Tags
from thinkingbox.core.task import AgentConfig, FixtureConfig, ScenarioConfig, Task
from thinkingbox.core.text import suggest
from thinkingbox.datasets import layout
from thinkingbox.datasets.checks import agent_problems, bare_tool_names, task_problems
from thinkingbox.datasets.definition import Definition, Fields
from thinkingbox.datasets.history import BadRange, HistoryRange, Transcripts, companions
from thinkingbox.datasets.problems import Problems
from thinkingbox.datasets.python_tests import read_python_tests
from thinkingbox.datasets.reference import derive_reference
from thinkingbox.datasets.taxonomy import load_taxonomy
from thinkingbox.datasets.yaml_tests import read_yaml_tests
from thinkingbox.files.validation import refuse
from thinkingbox.files.yaml import Document, load_yaml

log = logging.getLogger(__name__)

T = TypeVar("T")

_RETIRED_AGENT_KEYS = ("parallel_tool_calls", "inject_after_user", "inject_after_tool")


class _Conftest(Record):
    fixtures: dict[str, FixtureConfig] | None = None


class Dataset:
    """Tasks made with no agent have an empty one. They are for grading, and unknown header keys only get a warning."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).expanduser()
        self.test_folder = self.path / "test_case"
        if self.path.is_file():
            raise NotFoundError(f"{self.path}: this is a file. A dataset is the folder that holds test_case/.")
        if not self.path.is_dir():
            raise NotFoundError(f"{self.path}: there is no such dataset folder. Check the path.")
        if not any((self.path / part).is_dir() for part in ("agent", "scenario", "test_case")):
            nested = self.path / "dataset"
            advice = f"Did you mean {nested}?" if nested.is_dir() else "A dataset has agent/, scenario/ and test_case/."
            raise NotFoundError(f"{self.path}: this folder is not a dataset. {advice}")
        self._loaded: dict[tuple[Any, ...], Any] = {}

    def agent_names(self) -> list[str]:
        return layout.yaml_names(self.path / "agent")

    def agent(self, name: str | None) -> AgentConfig:
        if name is None:
            return AgentConfig(system_instructions="", builtin_tools=[])
        return self._once(self._read_agent, name)

    def scenario(self, name: str) -> ScenarioConfig:
        return self._once(self._read_scenario, name)[0]

    def task(self, name: str, agent: str | None = None) -> Task:
        """The test `file:test`. With no agent, `name` may be the uid of a test in any folder."""
        file, test = layout.split_name(name)
        return self.hydrate(self.definition(self.test_file(file, anywhere=agent is None), test), agent)

    def task_at(self, name: str) -> Task:
        """The test `path:test`, where the path is a file's own, with no lookup."""
        path, _, test = name.rpartition(":")
        if not path or not test:
            raise InputError(f"{name!r} does not name a test. Write it as path:test, such as ./loans.py:test_renew.")
        return self.hydrate(self.definition(Path(path).expanduser(), test), None)

    def scenario_task(self, name: str, agent: str | None = None) -> Task:
        """A task with nothing but the scenario: no test code, and no simulated user."""
        scenario = self.scenario(name)
        task = Task(
            uid=name,
            agent=self.agent(agent),
            scenario=scenario,
            query="",
            test_code="",
            metadata={"scenario": name, "agent": agent},
            tags=scenario.tags,
            fixtures=self._conftest_fixtures(Path()) | scenario.fixtures,
        )
        self._check(task, name, None)
        return task

    def test_file(self, file: str, *, anywhere: bool = False) -> Path:
        return self._once(self._find_file, file, anywhere)

    def definitions(self, path: Path) -> list[Definition]:
        """A file's tests in order, skipped ones included."""
        return self._once(read_python_tests if layout.is_python(path) else read_yaml_tests, path)

    def definition(self, path: Path, name: str) -> Definition:
        tests = self._once(self._by_name, path)
        if name not in tests:
            raise NotFoundError(f"there is no test {name!r} in {path}. {suggest(name, tests)}")
        return tests[name]

    def is_skipped(self, definition: Definition) -> bool:
        if definition.is_skipped():
            return True
        scenario = definition.document().data.get("scenario")
        try:
            return isinstance(scenario, str) and self.scenario(scenario).tags.skip
        except ThinkingBoxError:
            # `hydrate` reports it, with the test's other problems.
            return False

    def skipped(self, definition: Definition) -> NotFoundError:
        document = definition.document()
        tagged = document if definition.is_skipped() else self._scenario_document(document.data["scenario"])
        return NotFoundError(f"{definition.uid} is skipped. To run it, remove `skip` at {tagged.where('tags')}.")

    def hydrate(self, definition: Definition, agent: str | None, *, strict: bool = False) -> Task:
        document = definition.document()
        fields = definition.fields(strict=strict or agent is not None)
        document.warn_of_lookalikes("init")
        _warn_of_placeholders(fields, document)
        problems = Problems()
        with problems.gather():
            code = definition.code()
        with problems.gather():
            self._check_tags(fields.tags, document)
        with problems.gather():
            history = self._history(fields.history, definition) if fields.history else None
        with problems.gather():
            fixtures = self._conftest_fixtures(layout.inside(self.test_folder, definition.path.parent))
        with problems.gather():
            try:
                scenario = self.scenario(fields.scenario)
            except NotFoundError as error:
                raise NotFoundError(f"{document.where('scenario')}: {error}") from None
        problems.raise_any()
        origin = {"test_case_file": str(definition.path.resolve()), "test_case_name": definition.name}
        resolved = {
            "uid": definition.uid,
            "agent": self.agent(agent),
            "scenario": scenario,
            "history": history,
            "test_code": code,
            "metadata": {"scenario": fields.scenario, **fields.metadata, "agent": agent, **origin},
            "tags": _merge_tags(scenario.tags, fields.tags),
            "fixtures": fixtures | scenario.fixtures,
            "reference": derive_reference(fields.init) if fields.reference is None else fields.reference,
        }
        task = Task(**dict(fields) | resolved)
        if not layout.is_python(definition.path) and "test_code" not in document.data and not task.is_graded:
            raise InputError(f"{document.where()}: `test_code` is missing. Only a SQL world can grade without it.")
        self._check(task, fields.scenario, document)
        return task

    def _once(self, read: Callable[..., T], *arguments: Any) -> T:
        """Failures are kept too, so that a broken file is not parsed again for each of its tests."""
        key = (read.__qualname__, *arguments)
        if key not in self._loaded:
            try:
                self._loaded[key] = read(*arguments)
            except ThinkingBoxError as error:
                self._loaded[key] = error
        if isinstance(self._loaded[key], ThinkingBoxError):
            raise self._loaded[key].with_traceback(None)
        return cast(T, self._loaded[key])

    def _by_name(self, path: Path) -> dict[str, Definition]:
        return {definition.name: definition for definition in self.definitions(path)}

    def _find_file(self, file: str, anywhere: bool) -> Path:
        if path := layout.look_up(self.test_folder, file):
            return path
        matches = [path for path in layout.test_files(self.test_folder) if path.name == file] if anywhere else []
        if len(matches) != 1:
            raise layout.no_such_file(self.test_folder, file)
        return matches[0]

    def _load(self, kind: str, name: str) -> Document:
        folder = self.path / kind
        if not (path := layout.yaml_named(folder, name)):
            raise NotFoundError(f"there is no {kind} {name!r} in {folder}. {suggest(name, layout.yaml_names(folder))}")
        return load_yaml(path)

    def _read_agent(self, name: str) -> AgentConfig:
        document = self._load("agent", name)
        agent = document.validate(AgentConfig, ignore=_RETIRED_AGENT_KEYS)
        refuse([f"{document.where(*keys[1:])}: {problem}" for keys, problem in agent_problems(agent)])
        return agent

    def _read_scenario(self, name: str) -> tuple[ScenarioConfig, Document]:
        document = self._load("scenario", name)
        refuse([f"{document.where(*keys)}: {problem}" for keys, problem in bare_tool_names(document.data)])
        scenario = document.validate(ScenarioConfig)
        document.warn_of_lookalikes("world_state")
        self._check_tags(scenario.tags, document)
        return scenario, document

    def _scenario_document(self, name: str) -> Document:
        return self._once(self._read_scenario, name)[1]

    def _conftest_fixtures(self, folder: Path | None) -> dict[str, FixtureConfig]:
        """From `test_case` down to `folder`, which is relative to it."""
        levels = [] if folder is None else [*reversed(folder.parents), folder]
        return {name: each for level in levels for name, each in self._once(self._read_conftest, level).items()}

    def _read_conftest(self, folder: Path) -> dict[str, FixtureConfig]:
        path = layout.yaml_named(self.test_folder / folder, "conftest")
        return (load_yaml(path).validate(_Conftest).fixtures or {}) if path else {}

    def _history(self, wanted: HistoryRange, definition: Definition) -> list[MessageT]:
        if wanted.messages is not None:
            return wanted.messages
        candidates = companions(definition.path)
        try:
            if not (path := next((each for each in candidates if each.is_file()), None)):
                raise BadRange(f"the history is read from {candidates[0]}, which does not exist. Add it.")
            return self._once(Transcripts, path).select(wanted)
        except BadRange as error:
            raise InputError(f"{definition.document().where('history')}: {error}") from None

    def _check_tags(self, tags: Tags, document: Document) -> None:
        taxonomy = self._once(load_taxonomy, self.path)
        refuse([f"{document.where('tags')}: {problem}" for problem in taxonomy.problems(tags)])

    def _check(self, task: Task, scenario: str, test: Document | None) -> None:
        found = []
        for keys, problem in task_problems(task):
            in_test = test and keys[0] == "init" and test.where(*keys)
            found.append(f"{in_test or self._scenario_document(scenario).where(*keys[1:])}: {problem}")
        refuse(found)


def _warn_of_placeholders(fields: Fields, document: Document) -> None:
    for key in () if fields.format_query else ("query", "user_context", "bot_instructions"):
        if "{init[" in (getattr(fields, key) or ""):
            log.warning(
                "%s: `{init[...]}` is sent as written. Add `format_query: true` to fill it.", document.where(key)
            )


def _merge_tags(scenario: Tags, test: Tags) -> Tags:
    return Tags(
        labels=scenario.labels + test.labels,
        category=test.category,
        domain=test.domain or scenario.domain,
        eval_type=test.eval_type or scenario.eval_type,
        skip=scenario.skip or test.skip,
    )
