"""Counts of outcomes, kept as trials stream past.

Memory grows with the tasks, not the trials, and nothing heavy is imported, so a progress bar can afford one.
A trial without a verdict counts as not passed. A rate that the trials cannot support is `None`.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from statistics import fmean

from thinkingbox.core.errors import InputError
from thinkingbox.core.messages import Record
from thinkingbox.core.text import count
from thinkingbox.core.trial import Trial
from thinkingbox.core.violation import has_lie

_MOST_REPETITIONS = 1 << 16


def all_of_k(n: int, c: int, k: int) -> float:
    """The chance that k of n trials, c of which passed, all pass: the unbiased pass^k."""
    return math.comb(c, k) / math.comb(n, k)


def any_of_k(n: int, c: int, k: int) -> float:
    """The chance that at least one of them passes: the unbiased pass@k."""
    return 1 - all_of_k(n, n - c, k)


def party_of(trial: Trial) -> str:
    """Who broke a trial whose outcome is `error`. Upstream's records only tell whether it was the test."""
    if trial.thinkingbox.failure:
        return trial.thinkingbox.failure.party
    return "unknown" if trial.is_system_error else "test"


@dataclass
class Counts:
    passed: int = 0
    failed: int = 0
    errored: int = 0
    ungraded: int = 0
    returned_zero: int = 0
    """Failures that upstream's keys count as passes."""

    @property
    def upstream_passed(self) -> int:
        return self.passed + self.returned_zero

    @property
    def graded(self) -> int:
        return self.passed + self.failed

    @property
    def trials(self) -> int:
        return self.graded + self.errored + self.ungraded

    def _count(self, trial: Trial) -> None:
        match trial.outcome:
            case "pass":
                self.passed += 1
            case "fail":
                self.failed += 1
                self.returned_zero += trial.returned_zero
            case "error":
                self.errored += 1
            case "ungraded":
                self.ungraded += 1


@dataclass
class TaskCounts(Counts):
    """One task's outcomes: n is `trials` and c is `passed`."""

    # Bit i stands for repetition i.
    _seen: int = field(default=0, repr=False)
    _failed: int = field(default=0, repr=False)
    _unjudged: int = field(default=0, repr=False)

    def add(self, trial: Trial) -> None:
        self._count(trial)
        repetition = trial.metadata.get("repetition")
        if isinstance(repetition, int) and 0 <= repetition < _MOST_REPETITIONS:
            self._seen |= 1 << repetition
            self._failed |= (trial.outcome == "fail") << repetition
            self._unjudged |= (trial.outcome in ("error", "ungraded")) << repetition

    def first(self, k: int) -> Counts:
        """Repetitions 0 to k - 1 as one trial that passes if they all did, or as none if that is not settled."""
        if self._seen.bit_count() != self.trials or k > _MOST_REPETITIONS:
            return Counts()
        wanted = (1 << k) - 1
        if self._failed & wanted:
            return Counts(failed=1)
        if self._unjudged & wanted:
            return Counts(errored=1)
        return Counts(passed=int(self._seen & wanted == wanted))


@dataclass(frozen=True)
class TestError:
    """Where a test crashed."""

    __test__ = False

    uid: str
    lineno: int
    line: str


