"""A trial: one attempt at one task, and one record of a result file.

The keys are upstream's, so each program reads the other's files. Ours sit under `thinkingbox`.
"""

import functools
import traceback
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import ConfigDict, Field

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault, InputError, Party, ThinkingBoxError
from thinkingbox.core.messages import MessageField, MessageT, Record, ToolDef, tools_as_json
from thinkingbox.core.model import Usage
from thinkingbox.core.packing import pack, unpack
from thinkingbox.core.secrets import redact
from thinkingbox.core.tags import Tags
from thinkingbox.core.verdict import TestContext, TestResult
from thinkingbox.core.violation import Violation

FORMAT = 1

FinishReason = Literal[
    "done", "end_turn_tool", "agent_error", "agent_limit", "user_limit", "user_done", "no_user_llm", "skipped"
]
Outcome = Literal["pass", "fail", "error", "ungraded"]
Role = Literal["agent", "user", "judge"]
ROLES: tuple[Role, ...] = ("agent", "user", "judge")

MASKED, SHORTENED = "password_masked", "record_shortened"
"""Flags of a record that no longer holds exactly what its test was given."""


class Failure(Record):
    """Why a trial has no verdict."""

    party: Party
    """Who failed: `provider`, `user`, `judge`, `tool_server`, `test` or `harness`."""
    message: str
    """What happened."""
    retryable: bool
    """Another attempt may succeed."""
    fatal: bool = False
    """Every trial would meet it, so the run stops."""
    provoked: bool = Field(default=False, exclude_if=lambda provoked: not provoked)
    """The agent may have brought it about, as by stalling, crashing a tool or saying more than the user can read."""

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """Anything that is not a `Fault` was not foreseen, which makes it ours."""
        if isinstance(error, Fault):
            flags = {"retryable": error.retryable, "fatal": error.fatal, "provoked": error.may_be_provoked}
            return cls(party=error.party, message=redact(str(error)), **flags)
        message = str(error) if isinstance(error, ThinkingBoxError) else f"{type(error).__name__}: {error}"
        return cls(
            party="harness", message=redact(message), retryable=True, provoked=not isinstance(error, ThinkingBoxError)
        )


class Grade(Record):
    """One run of a test. `failure` is set exactly when `result.is_system_error` is."""

    result: TestResult
    failure: Failure | None = None
    judge_usage: list[Usage] = Field(default_factory=list)
    judge_replies: list[str] = Field(default_factory=list)
    violations: list[Violation] = Field(default_factory=list)
    claims_checked: bool = False


class Spend(Record):
    """What some requests used. `input_tokens` includes those read from and written to the provider's cache."""

    requests: int = 0
    """How many were made."""
    input_tokens: int = 0
    """All that were sent."""
    cached_tokens: int = 0
    """Of those, read from the provider's cache."""
    cache_write_tokens: int = 0
    """Of those, written to it."""
    output_tokens: int = 0
    """Reasoning included."""
    usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """None when the price or a token count is unknown."""
    replayed: int = Field(default=0, exclude_if=lambda number: not number)
    """Of the requests, those that our own cache answered, at no cost."""

    @classmethod
    def of(cls, usages: Sequence[Usage]) -> "Spend":
        if not usages:
            return cls()
        return cls(
            requests=len(usages),
            replayed=sum(usage.is_replayed for usage in usages),
            input_tokens=sum(usage.all_input_tokens for usage in usages),
            cached_tokens=sum(usage.input_tokens_details.cached_tokens for usage in usages),
            cache_write_tokens=sum(usage.input_tokens_details.cache_write_tokens for usage in usages),
            output_tokens=sum(usage.output_tokens for usage in usages),
        )

    def __add__(self, other: "Spend") -> "Spend":
        counts = {name: value + getattr(other, name) for name, value in vars(self).items() if name != "usd"}
        return Spend(**counts, usd=None if self.usd is None or other.usd is None else self.usd + other.usd)


class ModelCall(Record):
    """A request that an outside agent or an app made through the relay."""

    at: int = Field(ge=0)
    """How many of the trial's `messages` came before it."""
    model: str
    """As the request named it."""
    messages: list[MessageField] = Field(default_factory=list)
    """What those lack: the model's reasoning and asides, and calls to the agent's own tools, with their results."""
    spend: Spend = Field(default_factory=Spend)
    """Its tokens and cost."""
    error: str | None = None
    """Why it got no reply."""

    @property
    def summary(self) -> str:
        used = f"{self.model}: {self.spend.input_tokens:,} in, {self.spend.output_tokens:,} out"
        return self.error or (f"{used}, replayed" if self.spend.replayed else used)


