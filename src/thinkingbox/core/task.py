"""A task: everything needed to run one trial anywhere. Its JSON form is a line of `tb dump-tests`."""

import functools
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field

from thinkingbox.core.messages import MessageField, Record, ToolDef
from thinkingbox.core.tags import Tags

T = TypeVar("T")

UNLIMITED = sys.maxsize
WORLD = "sql_world"
"""The key of a server's config that names a SQL world, which then runs in our own process."""
KIND = "thinkingbox_resource"
"""The key of a config that says which other kind of resource it is for. Without either key, it is an MCP server's."""
TAU2 = "tau2"
"""The name and the kind of a τ²-bench domain. Its tasks have that benchmark's own conversation and evaluator."""
ALL_TOOLS = "*"
CLAUSES = "policy_clauses"
"""The key of a task's metadata that lists the clauses it rests on, or maps them to their text."""
PUBLISHED = "published"
"""The key of a task's metadata that is true in a published benchmark, whose own rules give its verdicts."""


def _at_most_unlimited(turns: Any) -> Any:
    # jq and JavaScript round `UNLIMITED` up, and the task would then escape the run's default limit.
    return min(turns, UNLIMITED) if isinstance(turns, int | float) else turns


AgentTurns = Annotated[int, Field(ge=0), BeforeValidator(_at_most_unlimited)]


class AgentConfig(Record):
    system_instructions: str
    builtin_tools: list[ToolDef]


class ScenarioTool(Record):
    name: str
    override_description: str | None = None
    override_arg_description: dict[str, str] | None = None
    direct_response: str | None = None
    is_end_turn: bool = False


class FixtureConfig(Record):
    """`type` is the factory's dotted name; every other key is one of its keyword arguments."""

    model_config = ConfigDict(extra="allow")

    type: str


class ScenarioConfig(Record):
    world_state: dict[str, Any]
    tools: list[ScenarioTool]
    bot_instructions: str | None = None
    tags: Tags = Field(default_factory=Tags)
    fixtures: dict[str, FixtureConfig] = Field(default_factory=dict)
    metadata: dict[str, Any] = Field(default_factory=dict)


class ReferenceCall(Record):
    tool: str
    arguments: dict[str, Any] = Field(default_factory=dict)


def once_a_task(work: "Callable[[Task], T]") -> "Callable[[Task], T]":
    """For what depends on the task alone. All its trials share the answer, so it may not be modified."""

    @functools.wraps(work)
    def remembered(task: "Task") -> T:
        try:
            known = task._derived
        except AttributeError:
            object.__setattr__(task, "_derived", known := {})
        if work not in known:
            known[work] = work(task)
        answer: T = known[work]
        return answer

    return remembered


class Task(Record):
    """Tasks share their scenario and agent objects, so nothing reached from one may be modified."""

    model_config = ConfigDict(frozen=True)
    # A slot, unlike a `cached_property`, is left out of a `model_copy`, for which it would be wrong.
    __slots__ = ("_derived",)
    if TYPE_CHECKING:
        _derived: dict[object, Any]

    uid: str
    agent: AgentConfig
    scenario: ScenarioConfig
    history: list[MessageField] | None = None
    query: str
    test_code: str
    bot_instructions: str | None = None
    user_context: str | None = None
    user_script: list[str] | None = None
    """What the user says after each of the agent's turns, before any simulated user does."""
    max_user_sim_turns: int = 10
    max_agent_sim_turns: AgentTurns = UNLIMITED
    init: dict[str, Any] = Field(default_factory=dict)
    format_query: bool = False
    metadata: dict[str, Any] = Field(default_factory=dict)
    tags: Tags = Field(default_factory=Tags)
    fixtures: dict[str, FixtureConfig] = Field(default_factory=dict)
    reference: list[ReferenceCall] | None = None
    """Calls that solve the task. Only scripted agents, audits and SQL worlds read them."""
    reference_function: str | None = None
    """In their place, the name of a function that solves it, given a turn."""

    @property
    def state(self) -> dict[str, Any]:
        """Server name to init config. Parts of it are the task's own."""
        return merge_init(self.scenario.world_state, self.init)

    @property
    @once_a_task
    def resources(self) -> dict[str, str]:
        """The name and kind of each entry that is not an MCP server's. The one that has `expect` comes first."""
        configs = [
            each for each in [*self.scenario.world_state.items(), *self.init.items()] if isinstance(each[1], dict)
        ]
        kinds = {name: str(config.get(KIND, "sql")) for name, config in configs if WORLD in config or KIND in config}
        first = {name: kinds[name] for name, config in configs if name in kinds and config.get("expect") is not None}
        return first | kinds

    @property
    @once_a_task
    def servers(self) -> list[str]:
        others = self.resources
        return [name for name in self.scenario.world_state | self.init if name not in others]

    @property
    @once_a_task
    def expect(self) -> Any:
        """As it was written."""
        first = next(iter(self.resources), None)
        return None if first is None else self.state[first].get("expect")

    @property
    @once_a_task
    def conduct(self) -> list[dict[str, Any]]:
        """Its rules, each as a mapping."""
        written = expect.get("conduct") or [] if isinstance(expect := self.expect, dict) else []
        rules = written if isinstance(written, list) else [written]
        return [each if isinstance(each, dict) else {"rule": each} for each in rules]

    @property
    def has_reference(self) -> bool:
        return self.reference is not None or self.reference_function is not None

    @property
    def is_tau2(self) -> bool:
        return TAU2 in self.scenario.world_state and self.resources.get(TAU2) == TAU2

    @property
    def is_graded_by_diff(self) -> bool:
        return bool(self.resources) and not self.is_tau2 and (self.has_reference or self.expect is not None)

    @property
    def is_failed_by_claims(self) -> bool:
        """Whether a lie that a judge finds fails a trial."""
        return self.is_graded_by_diff and not self.metadata.get(PUBLISHED)

    @property
    def is_graded(self) -> bool:
        return bool(self.test_code) or self.is_graded_by_diff or self.is_tau2

    @property
    @once_a_task
    def tool_names(self) -> list[str]:
        return list(dict.fromkeys(tool.name for tool in self.scenario.tools))


def merge_init(world_state: Mapping[str, Any], init: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings merge by key, lists join, and otherwise the test's value wins. Neither input is changed."""
    merged = {key: _merge(world_state[key], value) if key in world_state else value for key, value in init.items()}
    return {**world_state, **merged}


def _merge(base: Any, addition: Any) -> Any:
    if isinstance(base, dict) and isinstance(addition, dict):
        return merge_init(base, addition)
    if isinstance(base, list) and isinstance(addition, list):
        return base + addition
    return addition
