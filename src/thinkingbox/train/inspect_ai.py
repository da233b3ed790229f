"""Tasks as an Inspect task. Needs the `inspect` extra."""

import json
from collections.abc import Collection
from typing import Any, Unpack

import anyio
import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, get_model, messages_from_openai
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolCall, ToolInfo

from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import Task
from thinkingbox.train.catalog import by_uid
from thinkingbox.train.environment import Environment, Options
from thinkingbox.train.rollouts import Rollout, Rules

_KEY = "thinkingbox"
_FINISH_REASONS = {"max_tokens": "length", "model_length": "length", "content_filter": "content_filter"}


def as_task(tasks: Collection[Task], **options: Unpack[Options]) -> inspect_ai.Task:
    """The options are those of `Environment`. Inspect measures and does not train, so held-out tasks are accepted."""
    named = by_uid(tasks)
    options.setdefault("rules", Rules(allow_held_out=True))
    environment = Environment(tasks, **options)

    @solver(name="episode")
    def episode() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            await _play(environment, named[str(state.sample_id)], state)
            return state

        return solve

    samples = [Sample(task.query, id=uid) for uid, task in named.items()]
    return inspect_ai.Task(samples, solver=episode(), scorer=verdict(), fail_on_error=False)


async def _play(environment: Environment, task: Task, state: TaskState) -> None:
    rollout = await anyio.to_thread.run_sync(environment.reset, task)
    try:
        tools = [ToolInfo.model_validate({"description": ""} | tool["function"]) for tool in rollout.tools]
        state.messages = await messages_from_openai(rollout.messages)
        while not rollout.done:
            state.output = await get_model().generate(state.messages, tools=tools)
            said = len(rollout.messages)
            rollout = await anyio.to_thread.run_sync(environment.step, rollout, _completion(state.output))
            # The model's own message is kept, since it may hold signed reasoning.
            caused = rollout.messages[said + bool(state.output.message.text or state.output.message.tool_calls) :]
            state.messages.extend([state.output.message, *await messages_from_openai(caused)])
    finally:
        # One of Inspect's limits ends a sample with an exception, and it is then scored as it stands.
        with anyio.CancelScope(shield=True):
            if not rollout.done:
                rollout = await anyio.to_thread.run_sync(environment.step, rollout, None)
        state.store.set(_KEY, _outcome(rollout))
    if rollout.reward is None and (failure := rollout.failure):
        raise Fault(failure.party, failure.message)


def _completion(output: ModelOutput) -> Json:
    calls = [{"id": call.id, "function": _function(call)} for call in output.message.tool_calls or ()]
    # In place of a reply that did not fit, Inspect gives the provider's error.
    message = {} if output.stop_reason == "model_length" else {"content": output.message.text, "tool_calls": calls}
    return {"choices": [{"message": message, "finish_reason": _FINISH_REASONS.get(output.stop_reason, "stop")}]}


def _function(call: ToolCall) -> Json:
    """Arguments that Inspect could not read must not run as `{}`."""
    return {"name": call.function, "arguments": call.parse_error or json.dumps(call.arguments)}


def _outcome(rollout: Rollout) -> dict[str, Any]:
    result = rollout.trial and rollout.trial.test_result
    return {"reward": rollout.reward, "explanation": result.tb if result else "", "flags": rollout.flags}


@scorer(metrics=[mean(), stderr()])
def verdict() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        outcome = state.store.get(_KEY) or {"reward": None}
        if outcome["reward"] is None:
            return Score.unscored(explanation="The episode broke before it was graded.")
        return Score(value=outcome["reward"], explanation=outcome["explanation"], metadata={"flags": outcome["flags"]})

    return score