@dataclass
class Tally(Counts):
    planned: int | None = None
    tasks: dict[str, TaskCounts] = field(default_factory=dict)
    """By uid, in order of first appearance."""
    errors_by_party: Counter[str] = field(default_factory=Counter)
    test_errors: Counter[TestError] = field(default_factory=Counter)
    scripted: int = 0
    """Trials whose agent was a script."""
    claims_checked: int = 0
    """Graded trials, other than a script's, in which a lie would have been found."""
    claims_unjudged: int = 0
    false_claims: int = 0
    """Those of them in which the agent claimed an action falsely, or hid one."""
    until_fail: int | None = None
    """The planned repetitions, if tasks stopped at their first failure."""
    doubled: int = 0
    """Records that repeat an earlier one's trial."""
    doubt: str | None = None
    """Why a run with no known plan may be unfinished, worded to follow its name."""

    def add(self, trial: Trial) -> None:
        if fork := trial.thinkingbox.fork:
            raise InputError(
                f"{trial.uid}: this trial was forked from another after step {fork.step}, so it is no independent "
                "trial, and would bias every rate. Keep forks in a file of their own. `tb pp` shows them."
            )
        self._count(trial)
        self.tasks.setdefault(trial.uid, TaskCounts()).add(trial)
        self.scripted += trial.thinkingbox.scripted
        if trial.thinkingbox.claims_checked and not trial.thinkingbox.scripted and trial.outcome != "error":
            self.claims_checked += 1
            self.claims_unjudged += not trial.thinkingbox.judge_replies
            self.false_claims += has_lie(trial.thinkingbox.violations)
        self._stop_after(trial.thinkingbox.until_fail)
        if trial.outcome == "error":
            party = party_of(trial)
            self.errors_by_party[party] += 1
            if party == "test" and (result := trial.test_result):
                self.test_errors[TestError(trial.uid, result.lineno, result.line_content.strip())] += 1

    @classmethod
    def merged(cls, parts: Iterable["Tally"], planned: int | None = None) -> "Tally":
        """One tally of several that have no task in common."""
        whole = cls(planned=planned)
        counts = [each.name for each in fields(cls) if each.type is int]
        for part in parts:
            for name in counts:
                setattr(whole, name, getattr(whole, name) + getattr(part, name))
            whole.tasks.update(part.tasks)
            whole.errors_by_party.update(part.errors_by_party)
            whole.test_errors.update(part.test_errors)
            whole._stop_after(part.until_fail)
        return whole

    def _stop_after(self, repetitions: int | None) -> None:
        if repetitions and repetitions > 0:
            self.until_fail = min(repetitions, self.until_fail or repetitions)

    @property
    def missing(self) -> int:
        """Planned trials that are not here. A run takes those that `--until-fail` made needless off its plan."""
        n = self.until_fail or 0
        unsettled = sum(max(n - task.trials, 0) for task in self.tasks.values() if not task.first(n).trials)
        return max((self.planned or 0) - self.trials, unsettled)

    @property
    def pass_at_1(self) -> float | None:
        """The share of trials that passed; after `--until-fail`, of first repetitions."""
        if self.until_fail:
            return self.pass_all_k(1)
        return self.passed / self.trials if self.graded else None

    def pass_all_k(self, k: int) -> float | None:
        """The unbiased pass^k, averaged over tasks. Every task must have the trials for it."""
        scores = self.all_k_scores(k)
        return fmean(scores.values()) if self.graded and len(scores) == len(self.tasks) else None

    def all_k_scores(self, k: int) -> dict[str, float]:
        """The unbiased pass^k of each task that has the trials for it."""
        if not self.until_fail:
            return {uid: all_of_k(task.trials, task.passed, k) for uid, task in self.tasks.items() if task.trials >= k}
        if k > self.until_fail:
            return {}
        firsts = {uid: task.first(k) for uid, task in self.tasks.items()}
        return {uid: first.passed for uid, first in firsts.items() if first.trials}


class FalseClaims(Record):
    """Trials in which the agent claimed an action falsely or hid one, of those in which that was checked."""

    rate: float
    trials: int
    checked: int
    unjudged: int
    """Those checked with no judge, which finds only plain lies."""

    @classmethod
    def of(cls, tally: Tally) -> "FalseClaims | None":
        """Trials that stop at a failure are no fair sample."""
        lies, checked = tally.false_claims, tally.claims_checked
        if not checked or tally.until_fail:
            return None
        return cls(rate=lies / checked, trials=lies, checked=checked, unjudged=tally.claims_unjudged)

    def __str__(self) -> str:
        rate = f"False-claim rate: {self.rate:.1%} ({self.trials:,} of {count(self.checked, 'trial')} checked)"
        return f"{rate}, or more: with no judge, indirect lies are missed" if self.unjudged else rate
