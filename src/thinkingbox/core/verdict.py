"""What a test is given, and what it concludes."""

from typing import Any

from pydantic import Field

from thinkingbox.core.messages import (
    MessageField,
    Record,
    Text,
    ToolCallResponse,
    format_blocks,
    format_dialogue,
    spoken,
)

CONDUCT = "conduct"
"""The key of a test context's metadata that holds what was seen of the agent's conduct."""


class TestContext(Record):
    """The `x` of a test function."""

    __test__ = False

    response: str = ""
    """The agent's last reply."""
    tool_direct_responses: list[str] = Field(default_factory=list)
    """What tools said straight to the user."""
    effects: dict[str, Any] = Field(default_factory=dict)
    """What each server or world reports of its state, by its name."""
    tool_calls: list[ToolCallResponse] = Field(default_factory=list)
    """Each of the agent's calls, with its result."""
    messages: list[MessageField] = Field(default_factory=list)
    """The transcript."""
    init_result: dict[str, Any] = Field(default_factory=dict)
    """What each server answered when it was set up."""
    session_id: str = "00000000-0000-0000-0000-000000000000"
    """The name of the trial's resources."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    """What was seen of the agent's conduct, and whatever the test adds."""

    def transcript(self, limit: int = 0) -> str:
        """The dialogue as the user saw it; with a `limit`, from that many assistant messages back."""
        if limit < 0:
            raise ValueError(f"limit must be 0 or more, not {limit}")
        texts = spoken(self.messages)
        answers = [index for index, text in enumerate(texts) if text.role == "assistant"]
        return format_dialogue(texts[answers[-limit] :] if 0 < limit <= len(answers) else texts)

    def query(self) -> str:
        for message in self.messages:
            if isinstance(message, Text) and message.role == "user" and not message.is_dummy:
                return message.content
        raise ValueError("The conversation has no user message.")


class TestResult(Record):
    __test__ = False

    result: bool
    """Whether the test passed. Meaningless when `is_system_error` is set."""
    reward: float = Field(ge=0, le=1)
    """From 0 to 1. A trial passes if `result` is true and this is above 0."""
    is_system_error: bool = False
    """The test could not give a verdict."""
    tb: str = ""
    """Why it failed: the differences, or a traceback."""
    prints: str = ""
    """What the test printed."""
    lineno: int = -1
    """The line of the test that failed, or -1."""
    line_content: str = ""
    """That line, or the first difference."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    """What the test noted, such as the judge's reasons."""

    def blocks(self) -> list[tuple[str, str]]:
        lines = [f"Result: {self.result}{' (error in test!)' if self.is_system_error else ''}"]
        if self.prints:
            lines += ["Prints:", self.prints.rstrip("\n")]
        decisions = self.metadata.get("judge_motivation")
        if decisions and isinstance(decisions, list):
            lines.append("Judge motivation:")
            lines += [
                f"- {'Yes' if each.get('answer') else 'No'}: {each.get('question')} :: {each.get('motivation')}"
                for each in decisions
                if isinstance(each, dict)
            ]
        if not self.result or (self.tb and not self.reward):
            lines += [self.tb.rstrip("\n"), f"Line content ({self.lineno}):", self.line_content]
        return [("test::result", "\n".join(lines))]

    def pp(self, html: bool = False) -> list[str]:
        return format_blocks(self.blocks(), html)
