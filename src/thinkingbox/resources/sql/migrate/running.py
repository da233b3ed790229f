"""Running one command on a template. It is bound to that database, and nothing that it starts outlives it."""

import asyncio
import json
import os
import re
import shlex
import shutil
import sys
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thinkingbox.core.background import BackgroundLoop
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.net.masking import protect_environment, protect_login
from thinkingbox.processes import placeholders
from thinkingbox.processes.binding.inputs import Inputs
from thinkingbox.processes.binding.trial import Database
from thinkingbox.processes.binding.variables import BINDING, REPORT, with_startup
from thinkingbox.processes.child import Child, Tail, describe_exit
from thinkingbox.processes.database_variables import DatabaseVariables, in_dotenv_files
from thinkingbox.processes.guard.guard import Guard
from thinkingbox.processes.guard.hosts import Hosts
from thinkingbox.processes.guard.services import Services
from thinkingbox.processes.launcher import Launcher
from thinkingbox.processes.mail_variables import leading_to_mailbox, mail_variables
from thinkingbox.resources.sql.folders import Folder
from thinkingbox.resources.sql.migrate.commands import Step

Input = tuple[str, str, str | None]
"""How a path was used, the path, and the state that it was in."""

_IGNORES_PYTHONPATH = re.compile(r"-[A-Za-z]*[IES][A-Za-z]*")
_OF_THIS_PROCESS = ("THINKINGBOX_", "PYTEST_", "COV_CORE_", "TB_BINDING")


@dataclass(frozen=True)
class Outcome:
    failure: str
    """How it ended and what it said, unless it succeeded."""
    is_bound: bool
    """Django or SQLAlchemy was led to the template."""
    replaced: list[str]
    """The databases that they would have used."""
    inputs: list[Input]
    is_complete: bool
    """It was one Python process, and depended on nothing that cannot be watched."""
    timezone: str | None
    """In which Django stores times, if that is not UTC."""

    @property
    def engine(self) -> str | None:
        """That of the project's own database, by the name of a world's option."""
        schemes = (each.partition("://")[0] if "://" in each else "sqlite" for each in self.replaced)
        return next((each.replace("postgresql", "postgres") for each in schemes if each), None)


