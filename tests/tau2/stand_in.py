"""Answers as `tau2/bridge` does, for a domain of one lamp, where there is no checkout. It grades by the turns alone."""

import json
import sys

TOOL = {"description": "", "input_schema": {"type": "object", "properties": {}}}
OPENING = {
    "agent_prompt": "AGENT PROMPT",
    "instructions": "INSTRUCTIONS",
    "policy": "POLICY",
    "greeting": "Hello.",
    "user_prompt": "USER PROMPT",
    "stops": ["#STOP#"],
    "max_steps": 12,
    "max_errors": 2,
    "tools": {"agent": [{"name": "get_lamp", **TOOL}], "user": [{"name": "switch_on", **TOOL}]},
}
is_on = False

for line in sys.stdin:
    request = json.loads(line)
    if request["do"] == "open":
        answer = OPENING
    elif request["do"] == "call":
        if request["name"] == "die":
            sys.exit("out of oil")
        known = request["name"] == ("switch_on" if request["by_user"] else "get_lamp")
        is_on |= known and request["by_user"]
        answer = {
            "text": f"on: {is_on}" if known else "Error: unknown",
            "failed": not known,
            "wrote": request["by_user"],
        }
    elif request["do"] == "state":
        states = {"initial": False, "actual": is_on, "expected": True}
        answer = {"is_right": is_on} | {name: {"lamps": [{"id": 1, "on": on}]} for name, on in states.items()}
    else:
        calls = [
            (call["requestor"], call["name"]) for turn in request["turns"] for call in turn.get("tool_calls") or ()
        ]
        matches = ("user", "switch_on") in calls
        passes = matches and request["ending"] == "user_stop"
        if passes and request["task"]["evaluation_criteria"].get("nl_assertions"):
            print(json.dumps({"judge": [{"role": "user", "content": "Was it kind?"}]}), flush=True)
            passes = json.loads(next(sys.stdin))["text"] == "yes"
        answer = {"reward_info": {"reward": float(passes), "db_check": {"db_match": matches}}}
    print(json.dumps(answer), flush=True)
