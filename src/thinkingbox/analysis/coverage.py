"""Whether a result file holds its whole run, and each trial once.

Records carry their run's plan, so this holds for a file that is piped, cut short, or joined to another.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from thinkingbox.analysis.tally import Tally, TaskCounts
from thinkingbox.core.text import count
from thinkingbox.core.trial import RunPlan, Trial


@dataclass
class _Run:
    plan: RunPlan
    until_fail: int | None
    tasks: dict[str, TaskCounts] = field(default_factory=lambda: defaultdict(TaskCounts))

    @property
    def planned(self) -> int:
        """Without the trials that `--until-fail` made needless."""
        n = self.until_fail or 0
        return self.plan.trials - sum(max(n - task.trials, 0) for task in self.tasks.values() if task.failed)


class Coverage:
    def __init__(self, noted: int | None) -> None:
        """`noted` is the plan in the run's metadata, if that is at hand."""
        self._noted = noted
        self._runs: dict[str, _Run] = {}
        self._ids: set[int] = set()
        self._doubled = 0
        self._planless: Counter[str] = Counter()
        self._plan_is_lost = False

    def watching(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        for trial in trials:
            self.add(trial)
            yield trial

    def add(self, trial: Trial) -> None:
        details = trial.thinkingbox
        if details.id:
            self._doubled += (key := hash((trial.uid, details.id))) in self._ids
            self._ids.add(key)
        if details.plan:
            run = self._runs.setdefault(details.plan.id, _Run(details.plan, details.until_fail))
            run.plan = max(run.plan, details.plan, key=lambda plan: plan.trials)
            run.tasks[trial.uid].add(trial)
        else:
            self._planless[trial.uid] += 1
            # A training rollout never had a plan.
            self._plan_is_lost |= bool(details.fingerprints) and "rollout_seed" not in trial.metadata

    @property
    def planned(self) -> int | None:
        if not self._runs:
            return self._noted
        planned = sum(run.planned for run in self._runs.values()) + self._planless.total()
        return max(planned, self._noted or 0) if self._planless else planned

    def applied(self, tally: Tally) -> Tally:
        """The tally of the same trials, now with its plan and with what a gate must not overlook."""
        tally.planned, tally.doubled = self.planned, self._doubled
        if self._noted is None and self._plan_is_lost:
            tally.doubt = "does not say how many trials it planned: keep its _run_metadata.yaml beside it"
        elif self._noted is None and not tally.until_fail and len(sizes := set(self._planless.values())) > 1:
            tally.doubt = f"seems unfinished: its tasks have from {min(sizes)} to {count(max(sizes), 'trial')}"
        return tally
