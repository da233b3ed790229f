"""A `World`, and making an ordinary `Task` on one, in Python."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from thinkingbox.core.errors import InputError
from thinkingbox.core.history import read_history
from thinkingbox.core.jsonio import Json
from thinkingbox.core.locate import name_of
from thinkingbox.core.messages import MessageT
from thinkingbox.core.tags import Tags
from thinkingbox.core.task import (
    ALL_TOOLS,
    CLAUSES,
    KIND,
    UNLIMITED,
    WORLD,
    AgentConfig,
    ReferenceCall,
    ScenarioConfig,
    ScenarioTool,
    Task,
)
from thinkingbox.diff.values import plain
from thinkingbox.files.validation import explain, join_problems
from thinkingbox.grading.expectation.approved import Approved
from thinkingbox.grading.expectation.expect import Expect
from thinkingbox.resources.base import Resource
from thinkingbox.resources.faults import Faults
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
    world: World | Sequence[World],
    query: str,
    *,
    uid: str | None = None,
    expect: Expect | Approved | Mapping[str, Any] | None = None,
    reference: Sequence[ReferenceCall | tuple[str, Json]] | Callable[[Any], Any] | None = None,
    user: str | Mapping[str, Any] | Sequence[str] | None = None,
    history: Sequence[MessageT | Mapping[str, Any]] | None = None,
    policy: str | None = None,
    clauses: Sequence[str] | Mapping[str, str] = (),
    rows: Mapping[str, Sequence[Mapping[str, Any]]] | None = None,
    now: datetime | str | None = None,
    tools: Sequence[str] | None = None,
    resources: Mapping[str, Mapping[str, Any] | type[Resource]] | None = None,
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
        world: One, or several. `rows` and `now` are the first's, and the others' tables are `name.table`.
        resources: What else each trial has, by name: a `Resource` subclass, or the init config of an MCP server.
        reference: Calls that solve the task, or a function that does, given a turn as an agent is.
        user: What the simulated user knows and wants; or a list of lines, said one after each of the agent's turns.
            Without it, the conversation ends after the agent's turn.
        history: The conversation before `query`. Its tool calls are made again at the start of each trial.
        clauses: The parts of the policy that decide the outcome, or those mapped to their text. A failure cites them.
        policy: The rules that the agent is told to follow.
        rows: Added to the world's seed.
        tools: The visible ones; by default, all.
    """
    worlds = [world] if isinstance(world, World) else list(world)
    state: Json = {each.name: {WORLD: each.address} for each in worlds}
    for name, given in (resources or {}).items():
        state[name] = (
            {KIND: name_of(given, given.__module__, given.__name__)} if isinstance(given, type) else plain(given)
        )
    if not state or len(state) < len(worlds) + len(resources or ()):
        raise InputError("A task needs a world or a resource, and each needs a name of its own.")
    first = next((name for name, config in state.items() if WORLD in config or KIND in config), next(iter(state)))
    uid = uid or f"{first}:{' '.join(query.split())[:60]}"
    if isinstance(expect, Approved):
        expect, about = expect.for_task(uid)
        metadata = {**(metadata or {}), **about}
    if not isinstance(expect, Expect | Mapping | None):
        raise InputError(f"`expect` is a {type(expect).__name__}. Write expect=Expect(changes=[...]).")
    if isinstance(reference, str | Mapping | ReferenceCall):
        raise InputError(f"`reference` is a {type(reference).__name__}. {_CALLS}")
    function = None
    if callable(reference):
        function, reference = _named(reference), None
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
    is_script = not isinstance(user, str | None)
    if is_script and not (isinstance(user, Sequence) and all(isinstance(each, str) and each.strip() for each in user)):
        raise InputError(f'`user` is {user!r}. Give facts as text, or a list of lines, as in ["Yes.", "Thanks."].')
    if tools is None:
        tools = [name for each in worlds for name in each.tools] + ([ALL_TOOLS] if resources else [])
    scenario = ScenarioConfig(
        world_state=state,
        tools=[ScenarioTool(name=name) for name in tools],
        bot_instructions=policy,
    )
    cited = {CLAUSES: [clauses] if isinstance(clauses, str) else plain(clauses)} if clauses else {}
    return Task(
        uid=uid,
        agent=AgentConfig(system_instructions=instructions, builtin_tools=[]),
        scenario=scenario,
        query=query,
        test_code=test_code,
        history=None if history is None else read_history(history) or None,
        user_context=user if isinstance(user, str) else None,
        user_script=list(user) if user and is_script else None,
        max_user_sim_turns=max_user_turns,
        max_agent_sim_turns=max_agent_turns,
        init={first: plain({key: value for key, value in entry.items() if value is not None})},
        metadata={**(metadata or {}), **cited},
        tags=Tags.model_validate(list(tags)),
        reference=None if calls is None or function else [call for call in calls if isinstance(call, ReferenceCall)],
        reference_function=function,
    )


def _named(function: Callable[..., Any]) -> str:
    label = getattr(function, "__name__", "reference")
    try:
        inspect.signature(function).bind(None)
    except TypeError as error:
        raise InputError(f"The reference {label} must be a function of one argument, the turn: {error}.") from None
    return name_of(function, getattr(function, "__module__", None), label)
