"""Filling a world's template from its `schema` and its commands, or from the cache if neither has changed."""

import hashlib
import logging
import os
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, tzinfo
from pathlib import Path

from thinkingbox.core.errors import InputError
from thinkingbox.diff.clock import real_time
from thinkingbox.processes.binding.inputs import state_of
from thinkingbox.processes.forkserver.inputs import LISTED, READ
from thinkingbox.resources.sql.digest import digest
from thinkingbox.resources.sql.engine import Copy
from thinkingbox.resources.sql.engines import ENGINES, engine_at
from thinkingbox.resources.sql.migrate.cache import entry_for
from thinkingbox.resources.sql.migrate.commands import Built, Step
from thinkingbox.resources.sql.migrate.running import Input, Outcome, inherited, program_of, run
from thinkingbox.resources.sql.seeds.loading import Seed, load_seeds, sources_of
from thinkingbox.resources.sql.seeds.migrations import SUFFIXES

log = logging.getLogger(__name__)

_SEEDING = re.compile(
    r"(?i)(data_?)?migrat(e|ions?)|versions|commands|fixtures?|(.*[_.-])?seed(s|ers?)?([_.-].*)?|prisma"
)
_SOURCES = (*SUFFIXES, ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php", ".go", ".exs", ".xml", ".prisma", ".sh")
_OF_OTHERS = ("node_modules", "vendor", "venv", "site-packages")
_OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES")


def migrate(
    copy: Copy, steps: Sequence[Step], schemas: Sequence[tuple[Seed, Path]], now: datetime, zone: tzinfo | None
) -> Built:
    programs = [program_of(step) for step in steps]
    key = _hashed(copy.version, programs, [(step.words, step.cwd) for step in steps])
    with entry_for(key) as entry:
        conditions = _hashed(
            sorted(item for item in inherited().items() if item[0] not in _OF_THE_SHELL),
            [(step.env, step.options.inputs) for step in steps],
            digest(each for seed, folder in schemas for each in sources_of(seed, folder)),
            [datetime.fromtimestamp(real_time(), each).date() for each in (UTC, None, zone)],
            (now, zone),
        )
        if entry and (built := entry.restore(copy, conditions)):
            return built
        inputs = [(READ, each, state_of(READ, each)) for each in programs]
        inputs += [each for step in steps for each in _declared_inputs(step)]
        load_seeds(copy, [schemas], now)
        outcomes = [_apply(step, copy) for step in steps]
        inputs = list(dict.fromkeys([*inputs, *(each for outcome in outcomes for each in outcome.inputs)]))
        replaced = list(dict.fromkeys(each for outcome in outcomes for each in outcome.replaced))
        built = Built(replaced, _digest(copy, steps, inputs, [each.is_complete for each in outcomes]))
        if entry and all(each.is_complete or step.options.inputs for step, each in zip(steps, outcomes, strict=True)):
            entry.save(copy, conditions, inputs, built)
        return built


def _digest(copy: Copy, steps: Sequence[Step], inputs: Sequence[Input], watched: Sequence[bool]) -> str:
    """The application's other code is left out: it may be the agent, which two runs are there to compare."""
    read = (Path(path) for use, path, _ in inputs if use == READ and "/site-packages/" not in path)
    own = [path for path in read if any(path.is_relative_to(step.cwd) for step in steps)]
    data = {path for path in own if path.suffix in SUFFIXES or _is_seeding(path.parent.name, path.name)}
    for step, is_watched in zip(steps, watched, strict=True):
        data.update(Path(path) for use, path, _ in _declared_inputs(step) if use == READ)
        data.update(step.cwd / word for word in step.words[1:] if os.path.isfile(step.cwd / word) and word[0] != "/")
        data.update(() if is_watched or step.options.inputs else _by_convention(step.cwd))
    return digest([sorted([table.name, *table.columns] for table in copy.schema().values()), *sorted(data)])


def _by_convention(project: Path) -> Iterator[Path]:
    """Where a program that cannot be watched is likely to keep its migrations and seeds."""
    for folder, inner, names in os.walk(project):
        parts = Path(folder).relative_to(project).parts
        is_near = len(parts) < 3 or _is_seeding(*parts)
        inner[:] = [each for each in inner if is_near and each[0] not in "._" and each not in _OF_OTHERS]
        files = (each for each in names if each.endswith(_SOURCES) and _is_seeding(*parts, each))
        yield from (Path(folder, each) for each in files)


def _is_seeding(*names: str) -> bool:
    return any(map(_SEEDING.fullmatch, names))


def _hashed(*things: object) -> str:
    return hashlib.sha256(repr(things).encode(errors="backslashreplace")).hexdigest()[:32]


def _apply(step: Step, copy: Copy) -> Outcome:
    log.info("Running %s.", step)
    before = copy.contents()
    with copy.lent() as url:
        outcome = run(step, url)
    if outcome.failure:
        is_other = (own := outcome.engine or "") in ENGINES and own != "sqlite" and engine_at(url) != ENGINES[own]
        advice = f'\nIts settings name a database of another engine. Give the world {own}="private".'
        raise InputError(outcome.failure + advice * is_other)
    if not outcome.is_bound and copy.contents() == before:
        raise InputError(
            f"{step} succeeded, but wrote nothing to the world's database. It may have written to the one in its own "
            "settings, so check that one. No later command was run. Make it read DATABASE_URL, or pass {database_url} "
            "in its arguments or in the `env` of a `Migrate`. If it is not meant to write, take it out of `migrate`."
        )
    return outcome


def _declared_inputs(step: Step) -> Iterator[Input]:
    for name in step.options.inputs:
        if not (path := step.cwd / Path(name).expanduser()).exists():
            raise InputError(f"the `inputs` of {step} name {path}, which does not exist.")
        yield READ, str(path), state_of(READ, str(path))
        for folder, folders, files in os.walk(path, followlinks=True):
            folders[:] = [each for each in folders if each != "__pycache__"]
            yield LISTED, folder, state_of(LISTED, folder)
            yield from ((READ, file, state_of(READ, file)) for each in files for file in [os.path.join(folder, each)])
