"""One trial of τ²-bench. It answers each line of JSON with another, until its input ends."""

from __future__ import annotations

import json
import os
import re
import sys
from types import SimpleNamespace
from typing import Any

# First, since it prepares the checkout's import.
from . import warm

# isort: split
from tau2 import config
from tau2.agent import llm_agent
from tau2.data_model.message import AssistantMessage, ToolCall, UserMessage
from tau2.data_model.simulation import SimulationRun
from tau2.data_model.tasks import InitialState, RewardType, Task
from tau2.evaluator import evaluator, evaluator_nl_assertions
from tau2.evaluator.evaluator_env import EnvironmentEvaluator
from tau2.orchestrator.orchestrator import DEFAULT_FIRST_AGENT_MESSAGE
from tau2.registry import registry
from tau2.runner import build
from tau2.user import user_simulator
from tau2.utils.llm_utils import extract_json_from_llm_response

Json = dict[str, Any]

_TIMING = re.compile(r"\[Timing: [^\]]*\]$")
"""A search ends with how long it took, so that no replay, fork or cache would ever find it the same."""

_replay = EnvironmentEvaluator.calculate_reward
_requests, _answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)


def _send(answer: Json) -> None:
    _answers.write(json.dumps(answer, default=str).encode() + b"\n")
    _answers.flush()


