"""`App`, and the entry that apps and hooks make in a task's `world_state`."""

import os
import re
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from thinkingbox.core.errors import InputError
from thinkingbox.core.locate import folders_of, name_of
from thinkingbox.core.task import KIND, Task
from thinkingbox.files.validation import Strict
from thinkingbox.net.masking import protect_command, protect_environment

NAME = "app"

Hook = Callable[[Any], Any]
"""It is given the trial's addresses as attributes, and may be `async`."""


def _words(command: Any) -> Any:
    if not isinstance(command, str):
        return [str(word) for word in command] if isinstance(command, list | tuple) else command
    words = shlex.split(command)
    if {"&&", "||", "|", ";", ">", "&"} & {*words} or (words and re.match(r"\w+=", words[0])):
        raise ValueError("no shell reads it. Give variables as `env` and a folder as `cwd`, or write sh -c '...'")
    return words


def _named(hook: Any) -> Any:
    return name_of(hook, hook.__module__, getattr(hook, "__name__", "hook")) if callable(hook) else hook


def _text(value: Any) -> Any:
    return str(value) if type(value) is int or isinstance(value, os.PathLike) else value


_Hook = Annotated[str | None, BeforeValidator(_named)]
_Text = Annotated[str, BeforeValidator(_text)]


class AppSettings(Strict):
    command: Annotated[list[str], BeforeValidator(_words), Field(min_length=1)]
    name: str = Field(default=NAME, pattern=r"^[A-Za-z_][\w-]*$")
    ready: _Hook = None
    idle: _Hook = None
    env: dict[str, _Text] = Field(default_factory=dict)
    cwd: _Text = "."
    warm: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        for check in (self.ready, self.idle):
            if check and not check.startswith("/") and (":" not in check or "://" in check):
                raise ValueError(f"{check!r} is neither a path on the app, such as /health, nor a function")
        protect_command(self.command)
        protect_environment({name: value for name, value in self.env.items() if "{" not in value})
        return self

    def folder(self, task: Task) -> Path:
        return Path(*folders_of(task)[-1:], self.cwd)

    @property
    def is_server(self) -> bool:
        has_port = any("{port}" in each for each in [*self.command, *self.env.values()])
        return has_port or any(each and is_route(each) for each in (self.ready, self.idle))


class Entry(Strict):
    thinkingbox_resource: str = NAME
    apps: list[AppSettings] = Field(default_factory=list)
    setup: _Hook = None
    teardown: _Hook = None
    hosts: Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        for host in self.hosts:
            if not re.fullmatch(r"\*|localhost:\d+|/.+|\w[\w.-]*|[\da-f]*:[\da-f]*:[\da-f:.]*", host, re.ASCII):
                raise ValueError(
                    f"`hosts` has {host!r}. Write a name such as example.com, which covers its subdomains, "
                    'localhost:PORT, the path of a socket, or "*"'
                )
        for name, times in Counter(each.name for each in self.apps).items():
            if times > 1:
                raise ValueError(f"{times} apps are called {name!r}. Give each a `name`")
        return self


def is_route(check: str) -> bool:
    return check.startswith("/") and ".py:" not in check


class App:
    def __init__(
        self,
        command: str | Sequence[str | Path],
        *,
        name: str | None = None,
        ready: str | Hook | None = None,
        idle: str | Hook | None = None,
        env: Mapping[str, str | int | Path] | None = None,
        cwd: str | Path = ".",
        warm: bool = True,
    ) -> None:
        """A command that is started for each trial. It and `env` may hold `{port}`, `{database_url}` and the like.

        No shell reads it, and programs are looked for beside the running Python first.

        Args:
            name: Tells several apart, in errors and as `{NAME_url}`.
            ready: A path that answers with 2xx or 3xx once it has started, or a hook that then returns True. By
                default a server is ready when its port is open.
            idle: The same for having no work left. Grading then waits for that, and not for stillness.
            cwd: Starts at the file that makes the app.
            warm: False starts a Python app afresh for each trial.
        """
        folder = Path(sys._getframe(1).f_globals.get("__file__") or "_").absolute().parent
        self._name = name
        self._given = {"command": command, "ready": ready, "idle": idle, "env": env or {}, "warm": warm}
        self._given["cwd"] = os.path.normpath(folder / Path(cwd).expanduser())
        self.settings(1)

    def settings(self, place: int) -> AppSettings:
        try:
            return AppSettings.parse(self._given | {"name": self._name or (f"{NAME}{place}" if place > 1 else NAME)})
        except InputError as error:
            raise InputError(f"The app cannot be used. {error}") from None


def with_app(
    task: Task,
    app: App | Sequence[App] | None,
    setup: Hook | None,
    teardown: Hook | None,
    hosts: str | Sequence[str] | None = None,
) -> Task:
    apps: list[Any] = list(app) if isinstance(app, list | tuple) else [] if app is None else [app]
    if not all(isinstance(each, App) for each in apps):
        raise InputError('`app` must be an App, or a list of them. Write app=App("command").')
    if not (apps or setup or teardown or hosts):
        return task
    if NAME in task.state:
        raise InputError(
            f"{task.uid} already has a world or resource called {NAME!r}. Rename that, or leave out `app`."
        )
    settings = [each.settings(place) for place, each in enumerate(apps, 1)]
    given = {"apps": settings, "setup": setup, "teardown": teardown, "hosts": hosts or []}
    entry = Entry.parse(given).model_dump(exclude_defaults=True)
    state = task.scenario.world_state | {NAME: {KIND: NAME, **entry}}
    return task.model_copy(update={"scenario": task.scenario.model_copy(update={"world_state": state})})