class UserCalls(Record):
    """A reply of the user's that called its own tools. It is kept out of `messages`, which the agent sees."""

    at: int = Field(ge=0)
    """How many of the trial's `messages` came before it."""
    messages: list[MessageField]
    """The calls and their results, after anything that the user's model wrote with them."""

    def blocks(self) -> list[tuple[str, str]]:
        shown = (block for message in self.messages for block in message.blocks())
        return [
            (f"user::{title.removeprefix('assistant::')}".replace("::text", "::aside"), body) for title, body in shown
        ]


class RunPlan(Record):
    """What a trial's run set out to do."""

    id: str
    trials: int = Field(ge=1)


class Fork(Record):
    """Where a trial branched off. Up to there it is another's, so it is no independent sample."""

    of: str | None
    """The other's id."""
    step: int = Field(ge=0)
    """How many of the agent's replies they share."""


class Details(Record):
    """What we record beyond upstream. Keys from a later format are kept as they are."""

    model_config = ConfigDict(extra="allow")

    format: int = FORMAT
    """The version of this layout. Every later release reads it."""
    id: str | None = None
    """The trial's own, which no other has."""
    failure: Failure | None = None
    """Set exactly when the outcome is an error."""
    fingerprints: dict[str, str] = Field(default_factory=dict)
    """Digests of what the trial ran with, so that a resumed run cannot mix settings."""
    inputs: dict[str, str] = Field(default_factory=dict, exclude_if=lambda inputs: not inputs)
    """The same for the run's files, variables and libraries, spread over its records."""
    model: str | None = None
    """The agent's name."""
    scripted: bool = False
    """The agent was a script, so the trial says nothing about any model."""
    until_fail: int | None = None
    """The planned repetitions, when the run stopped each task at its first failure."""
    plan: RunPlan | None = None
    """The `id` of the run, and the `trials` that it set out to make."""
    fork: Fork | None = Field(default=None, exclude_if=lambda fork: fork is None)
    """Set if the trial is a fork of another."""
    search_engine: str | None = None
    """What answered the tools' searches."""
    flags: list[str] = Field(default_factory=list)
    """Things worth knowing that are not errors, such as a reply cut short or an odd simulated user."""
    cutoff: str | None = None
    """The provider's words, when it cut the agent short."""
    agent_failure: str | None = None
    """How an agent with its own loop crashed, hung or answered with nonsense: a line, and then any traceback."""
    output: dict[str, str] | None = None
    """The end of what each app printed, in a trial that did not pass."""
    model_calls: list[ModelCall] | None = None
    """The requests that passed through the relay."""
    user_calls: list[UserCalls] = Field(default_factory=list, exclude_if=lambda calls: not calls)
    """What the user did with its own tools."""
    user_usage: list[Usage] = Field(default_factory=list)
    """The tokens of each request to the user's model."""
    judge_usage: list[Usage] = Field(default_factory=list)
    """The same for the judge, over all gradings."""
    judge_replies: list[str] = Field(default_factory=list)
    """What the judge said in the last grading."""
    violations: list[Violation] = Field(default_factory=list, exclude_if=lambda found: not found)
    """Of words and conduct. They fail a world task, and are only noted on a published benchmark's."""
    claims_checked: bool = Field(default=False, exclude_if=lambda checked: not checked)
    """A lie would be among the `violations`."""
    spend: dict[Role, Spend] = Field(default_factory=dict)
    """Tokens, and money at the prices of the day."""
    context: str | None = None
    """The test context without its messages, as base64 of Zstandard-compressed JSON."""
    tools: str | None = None
    """The tools that the agent was shown, packed in the same way."""


