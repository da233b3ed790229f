"""Making an ordinary `Task` from a world, in Python."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.tags import Tags
from thinkingbox.core.task import UNLIMITED, WORLD, AgentConfig, ReferenceCall, ScenarioConfig, ScenarioTool, Task
from thinkingbox.diff.values import plain
from thinkingbox.files.validation import explain, join_problems
from thinkingbox.resources.sql.entry import Expect, Faults
from thinkingbox.resources.sql.verdict import CLAUSES
from thinkingbox.resources.sql.world import World

INSTRUCTIONS = """\
You are an assistant who gets things done for the user with the tools you are given.

- Find out what you can with the tools. Ask the user only for what the tools cannot tell you.
- Follow the policy, and change only what the request calls for.
- When the work is finished and you have nothing to ask, end your message with <DONE>. Never write <DONE> in a \
message that asks a question.
"""
_CALLS = 'Write a list of calls, as in [("tool", {"id": 1})].'


def world_task(
    world: World,
    query: str,
    *,
    uid: str | None = None,
    expect: Expect | Mapping[str, Any] | None = None,
    reference: Sequence[ReferenceCall | tuple[str, Json]] | None = None,
    user: str | Mapping[str, Any] | None = None,
    policy: str | None = None,
    clauses: Sequence[str] | Mapping[str, str] = (),
    rows: Mapping[str, Sequence[Mapping[str, Any]]] | None = None,
    now: datetime | str | None = None,
    tools: Sequence[str] | None = None,
    faults: Faults | None = None,
    instructions: str = INSTRUCTIONS,
    test_code: str = "",
    tags: Sequence[str] = (),
    metadata: Mapping[str, Any] | None = None,
    max_user_turns: int = 10,
    max_agent_turns: int = UNLIMITED,
) -> Task:
    """The task is graded against `expect`, or else against what the `reference` calls do.

    Args:
        user: What the simulated user knows and wants. Without it, the conversation ends after the agent's turn.
        clauses: The parts of the policy that decide the outcome, or those mapped to their text. A failure cites them.
        rows: Added to the world's seed.
        tools: The visible ones; by default, all.
    """
    if not isinstance(expect, Expect | Mapping | None):
        raise InputError(f"`expect` is a {type(expect).__name__}. Write expect=Expect(changes=[...]).")
    if isinstance(reference, str | Mapping | ReferenceCall):
        raise InputError(f"`reference` is a {type(reference).__name__}. {_CALLS}")
    reference = None if reference is None else list(reference)
    for call in reference or ():
        is_pair = isinstance(call, tuple | list) and len(call) == 2 and isinstance(call[1], Mapping)
        if not is_pair and not isinstance(call, ReferenceCall | Mapping):
            raise InputError(f"`reference` holds {call!r}. {_CALLS}")
    try:
        wanted = Expect.model_validate(expect) if expect is not None else None
        calls = Expect(calls=list(reference)).calls if reference is not None else wanted and wanted.calls
    except ValidationError as error:
        problems = [problem for _, problem in explain(error, {"calls": reference, **dict(expect or {})})]
        raise InputError(f"`expect` or `reference` cannot be used. {join_problems(problems)}") from None
    entry = {
        "rows": rows,
        "now": now,
        "expect": wanted and wanted.model_dump(exclude_defaults=True),
        "faults": faults and faults.model_dump(exclude_defaults=True),
    }
    if isinstance(user, Mapping):
        user = "\n".join(f"{name}: {fact}" for name, fact in user.items())
    scenario = ScenarioConfig(
        world_state={world.name: {WORLD: world.address}},
        tools=[ScenarioTool(name=name) for name in (world.tools if tools is None else tools)],
        bot_instructions=policy,
    )
    cited = {CLAUSES: [clauses] if isinstance(clauses, str) else plain(clauses)} if clauses else {}
    return Task(
        uid=uid or f"{world.name}:{' '.join(query.split())[:60]}",
        agent=AgentConfig(system_instructions=instructions, builtin_tools=[]),
        scenario=scenario,
        query=query,
        test_code=test_code,
        user_context=user,
        max_user_sim_turns=max_user_turns,
        max_agent_sim_turns=max_agent_turns,
        init={world.name: plain({key: value for key, value in entry.items() if value is not None})},
        metadata={**(metadata or {}), **cited},
        tags=Tags.model_validate(list(tags)),
        reference=None if calls is None else [call for call in calls if isinstance(call, ReferenceCall)],
    )
