"""What drafting has come to in a folder, over all its runs."""

from dataclasses import dataclass
from pathlib import Path

from thinkingbox.analysis.cost import dollars
from thinkingbox.authoring.draft.journal import REASONS, Verdict
from thinkingbox.authoring.draft.tasks import LABEL, Drafted
from thinkingbox.core.text import count
from thinkingbox.core.trial import Spend
from thinkingbox.run.audit.coverage import Reach


@dataclass(frozen=True)
class Drafting:
    module: Path
    """The test module, which loads the tasks.yaml beside it."""
    tasks: list[Drafted]
    """Those in that file."""
    kept: int
    dropped: list[Verdict]
    spend: dict[str, Spend]
    """Of the `proposer`, the `solver` and any `user`."""
    not_exercised: Reach
    stopped: str | None = None
    """Why there are fewer tasks than were asked for."""

    @property
    def total(self) -> Spend:
        return sum(self.spend.values(), Spend(usd=0.0))

    def __str__(self) -> str:
        lines = []
        for reason, title in REASONS.items():
            if found := [each for each in self.dropped if each.reason == reason]:
                lines += [f"{title} ({reason}, {len(found)} dropped)", *(f"  {v.uid}: {v.detail}" for v in found), ""]
        proposed = self.kept + len(self.dropped)
        rate = f", a yield of {self.kept / proposed:.0%}" if proposed else ""
        lines.append(f"Kept {self.kept:,} of {count(proposed, 'proposal')}{rate}.")
        lines += [f"  {role}: {count(each.requests, 'request')}, {_used(each)}" for role, each in self.spend.items()]
        if self.kept:
            lines.append(f"  For each task kept: {_used(self.total, 1 / self.kept)}")
        lines += [f"  {line}" for line in self.not_exercised.lines()]
        if self.tasks:
            refusals = count(sum(bool(each.expect.get("refusal")) for each in self.tasks), "refusal")
            twins = count(sum(bool(each.twin_of) for each in self.tasks), "pair")
            lines.append(
                f"{self.module.with_name('tasks.yaml')} has {count(len(self.tasks), 'task')}, with {refusals} and "
                f"{twins} of twins. They are {LABEL}: read them before you rely on them."
            )
        return "\n".join(lines)

    def estimate(self, wanted: int) -> str:
        if not self.kept:
            return "Estimate: none, because the pilot kept no task."
        scale = 1 + max(wanted - len(self.tasks), 0) / self.kept
        return f"Estimate for all {count(wanted, 'task')}, from the {self.kept} kept: {_used(self.total, scale)}"


def _used(spend: Spend, scale: float = 1) -> str:
    cost = "cost unknown" if spend.usd is None else dollars(spend.usd * scale)
    return f"{spend.input_tokens * scale:,.0f} tokens in, {spend.output_tokens * scale:,.0f} out, {cost}"
