"""Traces become draft tasks, each in a folder of its own. All are made before any is written, and none is replaced."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thinkingbox.authoring.incidents.conversations import Conversation
from thinkingbox.authoring.incidents.cut import Cut
from thinkingbox.authoring.incidents.details import Details
from thinkingbox.authoring.incidents.draft import Draft, shown
from thinkingbox.authoring.incidents.mentions import mentions_in, singular, texts_in, words_of
from thinkingbox.authoring.incidents.messages import ATTACHMENT
from thinkingbox.authoring.incidents.pseudonyms import Pseudonyms, without_secrets
from thinkingbox.authoring.incidents.rewind import rewind
from thinkingbox.authoring.incidents.rows import Seed, as_json
from thinkingbox.authoring.incidents.traces import read_conversations
from thinkingbox.authoring.located import Located, world_at
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import Text, ToolCall
from thinkingbox.core.text import one_line
from thinkingbox.diff.schema import Place, Schema, columns_named
from thinkingbox.net.masking import protect_login
from thinkingbox.resources.sql.engines import Engine, engine_at
from thinkingbox.resources.sql.reader import Reader
from thinkingbox.resources.sql.world import World

MOST_CONVERSATIONS = 100

_REPLACED = (
    "Personal details were replaced wherever a column, a field or their shape gave them away. Read the files for "
    "others before you commit them."
)
_KEPT = "Personal details were kept as they are. Only secrets were replaced."
_OWN_ROWS = "The world's own seed must hold the rows that this conversation needs, or else add them here as `rows=`."


@dataclass(frozen=True)
class Imported:
    file: Path
    """The test module."""
    request: str = ""
    rows: int = 0
    replaced: int = 0
    """How many distinct details and secrets."""
    problems: tuple[str, ...] = ()
    is_new: bool = True


def import_traces(
    traces: str | Path | Sequence[str | Path],
    folder: str | Path,
    *,
    database: str | Path | None = None,
    world: str | None = None,
    agent: str = "agent.py:respond",
    match: str | None = None,
    keep_personal: bool = False,
    personal: Sequence[str] = (),
    keep: Sequence[str] = (),
) -> list[Imported]:
    """Write a draft task for each conversation. One that the folder already has is left as it is.

    Args:
        traces: Files of OTLP JSON or of Chat Completions logs.
        database: A SQLite file, or a PostgreSQL or MySQL URL, to cut rows from. It is only read.
        world: The `World` that has the tools, as `file.py:name` or `package.module:name`.
        agent: The function to test, named in the same way.
        match: Only conversations with this in an id or in their words.
        keep_personal: Replace only secrets.
        personal: More columns to replace, as `table.column`.
        keep: Columns that are not personal, although their names suggest it.
    """
    folder, address = Path(folder).expanduser(), str(database or "")
    protect_login(address)
    if not address and not world:
        raise InputError("A task needs a database. Give --database to cut rows from, --world for its tools, or both.")
    if (personal or keep) and not address:
        raise InputError("--personal and --keep name columns of a database. Give --database.")
    if address and not (engine := engine_at(address)):
        raise InputError("--database takes a SQLite file, or a postgresql:// or mysql:// URL.")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the tasks.")
    files = [Path(each).expanduser() for each in ([traces] if isinstance(traces, str | Path) else traces)]
    conversations = read_conversations(files, match)
    if len(conversations) > MOST_CONVERSATIONS:
        raise InputError(
            f"{', '.join(map(str, files))}: there are {len(conversations):,} conversations, and the limit is "
            f"{MOST_CONVERSATIONS}. Choose some with --match."
        )
    with engine.reading(address) if address and engine else nullcontext() as reader:
        drafter = _Drafter(folder, world, agent, keep_personal)
        if reader and engine:
            drafter.cut_from(reader, engine, Seed(reader.schema, personal, keep))
        made = []
        for conversation in conversations:
            try:
                made.append(drafter.draft(conversation))
            except RecursionError:
                raise InputError(f"{_named(files, conversation)}: its values are nested too deeply.") from None
            except InputError as error:
                raise InputError(f"{_named(files, conversation)}: {error}") from None
    return [_written(*each, checks_rows=bool(address)) for each in made]


def _named(files: Sequence[Path], conversation: Conversation) -> str:
    return (
        f"{', '.join(map(str, files))}: the conversation of trace {next(iter(conversation.traces))[:32] or '(no id)'}"
    )


class _Drafter:
    def __init__(self, folder: Path, world: str | None, agent: str, keep_personal: bool) -> None:
        self._folder, self._keep_personal = folder, keep_personal
        self._agent = Located.of("--function", agent, folder / "_")
        self._tools = Located.of("--world", world, folder / "_") if world else None
        self._world = world_at(world) if world else None
        self._source: tuple[Reader, Engine, Seed] | None = None

    def cut_from(self, reader: Reader, engine: Engine, seed: Seed) -> None:
        if not reader.schema:
            raise InputError("--database has no tables that this user may read. Check the address.")
        self._source = reader, engine, seed

    def draft(self, conversation: Conversation) -> tuple[Imported, dict[str, str], Draft]:
        uid = f"incident_{conversation.digest[:8]}"
        file = self._folder / uid / f"test_{uid}.py"
        calls = [call for call, _ in conversation.calls if not call.metadata["error"]]
        schema = self._source[0].schema if self._source else {}
        details = Details(keep_personal=self._keep_personal, terms=_terms(schema, calls), literals=_literals(schema))
        contents = [s.arguments if isinstance(s, ToolCall) else s.content for s in conversation.steps]
        draft = Draft(uid, [], [], bool(conversation.instructions), self._agent, tools=self._tools)
        for call, result in conversation.calls:
            details.learn([call.arguments, result], under=call.name)
        details.learn([*contents, conversation.instructions])

        names, rows = Pseudonyms(details), 0
        files: dict[str, str] = {}
        if self._source:
            files, rows = self._cut(conversation, list(texts_in(contents)), details, names, draft)
        else:
            details.guess_names(conversation.said, conversation.instructions)
            draft.points.append(_OWN_ROWS + " Its names have changed, as below." * (not self._keep_personal))
        draft.said = [names.text(said) for said in conversation.said]
        draft.calls = [(call.name, names.apply(call.arguments, under=call.name)) for call in calls]
        files["conversation.json"] = as_json({"messages": _transcript(conversation, names)}, indent=2) + "\n"
        if conversation.instructions:
            files["policy.md"] = names.text(conversation.instructions) + "\n"

        if self._world and (unknown := sorted({call.name for call in calls} - self._world.tools.keys())):
            draft.points.append(f"The world lacks {', '.join(map(shown, unknown))}. Add each, or delete its calls.")
        if any(ATTACHMENT in said for said in conversation.said):
            draft.points.append(f"The user sent an image or a file. Put what it showed in place of {ATTACHMENT}.")
        spoken = [names.text(step.content) for step in conversation.steps if isinstance(step, Text)]
        doubts = ", ".join(names.unexplained(spoken)[:20])
        draft.points.append(
            _KEPT if self._keep_personal else _REPLACED + f" These may be names: {doubts}." * bool(doubts)
        )
        if guesses := sorted(new.title() for old, new in details.stand_ins.words.items() if old in details.guessed):
            draft.points.append(
                f"{', '.join(guesses[:20])}: each replaces a word with a capital. Put back any that is no name."
            )
        return Imported(file, one_line(draft.said[0], 70), rows, len(names.replaced)), files, draft

    def _cut(
        self, conversation: Conversation, texts: list[str], details: Details, names: Pseudonyms, draft: Draft
    ) -> tuple[dict[str, str], int]:
        assert self._source
        (reader, engine, seed), world = self._source, self._world
        cut, mentions = Cut(reader, _links(world, reader.schema)), mentions_in(conversation)
        named = cut.take(mentions, conversation.said, texts)
        rewound = rewind(cut, mentions, conversation.time, world.zone if world else None)
        seed.learn(details, cut, texts)
        details.guess_names(conversation.said, conversation.instructions)
        scripts = {"schema.sql": reader.before_rows, "after_rows.sql": reader.after_rows}
        files = {name: without_secrets(script) for name, script in scripts.items() if script.strip()}
        files["rows.json"] = seed.text(names, cut)
        draft.points += seed.points(names, cut, rewound, named)
        draft.now = conversation.time
        if not draft.now:
            draft.points.append("The log does not say when this was. If dates matter, give the world `now=`.")
        draft.options = {"schema": "schema.sql", "seed": ["rows.json", *files.keys() & {"after_rows.sql"}]}
        draft.options |= {engine.package: "private"} if engine.is_a_server else {}
        draft.options |= {"timezone": str(world.zone)} if world and world.zone else {}
        return files, len(cut.rows)


def _terms(schema: Schema, calls: Sequence[ToolCall]) -> list[str]:
    names = [name for table in schema.values() for name in (table.name, singular(table.name), *table.columns)]
    return [words_of(name) for name in [*names, *(name for call in calls for name in (call.name, *call.arguments))]]


def _literals(schema: Schema) -> set[str]:
    quoted = {text for table in schema.values() for text in re.findall(r"'([\w -]{1,40})'", table.constraints)}
    return quoted | {each for table in schema.values() for column in table.columns.values() for each in column.choices}


def _links(world: World | None, schema: Schema) -> dict[Place, Place]:
    return {
        place: (parent, schema[parent].key[0])
        for name, parent in (world._links if world else {}).items()
        if parent and parent in schema and len(schema[parent].key) == 1
        for place in columns_named(schema, name)
    }


def _transcript(conversation: Conversation, names: Pseudonyms) -> list[Json]:
    """In the Chat Completions format, with each result after its call."""
    messages: list[Json] = []
    results = (result for _, result in conversation.calls)
    for step in conversation.steps:
        if isinstance(step, Text):
            messages.append({"role": step.role, "content": names.text(step.content)})
        elif isinstance(step, ToolCall):
            result, call_id = next(results), f"call_{len(messages)}"
            function = {"name": step.name, "arguments": as_json(names.apply(step.arguments, under=step.name))}
            messages.append(
                {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]}
            )
            if result is not None:
                messages.append(
                    {"role": "tool", "tool_call_id": call_id, "content": names.apply(result, under=step.name)}
                )
    return messages


def _written(imported: Imported, files: dict[str, str], draft: Draft, *, checks_rows: bool) -> Imported:
    target = imported.file.parent
    if os.path.lexists(target):
        return Imported(imported.file, imported.request, is_new=False)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as temporary:
        (staged := Path(temporary).absolute() / target.name).mkdir()
        for name, text in files.items():
            (staged / name).write_text(text, encoding="utf-8", errors="replace")
        problems = _problems(staged, draft.options) if checks_rows else ()
        draft.points[:0] = problems
        (staged / imported.file.name).write_text(draft.source(), encoding="utf-8")
        shutil.move(staged, target)
    return Imported(imported.file, imported.request, imported.rows, imported.replaced, problems)


def _problems(folder: Path, options: Json) -> tuple[str, ...]:
    """A stand-in, or a value that was set back, may break a constraint."""
    paths: dict[str, Any] = {"schema": folder / options["schema"], "seed": [folder / name for name in options["seed"]]}
    try:
        World("db", **options | paths).image()
    except ThinkingBoxError as error:
        cause = one_line(str(error).replace(f"{folder}/", "").removeprefix("The world db: "), 400)
        return (f"The rows do not load as they are: {cause}",)
    return ()
