"""A new project's files. They are all made before any is written, and none replaces a file that exists."""

import keyword
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any

from thinkingbox.authoring.first_task import Edit, first_edit
from thinkingbox.core.errors import InputError, NotFoundError
from thinkingbox.resources.sql.seeds.migrations import SUFFIXES
from thinkingbox.resources.sql.sqlite.copies import SqliteImage
from thinkingbox.resources.sql.world import World

_URL_FILE = ".thinkingbox/database.url"

_TEMPLATES = Path(__file__).with_name("templates")
_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?://")
_PRIVATE = "private"
_POSTGRES_TYPES = {"serial", "bigserial", "smallserial", "serial4", "serial8", "timestamptz", "bytea"}
_SCRIPTS_ONLY = "--postgres names the server for a SQL script. Give the script with --from."
_READ_URL = f'''
# The URL may hold a password, so it is in a file that git ignores. In CI, set the variable.
SAVED = Path(__file__).parent / "{_URL_FILE}"
URL = os.environ.get("THINKINGBOX_DATABASE_URL") or (SAVED.read_text().strip() if SAVED.exists() else "")
if not URL:
    pytest.fail(f"Set THINKINGBOX_DATABASE_URL to a postgresql:// URL, or put one in {{SAVED}}.", pytrace=False)
'''


def create_project(folder: Path, *sources: str, postgres: str | None = None) -> list[str]:
    """Return the names of the files written."""
    if postgres and postgres != _PRIVATE and not _POSTGRES.match(postgres):
        raise InputError("--postgres takes a URL, such as postgresql://user:password@127.0.0.1/postgres, or private.")
    if postgres and not sources:
        raise InputError(_SCRIPTS_ONLY)
    _refuse_to_replace(folder, ["agent.py", "test_agent.py"])
    if sources:
        files = _files_from(folder, sources, postgres)
    else:
        files = {name: _template(name) for name in ("schema.sql", "agent.py", "test_agent.py")}
    _refuse_to_replace(folder, list(files))
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder / name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if name == _URL_FILE else 0o666)
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
    return list(files)


def _refuse_to_replace(folder: Path, names: list[str]) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the project.")
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        raise InputError(f"{folder} already has {', '.join(taken)}, so nothing was written. Name another folder.")


def _files_from(folder: Path, sources: Sequence[str], postgres: str | None) -> dict[str, str]:
    options = _options(sources, postgres)
    world = _built(options)
    url = next((each for each in options.values() if isinstance(each, str) and _POSTGRES.match(each)), None)
    on_postgres = not isinstance(world.image(), SqliteImage)
    if on_postgres and not url:
        options["postgres"] = _PRIVATE
    arguments = ", ".join(f"{name}={_argument(value, folder, url)}" for name, value in options.items())
    edit = first_edit(world)
    statement = edit.statement("\0").replace("%", "%%").replace("\0", "%s") if on_postgres else edit.statement()
    fields = {
        "imports": "import os\nfrom pathlib import Path\n\nimport pytest\n" if url else "",
        "url": _READ_URL if url else "",
        "arguments": arguments,
        "request": _literal(edit.request),
        "change": _as_code(edit),
        "driver": "import psycopg" if on_postgres else "import sqlite3",
        "connect": "psycopg.connect(turn.database_url)" if on_postgres else "sqlite3.connect(turn.database_path)",
        "keys": "" if on_postgres else '        db.execute("PRAGMA foreign_keys = ON")\n',
        "statement": repr(statement),
        "parameters": _literal(edit.parameters),
    }
    files = {name: Template(_template(f"from_{name}")).substitute(fields) for name in ("agent.py", "test_agent.py")}
    return files | ({".thinkingbox/.gitignore": "*\n", _URL_FILE: url} if url else {})


def _options(sources: Sequence[str], postgres: str | None) -> dict[str, Any]:
    """Those of the `World`."""
    found = [each if _POSTGRES.match(each) else _path(each) for each in sources]
    if any(isinstance(each, str) or not (each.is_dir() or each.suffix.lower() in SUFFIXES) for each in found):
        if len(found) > 1:
            raise InputError(
                f"Several --from must all be folders or {', '.join(SUFFIXES)} files. Give a database alone."
            )
        if postgres:
            raise InputError(_SCRIPTS_ONLY)
        return {"database": found[0]}
    schema, *seeds = found
    options = {"schema": schema, "seed": seeds[0] if len(seeds) == 1 else seeds, "postgres": postgres}
    return {name: value for name, value in options.items() if value}


def _path(source: str) -> Path:
    if "://" in (name := source.removeprefix("sqlite:///")):
        raise InputError("--from takes a SQLite file, a .sql script, a folder of migrations or a postgresql:// URL.")
    if re.search(r"(?i)password\s*=|:[^/]*@", name) and not Path(name).exists():
        raise InputError("--from: write the server's address as a URL, postgresql://user:password@host/name.")
    if not (path := Path(name).expanduser().resolve()).exists():
        raise NotFoundError(f"--from: there is no file or folder {name}.")
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"--from: {name} is empty, so it has no tables. Check the path.")
    return path


def _built(options: dict[str, Any]) -> World:
    """SQLite takes any word for a type, so it can read a script for PostgreSQL and make no keys for a `SERIAL`."""
    world = World("db", **options)
    image = world.image()
    types = {column.type_name for table in image.schema.values() for column in table.columns.values()}
    if isinstance(image, SqliteImage) and "schema" in options and types & _POSTGRES_TYPES:
        with suppress(InputError):
            (private := World("db", **options, postgres=_PRIVATE)).image()
            return private
    return world


def _argument(value: Any, folder: Path, url: str | None) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_argument(each, folder, url) for each in value)}]"
    if isinstance(value, Path):
        return _literal(os.path.relpath(value, folder.resolve()))
    return "URL" if value == url else _literal(value)


def _as_code(edit: Edit) -> str:
    cells = edit.where if edit.kind == "delete" else edit.values
    arguments = [_literal(edit.table.name), *([_literal(edit.where)] if edit.kind == "update" else [])]
    return f"tb.{edit.kind}({', '.join([*arguments, *_keywords(cells)])})"


def _keywords(cells: dict[str, object]) -> list[str]:
    if all(name.isascii() and name.isidentifier() and not keyword.iskeyword(name) for name in cells):
        return [f"{name}={_literal(value)}" for name, value in cells.items()]
    return [f"**{_literal(cells)}"]


def _literal(value: object) -> str:
    """As a formatter would write it, with double quotes."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in value else text


def _template(name: str) -> str:
    return (_TEMPLATES / f"{name}.txt").read_text(encoding="utf-8")
