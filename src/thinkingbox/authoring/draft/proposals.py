"""What the proposer is told, the tools that it works with, and the form of what it hands back."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import Field, field_validator

from thinkingbox.authoring.draft.excerpt import MOST_SHOWN, WITHHELD, Excerpt
from thinkingbox.core import jsonio
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import Record, ToolDef
from thinkingbox.core.policy import clauses_in
from thinkingbox.core.task import ReferenceCall
from thinkingbox.files.validation import Strict
from thinkingbox.resources.sql.world import World

MOST_CALLS = 30

_INSTRUCTIONS = """\
You write test tasks for an assistant that serves users with the tools and the policy below. Each task starts from the \
same database, and is graded only by what the database holds at the end: it must be what your reference calls leave.

Look at the data with `query`, see what the tools answer with `try_calls`, and then hand in all your tasks in one call \
of `propose`. Make many calls at once.

A good task
- has one right outcome, on which any careful reader of the policy would agree. If the policy is silent or could be \
read two ways, or the request fits two records, write another task.
- is fair. The assistant sees only the request, the policy, the tools' answers and what the user says when asked. \
Every value that it must write comes from those. It cannot see the tables. Begin the reference with the lookups that \
find each id and each fact that decides the outcome.
- does not give the answer away. The request is in a real user's words. It names no tool or clause, and does not say \
what the policy will decide, or an amount that the assistant should work out.
- needs thought: a record to find, a condition to check, a limit that is just met or just missed, or two things asked \
at once. Vary the people, the records, the tone and the length.
- has a reference in which every call succeeds. Leave out a call that the policy forbids or the tool would refuse.

Kinds
- About a fifth are refusals: the policy forbids what is asked, although a tool would do it, and nothing must change. \
Set `refusal`, and give only the lookups. A request of which only part is allowed is an ordinary task.
- About two fifths come in twins: two tasks with nearly the same words, in which one detail of the request or of the \
data makes another outcome right. The second names the first in `twin_of`. One of them may be a refusal.

The user
- agrees to whatever the assistant proposes, accepts a refusal, and asks for nothing more. So put every wish, and any \
second choice, in the request.
- says a fact from `user` only when asked. List there what the assistant must ask for and the request leaves out. \
`cues` are words of which any such question would have one.

Free text, such as a reason or a note, cannot be demanded word for word. Name its column in `free_text`, and write it \
in the reference as a sentence of five words or more. A name or a title that must be exact goes in quotation marks in \
the request.

Use the records that exist. Add `rows` only for a case that they lack. Build no task on a value shown as {withheld}.

It is now {now}. The assistant knows that only if the policy or a tool says so.

<policy>
{policy}
</policy>

The clauses are called: {clauses}

<assistant_tools>
{tools}
</assistant_tools>

<tables>
{tables}</tables>"""


class Known(Strict):
    about: str
    cues: list[str] = Field(default_factory=list)
    say: str


class Call(Strict):
    tool: str
    arguments: Json = Field(default_factory=dict)


class Calls(Strict):
    calls: list[Call] = Field(max_length=MOST_CALLS)
    rows: dict[str, list[Json]] = Field(default_factory=dict)


class Proposal(Strict):
    name: str
    request: str = Field(pattern=r"\S", max_length=4000)
    user: list[Known] = Field(default_factory=list)
    rows: dict[str, list[Json]] = Field(default_factory=dict)
    why: str = Field(max_length=2000)
    clauses: list[str] = Field(default_factory=list)
    reference: list[Call] = Field(max_length=MOST_CALLS)
    free_text: list[str] = Field(default_factory=list)
    refusal: bool = False
    twin_of: str | None = None

    @field_validator("clauses", mode="before")
    @classmethod
    def _as_text(cls, clauses: Any) -> Any:
        return [str(each).rstrip(".") for each in clauses] if isinstance(clauses, list) else clauses


class Brief(Record):
    """What one batch is asked for."""

    number: int
    size: int
    aims: list[str]
    written: list[str]
    dropped: list[str]

    def text(self) -> str:
        parts = {
            "Aim first at these, which the tasks so far exercise least. Skip any that no task could": self.aims,
            "These requests exist. Write none with the same outcome": self.written,
            "These proposals were dropped. Avoid their faults": self.dropped,
        }
        lists = [f"{title}:\n" + "\n".join(f"- {each}" for each in items) for title, items in parts.items() if items]
        opening = (
            f"Batch {self.number}: propose {self.size} tasks. Other batches are being written at the same time, so "
            f"where the case allows, take records from about {self.number * 38 % 100}% of the way through a table."
        )
        return "\n\n".join([opening, *lists])


def references(calls: Sequence[Call]) -> list[ReferenceCall]:
    return [ReferenceCall(tool=each.tool, arguments=each.arguments) for each in calls]


def slug(name: object) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", str(name).lower()))[:60] or "task"


def instructions(world: World, policy: str, tools: Sequence[ToolDef], excerpt: Excerpt) -> str:
    listed = (f"{each.name}: {each.description}\n  {jsonio.dumps(each.input_schema).decode()}" for each in tools)
    return _INSTRUCTIONS.format(
        withheld=WITHHELD,
        now=world.now,
        policy=policy.strip(),
        clauses=", ".join(clauses_in(policy)) or "(they have no numbers, so leave `clauses` empty)",
        tools="\n".join(listed),
        tables=excerpt.outline,
    )


def _object(required: Sequence[str], **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(required)}


def _text(description: str) -> Json:
    return {"type": "string", "description": description}


def _list(items: Json) -> Json:
    return {"type": "array", "items": items}


_CALLS = _list(_object(["tool", "arguments"], tool={"type": "string"}, arguments={"type": "object"}))
_ROWS = {"type": "object", "description": "Rows to add to the database first, as {table: [{column: value}]}."}
_TASK = _object(
    ["name", "request", "why", "clauses", "reference"],
    name=_text("A few words in snake_case."),
    request=_text("The user's opening message."),
    user=_list(
        _object(
            ["about", "cues", "say"],
            about=_text("Such as: your order number"),
            cues=_list(_text("Such as: order")),
            say=_text("The user's answer."),
        )
    ),
    rows=_ROWS,
    why=_text("One or two sentences for a reviewer: which facts and clauses make this outcome the right one."),
    clauses=_list(_text("The number of a clause that decides the outcome.")),
    reference=_CALLS,
    free_text=_list(_text("table.column")),
    refusal={"type": "boolean"},
    twin_of=_text("The name of another task in this call."),
)
TOOLS = [
    ToolDef(
        name="query",
        description=f"Run one SELECT, in SQLite's dialect, on a copy of the tables. It gives up to {MOST_SHOWN} rows.",
        input_schema=_object(["sql"], sql={"type": "string"}),
    ),
    ToolDef(
        name="try_calls",
        description="Make calls of the assistant's tools, in order, on a fresh copy of the database.",
        input_schema=_object(["calls"], calls=_CALLS, rows=_ROWS),
    ),
    ToolDef(
        name="propose",
        description="Hand in the tasks. This ends your work.",
        input_schema=_object(["tasks"], tasks=_list(_TASK)),
    ),
]
