"""Failures counted by cause. Nothing of a trial is kept but its one-line cause and what kind of failure it was."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from thinkingbox.analysis.diagnosis import SIGNATURES, Signature
from thinkingbox.analysis.tally import Tally
from thinkingbox.core.text import count
from thinkingbox.users.mistakes import MISTAKES


@dataclass(frozen=True)
class Cause:
    cause: str
    trials: int
    out_of: int
    """The graded trials of the tasks in which it occurs."""
    tasks: dict[str, int]
    """Failed trials by uid, the most first."""


@dataclass(frozen=True)
class Failures:
    failed: int
    silent: int
    silent_failure_rate: float | None
    """The share of graded trials that ended as if done while the state was wrong."""
    withheld: str | None
    """Why there is no rate."""
    signatures: dict[Signature, int]
    effects: dict[str, int]
    """Failed trials with at least one `wrong`, `extra` or `missing` effect. These overlap."""
    causes: list[Cause]
    by_user: dict[str, int] = field(default_factory=dict)
    """Failed trials that the simulated user may have spoilt, by its mistake. They count as failures all the same."""

    def lines(self, most: int = 10) -> list[str]:
        if not self.failed:
            return []
        rate = self.silent_failure_rate
        silent = f"{count(self.silent, 'trial')} ended as if done while the state was wrong"
        lines = [
            f"Silent failure rate: {f'withheld, as {self.withheld}' if rate is None else f'{rate:.3f} ({silent})'}",
            "Failures by signature: " + ", ".join(f"{SIGNATURES[name]} {n:,}" for name, n in self.signatures.items()),
        ]
        if any(self.effects.values()):
            lines.append("Failures by effect: " + ", ".join(f"{kind} {n:,}" for kind, n in self.effects.items()))
        if self.by_user:
            mistakes = ", ".join(f"{MISTAKES[flag]} {n:,}" for flag, n in self.by_user.items())
            lines.append(f"Failures in which the simulated user erred: {mistakes} (see --redo-user-mistakes)")
        lines.append("Causes, out of the trials of the tasks where each occurs:")
        for each in self.causes[:most]:
            where = next(iter(each.tasks)) if len(each.tasks) == 1 else count(len(each.tasks), "task")
            lines.append(f"  {each.trials:,} of {each.out_of:,}: {each.cause} ({where})")
        rest = len(self.causes) - most
        return lines + [f"  and {rest:,} more; -f json has them all"] * (rest > 0)


class FailedTrial(NamedTuple):
    uid: str
    signature: Signature
    cause: str
    silent: bool | None
    effects: frozenset[str]
    mistakes: tuple[str, ...] = ()


def failures_of(failed: Sequence[FailedTrial], tally: Tally) -> Failures:
    """`tally` counts the trials that these are among."""
    silent = Counter(trial.silent for trial in failed)
    withheld = None
    if tally.until_fail:
        withheld = "tasks stopped at their first failure"
    elif silent[None]:
        withheld = f"the records of {count(silent[None], 'failure')} say nothing about the state"
    elif not tally.graded:
        withheld = "no trial was graded"
    by_cause: dict[str, Counter[str]] = defaultdict(Counter)
    for trial in failed:
        by_cause[trial.cause][trial.uid] += 1
    causes = [
        Cause(cause, tasks.total(), sum(tally.tasks[uid].graded for uid in tasks), dict(tasks.most_common()))
        for cause, tasks in by_cause.items()
    ]
    return Failures(
        failed=len(failed),
        silent=silent[True],
        silent_failure_rate=None if withheld else silent[True] / tally.graded,
        withheld=withheld,
        signatures={signature: sum(trial.signature == signature for trial in failed) for signature in SIGNATURES},
        effects={kind: sum(kind in trial.effects for trial in failed) for kind in ("wrong", "extra", "missing")},
        causes=sorted(causes, key=lambda each: (-each.trials, each.cause)),
        by_user=dict(Counter(flag for trial in failed for flag in trial.mistakes).most_common()),
    )
