"""What a world's `migrate` says."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from thinkingbox.core.errors import InputError
from thinkingbox.core.secrets import redact

_FOR_A_SHELL = re.compile(r"&&?|\|\|?|;|<<?|\d?>.*")


class Migrate:
    def __init__(
        self,
        *commands: str,
        env: Mapping[str, str] | None = None,
        cwd: str | Path = ".",
        inputs: str | Path | Sequence[str | Path] = (),
        timeout: float = 300,
    ) -> None:
        """Commands that fill a world's database. `{database_url}` and its parts are filled in, in `env` too.

        Args:
            cwd: From the folder of the file that makes the world.
            inputs: Files and folders, from `cwd`, on which the result depends. What Python reads is found without them.
            timeout: In seconds, for each command.
        """
        listed = list(inputs) if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [inputs]
        if not isinstance(env, Mapping | None) or not all(isinstance(x, str | os.PathLike) for x in (cwd, *listed)):
            raise InputError('Migrate takes env={"NAME": "value"}, a folder as `cwd`, and paths as `inputs`.')
        self.commands, self.cwd, self.timeout = commands, cwd, timeout
        self.env = {name: str(value) for name, value in (env or {}).items()}
        self.inputs = listed


Commands = str | Migrate | Sequence[str | Migrate]


@dataclass(frozen=True)
class Step:
    """One command."""

    line: str
    words: list[str]
    env: dict[str, str]
    cwd: Path
    options: Migrate

    def __str__(self) -> str:
        return f"`{redact(self.line)}`"


class Built(NamedTuple):
    replaced: Sequence[str] = ()
    """The user's databases that the commands were led away from."""
    digest: str = ""
    """Of the tables, migrations and fixtures. Unlike the rows, it is the same in every build."""


class CacheUnusable(Exception):
    """It has left the copy half filled, and will not be tried again."""


def steps_of(commands: Commands, folder: Path) -> list[Step]:
    listed: Sequence[Any] = commands if isinstance(commands, list | tuple) else [commands]
    groups = [each if isinstance(each, Migrate) else Migrate(each) for each in listed]
    return [_step(line, group, folder) for group in groups for line in group.commands]


def _step(line: object, options: Migrate, folder: Path) -> Step:
    if not isinstance(line, str):
        raise InputError(
            f'each command of `migrate` is text, such as "alembic upgrade head", not {type(line).__name__}.'
        )
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise InputError(f"`migrate` cannot read `{redact(line)}`: {str(error).lower()}.") from None
    if sign := next((word for word in words if _FOR_A_SHELL.fullmatch(word)), None):
        raise InputError(
            f"`migrate` starts no shell, so `{redact(line)}` cannot have {sign}. List the commands one by one, "
            "or write sh -c '...'."
        )
    env = dict(options.env)
    while words and (setting := re.fullmatch(r"(\w+)=(.*)", words[0], re.DOTALL)):
        env[setting[1]] = setting[2]
        del words[0]
    if not words:
        raise InputError("`migrate` has an empty command.")
    if not (cwd := Path(os.path.normpath(folder / Path(options.cwd).expanduser()))).is_dir():
        raise InputError(f"`migrate` is to run in {cwd}, which is not a folder.")
    if isinstance(options.timeout, bool) or not isinstance(options.timeout, int | float) or not options.timeout > 0:
        raise InputError(f"the `timeout` of `migrate` is a number of seconds above 0, not {options.timeout!r}.")
    return Step(line, words, env, cwd, options)