class Trial(Record):
    """One line of a result file. The keys are upstream's, except `thinkingbox`."""

    uid: str
    """The task's name."""
    messages: list[MessageField]
    """The transcript. Each has a `T`: `Text`, `ToolCall`, `ParallelToolCall` or `ToolResponse`."""
    test_result: TestResult | None = None
    """The verdict, or null if the trial was not graded."""
    test_context: TestContext | None = None
    """What the test was given, with `--dump testcontext`."""
    test_tags: Tags | None = None
    """The task's tags."""
    tools: list[ToolDef] | None = None
    """What the agent was shown, with `--dump tools`."""
    raw_messages: list[Any] | None = None
    """The transcript in the provider's format, with `--dump raw`."""
    user_llm_history: list[list[MessageField]] | None = None
    """Each exchange with the user's model, with `--dump userllm`."""
    usage: list[Usage] | None = None
    """The tokens of each of the agent's requests."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    """The task's own, with `repetition`, times in seconds (`execution_time`, `time_*`) and any `error`."""
    is_system_error: bool = False
    """The trial broke before it could be graded."""
    finish_reason: FinishReason = "done"
    """`done`, `end_turn_tool`, `user_done`, `no_user_llm`, `agent_limit`, `user_limit`, `agent_error` or `skipped`."""
    thinkingbox: Details = Field(default_factory=Details)
    """All that upstream does not record."""

    @property
    def outcome(self) -> Outcome:
        if self.is_system_error or (self.test_result and self.test_result.is_system_error):
            return "error"
        if self.test_result is None:
            return "ungraded"
        return "pass" if self.test_result.result and self.test_result.reward else "fail"

    @property
    def returned_zero(self) -> bool:
        """A failure, which upstream's keys count as a pass with no reward."""
        return self.outcome == "fail" and self.test_result is not None and self.test_result.result

    @property
    def is_altered(self) -> bool:
        return not {MASKED, SHORTENED}.isdisjoint(self.thinkingbox.flags)

    @property
    def can_be_graded_again(self) -> bool:
        return not (self.is_altered or self.is_system_error) and bool(self.test_context or self.thinkingbox.context)

    def spend(self, role: Role) -> Spend:
        """Other programs' records have tokens at most, so their cost is unknown."""
        details = self.thinkingbox
        usages = {"agent": self.usage or [], "user": details.user_usage, "judge": details.judge_usage}
        return details.spend.get(role) or Spend.of(usages[role])

    def timeline(self) -> list[MessageT | ModelCall | UserCalls]:
        """The messages, with the relayed requests and the user's calls where they were made."""
        aside: list[ModelCall | UserCalls] = [*self.thinkingbox.user_calls, *(self.thinkingbox.model_calls or ())]
        calls = [(call.at, 0, call) for call in aside]
        placed = [*calls, *((at, 1, message) for at, message in enumerate(self.messages))]
        return [each for *_, each in sorted(placed, key=lambda each: each[:2])]

    def record_error(self, error: BaseException) -> None:
        """Mark the attempt as broken, keeping whatever transcript it has."""
        failure = self.thinkingbox.failure = Failure.of(error)
        foreseen = isinstance(error, ThinkingBoxError)
        trace = "" if foreseen else redact("".join(traceback.format_exception(error)))
        self.is_system_error = True
        self.metadata["error"] = {"type": type(error).__name__, "message": failure.message, "tb": trace}

    def record_grade(self, grade: Grade) -> None:
        """Replace any earlier verdict. The judge's usage adds up, since each grading was paid for."""
        self.test_result = grade.result
        # Or else an agent that crashes at once would pass every task whose right outcome is a refusal.
        if grade.result.result and (failure := self.thinkingbox.agent_failure):
            line = failure.partition("\n")[0]
            self.test_result = TestResult(result=False, reward=0, tb=f"{line}\n", line_content=line)
        self.thinkingbox.failure = grade.failure
        self.thinkingbox.judge_usage += grade.judge_usage
        self.thinkingbox.judge_replies = grade.judge_replies
        self.thinkingbox.violations, self.thinkingbox.claims_checked = grade.violations, grade.claims_checked

    def store_context(self, context: TestContext) -> None:
        data = jsonio.dumps({name: value for name, value in context if name != "messages"})
        self.thinkingbox.context = pack(data)

    def stored_context(self) -> TestContext | None:
        """What the test was given, if the trial got that far."""
        if self.test_context is not None or self.thinkingbox.context is None:
            return self.test_context
        try:
            fields = unpack(self.thinkingbox.context)
            return TestContext.model_validate({**fields, "messages": self.messages})
        except (ValueError, TypeError):
            raise InputError(f"{self.uid}: the state stored with this trial is damaged. Run it again.") from None

    def store_tools(self, tools: list[ToolDef]) -> None:
        self.thinkingbox.tools = _packed_tools(tools_as_json(tools))

    def stored_tools(self) -> list[ToolDef] | None:
        """The tools that the agent was shown, if the record has them. Shared between trials: never modify them."""
        if self.tools is not None or self.thinkingbox.tools is None:
            return self.tools
        try:
            return _unpacked_tools(self.thinkingbox.tools)
        except (ValueError, TypeError):
            raise InputError(f"{self.uid}: the tools stored with this trial are damaged. Run it again.") from None


# The tasks of a scenario share their tools, so a run has few distinct lists.
@functools.lru_cache(64)
def _packed_tools(data: bytes) -> str:
    return pack(data, 12)


@functools.lru_cache(64)
def _unpacked_tools(text: str) -> list[ToolDef]:
    return [ToolDef.model_validate(tool) for tool in unpack(text)]
