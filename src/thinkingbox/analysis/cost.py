"""Tokens and money, summed from what each trial recorded. An amount that is not known is `None`, never 0."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev

from thinkingbox.analysis.figures import STOPPED_EARLY
from thinkingbox.analysis.special import student_quantile
from thinkingbox.analysis.tally import Tally
from thinkingbox.core.messages import Record
from thinkingbox.core.text import count
from thinkingbox.core.trial import ROLES, Role, Spend, Trial


class Cost(Record):
    """A run's cost, in US dollars. Errored trials were paid for too, so they count."""

    roles: dict[Role, Spend]
    total: Spend
    known_usd: float
    """The part that could be priced: a lower bound when `total.usd` is unknown."""
    unpriced_trials: int
    dependable_tasks: int
    """Tasks that passed every trial."""
    usd_per_trial: float | None = None
    usd_per_success: float | None = None
    usd_per_dependable_task: float | None = None
    reasons: dict[str, str]
    """Why each of those three has no value."""

    def ratios(self) -> list[tuple[str, float | None, str | None]]:
        """Name, value and the reason for having none."""
        keys = ("usd_per_trial", "usd_per_success", "usd_per_dependable_task")
        return [(key.removeprefix("usd_").replace("_", " "), getattr(self, key), self.reasons.get(key)) for key in keys]

    def lines(self) -> list[str]:
        """A summary in words; nothing for a run that asked no model."""
        used = {role: spend for role, spend in self.roles.items() if spend.requests}
        if not used and self.total.usd == 0:
            return []
        if self.total.usd is None:
            least = f", at least {dollars(self.known_usd)}" if self.known_usd else ""
            lines = [f"Cost: unknown{least} (no price or no token counts for {count(self.unpriced_trials, 'trial')})"]
        else:
            ratios = [f"{dollars(usd)} {name}" for name, usd, _ in self.ratios() if usd is not None]
            lines = [f"Cost: {', '.join([dollars(self.total.usd), *ratios])}"]
        return lines + [f"  {role}: {dollars(spend.usd)}, {_tokens(spend)}" for role, spend in used.items()]


@dataclass
class Ledger:
    """Running sums over trials."""

    roles: dict[Role, Spend] = field(default_factory=lambda: {role: Spend(usd=0.0) for role in ROLES})
    known_usd: float = 0.0
    unpriced_trials: int = 0

    @classmethod
    def of(cls, trial: Trial) -> "Ledger":
        spends = {role: trial.spend(role) for role in ROLES}
        amounts = [spend.usd for spend in spends.values()]
        return cls(spends, sum(filter(None, amounts)), None in amounts)

    def __add__(self, other: "Ledger") -> "Ledger":
        roles = {role: spend + other.roles[role] for role, spend in self.roles.items()}
        return Ledger(roles, self.known_usd + other.known_usd, self.unpriced_trials + other.unpriced_trials)

    @property
    def total(self) -> Spend:
        return sum(self.roles.values(), Spend(usd=0.0))

    def cost(self, tally: Tally, *, finished: bool = True) -> Cost:
        """`tally` counts the same trials."""
        total = self.total
        dependable = sum(task.passed == task.trials >= (tally.until_fail or 1) for task in tally.tasks.values())
        divisors = {
            "usd_per_trial": (tally.trials, "undefined: there are no trials"),
            "usd_per_success": (tally.passed, "undefined: no trial passed"),
            "usd_per_dependable_task": (dependable, "undefined: no task passed every trial"),
        }
        values, reasons = {}, {}
        for key, (divisor, if_none) in divisors.items():
            if total.usd is None:
                reasons[key] = f"unknown: no price or no token counts for {count(self.unpriced_trials, 'trial')}"
            elif tally.until_fail and key != "usd_per_trial":
                reasons[key] = STOPPED_EARLY
            elif not finished and key == "usd_per_dependable_task":
                reasons[key] = "withheld: the run is not finished"
            elif not divisor:
                reasons[key] = if_none
            else:
                values[key] = total.usd / divisor
        counts = {"unpriced_trials": self.unpriced_trials, "dependable_tasks": dependable}
        return Cost(roles=self.roles, total=total, known_usd=self.known_usd, reasons=reasons, **counts, **values)


def spend_of(trial: Trial) -> Spend:
    """All three roles together."""
    return Ledger.of(trial).total


def forecast(sample: Sequence[float], more: int) -> tuple[float, tuple[float, float] | None]:
    """The sum of `more` further values like the sample's, with a 95% interval if there are two to go by.

    Costs are positive and have a long upper tail, so this is Student's interval on the logarithm of the mean.
    """
    mean, size = fmean(sample), len(sample)
    if not more or not mean:
        return 0.0, (0.0, 0.0)
    if size < 2:
        return mean * more, None
    margin = student_quantile(size - 1, 0.975) * stdev(sample) / mean * math.sqrt(1 / size + 1 / more)
    return mean * more, (mean * more * math.exp(-margin), mean * more * math.exp(margin))


def dollars(usd: float | None) -> str:
    """Cents, or for less than a dollar as many digits as keep three of them significant."""
    if usd is None:
        return "unknown"
    if not 0 < usd < 1:
        return f"${usd:,.2f}"
    digits = f"{usd:.{2 - math.floor(math.log10(usd))}f}".rstrip("0")
    return f"${digits.ljust(4, '0')}"


def _tokens(spend: Spend) -> str:
    cache = [
        f"{n:,} {how}" for n, how in ((spend.cached_tokens, "cached"), (spend.cache_write_tokens, "to cache")) if n
    ]
    details = f" ({', '.join(cache)})" if cache else ""
    replayed = f"; {spend.replayed:,} of {count(spend.requests, 'request')} replayed" if spend.replayed else ""
    return f"{count(spend.input_tokens, 'token')} in{details}, {spend.output_tokens:,} out{replayed}"
