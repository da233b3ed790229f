"""The files that a program opens. It may write to no SQLite database that would outlast its trial."""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path

from thinkingbox.processes.binding.sqlite_files import has_most, is_private, is_within, tables

_JOURNAL = re.compile(r"-(journal|wal)$")


class SqliteFiles:
    def __init__(
        self,
        addresses: Collection[str],
        sources: Collection[str],
        own_tables: Collection[str],
        cwd: Path,
        refuse: Callable[[str], None],
    ) -> None:
        self._addresses, self._own_tables, self._cwd, self._refuse = addresses, own_tables, str(cwd.resolve()), refuse
        self._sources = {os.path.realpath(each) for each in sources if "://" not in each}
        self._writable: set[str] = set()

    def allows(self, path: str) -> bool:
        """To be opened for reading and writing. SQLite does that to any database, and to its journal before a write."""
        path = os.path.realpath(path)
        database = _JOURNAL.sub("", path)
        if database == path:
            self._writable.add(path)
        if database not in self._sources and is_private(database, self._addresses, self._cwd):
            return True
        if database == path:
            is_refused = path in self._sources or (os.path.isfile(path) and has_most(tables(path), self._own_tables))
        else:
            # Package managers and browsers keep theirs in the home's hidden folders.
            is_a_tools = path.startswith(f"{Path.home().resolve()}/.") and not is_within(path, self._cwd)
            is_refused = database in self._writable and not is_a_tools
        if is_refused:
            self._refuse(f"the SQLite file {database}")
        return not is_refused
