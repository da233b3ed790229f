"""The lines that close a run."""

from collections import Counter
from pathlib import Path

from thinkingbox.analysis.cost import Ledger
from thinkingbox.analysis.tally import FalseClaims
from thinkingbox.core.text import count
from thinkingbox.core.trial import Trial
from thinkingbox.run.batch import Batch

_MOST_TEST_ERRORS = 5


class RunSummary:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._flags: Counter[str] = Counter()
        self._ledger = Ledger()
        self.retryable = 0
        batch.observers.append(self._note)

    def _note(self, trial: Trial, fresh: bool) -> None:
        details = trial.thinkingbox
        self._ledger += Ledger.of(trial)
        self._flags.update(details.flags)
        self.retryable += bool(details.failure and details.failure.retryable)

    def lines(self, output: Path) -> list[str]:
        batch, tally = self._batch, self._batch.tally
        counts = [
            f"{len(batch.plan):,} planned",
            f"{tally.graded:,} graded ({tally.passed:,} passed, {tally.failed:,} failed)",
            f"{tally.errored:,} errored",
        ]
        missing = len(batch.plan) - tally.trials - batch.skipped
        extras = {"ungraded": tally.ungraded, "not needed after a failure": batch.skipped, "not finished": missing}
        lines = ["Trials: " + ", ".join(counts + [f"{n:,} {what}" for what, n in extras.items() if n])]
        if tally.scripted:
            lines.append("Agent: scripted, not a model")
        if tally.pass_at_1 is not None:
            rates = [f"pass@1 {tally.pass_at_1:.1%}"]
            if batch.plan.repeat > 1 and not missing and (every := tally.pass_all_k(batch.plan.repeat)) is not None:
                rates.append(f"pass^{batch.plan.repeat} {every:.1%}")
            caveat = ", errors counted as not passed" if tally.errored else ""
            lines.append(f"Score: {', '.join(rates)} over {count(len(tally.tasks), 'task')}{caveat}")
        if lies := FalseClaims.of(tally):
            lines.append(str(lies))
        if tally.errored:
            lines.append(f"Errors: {_listed(tally.errors_by_party)}")
        lines += [
            f"  {error.uid} crashed in {count(times, 'trial')} at line {error.lineno}: {error.line}"
            for error, times in tally.test_errors.most_common(_MOST_TEST_ERRORS)
        ]
        lines += self._ledger.cost(tally, finished=not missing).lines()
        if self._flags:
            lines.append(f"Flagged: {_listed(self._flags)}")
        if batch.search_engines:
            lines.append(f"Search: {', '.join(sorted(batch.search_engines))}")
        return [*lines, f"Results: {output}"]


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {number:,}" for name, number in counts.most_common())
