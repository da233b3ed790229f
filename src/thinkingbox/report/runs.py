"""A run as the page needs it: its transcripts go to the store, and its figures and a few numbers a trial stay."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

from thinkingbox.analysis.coverage import Coverage
from thinkingbox.analysis.figures import Estimate, Figure, estimate
from thinkingbox.analysis.summary import TaskSummary, metrics_of, tally_of
from thinkingbox.core.jsonio import Json
from thinkingbox.core.trial import Trial
from thinkingbox.report.store import Store
from thinkingbox.report.trials import trial_view
from thinkingbox.results.explanations import key_of, read_explanations
from thinkingbox.results.reader import planned_trials
from thinkingbox.results.records import masked


class Cell(NamedTuple):
    uid: str
    repetition: int
    item: int
    key: str
    """Names the trial in a link, wherever it stands in its file."""
    line: int | None = None
    outcome: str = "running"
    silent: bool = False
    cause: str = ""

    @classmethod
    def of(cls, trial: Trial, item: int) -> "Cell":
        repetition = trial.metadata.get("repetition")
        return cls(trial.uid, repetition if isinstance(repetition, int) else 0, item, key_of(trial))


class Run:
    def __init__(self, name: str, source: Path | str, store: Store) -> None:
        self.name, self._store = name, store
        self.in_flight: list[Cell] | None = None
        """None unless a run is writing the file."""
        self.problem = ""
        """Why a file that is followed cannot be read further."""
        self._tasks: dict[str, TaskSummary] = {}
        self._cells: dict[str, list[Cell]] = defaultdict(list)
        self._models: set[str | None] = set()
        self._explanations = read_explanations(source)
        self._coverage = Coverage(planned_trials(source))
        self._sum_up()

    def add(self, trials: Iterable[tuple[int | None, Trial]]) -> None:
        try:
            for line, stored in trials:
                trial = masked(stored)
                # A trial that is refused must leave no task without trials.
                diagnosis = (task := self._tasks.get(trial.uid) or TaskSummary()).add(trial)
                self._tasks[trial.uid] = task
                self._coverage.add(trial)
                self._models.add(trial.thinkingbox.model)
                # It may have been graded again since it was explained.
                explanation = self._explanations.get(key_of(trial)) if trial.outcome == "fail" else None
                view = trial_view(trial, diagnosis, self._store, explanation)
                cell = Cell.of(trial, self._store.add(view))
                self._cells[trial.uid].append(
                    cell._replace(
                        line=line, outcome=trial.outcome, silent=bool(diagnosis.silent), cause=diagnosis.cause
                    )
                )
        finally:
            self._sum_up()

    def _sum_up(self) -> None:
        self.models = sorted(filter(None, self._models))
        self.tally = tally = self._coverage.applied(tally_of(self._tasks))
        metrics = metrics_of(self._tasks, [1], self._coverage.planned)
        self.failures, self.cost = metrics.failures, metrics.cost
        self.n = tally.until_fail or median_high([task.trials for task in tally.tasks.values()] or [0])
        """The trials that at least half of the tasks have."""
        short = (uid for uid, task in tally.tasks.items() if task.trials < self.n)
        self.short_tasks = [] if tally.until_fail else list(short)

    def pass_all(self, k: int, *, count_errors: bool = True) -> Estimate:
        return estimate(self.tally, Figure("all", k), count_errors=count_errors)

    def pass_any(self, k: int) -> Estimate:
        return estimate(self.tally, Figure("any", k))

    def index(self) -> Json:
        """What the grid is drawn from. A trial is its item, key, line, outcome, silence and the number of its cause."""
        numbers = {each.cause: number for number, each in enumerate(self.failures.causes)}
        cells = {uid: list(found) for uid, found in self._cells.items()}
        for cell in self.in_flight or ():
            if all(cell.key != each.key for each in cells.setdefault(cell.uid, [])):
                cells[cell.uid].append(cell)
        tasks = [
            {
                "uid": uid,
                "groups": sorted(f"{kind}: {name}" for kind, name in self._groups(uid) if kind != "domain"),
                "trials": [(*cell[2:-1], numbers.get(cell.cause)) for cell in sorted(found)],
            }
            for uid, found in cells.items()
        ]
        return {"name": self.name, "causes": list(numbers), "tasks": tasks}

    def _groups(self, uid: str) -> Iterable[tuple[str, str]]:
        return self._tasks[uid].groups if uid in self._tasks else ()
