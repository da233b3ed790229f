"""On a private server, whose files are ours, a clone is a folder that is used again.

An image's folder is taken out of the server, which is left with an empty one to clone. A finished trial's folder is
taken out too, put back as it was, byte for byte, and moved in under the next trial's new database. Each file of ours
has a time long past, so that one which the server writes to gives itself away. Nothing that a trial can do hides that.
"""

import itertools
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psycopg

from thinkingbox.core.errors import Fault
from thinkingbox.resources.sql.pages import differing_pages, restore_pages
from thinkingbox.resources.sql.postgres.rows import LARGEST_READ_AT_ONCE, Blocks
from thinkingbox.resources.sql.postgres.server import Server

_PLACEHOLDER = "taken"
_LATEST_STAMP = 10**18
_ENDING_SECONDS = 5
_DROPS_BETWEEN_VACUUMS = 200
_SHARED_CATALOGS = "pg_database, pg_shdepend, pg_authid, pg_auth_members, pg_db_role_setting"
_UNVACUUMED = """
SELECT oid::regclass::text, oid >= 16384
FROM pg_class WHERE relkind IN ('r', 'm') AND NOT relisshared AND relpersistence = 'p'
    AND (pg_relation_filenode(oid)::text = ANY ($1) OR $1 IS NULL) AND (oid < 16384 OR pg_table_size(oid) > $2)
ORDER BY 2 DESC
"""
_UNTELLING = ("_fsm", "_vm")
"""Maps of free space and of visibility tell nothing of their own."""
_stamps = itertools.count(_LATEST_STAMP // 2, 2 * 10**9)
_drops = itertools.count(1)


class _Taken:
    """A database's folder, outside the server, which is left with an empty one."""

    def __init__(self, server: Server, name: str) -> None:
        """The database has been vacated."""
        folder = _flushed(server, name)
        self.path = Path(tempfile.mkdtemp(dir=folder.parents[2]))
        weakref.finalize(self, _remove, self.path, os.getpid())
        folder.rename(self.path)
        folder.mkdir(0o700)
        # The server would not copy a folder with nothing in it.
        (folder / _PLACEHOLDER).touch()
        for each in (folder, folder / _PLACEHOLDER):
            _give(each, self.path.stat())
        self.stamp = 0
        """That of the image which it is known to equal."""


class ImageFiles:
    def __init__(self, server: Server, name: str, parent: "ImageFiles | None") -> None:
        """The database can afterwards be cloned only from here."""
        self._server, self._name = server, name
        server.keep(_vacated(server, name), name)
        self._taken = _Taken(server, name)
        self._taken.stamp = stamp = next(_stamps)
        for file, (written, _) in _listed(self._taken.path).items():
            if written > _LATEST_STAMP:
                os.utime(self._taken.path / file, ns=(stamp, stamp))
        self._files, self._telling = _listed(self._taken.path), _listed(self._taken.path, _UNTELLING)
        self._spares: list[_Taken] = parent._spares if parent else []
        """A world's images share them."""
        [(self._page_size, self._pages_in_a_file)] = server.run(
            "SELECT current_setting('block_size')::int, setting::int FROM pg_settings WHERE name = 'segment_size'"
        )

    def clone(self) -> str:
        name = self._server.clone(self._name)
        try:
            folder = _folder_of(self._server, name)
            (folder / _PLACEHOLDER).unlink()
            try:
                spare = self._spares.pop()
            except IndexError:
                self._restore(folder)
            else:
                if spare.stamp != self._taken.stamp:
                    self._restore(spare.path)
                spare.path.rename(folder)
        except BaseException as error:
            self._server.drop(name)
            if isinstance(error, OSError):
                raise Fault("harness", f"A trial's database could not be copied: {error}.") from None
            raise
        return name

    def take_back(self, name: str) -> None:
        """Of a clone, which is still to be dropped if this fails."""
        server = self._server
        with suppress(OSError, psycopg.Error, Fault):
            name = _vacated(server, name)
            try:
                spare = _Taken(server, name)
            finally:
                server.run(f"DROP DATABASE {name}")
            self._restore(spare.path)
            spare.stamp = self._taken.stamp
            self._spares.append(spare)
            if next(_drops) % _DROPS_BETWEEN_VACUUMS == 0:
                server.run(f"VACUUM (SKIP_LOCKED) {_SHARED_CATALOGS}")

    def written(self, name: str) -> dict[str, Callable[[], Blocks]]:
        """Each relation of a clone whose files may differ, by its number, and what finds the blocks that do.

        It covers all that has been committed by now.
        """
        try:
            listed, found = _listed(folder := _flushed(self._server, name), _UNTELLING), dict[str, list[str]]()
        except OSError as error:
            raise Fault("harness", f"A trial's database could not be read: {error}.") from None
        for file in {file for file, _ in listed.items() ^ self._telling.items()}:
            # The cache of the catalog says nothing about the catalog itself.
            if not file.startswith("pg_internal.init"):
                found.setdefault(file.partition(".")[0], []).append(file)
        return {number: partial(self._blocks, folder, files) for number, files in found.items()}

    def _blocks(self, folder: Path, files: list[str]) -> Blocks:
        blocks: set[int] = set()
        with suppress(OSError):
            for file in files:
                first = int(file.partition(".")[2] or 0) * self._pages_in_a_file
                with _both(self._taken.path / file, folder / file) as both:
                    blocks.update(first + page for page in differing_pages(*both, self._page_size))
            return frozenset(blocks)
        return None

    def _restore(self, folder: Path) -> None:
        found, owner = _listed(folder), folder.stat()
        for file in found.keys() - self._files.keys():
            os.remove(folder / file)
        for file, (stamp, _) in self._files.items() - found.items():
            original, copy = f"{self._taken.path}/{file}", f"{folder}/{file}"
            if file in found:
                with _both(original, copy) as files:
                    restore_pages(*files, self._page_size, differing_pages(*files, self._page_size))
            else:
                _give(shutil.copyfile(original, copy), owner)
            os.utime(copy, ns=(stamp, stamp))


def vacuum(server: Server, name: str, parent: ImageFiles | None) -> None:
    """Or else merely reading its rows would write to their pages. A private server never does this on its own."""
    with server.connect(name, "SET search_path = pg_catalog") as connection:
        written = list(parent.written(name)) if parent else None
        found = connection.execute(_UNVACUUMED, [written, LARGEST_READ_AT_ONCE]).fetchall()
        for table in (table for table, is_own in found if is_own and not parent):
            # A function in one of its indexes may need another search path.
            with suppress(psycopg.ProgrammingError):
                connection.execute(f"ANALYZE {table}")
        if found:
            connection.execute(f"VACUUM (FREEZE) {', '.join(table for table, _ in found)}")


def _vacated(server: Server, name: str) -> str:
    """Its new name, which the server gives only to a database that nobody is in."""
    server.seal(name)
    deadline = time.monotonic() + _ENDING_SECONDS
    ending = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
    while server.run(ending) and time.monotonic() < deadline:
        time.sleep(0.001)
    server.keep(name, new_name := server.new_name())
    return new_name


def _flushed(server: Server, name: str) -> Path:
    """Its folder, once the server has written all that it held for it."""
    server.run("CHECKPOINT")
    folder = _folder_of(server, name)
    if any(file.endswith("_init") for file in os.listdir(folder)):
        # A table is unlogged, and only the checkpoint with which a clone begins writes those.
        server.drop(server.clone("template0"))
    return folder


def _folder_of(server: Server, name: str) -> Path:
    assert server.data
    [(number,)] = server.run(f"SELECT coalesce(max(oid), 0) FROM pg_database WHERE datname = '{name}'")
    return server.data / "base" / str(number)


def _listed(folder: Path, but: tuple[str, ...] = ()) -> dict[str, tuple[int, int]]:
    """Each file's time and size, `but` for those with these endings."""
    found, opened = {}, os.open(folder, os.O_RDONLY)
    try:
        for file in os.listdir(opened):
            # A live database's files come and go.
            try:
                if not file.endswith(but):
                    about = os.stat(file, dir_fd=opened)
                    found[file] = about.st_mtime_ns, about.st_size
            except FileNotFoundError:
                continue
    finally:
        os.close(opened)
    return found


@contextmanager
def _both(original: Path | str, copy: Path | str) -> Iterator[tuple[int, int]]:
    with open(original, "rb", 0) as first, open(copy, "r+b", 0) as second:
        yield first.fileno(), second.fileno()


def _give(path: Path | str, owner: os.stat_result) -> None:
    if os.geteuid() == 0:
        os.chown(path, owner.st_uid, owner.st_gid)


def _remove(path: Path, maker: int) -> None:
    if os.getpid() == maker:
        shutil.rmtree(path, ignore_errors=True)