def inherited() -> dict[str, str]:
    """Our environment, in which `python` and console scripts are those of the running one."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(_OF_THIS_PROCESS)}
    ours = dict.fromkeys([os.path.dirname(sys.executable), sysconfig.get_path("scripts")])
    return env | {"PATH": os.pathsep.join([*ours, *os.get_exec_path()])}


def program_of(step: Step) -> str:
    name = step.words[0]
    if name in ("python", "python3") and "PATH" not in step.env:
        return sys.executable
    sought = str(step.cwd / Path(name).expanduser()) if "/" in name else name
    if not (found := shutil.which(sought, path=(inherited() | step.env)["PATH"])):
        advice = f"Write python {name}." if name.endswith(".py") else "Install it, or give its path."
        raise InputError(f"{step} cannot start: there is no program {name} that can be run. {advice}")
    return os.path.abspath(found)


def run(step: Step, url: str) -> Outcome:
    protect_login(url)
    protect_environment(dict(in_dotenv_files([step.cwd])))
    addresses = {"database_url": url} | ({"database_path": url[10:]} if url.startswith("sqlite:///") else {})

    def filled(text: str) -> str:
        if "{database_path}" in text and "database_path" not in addresses:
            raise InputError(f"{step} has {{database_path}}, which only SQLite has. Write {{database_url}}.")
        try:
            return placeholders.filled(text, placeholders.with_parts(addresses), "it")
        except Fault as error:
            raise InputError(f"{step} cannot start. {error}") from None

    words = [program_of(step), *map(filled, step.words[1:])]
    _refuse_unbindable(step, words)
    variables, folder = DatabaseVariables([step.cwd]), Folder()
    report = folder.path / "report"
    env = {name: value for name, value in inherited().items() if name not in variables.inherited}
    env |= variables.leading_to(url, {}, is_app=True) | {REPORT: str(report)}
    env |= leading_to_mailbox(mail_variables([step.cwd]), None)
    chosen = {name: filled(value) for name, value in step.env.items()}
    env |= {"PWD": str(step.cwd)} | chosen
    env["PATH"] = _with_wrappers(env["PATH"], folder.path)
    loop = BackgroundLoop()
    launcher = Launcher(words, name=str(step), env=env, cwd=str(step.cwd), warm=False, own=[BINDING])
    # What a native library opens, Python cannot see.
    opened, hosts = Inputs(str(report), Database.at(url)), Hosts(["*"], [url], {}, {})
    services = Services(lambda: [url, *words, *map("=".join, chosen.items())], list, env)
    guard = Guard(
        hosts,
        addresses=addresses,
        words=words,
        chosen=chosen,
        cwd=step.cwd,
        services=services,
        on_open=opened.note_open,
    )
    try:
        failure = loop.wait(_run(step, launcher, guard))
        guard.close()
        if problem := guard.lack_of_tls():
            raise InputError(f"{step} {problem}")
        if guard.refused:
            raise InputError(
                f"{step} tried to reach {guard.refused[0]}, which is not the world's, and was refused. Make it read "
                "DATABASE_URL, or pass {database_url} in its arguments or in the `env` of a `Migrate`. To reach the "
                "real one, set TB_BINDING= in `env`."
            )
        if services.refused:
            raise InputError(
                f"{step} tried to reach the server at {services.refused[0]}, which is not the world's, and was "
                "refused. Turn that off in the `env` of a `Migrate`, or to allow it, name that address there."
            )
        return _outcome(failure, report, words[0], opened, guard)
    finally:
        loop.finish(launcher.close())
        guard.close()
        folder.remove()


def _with_wrappers(path: str, folder: Path) -> str:
    """A Makefile's `PYTHONPATH=. alembic upgrade head` would drop the binding, which these put back."""
    startup = shlex.quote(with_startup({})["PYTHONPATH"])
    for name in ("python", "python3", "alembic", "django-admin", "flask"):
        if program := shutil.which(name, path=path):
            script = f'PYTHONPATH={startup}${{PYTHONPATH:+:$PYTHONPATH}} exec {shlex.quote(program)} "$@"'
            # A version manager's shim would otherwise find the wrapper again.
            (folder / name).write_text(f"#!/bin/sh\nPATH=${{PATH#{shlex.quote(str(folder))}:}}\n{script}\n")
            (folder / name).chmod(0o700)
    return f"{folder}{os.pathsep}{path}"


def _refuse_unbindable(step: Step, words: list[str]) -> None:
    for word in words[1:] if os.path.basename(words[0]).startswith("python") else ():
        if word[:1] != "-" or word[:2] in ("-m", "-c"):
            return
        if word[:2] not in ("-W", "-X") and _IGNORES_PYTHONPATH.fullmatch(word):
            raise InputError(f"{step} cannot be kept from your own database with Python's {word}. Remove it.")


async def _run(step: Step, launcher: Launcher, guard: Guard) -> str:
    await guard.open()
    child, said = await launcher.spawn(guard=guard), Tail()
    try:
        async with asyncio.timeout(step.options.timeout):
            await _attend(child, said)
        ending = describe_exit(status) if (status := child.exited.result()) else ""
    except TimeoutError:
        ending = f"was stopped after {step.options.timeout:g} s. If it needs longer, give `Migrate` a `timeout`"
    finally:
        await child.stop(grace=0)
    output = "\n".join(filter(None, [said.text()[-1000:], child.stderr_tail()]))
    return ending and f"{step} in {step.cwd} {ending}.\n{output}".rstrip()


async def _attend(child: Child, said: Tail) -> None:
    """A prompt gets the end of input."""
    await child.send_last(b"")
    while chunk := await child.stdout.read(1 << 16):
        said.data_received(chunk)
    await asyncio.shield(child.exited)


def _outcome(failure: str, report: Path, program: str, opened: Inputs, guard: Guard) -> Outcome:
    facts = []
    with suppress(OSError, ValueError):
        facts = [json.loads(line) for line in report.read_bytes().splitlines()]

    def said(key: str) -> list[Any]:
        return [each[key] for each in facts if key in each]

    is_python = [program in each for each in said("started_as")] == said("is_complete") == [True]
    return Outcome(
        failure,
        is_bound=bool(said("bound")),
        replaced=list(filter(None, said("bound"))),
        inputs=[tuple(each) for inputs in said("inputs") for each in inputs] + opened.states() * is_python,
        is_complete=is_python and not guard.network.has_left_the_database,
        timezone=next(iter(said("timezone")), None),
    )
