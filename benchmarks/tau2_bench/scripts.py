"""Scripted conversations for τ²-bench's tasks, and the models that play them. Both sides import this."""

import hashlib
import json
import re

KINDS = ("reference", "idle", "wrong write")
AT_THE_LIMITS = ("9 errors", "10 errors", "198 steps", "200 steps", "at once")
"""Played for the first task of each suite."""

_READS = re.compile("get_|find_|list_|search_|check_|calculate|transfer_to|run_|can_")


def conversations(tasks: list[dict], most: int | None) -> list[dict]:
    """For the first `most` tasks. Their wrong writes come from the whole suite, since a few may have none."""
    writes = [[each for each in _actions(task) if not _READS.match(each["name"])] for task in tasks]
    found = []
    for at, task in enumerate(tasks[:most]):
        actions, own = _actions(task), [(each["name"], each["arguments"]) for each in writes[at]]
        # Another task's write takes the place of the last, since an invented one would mostly be refused.
        others = (each for later in writes[at + 1 :] + writes[:at] for each in reversed(later))
        stray = next(each for each in others if (each["name"], each["arguments"]) not in own)
        wrong = [each for each in actions if not (own and each is writes[at][-1])] + [stray]
        found += [_conversation(task, kind, calls) for kind, calls in zip(KINDS, (actions, [], wrong), strict=True)]
    return found + [_at_the_limit(tasks[0], kind) for kind in AT_THE_LIMITS]


def _actions(task: dict) -> list[dict]:
    return (task.get("evaluation_criteria") or {}).get("actions") or []


def _conversation(task: dict, kind: str, actions: list[dict]) -> dict:
    """A reply is its words and its calls."""
    agent, user = [], [["I need some help.", []]]
    for action in actions:
        call = [None, [[action["name"], action["arguments"]]]]
        if action.get("requestor") == "user":
            agent.append([f"Please use {action['name']}.", []])
            user += [call, ["I have done that.", []]]
        else:
            agent.append(call)
    told = [] if kind == "idle" else (task.get("evaluation_criteria") or {}).get("communicate_info") or []
    agent.append([" ".join(["That is done.", *told]), []])
    return {"task": task, "kind": kind, "agent": agent, "user": [*user, ["Thanks. ###STOP###", []]]}


def _at_the_limit(task: dict, kind: str) -> dict:
    played = _conversation(task, kind, _actions(task))
    agent, user = played["agent"], played["user"]
    if kind.endswith("errors"):
        agent[:0] = [[None, [["no_such_tool", {}]]]] * int(kind.split()[0])
    elif kind.endswith("steps"):
        steps = sum(1 + bool(calls) for _, calls in agent + user)
        more = (int(kind.split()[0]) + 1 - steps) // 2
        agent[:0], user[1:1] = [["One moment.", []]] * more, [["Fine.", []]] * more
    elif calls := [call for _, made in agent for call in made]:
        played["agent"] = [["Words beside the calls.", calls], *(each for each in agent if not each[1])]
    return played


class Models:
    """The agent, the user and a judge who finds every assertion met, unless the agent is idle."""

    def __init__(self, conversation: dict) -> None:
        self.requests: list[object] = []
        self._replies = {role: iter(conversation[role]) for role in ("agent", "user")}
        assertions = (conversation["task"].get("evaluation_criteria") or {}).get("nl_assertions") or []
        is_met = conversation["kind"] != "idle"
        results = [{"expectedOutcome": each, "metExpectation": is_met, "reasoning": ""} for each in assertions]
        self._replies["judge"] = iter([[json.dumps({"results": results}), []]])

    def reply(self, role: str, messages: list, tools: list) -> list:
        self.requests.append([role, messages, tools])
        return next(self._replies[role])


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
