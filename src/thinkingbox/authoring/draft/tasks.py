"""A drafted task as data, and the YAML file of them. The file is its owner's to edit, so it is only ever added to."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.policy import clauses_in
from thinkingbox.core.secrets import mask_within, redact
from thinkingbox.core.task import ReferenceCall, Task
from thinkingbox.files.atomic import atomic_write
from thinkingbox.files.text import read_text
from thinkingbox.files.validation import Strict
from thinkingbox.files.yaml import Document, dump_yaml, load_yaml, parse_yaml
from thinkingbox.resources.sql.world import World
from thinkingbox.users.facts import FACTS, Fact, briefing
from thinkingbox.worlds.world import world_task

LABEL = "model-labelled"

_HEADER = f"""\
# These tasks are {LABEL}: a model wrote each, and a second attempt that had not seen the reference agreed.
# Read them before you rely on them. Edit or delete any: `tb draft` only adds to the end of this file.
tasks:
"""


class Drafted(Strict):
    uid: str
    request: str
    user: list[Fact] = Field(default_factory=list)
    rows: dict[str, list[Json]] = Field(default_factory=dict)
    why: str = ""
    clauses: list[str | int] = Field(default_factory=list)
    twin_of: str | None = None
    reference: list[ReferenceCall]
    expect: Json = Field(default_factory=dict)
    labelled_by: str | None = None

    def task(self, world: World, policy: str, **options: Any) -> Task:
        clauses = clauses_in(policy)
        kinds = {LABEL: self.labelled_by, "twin": self.twin_of, "refusal": self.expect.get("refusal")}
        return world_task(
            world,
            self.request,
            uid=self.uid,
            reference=self.reference,
            expect=self.expect or None,
            user=briefing("the user", self.request, self.user),
            policy=policy,
            clauses={name: clauses.get(name, "(not in the policy)") for name in map(str, self.clauses)},
            rows=self.rows or None,
            tags=[kind for kind, applies in kinds.items() if applies],
            metadata={FACTS: [fact.model_dump() for fact in self.user], "labelled_by": self.labelled_by},
            **options,
        )


class _File(Strict):
    tasks: list[Drafted] | None


def drafted_tasks(world: World, file: str | Path, *, policy: str | Path, **options: Any) -> list[Task]:
    """The tasks that `tb draft` wrote to `file`. `policy` is a file too, and `options` go to `world_task`."""
    text, tasks = read_text(policy), []
    for each in read_drafted(Path(file)):
        try:
            tasks.append(each.task(world, text, **options))
        except InputError as error:
            raise InputError(f"{file}: {each.uid}: {error}") from None
    return tasks


def read_drafted(file: Path) -> list[Drafted]:
    return _held_by(load_yaml(file, unique_keys=True))


def add_drafted(file: Path, tasks: Sequence[Drafted]) -> None:
    """Those whose uid it lacks."""
    text = read_text(file).rstrip("\n") + "\n" if file.exists() else _HEADER
    uids = [each.uid for each in _held_by(parse_yaml(text, file))]
    last = next((line for line in text.splitlines() if line.lstrip().startswith("- ")), "")
    indent = last[: len(last) - len(last.lstrip())]
    for each in (each for each in tasks if each.uid not in uids):
        block = dump_yaml([mask_within(each.model_dump(exclude_defaults=True), redact)], compact=True)
        text += "\n" + "".join(f"{indent}{line}\n" for line in block.split("\n")[:-1])
    try:
        _held_by(parse_yaml(text, file))
    except InputError:
        raise InputError(
            f"{file}: tasks cannot be added to its end. Make `tasks:` a list with a dash before each, and run again."
        ) from None
    with atomic_write(file) as written:
        written.write(text.encode())


def _held_by(document: Document) -> list[Drafted]:
    return document.validate(_File).tasks or []