class Trial:
    def __init__(self) -> None:
        self._replayed: tuple[str, Any] | None = None

    def _take(self, task: Json) -> None:
        self._task = Task.model_validate(task)
        settings = SimpleNamespace(domain=warm.DOMAIN, retrieval_config=warm.RETRIEVAL)
        self._options = build._build_env_kwargs(settings, self._task)

    def open(self, task: Json) -> Json:
        self._take(task)
        self._live = live = build.build_environment(warm.DOMAIN, env_kwargs=self._options)
        agent = build.build_agent("llm_agent", live, llm="thinkingbox")
        user = build.build_user("user_simulator", live, self._task, llm="thinkingbox")
        start = self._task.initial_state or InitialState()
        self._calls = list(start.message_history or ())
        live.set_state(start.initialization_data, start.initialization_actions, self._calls)
        self._initial = [warm.changed_in(each.db) if self._task.initial_state else {} for each in _toolkits(live)]
        return {
            "agent_prompt": agent.system_prompt,
            "instructions": llm_agent.AGENT_INSTRUCTION,
            "policy": live.get_policy(),
            "greeting": DEFAULT_FIRST_AGENT_MESSAGE.content,
            "user_prompt": user.system_prompt,
            "stops": [user_simulator.STOP, user_simulator.TRANSFER, user_simulator.OUT_OF_SCOPE],
            "max_steps": config.DEFAULT_MAX_STEPS,
            "max_errors": config.DEFAULT_MAX_ERRORS,
            "tools": {"agent": list(map(_offered, agent.tools)), "user": list(map(_offered, user.tools or ()))},
        }

    def call(self, name: str, arguments: Json, by_user: bool) -> Json:
        role, kind = ("user", UserMessage) if by_user else ("assistant", AssistantMessage)
        call = ToolCall(id="", name=name, arguments=arguments, requestor=role)
        # A tool may keep or change what it is given.
        result = self._live.get_response(call.model_copy(deep=True))
        self._live.sync_tools()
        result.content = _TIMING.sub(lambda found: re.sub(r"\d+", "0", found[0]), result.content)
        self._calls += [kind(role=role, tool_calls=[call]), result]
        is_refused = result.error or result.content.startswith("Error")
        return {
            "text": result.content,
            "failed": result.error,
            "wrote": self._live._is_mutating_tool(name) and not is_refused,
        }

    def state(self) -> Json:
        """The rows that the calls so far changed, or should have, as the evaluator finds when it replays them."""
        made: list[Any] = []

        def environment(**options: Any) -> Any:
            made.append(registry.get_env_constructor(warm.DOMAIN)(**options))
            return made[-1]

        state: Json = {"is_right": True, "initial": {}, "actual": {}, "expected": {}}
        try:
            # A copy, since tools keep the arguments of the task's actions.
            reward = _replay(environment, self._task.model_copy(deep=True), self._calls, env_kwargs=self._options)
            self._replayed, state["is_right"] = (_calls_in(self._calls), reward), reward.reward == 1
        except Exception:
            # `evaluate` will meet it again, unless the conversation was cut short and has a verdict without it.
            made.clear()
        ends = zip(*map(_toolkits, made or [self._live] * 2), self._initial, ("", "user."), strict=False)
        for actual, expected, initial, prefix in ends:
            changed = [each.changed_rows if made else warm.changed_in(each.db) for each in (actual, expected)]
            versions = dict(zip(("initial", "actual", "expected"), [initial, *changed], strict=True))
            places = sorted({place for rows in versions.values() for place in rows}, key=repr)
            for name, rows in versions.items():
                state[name] |= warm.starts[type(actual.db)].tables(rows, places, prefix)
        return state

    def evaluate(self, task: Json, turns: list[Json], ending: str, has_judge: bool) -> Json:
        """Its request to a judge, if any, is sent as an answer, and the next line is the judge's reply."""
        self._take(task)
        run = SimulationRun(
            id="", task_id=task["id"], start_time="", end_time="", duration=0, termination_reason=ending, messages=turns
        )
        if self._replayed and self._replayed[0] == _calls_in(run.messages):
            known = self._replayed[1]
            EnvironmentEvaluator.calculate_reward = lambda **_: known
        else:
            EnvironmentEvaluator.calculate_reward = _replay
        criteria = self._task.evaluation_criteria
        is_judged = criteria and criteria.nl_assertions and RewardType.NL_ASSERTION in criteria.reward_basis
        if is_judged and not has_judge:
            # No judge could save a trial that has failed another part.
            unjudged = self._task.model_copy(deep=True)
            unjudged.evaluation_criteria.reward_basis.remove(RewardType.NL_ASSERTION)
            if not (reward := self._reward(run, unjudged)).reward:
                return {"reward_info": reward.model_dump(mode="json")}
        reward = self._reward(run, self._task)
        # τ²-bench would take the assertions that its judge left out as met.
        if is_judged and reward.nl_assertions is not None and len(reward.nl_assertions) < len(criteria.nl_assertions):
            raise ValueError("the judge did not answer for every assertion")
        return {"reward_info": reward.model_dump(mode="json")}

    def _reward(self, run: Any, task: Any) -> Any:
        kind = evaluator.EvaluationType.ALL
        return evaluator.evaluate_simulation(run, task, kind, False, warm.DOMAIN, env_kwargs=self._options)


def _toolkits(environment: Any) -> list[Any]:
    """Those with a database of their own."""
    agents, users = environment.tools, environment.user_tools
    return [agents, users] if users and users.db is not None and users.db is not agents.db else [agents]


def _offered(tool: Any) -> Json:
    schema = warm.schema_of(tool)
    return {"name": schema["name"], "description": schema["description"], "input_schema": schema["parameters"]}


def _calls_in(messages: list[Any]) -> str:
    calls = (call for message in messages for call in getattr(message, "tool_calls", None) or ())
    return json.dumps([(call.requestor, call.name, call.arguments) for call in calls])


def _ask_judge(messages: list[Any], **_: Any) -> Any:
    _send({"judge": [{"role": each.role, "content": each.content} for each in messages]})
    if not (line := _requests.readline()):
        sys.exit()
    return AssistantMessage(role="assistant", content=extract_json_from_llm_response(json.loads(line)["text"]))


def main() -> None:
    evaluator_nl_assertions.generate = _ask_judge
    trial = Trial()
    for line in _requests:
        request = json.loads(line)
        try:
            _send(getattr(trial, request.pop("do"))(**request))
        except Exception as error:
            _send({"problem": f"{type(error).__name__}: {error}"[:2000]})


main()
