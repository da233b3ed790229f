"""The trials of one evaluation: their score, and why they failed. A trial with no verdict never counts as passed."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Self

from thinkingbox.analysis.tally import Tally, party_of
from thinkingbox.api.arguments import check_count, check_threshold
from thinkingbox.core.messages import spoken
from thinkingbox.core.text import count, printable
from thinkingbox.core.trial import Trial
from thinkingbox.grading.expectation.proposals import is_random
from thinkingbox.results.records import masked

_MOST_KINDS = 3
_LAST_LINES = 8
_INSTANT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\.\d+")


class Results:
    """True when every trial passed. Printing it shows the score and the commonest failures.

    `passed`, `failed` and `errored` are numbers of trials, and `trials` has their records in the order of the tasks.
    """

    def __init__(self, trials: Iterable[Trial]) -> None:
        self.trials: Sequence[Trial] = [masked(trial) for trial in trials]
        self._tally = tally = Tally()
        for trial in self.trials:
            tally.add(trial)
        self.passed, self.failed, self.errored = tally.passed, tally.failed, tally.errored + tally.ungraded

    def pass_all(self, k: int) -> float | None:
        """pass^k: the chance that k trials of a task all pass, averaged over tasks. None with too few trials."""
        check_count("k", k)
        return self._tally.pass_all_k(k)

    def check(self, threshold: float = 1.0) -> Self:
        """Raise `AssertionError` unless each task passed at least this share of its trials, and none errored."""
        __tracebackhide__ = True
        check_threshold(threshold)
        if not self._meets(threshold):
            rule = "Every trial" if threshold == 1 else f"{threshold * 100:g}% of each task's trials"
            raise AssertionError(f"{rule} must pass{', and none may error' if self.errored else ''}. {self}")
        return self

    def _meets(self, threshold: float) -> bool:
        tasks = self._tally.tasks.values()
        return bool(tasks) and not self.errored and all(task.passed / task.trials >= threshold for task in tasks)

    def __bool__(self) -> bool:
        return self._meets(1)

    def __repr__(self) -> str:
        lines = [score_line(self._tally)]
        unpassed: defaultdict[str, defaultdict[str, list[Trial]]] = defaultdict(lambda: defaultdict(list))
        for trial in self.trials:
            if trial.outcome != "pass":
                unpassed[trial.uid][_gist(_reason(trial))].append(trial)
        for uid, by_gist in unpassed.items():
            kinds = sorted(by_gist.values(), key=lambda trials: (trials[0].outcome == "fail", -len(trials)))
            for trials in kinds[:_MOST_KINDS]:
                reason = _reason(trials[0])
                verb = "failed" if trials[0].outcome == "fail" else "errored"
                heading = f"{uid}: {len(trials)} of {count(self._tally.tasks[uid].trials, 'trial')} {verb} like this."
                lines += ["", heading, textwrap.indent(_last_words(trials[0]) + reason + _output(trials[0]), "  ")]
            if rest := sum(map(len, kinds[_MOST_KINDS:])):
                lines += ["", f"{uid}: {count(rest, 'more trial')} went wrong in other ways."]
        return printable("\n".join(lines))


def score_line(tally: Tally) -> str:
    line = f"{tally.passed:,} of {count(tally.trials, 'trial')} passed"
    line += f", {tally.errored:,} errored" if tally.errored else ""
    k = min((task.trials for task in tally.tasks.values()), default=0)
    if k > 1 and (every := tally.pass_all_k(k)) is not None:
        line += f"; pass^{k} {every:.0%} over {count(len(tally.tasks), 'task')}"
    return f"{line}." + (" The agent was a script, not a model." if tally.scripted else "")


def _reason(trial: Trial) -> str:
    details, verdict = trial.thinkingbox, trial.test_result.tb.strip() if trial.test_result else ""
    if trial.outcome != "fail":
        cause = details.failure.message if details.failure else verdict
        verdict = f"No verdict ({party_of(trial).replace('_', ' ')}): {cause}"
    elif trial.finish_reason in ("agent_limit", "user_limit"):
        verdict = f"The conversation was stopped at a limit ({trial.finish_reason}).\n{verdict}"
    if not (failure := details.agent_failure):
        return verdict
    return failure if failure.startswith(verdict) else f"{failure}\n\n{verdict}"


def _gist(reason: str) -> str:
    """Without the tokens and readings of the clock that an application makes anew in each trial."""
    words = re.sub(r"[\w-]{20,}", lambda found: "" if is_random(found[0]) else found[0], _INSTANT.sub("", reason))
    return " ".join(re.sub("--+", "", words).split())


def _last_words(trial: Trial) -> str:
    said = [text.content for text in spoken(trial.messages) if text.role == "assistant"]
    return f"The agent said: {' '.join(said[-1].split())[:300]}\n" if said else ""


def _output(trial: Trial) -> str:
    ends = {name: text.splitlines()[-_LAST_LINES:] for name, text in (trial.thinkingbox.output or {}).items()}
    reason = _reason(trial)
    return "".join(
        f"\n\nThe last output of {name}:\n  " + "\n  ".join(end) for name, end in ends.items() if end[-1] not in reason
    )
