"""The files that code names, for what cannot be watched: other languages, native libraries and earlier imports."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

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
_MOST_FILES = 2000
"""Of one folder."""


def named_in(code: str, folders: Sequence[Path]) -> Iterator[Path]:
    # Blank lines stand in for a test file's other tests, and may be most of it.
    code = re.sub("\n\n+", "\n", code)
    if not (_FILE.search(code) or _FOLDER.search(code)):
        return
    code = "\n".join(line for line in code.splitlines() if not _WRITES.search(line))
    # As in `HERE / "data" / "orders.json"`.
    inner = [each / word for word in set(_WORD.findall(code)) for each in folders if os.path.isdir(each / word)]
    for name in {*_FILE.findall(code), *map("".join, _FOLDER.findall(code))}:
        if name.strip("./") and not (os.path.isabs(name) and os.path.isdir(name)):
            for folder in (*folders, *inner):
                yield from filter(_is_data, islice(_files_at(folder / name), _MOST_FILES))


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


def _files_at(path: Path) -> Iterator[Path]:
    if os.path.isfile(path):
        yield path
    for folder, inner, names in os.walk(path) if not _OUTPUT.search(path.name) else ():
        inner[:] = sorted(each for each in inner if each[0] != "." and not _OUTPUT.search(each))
        yield from (Path(folder, name) for name in sorted(names))


def _is_data(file: Path) -> bool:
    return not _OUTPUT.search(file.name) and bool(re.fullmatch(_DATA, file.suffix)) and may_be_input(file)


def may_be_input(file: Path) -> bool:
    """It is no run's results, and no log of one."""
    if not os.path.isfile(file) or file.name.endswith("_run_metadata.yaml"):
        return False
    with suppress(OSError):
        if file.suffix != ".jsonl":
            return not (file.suffix in (".log", ".out") and file.parent.samefile("."))
        with file.open("rb") as lines:
            return bool(first := lines.readline()) and b'"test_result"' not in first
    return False
