"""From what the user asked for to the tasks to run. The whole selection is checked before any of it is returned."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from thinkingbox.core.errors import InputError, NotFoundError
from thinkingbox.core.garbage import no_garbage_collection
from thinkingbox.core.task import Task
from thinkingbox.core.text import count
from thinkingbox.datasets import layout
from thinkingbox.datasets.dataset import Dataset
from thinkingbox.datasets.definition import Definition
from thinkingbox.datasets.hydrated import read_hydrated
from thinkingbox.datasets.problems import Problems, written_at
from thinkingbox.files.validation import kind_of, refuse
from thinkingbox.files.yaml import Document, load_yaml

log = logging.getLogger(__name__)


def load_tasks(
    *,
    dataset: Path | None,
    agent: str | None,
    names: Sequence[str] | None = None,
    inputs: Path | None = None,
    test_list: Path | None = None,
    include_skipped: bool = False,
) -> list[Task]:
    """The tests of `names`, `inputs` (a file or folder) and `test_list`; with none of them, the whole dataset.

    Hydrated JSONL as `inputs` stands alone. A skipped test is dropped from a file or folder, and is an error by name.
    """
    with no_garbage_collection():
        if inputs is not None and is_hydrated(inputs):
            tasks = read_hydrated(inputs)
        elif dataset is None:
            raise InputError("These tests need their dataset. Name its folder with --dataset.")
        else:
            selection = _Selection(Dataset(dataset), agent, include_skipped, strict=agent is not None)
            for name in names or ():
                selection.add_name(name)
            if test_list is not None:
                selection.add_list(test_list)
            if inputs is not None or (names is None and test_list is None):
                selection.add_files(inputs or selection.dataset.test_folder)
            selection.problems.raise_any()
            tasks = selection.tasks
    _warn_of_shared_uids(tasks)
    return tasks


def load_usable_tasks(dataset: Dataset, inputs: Sequence[Path], test_list: Path | None) -> list[Task]:
    """Tasks with no agent, for listing. A test that could not run is left out, with a warning."""
    selection = _Selection(dataset, None, include_skipped=False, strict=True)
    with no_garbage_collection():
        if test_list is not None:
            selection.add_list(test_list)
        for path in inputs or ([] if test_list else [dataset.test_folder]):
            selection.add_files(path)
    if not selection.tasks:
        selection.problems.raise_any()
    if problems := str(selection.problems):
        log.warning("Tests that cannot run are left out:\n%s", problems)
    return selection.tasks


def is_hydrated(inputs: Path) -> bool:
    return inputs.suffix.lower() == ".jsonl" and not inputs.is_dir()


def read_test_list(path: Path) -> Document:
    """A document whose data is a list of text."""
    document = load_yaml(path)
    example = "such as `- loans.py:test_renew`"
    if not isinstance(document.data, list):
        problem = f"a test list has a line for each test, {example}, but this is {kind_of(document.data)}."
        raise InputError(f"{document.where()}: {problem}")
    refuse(
        f"{document.where(index)}: this is {kind_of(name)}. Write a name with no spaces, {example}."
        for index, name in enumerate(document.data)
        if not isinstance(name, str)
    )
    return document


class _Selection:
    def __init__(self, dataset: Dataset, agent: str | None, include_skipped: bool, *, strict: bool) -> None:
        self.dataset = dataset
        self.strict = strict
        self.include_skipped = include_skipped
        self.tasks: list[Task] = []
        self.problems = Problems()
        # Without a usable agent the tests are still checked, so that their problems show in the same attempt.
        self.agent: str | None = None
        with self.problems.gather():
            dataset.agent(agent)
            self.agent = agent

    def add_list(self, path: Path) -> None:
        listed = read_test_list(path)
        for index, name in enumerate(listed.data):
            self.add_name(name, partial(listed.where, index))

    def add_name(self, name: str, where: Callable[[], str] | None = None) -> None:
        """A bad name is reported `where` it was written, and a bad test in its own file."""
        with self.problems.gather():
            with written_at(where):
                file, test = layout.split_name(name)
                path = self.dataset.test_file(file)
            self.dataset.definitions(path)
            with written_at(where):
                definition = self.dataset.definition(path, test)
            if self._is_left_out(definition):
                with written_at(where):
                    raise self.dataset.skipped(definition)
            self._add(definition)

    def add_files(self, inputs: Path) -> None:
        if not inputs.exists():
            within = self.dataset.test_folder / inputs
            advice = f"Did you mean {within}?" if within.exists() else "The path starts from the working directory."
            raise NotFoundError(f"{inputs}: there is no such file or folder. {advice}")
        definitions: list[Definition] = []
        for path in layout.test_files(inputs) if inputs.is_dir() else [inputs]:
            with self.problems.gather():
                definitions += self.dataset.definitions(path)
        skipped = 0
        for definition in definitions:
            with self.problems.gather():
                if self._is_left_out(definition):
                    skipped += 1
                else:
                    self._add(definition)
        if skipped:
            log.info("Leaving out %s tagged skip.", count(skipped, "test"))

    def _add(self, definition: Definition) -> None:
        self.tasks.append(self.dataset.hydrate(definition, self.agent, strict=self.strict))

    def _is_left_out(self, definition: Definition) -> bool:
        return not self.include_skipped and self.dataset.is_skipped(definition)


def _warn_of_shared_uids(tasks: Sequence[Task]) -> None:
    if shared := [uid for uid, times in Counter(task.uid for task in tasks).items() if times > 1]:
        others = f" (as are {count(len(shared) - 1, 'other uid')})" if len(shared) > 1 else ""
        log.warning("%s is selected more than once%s. Its results will count as one test's.", shared[0], others)
