"""What `tb explain` found, in a folder beside the result file: for each trial an explanation, and its forks."""

import hashlib
import logging
from pathlib import Path
from typing import Literal

from pydantic import Field

from thinkingbox.core import jsonio
from thinkingbox.core.messages import Record, spoken
from thinkingbox.core.text import count
from thinkingbox.core.trial import Spend, Trial
from thinkingbox.files.atomic import atomic_write

log = logging.getLogger(__name__)

Finding = Literal["found", "never_passes", "replay_passes", "unclear"]


class Step(Record):
    """One reply of the agent's, with its results and the user's answer."""

    start: int = Field(ge=0)
    end: int = Field(ge=0)
    """It is the trial's `messages[start:end]`."""
    summary: str


class Probe(Record):
    """The forks that shared the trial's first `step` steps. Those that errored count for nothing."""

    step: int = Field(ge=0)
    passed: int = Field(ge=0)
    failed: int = Field(ge=0)
    errored: int = Field(ge=0)
    low: float = Field(ge=0, le=1)
    high: float = Field(ge=0, le=1)
    """The 95% interval of their pass rate."""

    @property
    def graded(self) -> int:
        return self.passed + self.failed

    @property
    def shown(self) -> str:
        return f"{self.passed} of {self.graded} passed ({self.low:.0%} to {self.high:.0%})"


class Explanation(Record):
    trial: str
    """Its `key_of`."""
    uid: str
    agent: str | None
    """Who finished the forks."""
    changed: list[str]
    """What the forks ran with that the trial did not, in words."""
    steps: list[Step]
    """Step 1 comes first."""
    probes: list[Probe]
    """By step."""
    finding: Finding
    step: int | None
    """The one at which the trial was lost, if that was found."""
    suspects: list[int]
    """If it is unclear, the steps that could still be the one."""
    conclusion: str
    stopped: str | None
    """Why no more forks were run, if not because there was an answer."""
    spend: Spend

    @property
    def trials(self) -> int:
        return sum(probe.graded + probe.errored for probe in self.probes)

    def __repr__(self) -> str:
        return f"{self.uid}, after {count(self.trials, 'fork')}: {self.conclusion}"

    __str__ = __repr__


def caveat_of(changed: list[str]) -> str | None:
    return f"The forks do not run as the trial did. These differ: {'; '.join(changed)}." if changed else None


def key_of(trial: Trial) -> str:
    """The same wherever the trial stands in its file. Ids are not trusted to name paths, and some records have none."""
    identity = trial.thinkingbox.id or [trial.metadata, [text.content for text in spoken(trial.messages)]]
    return hashlib.sha256(jsonio.dumps([trial.uid, identity])).hexdigest()[:16]


def folder_of(results: Path | str) -> Path:
    return Path(results).parent / f"{Path(results).stem}_explanations"


def forks_path(results: Path | str, trial: Trial) -> Path:
    return folder_of(results) / f"{key_of(trial)}.jsonl"


def write_explanation(results: Path | str, explanation: Explanation) -> None:
    with atomic_write(folder_of(results) / f"{explanation.trial}.json") as file:
        file.write(jsonio.dumps(explanation) + b"\n")


def read_explanations(results: Path | str) -> dict[str, Explanation]:
    """By the `key_of` their trials."""
    found = {}
    for path in sorted(folder_of(results).glob("*.json")):
        try:
            explanation = Explanation.model_validate_json(path.read_bytes())
            found[explanation.trial] = explanation
        except (OSError, ValueError):
            log.warning("%s is no explanation that can be read, and is left out. Run `tb explain` again.", path)
    return found
