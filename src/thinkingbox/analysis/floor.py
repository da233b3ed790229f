"""A verdict for CI: does a run clear a floor. Missing data never yields `pass`, unless the caller allows for it."""

from collections.abc import Sequence

from thinkingbox.analysis.figures import Figure, estimate
from thinkingbox.analysis.gate import ROUNDING, Verdict
from thinkingbox.analysis.tally import Tally
from thinkingbox.core.messages import Record
from thinkingbox.core.text import count


class Floor(Record):
    verdict: Verdict
    figure: str
    floor: float
    value: float | None
    ci: tuple[float, float] | None
    reason: str


def check_floor(run: Tally, figure: Figure, floor: float, *, allow_missing: bool = False) -> Floor:
    """Compare the figure itself, not its interval. Trials without a verdict count as failures."""
    found = estimate(run, figure)
    verdict: Verdict = "undecided"
    advice = "Finish the run, or give --allow-missing to judge the rest."
    if run.doubled:
        reason = f"The results repeat {count(run.doubled, 'trial')}. Give each trial once."
    elif found.value is None:
        reason = f"{figure} is {found.reason}."
        if run.until_fail:
            reason += f" Set the floor like pass^{run.until_fail}={floor:g}." if figure.kind != "all" else ""
    elif run.missing and not allow_missing:
        reason = f"The run lacks {count(run.missing, 'planned trial')}. {advice}"
    elif found.tasks < len(run.tasks) and not allow_missing:
        reason = f"Only {found.tasks:,} of {count(len(run.tasks), 'task')} have {figure.k} trials. {advice}"
    elif run.doubt and not allow_missing:
        reason = f"The run {run.doubt}. To judge it as it is, give --allow-missing."
    else:
        verdict = "pass" if found.value >= floor - ROUNDING else "fail"
        reason = (
            f"{figure} is {found.value:.4f}, {'at or above' if verdict == 'pass' else 'below'} the floor of {floor:g}."
        )
        if unjudged := run.trials - run.graded:
            reason += f" That counts {count(unjudged, 'trial')} without a verdict as failed."
        if run.missing:
            reason += f" That is on {run.trials:,} of {count(run.trials + run.missing, 'planned trial')}."
        elif run.planned is None:
            reason += f" That is on {count(run.trials, 'trial')}, of an unknown number planned."
    return Floor(verdict=verdict, figure=str(figure), floor=floor, value=found.value, ci=found.ci, reason=reason)


def worst(verdicts: Sequence[Verdict]) -> Verdict:
    return "fail" if "fail" in verdicts else "undecided" if "undecided" in verdicts else "pass"
