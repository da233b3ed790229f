"""A new project's files. They are all made before any is written, and none replaces a file that exists."""

import keyword
import os
import re
from pathlib import Path
from string import Template

from thinkingbox.core.errors import InputError, NotFoundError
from thinkingbox.scaffold.first_task import Edit, first_edit
from thinkingbox.worlds.world import World

_URL_FILE = ".thinkingbox/database.url"

_TEMPLATES = Path(__file__).with_name("templates")
_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?://")
_READ_URL = f'''
# The URL may hold a password, so it is in a file that git ignores. In CI, set the variable.
SAVED = Path(__file__).parent / "{_URL_FILE}"
URL = os.environ.get("THINKINGBOX_DATABASE_URL") or (SAVED.read_text().strip() if SAVED.exists() else "")
if not URL:
    pytest.fail(f"Set THINKINGBOX_DATABASE_URL to a postgresql:// URL, or put one in {{SAVED}}.", pytrace=False)
'''


def create_project(folder: Path, source: str | None = None, postgres: str | None = None) -> list[str]:
    """Return the names of the files written."""
    if postgres and not _POSTGRES.match(postgres):
        raise InputError("--postgres takes a URL, such as postgresql://user:password@127.0.0.1/postgres.")
    if postgres and not (source or "").lower().endswith(".sql"):
        raise InputError("--postgres names the server for a SQL script. Give the script with --from.")
    _refuse_to_replace(folder, ["agent.py", "test_agent.py"])
    if source is None:
        files = {name: _template(name) for name in ("schema.sql", "agent.py", "test_agent.py")}
    else:
        files = _files_from(folder, source, postgres)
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


def _files_from(folder: Path, source: str, postgres: str | None) -> dict[str, str]:
    url = source if _POSTGRES.match(source) else postgres
    world, arguments = (World("db", database=url), "database=URL") if url == source else _of_file(folder, source, url)
    try:
        world.image()
    except InputError as error:
        is_script = not url and arguments.startswith("schema")
        advice = " If the script is written for PostgreSQL, name a server with --postgres URL." if is_script else ""
        raise InputError(f"{error}{advice}") from None
    edit = first_edit(world)
    statement = edit.statement("\0").replace("%", "%%").replace("\0", "%s") if url else edit.statement()
    fields = {
        "imports": "import os\nfrom pathlib import Path\n\nimport pytest\n" if url else "",
        "url": _READ_URL if url else "",
        "arguments": arguments,
        "request": _literal(edit.request),
        "change": _as_code(edit),
        "driver": "import psycopg" if url else "import sqlite3",
        "connect": "psycopg.connect(turn.database_url)" if url else "sqlite3.connect(turn.database_path)",
        "keys": "" if url else '        db.execute("PRAGMA foreign_keys = ON")\n',
        "statement": repr(statement),
        "parameters": _literal(edit.parameters),
    }
    files = {name: Template(_template(f"from_{name}")).substitute(fields) for name in ("agent.py", "test_agent.py")}
    return files | ({".thinkingbox/.gitignore": "*\n", _URL_FILE: url} if url else {})


def _of_file(folder: Path, source: str, postgres: str | None) -> tuple[World, str]:
    if "://" in (name := source.removeprefix("sqlite:///")):
        raise InputError("--from takes a SQLite file, a .sql script or a postgresql:// URL.")
    if not (path := Path(name).expanduser().resolve()).is_file():
        raise NotFoundError(f"--from: there is no file {name}.")
    if not path.stat().st_size:
        raise InputError(f"--from: {name} is empty, so it has no tables. Check the path.")
    written = _literal(os.path.relpath(path, folder.resolve()))
    if path.suffix.lower() != ".sql":
        return World("db", database=path), f"database={written}"
    return World("db", schema=path, postgres=postgres), f"schema={written}{', postgres=URL' if postgres else ''}"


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
