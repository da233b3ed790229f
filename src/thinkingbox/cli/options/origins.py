"""The task that each stored trial ran, as the dataset or the suite has it now."""

from pathlib import Path

from thinkingbox.cli.options.tasks import dataset_or_default, suite_tasks
from thinkingbox.core.errors import InputError
from thinkingbox.core.task import Task
from thinkingbox.core.text import suggest
from thinkingbox.core.trial import Trial
from thinkingbox.datasets.dataset import Dataset
from thinkingbox.datasets.layout import split_name
from thinkingbox.datasets.select import is_hydrated, load_tasks
from thinkingbox.suite.faults import as_run
from thinkingbox.suite.frozen import WITHDRAWAL, WITHDRAWN


class Origins:
    """Looks in `suite`, among `inputs`, or else in the whole dataset. Without `agent`, tasks can only grade."""

    def __init__(
        self, dataset: Path | None, suite: str | None, *, agent: str | None = None, inputs: Path | None = None
    ) -> None:
        self._agent = agent
        self._name = suite or inputs
        self._found: dict[tuple[str, ...], Task] = {}
        self._listed: dict[str, Task] = {}
        self._dataset: Dataset | None = None
        if suite is not None:
            self._listed = {task.uid: task for task in suite_tasks(suite, None, dataset, agent, inputs)}
        elif inputs is not None:
            dataset = dataset if is_hydrated(inputs) else dataset_or_default(dataset)
            self._listed = {task.uid: task for task in load_tasks(dataset=dataset, agent=agent, inputs=inputs)}
        self.folder = dataset
        """The dataset's, once one has been read."""

    @classmethod
    def like(
        cls, trial: Trial, dataset: Path | None, suite: str | None, *, agent: str | None, inputs: Path | None
    ) -> "Origins":
        """By default, with the agent's file that the trial recorded."""
        if suite is None and agent is None and isinstance(recorded := trial.metadata.get("agent"), str):
            agent = recorded
        return cls(dataset, suite, agent=agent, inputs=inputs)

    def task_of(self, trial: Trial) -> Task:
        """With the tool faults that the trial met. Trials of one task get the same object."""
        file = str(trial.metadata.get("test_case_file", ""))
        key = (trial.uid, file, str(trial.metadata.get("tool_faults")))
        if self._name and trial.uid not in self._listed:
            raise InputError(f"{self._name} has no task {trial.uid!r}. {suggest(trial.uid, self._listed)}")
        if key not in self._found:
            self._found[key] = as_run(self._listed[trial.uid] if self._name else self._own_test(trial, file), trial)
        return self._found[key]

    def _own_test(self, trial: Trial, recorded_file: str) -> Task:
        """Files in different folders can give two tests one uid, so the folder that the trial recorded decides."""
        if str(trial.metadata.get("suite")).startswith("tau2/"):
            raise InputError(f"{trial.uid} is τ²-bench's. Give its checkout: --suite tau2/DOMAIN --dataset DIR")
        if not recorded_file and self.folder is None:
            if trial.metadata.get("suite") == WITHDRAWN:
                raise InputError(WITHDRAWAL)
            if trial.metadata.get("suite"):
                raise InputError(f"{trial.uid} is a bundled task. Name its suite, as in --suite business-v2.")
            if trial.thinkingbox.fingerprints:
                raise InputError(f"{trial.uid} was made in Python. Name the file that makes it: --suite FILE.py")
        self.folder = dataset_or_default(self.folder)
        tests = self._dataset = self._dataset or Dataset(self.folder)
        file, name = split_name(trial.uid)
        within = Path(recorded_file.rpartition(f"/{tests.test_folder.name}/")[2])
        path = tests.test_folder / within
        # Result files are not trusted to name code outside the dataset.
        if within.is_absolute() or ".." in within.parts or within.name != file or not path.is_file():
            path = tests.test_file(file, anywhere=True)
        if sum(each.name == name for each in tests.definitions(path)) > 1:
            raise InputError(f"{path} has several tests named {name}, so a trial could get another's verdict.")
        return tests.hydrate(tests.definition(path, name), self._agent)
