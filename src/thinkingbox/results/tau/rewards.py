"""τ²-bench's `reward_info`, as a verdict that says which of its parts failed.

A trial passes, as it does there, when its reward is within 1e-6 of 1.
"""

from typing import Any, Literal

from pydantic import Field

from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import Record
from thinkingbox.core.verdict import TestResult

REWARD, TERMINATION = "reward_info", "termination_reason"
"""Keys of the verdict's metadata."""

Part = Literal["TERMINATION", "DB", "ENV_ASSERTION", "ACTION", "COMMUNICATE", "NL_ASSERTION"]

_STOPS = ("user_stop", "agent_stop")


class Action(Record):
    name: str
    arguments: Json = Field(default_factory=dict)


class _Assertion(Record):
    func_name: str = ""


class Check(Record):
    """Of any part. Each has only some of these."""

    met: bool = True
    action_match: bool = True
    db_match: bool = True
    action: Action | None = None
    tool_type: str | None = None
    env_assertion: _Assertion = Field(default_factory=_Assertion)
    info: Any = None
    nl_assertion: str = ""
    justification: str = ""


class Reward(Record):
    reward: float
    reward_basis: list[str] | None = None
    db_check: Check | None = None
    env_assertions: list[Check] | None = None
    action_checks: list[Check] | None = None
    communicate_checks: list[Check] | None = None
    nl_assertions: list[Check] | None = None

    def failures(self, termination: str | None) -> list[tuple[Part, str]]:
        """Of the parts that count, each with a line that says what it missed."""
        if termination and termination not in _STOPS:
            return [("TERMINATION", f"the conversation was cut short: {termination}")]

        def unmet(checks: list[Check] | None) -> list[Check]:
            return [each for each in checks or () if not (each.met and each.action_match and each.db_match)]

        actions = [each.action for each in unmet(self.action_checks) if each.action]
        found: dict[Part, list[str]] = {
            "DB": ["the database is not as expected" for _ in unmet([self.db_check or Check()])],
            "ENV_ASSERTION": [f"{each.env_assertion.func_name} is not met" for each in unmet(self.env_assertions)],
            "ACTION": [f"{each.name} was not called as expected" for each in actions],
            "COMMUNICATE": [f"the user was not told {each.info!r}" for each in unmet(self.communicate_checks)],
            "NL_ASSERTION": [f"the judge found this untrue: {each.nl_assertion}" for each in unmet(self.nl_assertions)],
        }
        counted = found if self.reward_basis is None else self.reward_basis
        return [(part, line) for part, lines in found.items() if part in counted for line in lines]


def verdict(reward_info: Json, termination: str | None) -> TestResult:
    reward = Reward.model_validate(reward_info)
    passes = abs(reward.reward - 1) <= 1e-6
    lines = [] if passes else [line for _, line in reward.failures(termination)]
    return TestResult(
        result=passes,
        reward=min(max(reward.reward, 0), 1),
        tb="".join(f"{line[0].upper()}{line[1:]}.\n" for line in lines),
        line_content="".join(lines[:1]),
        metadata={REWARD: reward_info, TERMINATION: termination},
    )
