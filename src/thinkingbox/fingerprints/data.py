"""The data files that a user's code names, such as seeds, fixtures and prompts. Nothing is run.

The code's own output is left out, since every run changes that: what looks like it, and what a run is seen to write.
"""

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

_DATA = r"\.(?:jsonl?|ya?ml|toml|[ct]sv|sql|txt|md|xml|html|j2|jinja2?|prompt|ini|parquet|xlsx|pkl)"
_FILE = re.compile(rf"""["'`]([\w./ -]{{1,200}}{_DATA})["'`]""")
_FOLDER = re.compile(
    r"""(?:/ ?|(?:Path|dir|glob|walk|Loader)\(|join\([^()"']*(?:\([\w.]*\), )?)"""
    r"""["']([\w./-]{1,200})["'](?! ?/)(?!, ["'])"""
    r"""|["'`]([\w./-]{1,200})/[\w-]*\$?[{*]"""
)
"""One that is used as a path, or starts a name that is computed."""
_WORD = re.compile(r"""["']([\w./-]{1,60})["'] ?[/,]""")
_SCRIPT = re.compile(r"""(?:require\(|import\(?|from) ?["'](\.\.?/[\w./-]+)["']""")
_WRITES = re.compile(r"""["'][wax]b?\+?["']|\.write|writeFile|appendFile|to_csv|FileHandler|mkdir|makedirs""")
_OUTPUT = re.compile(r"(?i)(?<![a-z])(log|out|output|result|report|cache|trace|tmp|temp|node_module)s?(?![a-z])")
_MOST_FILES, _MOST_BYTES = 2000, 64 << 20
"""Of one folder. Past those bytes, only a file's size counts."""
_QUICK_SECONDS = 0.002


class _Stamp(NamedTuple):
    file: Path
    size: int
    written_at: int


class Data:
    """Reads each file once."""

    def __init__(self) -> None:
        self._digest = cache(self._read)
        self.named_by = cache(self._named_by)
        self._stamps: dict[Path, tuple[str, list[_Stamp]]] = {}
        self._written: set[str] = set()
        self._next_look = 0.0

    def _read(self, path: Path) -> str:
        if not (stamps := _stamps_at(path)):
            return ""
        from thinkingbox.resources.sql.digest import digest

        totals = accumulate(each.size for each in stamps)
        found = digest(s.file if total <= _MOST_BYTES else s.size for s, total in zip(stamps, totals, strict=True))
        self._stamps[path.absolute()] = found, stamps
        return found

    def written(self) -> set[str]:
        """The digests of what has been written since it was read. Looking takes at most 2% of a run's time."""
        if self._stamps and (began := time.monotonic()) >= self._next_look:
            # What has been moved or deleted was not written.
            self._written |= {
                found for path, (found, stamps) in self._stamps.items() if not set(_stamps_at(path)) <= set(stamps)
            }
            took = time.monotonic() - began
            self._next_look = began + 50 * took if took > _QUICK_SECONDS else 0.0
        return self._written

    def _named_by(self, script: str, cwd: Path) -> dict[str, str]:
        with suppress(OSError):
            folder = Path(script).parent
            return self.named_in(Path(script).read_text(errors="replace"), [folder, cwd, folder.parent])
        return {}

    def named_in(self, code: str, folders: Sequence[Path]) -> dict[str, str]:
        """Digests, by the name that the code gives."""
        if not _names_any(code):
            return {}
        code = "\n".join(line for line in code.splitlines() if not _WRITES.search(line))
        # As in `HERE / "data" / "orders.json"`.
        inner = [
            each / word for word in sorted(set(_WORD.findall(code))) for each in folders if os.path.isdir(each / word)
        ]
        names = [*_FILE.findall(code), *map("".join, _FOLDER.findall(code))]
        return self.among(names, [*folders, *inner])

    def among(self, names: Iterable[str], folders: Sequence[Path]) -> dict[str, str]:
        found = {}
        for name in names:
            is_within = name.strip("./") and not (os.path.isabs(name) and os.path.isdir(name))
            if is_within and not _OUTPUT.search(os.path.basename(name)):
                digests = filter(None, (self._digest(each / name) for each in folders))
                found[os.path.basename(name) if os.path.isabs(name) else name] = next(digests, "")
        return {name: each for name, each in found.items() if each}


@lru_cache(1024)
def _names_any(code: str) -> bool:
    """Most tests name nothing, and each is read twice."""
    return bool(_FILE.search(code) or _FOLDER.search(code))


def scripts_behind(files: Iterable[Path]) -> list[Path]:
    """What JavaScript and TypeScript import by a relative path."""
    found = [Path(os.path.normpath(each)) for each in files if each.suffix != ".py"]
    given = len(found)
    for file in found:
        with suppress(OSError):
            for name in _SCRIPT.findall(file.read_text(errors="replace")):
                stem = os.path.normpath(file.parent / name)
                paths = (Path(stem + end) for end in ("", ".js", ".ts", ".mjs", ".cjs", "/index.js", "/index.ts"))
                found += [path for path in islice(filter(os.path.isfile, paths), 1) if path not in found]
    return found[given:]


def _stamps_at(path: Path) -> list[_Stamp]:
    with suppress(OSError, ValueError):
        files = (each.absolute() for each in islice(_files_at(path), _MOST_FILES) if re.fullmatch(_DATA, each.suffix))
        found = ((each, each.stat()) for each in files if each.is_file() and not _holds_results(each))
        return [_Stamp(each, about.st_size, about.st_mtime_ns) for each, about in found]
    return []


def _files_at(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, inner, names in os.walk(path):
        inner[:], names = (sorted(n for n in each if n[0] != "." and not _OUTPUT.search(n)) for each in (inner, names))
        yield from (Path(folder, name) for name in names)


def _holds_results(file: Path) -> bool:
    if file.suffix != ".jsonl":
        return file.name.endswith("_run_metadata.yaml")
    with file.open("rb") as lines:
        first = lines.readline()
    return not first or b'"test_result"' in first
