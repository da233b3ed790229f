"""The folder that a trial's processes have as `{temp_path}`, and what the binding leaves in it."""

import os
from collections.abc import Collection
from pathlib import Path
from weakref import WeakValueDictionary

from thinkingbox.processes.binding.sqlite_files import has_most, tables
from thinkingbox.processes.binding.variables import OPENED, REFUSAL, SIDE_FILES
from thinkingbox.resources.sql.folders import Folder

_BESIDE_A_DATABASE = ("-wal", "-shm", "-journal")
_of_trials: WeakValueDictionary[str, "TempFolder"] = WeakValueDictionary()


class TempFolder(Folder):
    """It is removed when the last of them lets go of it."""

    @classmethod
    def of(cls, session_id: str) -> "TempFolder":
        return _of_trials.get(session_id) or _of_trials.setdefault(session_id, cls())

    def refusal(self) -> str:
        return (self.path / REFUSAL).read_text() if self._has(REFUSAL) else ""

    def databases(self, own_tables: Collection[str]) -> set[str]:
        """The paths that were taken for caches, and in which the program has made the world's tables."""
        return {path for path, found in self._side_files().items() if has_most(found, own_tables)}

    def left_empty(self) -> set[str]:
        """Those in which it may have expected to find them, since it has not opened the trial's SQLite file."""
        files = {} if self._has(OPENED) else self._side_files()
        return {path for path, found in files.items() if not found}

    def _has(self, name: str) -> bool:
        """Cheaply, since each glance at an app asks."""
        return os.access(f"{self.path}/{name}", os.F_OK)

    def _side_files(self) -> dict[str, set[str]]:
        if not self._has(SIDE_FILES):
            return {}
        root = self.path / SIDE_FILES
        files = [each for each in root.rglob("*") if each.is_file() and not each.name.endswith(_BESIDE_A_DATABASE)]
        return {str(Path("/", each.relative_to(root))): tables(str(each)) for each in files}
