"""Each trial's folder starts as a copy of the user's, which is read once for a run and never written."""

import asyncio
import os
import re
import shutil
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from thinkingbox.core.background import apart
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import Task
from thinkingbox.files.validation import Strict
from thinkingbox.resources.base import Setting
from thinkingbox.resources.effects import Brought, Effects, content_of
from thinkingbox.resources.files import tree
from thinkingbox.resources.sql.folders import Folder
from thinkingbox.resources.tables import State

_NAME = "files"
_RUN_OR_WRITTEN_BY_ALL = 0o6113


class Files(Effects):
    table, columns, key = "@files", {"path": "text", "content": "text", "mode": "text"}, ["path"]
    paths = key
    unnamed = {"mode": None}

    def __init__(self, path: Path, ignored: Sequence[str], sources: Sequence[Path]) -> None:
        self._sources = sources
        self.addresses = {"files_path": str(path)}
        self._path, self._reader = path, tree.Reader(path, ignored)
        self._first: Mapping[str, tree.File] | None = None
        # The folder was made under the same umask as new files will be.
        self._usual_mode = path.stat().st_mode & 0o666

    async def join(self, trial: Setting) -> None:
        await super().join(trial)
        trial.folders |= dict.fromkeys(map(str, self._sources), str(self._path))

    async def state(self) -> State:
        return await apart(self.read)

    def rows(self) -> Sequence[Json]:
        try:
            found, self.excess = self._reader.read(), None
        except tree.TooLarge as error:
            found, self.excess = {}, str(error)
        except PermissionError as error:
            found, self.excess = {}, f"{error.filename!r}, which may not be read"
        except OSError as error:
            raise Fault("harness", f"The trial's folder cannot be read: {error}") from None
        first = self._first = found if self._first is None else self._first
        return [
            {"path": path, "content": file.content, "mode": self._new_mode(file, first.get(path))}
            for path, file in found.items()
        ]

    def _new_mode(self, file: tree.File, old: tree.File | None) -> str | None:
        """Writing through a temporary file changes who may read it, so of a written file only some bits count."""
        if file.mode is None:
            return None
        before = self._usual_mode if old is None or old.mode is None else old.mode
        counted = 0o7777 if old and old.content == file.content else _RUN_OR_WRITTEN_BY_ALL
        return f"{file.mode:03o}" if (file.mode ^ before) & counted else None

    async def can_be_copied(self) -> bool:
        return await apart(lambda: tree.is_plain(self._path))

    async def copy_from(self, original: Self) -> None:
        def copy() -> None:
            try:
                shutil.rmtree(self._path)
                shutil.copytree(original._path, self._path)
            except OSError as error:
                raise Fault("harness", f"The trial's folder cannot be copied: {error}") from None

        await apart(copy)

    def meant(self, table: str, values: Json, *, is_new: bool) -> Json:
        if isinstance(content := values.get("content"), str):
            values = values | {"content": content_of(_bytes_of(content))}
        if is_new and "path" not in values:
            raise InputError("A new row of @files needs a `path`: the file's, within the folder, or a matcher.")
        return super().meant(table, values, is_new=is_new)


class Folders(Brought):
    """Each setting is where a world is defined, its `files`, and the patterns of the paths that are not graded."""

    def __init__(self, name: str, settings: Sequence[Any]) -> None:
        super().__init__(name, settings)
        for _, given, _ in settings:
            if not given or not isinstance(given, bool | str | os.PathLike):
                raise InputError(f"`files` is {given!r}. Name one folder, or write files=True for an empty one.")
        folders = [home / Path(given).expanduser() for home, given, _ in settings if given is not True]
        self._sources = [Path(each) for each in dict.fromkeys(map(os.path.realpath, folders))]
        self._ignored = [each.rstrip("/") for *_, given in settings for each in given]
        self._template: Folder | None = None
        self._copying = asyncio.Lock()

    def ingredients(self) -> Iterable[object]:
        yield self.name
        for source in self._sources:
            with suppress(OSError, tree.TooLarge):
                yield tree.fingerprint(source)

    async def prepare(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            try:
                _seeded(task)
            except InputError as error:
                raise InputError(f"{task.uid}: {error}") from None
        async with self._copying:
            if self._sources and self._template is None:
                self._template = await apart(self._new_template)

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[Files]:
        try:
            seeded = _seeded(task)
            await self.prepare([])
        except InputError as error:
            raise Fault("test", f"{task.uid}: {error}", retryable=False) from None
        folder = await apart(lambda: self._new_copy(seeded))
        try:
            yield Files(folder.path / _NAME, self._ignored, self._sources)
        finally:
            await apart(folder.remove)

    async def close(self) -> None:
        if template := self._template:
            self._template = None
            await apart(template.remove)

    def _new_template(self) -> Folder:
        template = Folder()
        for source in self._sources:
            with _explained(source):
                if not source.is_dir():
                    what = "is not a folder" if source.exists() else "does not exist"
                    raise InputError(f"`files` is {source}, which {what}. Name a folder, or write files=True.")
                if template.path.resolve().is_relative_to(source):
                    raise InputError(f"`files` is {source}, which holds the trials' own folders. Name one within it.")
                tree.copy(source, template.path)
                tree.Reader(template.path, self._ignored).read()
        return template

    def _new_copy(self, seeded: Mapping[str, bytes]) -> Folder:
        """One level down, so that whoever removes or replaces the trial's folder leaves ours and its lock."""
        try:
            folder = Folder()
            (folder.path / _NAME).mkdir()
            if self._template:
                tree.copy(self._template.path.resolve(), folder.path / _NAME)
            for name, content in seeded.items():
                (path := folder.path / _NAME / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        except OSError as error:
            raise Fault("harness", f"The trial's folder cannot be made: {error}") from None
        return folder


class _File(Strict):
    path: str
    content: str = ""


def _seeded(task: Task) -> dict[str, bytes]:
    """The files in the task's own `rows`."""
    state = task.state
    entries = (state[name].get("rows") for name, kind in task.resources.items() if kind == "sql")
    files = [_File.parse(row) for rows in entries if isinstance(rows, dict) for row in rows.get(Files.table) or ()]
    for each in files:
        if {"", ".", ".."} & set(each.path.split("/")) or "\0" in each.path:
            raise InputError(f'`rows` has the file {each.path!r}. Give a path within the folder, such as "a/b.txt".')
    return {each.path: _bytes_of(each.content) for each in files}


def _bytes_of(content: str) -> bytes:
    """A task writes bytes in hexadecimal."""
    return bytes.fromhex(content[2:]) if re.fullmatch(r"\\x(?:[0-9a-f]{2})*+", content) else content.encode()


@contextmanager
def _explained(source: Path) -> Iterator[None]:
    try:
        yield
    except tree.TooLarge as error:
        raise InputError(f"`files` is {source}, which has {error}. Each trial gets a copy: name less.") from None
    except OSError as error:
        raise InputError(f"`files` is {source}, which cannot be copied: {error}") from None
