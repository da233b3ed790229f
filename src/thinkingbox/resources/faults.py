"""Planned failures of tools and HTTP routes: which call meets which, and what the caller then sees."""

import random
from collections import Counter
from typing import Any, Literal

from pydantic import Field

from thinkingbox.files.validation import Strict

FaultKind = Literal["transient", "empty", "timeout"]

UNAVAILABLE = "The service is temporarily unavailable. Nothing was changed."
TIMED_OUT = "The request timed out. It may or may not have been carried out."


class PlannedFault(Strict):
    tool: str
    """A tool's name, or a route such as `POST /v1/refunds`."""
    kind: FaultKind
    call: int = Field(default=1, ge=1)
    """Which of its accepted calls."""


class Faults(Strict):
    """Failures that the agent should recover from. The same calls always meet the same ones."""

    at: list[PlannedFault] = Field(default_factory=list)
    """Each a `tool`, a `kind` and which `call` of it, by default the first."""
    rate: float = Field(default=0, ge=0, le=1)
    """The share of calls that fail, never twice running for one tool."""
    seed: int | str = 0
    kinds: list[FaultKind] = Field(default=["transient", "empty", "timeout"])


class FaultSchedule:
    """One instance's way through its `Faults`."""

    def __init__(self, faults: Faults) -> None:
        self.faults = faults
        self._planned = {(each.tool, each.call): each.kind for each in reversed(faults.at)}
        self._accepted: Counter[str] = Counter()
        self._last: dict[str, FaultKind | None] = {}

    def copy_from(self, original: "FaultSchedule") -> None:
        self._accepted, self._last = original._accepted.copy(), dict(original._last)

    def draw(self, name: str, *, wrote: bool | None = None, by_chance: bool = True) -> FaultKind | None:
        """What a call meets. One that cannot be undone draws before it is made, and then has the fault `fitted`."""
        self._accepted[name] += 1
        faults, number = self.faults, self._accepted[name]
        fault = self._planned.get((name, number))
        kinds = [kind for kind in faults.kinds if wrote is None or kind != ("empty" if wrote else "timeout")]
        dice = random.Random(f"{faults.seed} {name} {number}")
        # Never twice running, so that an agent which tries again gets through.
        if fault is None and by_chance and kinds and not self._last.get(name) and dice.random() < faults.rate:
            fault = dice.choice(kinds)
        self._last[name] = fault
        return fault

    def fitted(self, name: str, fault: FaultKind | None, *, failed: bool, wrote: bool) -> FaultKind | None:
        """A refused call meets none and does not count. By chance, only a lookup is empty."""
        if failed:
            self._accepted[name] -= 1
            return None
        if fault == "empty" and wrote and (name, self._accepted[name]) not in self._planned:
            return "timeout" if "timeout" in self.faults.kinds else None
        return fault


def emptied(result: Any) -> Any:
    if isinstance(result, dict):
        return {key: [] for key, value in result.items() if isinstance(value, list)}
    return []
