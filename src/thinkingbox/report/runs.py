"""A result file read once: its transcripts go to the store, and its figures and a few numbers a trial stay."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from thinkingbox.analysis.coverage import Coverage
from thinkingbox.analysis.figures import PASS_RATE, Estimate, Figure, default_ks, estimate
from thinkingbox.analysis.summary import TaskSummary, metrics_of, tally_of
from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.trial import Outcome
from thinkingbox.report.store import Store
from thinkingbox.report.trials import trial_view
from thinkingbox.results.reader import name_of, planned_trials, read_numbered
from thinkingbox.results.records import masked


class _Cell(NamedTuple):
    item: int
    line: int
    outcome: Outcome
    silent: bool
    cause: str


class Run:
    def __init__(self, name: str, source: Path | str, store: Store) -> None:
        self.name = name
        self._tasks: dict[str, TaskSummary] = defaultdict(TaskSummary)
        self._cells: dict[str, list[tuple[int, _Cell]]] = defaultdict(list)
        models, coverage = set(), Coverage(planned_trials(source))
        for line, stored in read_numbered(source):
            trial = masked(stored)
            diagnosis = self._tasks[trial.uid].add(trial)
            coverage.add(trial)
            models.add(trial.thinkingbox.model)
            item = store.add(trial_view(trial, diagnosis, store))
            repetition = trial.metadata.get("repetition")
            cell = _Cell(item, line, trial.outcome, bool(diagnosis.silent), diagnosis.cause)
            self._cells[trial.uid].append((repetition if isinstance(repetition, int) else 0, cell))
        if not self._tasks:
            raise InputError(f"{name_of(source)} holds no trials. Give a file written by `tb infer`.")
        self.models = sorted(filter(None, models))
        self.tally = coverage.applied(tally_of(self._tasks))
        metrics = metrics_of(self._tasks, [1], coverage.planned)
        self.failures, self.cost = metrics.failures, metrics.cost
        self.n = default_ks(self.tally)[-1]
        """The trials that every task has."""

    def pass_at_1(self, *, count_errors: bool = True) -> Estimate:
        return estimate(self.tally, Figure("all") if self.tally.until_fail else PASS_RATE, count_errors=count_errors)

    def pass_all(self, k: int, *, count_errors: bool = True) -> Estimate:
        return estimate(self.tally, Figure("all", k), count_errors=count_errors)

    def pass_any(self, k: int) -> Estimate:
        return estimate(self.tally, Figure("any", k))

    def index(self) -> Json:
        """What the grid is drawn from. A trial is its item, line, outcome, silence and the number of its cause."""
        numbers = {each.cause: number for number, each in enumerate(self.failures.causes)}
        tasks = [
            {
                "uid": uid,
                "groups": sorted(f"{kind}: {name}" for kind, name in task.groups if kind != "domain"),
                "trials": [(*cell[:-1], numbers.get(cell.cause)) for _, cell in sorted(self._cells[uid])],
            }
            for uid, task in self._tasks.items()
        ]
        return {"name": self.name, "causes": list(numbers), "tasks": tasks}
