"""A draft's test module. Whatever came from a trace or a database is in it only as a Python literal."""

import json
import textwrap
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from string import Template
from typing import Any

from thinkingbox.authoring.located import Located
from thinkingbox.core.jsonio import Json
from thinkingbox.core.literals import WIDTH, literal
from thinkingbox.core.text import one_line

_TEMPLATE = Path(__file__).parents[1] / "templates" / "incident.py.txt"

_RIGHT = (
    "`reference` is what the traced agent did, its mistake included. Make it what the agent should have done. If "
    "nothing should have changed, empty it and add `refusal=True`. If only its words were wrong, add `tells=[...]`."
)
_NO_TOOLS = (
    "The calls under `reference` are what the traced agent did, its mistake included, and no world here has the tools "
    "to run them. Say what should have changed, as in `changes=[tb.update(...)]`, or that nothing should, with "
    "`refusal=True` and an empty `reference`."
)
_LINES = (
    "`user` has the user's later lines, which are said in order whatever the agent asks. Delete those that react to "
    "the mistake. For a model to play the user, write what they knew as one text instead."
)
_REPLAY = '''

def test_what_the_traced_agent_did_fails():
    """Delete this if the agent did right. While it fails, the task expects the mistake."""
    assert tb.evaluate(tb.recorded_agent(HERE / "conversation.json"), task).failed == 1
'''


@dataclass
class Draft:
    uid: str
    said: list[str]
    calls: list[tuple[str, Json]]
    has_policy: bool
    agent: Located
    now: datetime | None = None
    tools: Located | None = None
    """The user's world."""
    options: Json = field(default_factory=dict)
    """Those of a `World` of the draft's own."""
    points: list[str] = field(default_factory=list)
    """What else a person must confirm."""

    def source(self) -> str:
        points = [_RIGHT if self.tools else _NO_TOOLS, *self.points, *[_LINES] * (len(self.said) > 1)]
        arguments = [literal(self.said[0], 4), f"uid={literal(self.uid)}"]
        arguments += [f"user={literal(self.said[1:], 4)}"] if self.said[1:] else []
        arguments += ['policy=(HERE / "policy.md").read_text(encoding="utf-8")'] if self.has_policy else []
        arguments += [f"reference={literal(self.calls, 4)}", "expect=tb.Expect(unreviewed=True)"]
        options = [f"{name}={literal(value, 0)}" for name, value in self.options.items()]
        options += [f'now="{self.now:%Y-%m-%dT%H:%M:%SZ}"'] if self.now else []
        if self.tools:
            _, module, name = self.tools
            if self.options:
                world = f"app = importlib.import_module({literal(module)}).{name}\n"
                world += _call("world = tb.World", ["app.name", *options, "include=[app.without_data()]"])
            else:
                world = f"world = importlib.import_module({literal(module)}).{name}"
        else:
            world = _call("world = tb.World", ['"db"', *options])
        folders = dict.fromkeys(each.folder for each in (self.tools, self.agent) if each)
        return Template(_TEMPLATE.read_text(encoding="utf-8")).substitute(
            points="\n".join(_comment(number, point) for number, point in enumerate(points, 1)),
            imports="import importlib\n" if self.tools else "",
            paths="\n".join(f"sys.path.append(str((HERE / {literal(each)}).resolve()))" for each in folders),
            world=world,
            task=_call("task = tb.world_task", ["world", *arguments]),
            agent=literal(f"python:{self.agent.module}:{self.agent.name}"),
            replay=_REPLAY if self.tools else "",
        )


def shown(value: Any) -> str:
    return one_line(json.dumps(value, ensure_ascii=False), 60)


def _call(start: str, arguments: list[str]) -> str:
    line = f"{start}({', '.join(arguments)})"
    return (
        line
        if len(line) <= WIDTH and "\n" not in line
        else f"{start}(" + "".join(f"\n    {a}," for a in arguments) + "\n)"
    )


def _comment(number: int, point: str) -> str:
    lines = []
    for at, line in enumerate(point.split("\n")):
        line = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
        first = "#      " if at else f"# {number}. "
        lines += textwrap.wrap(line, WIDTH, initial_indent=first, subsequent_indent="#" + " " * (len(first) - 1))
    return "\n".join(lines)
