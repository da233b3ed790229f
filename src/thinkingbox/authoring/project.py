"""A new project's files. They are all made before any is written, and none replaces a file that exists."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any

from thinkingbox.authoring.first_task import first_edit
from thinkingbox.authoring.frameworks import Project, project_in
from thinkingbox.authoring.project_binding import binding_for
from thinkingbox.authoring.source_code import arguments, task_fields
from thinkingbox.core.errors import InputError, NotFoundError
from thinkingbox.core.literals import literal
from thinkingbox.grading.expectation.logins import logins_in
from thinkingbox.resources.sql.engines import ENGINES, engine_at
from thinkingbox.resources.sql.seeds.migrations import SUFFIXES
from thinkingbox.resources.sql.world import World

_URL_FILE = ".thinkingbox/database.url"

_TEMPLATES = Path(__file__).with_name("templates")
_PRIVATE = "private"
_POSTGRES_TYPES = {"serial", "bigserial", "smallserial", "serial4", "serial8", "timestamptz", "bytea"}
_SCRIPTS_ONLY = "--postgres names the server for a SQL script. Give the script with --from."
_READ_URL = f'''
# The URL may hold a password, so it is in a file that git ignores. In CI, set the variable.
SAVED = Path(__file__).parent / "{_URL_FILE}"
URL = os.environ.get("THINKINGBOX_DATABASE_URL") or (SAVED.read_text().strip() if SAVED.exists() else "")
if not URL:
    pytest.fail(f"Set THINKINGBOX_DATABASE_URL to the database's URL, or put it in {{SAVED}}.", pytrace=False)
'''


def create_project(folder: Path, *sources: str, postgres: str | None = None) -> list[str]:
    """Return the names of the files written."""
    if postgres and postgres != _PRIVATE and engine_at(postgres) != ENGINES["postgres"]:
        raise InputError("--postgres takes a URL, such as postgresql://user:password@127.0.0.1/postgres, or private.")
    if postgres and not sources:
        raise InputError(_SCRIPTS_ONLY)
    _refuse_to_replace(folder, ["agent.py", "test_agent.py"])
    if project := _project_among(sources):
        if postgres:
            raise InputError(_SCRIPTS_ONLY)
        files = _files_for(project, folder)
    elif sources:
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


def _project_among(sources: Sequence[str]) -> Project | None:
    """The one that is named, or else the one that we are in."""
    folders = [Path(each).expanduser() for each in sources or ["."]]
    projects = [found for each in folders if os.path.isdir(each) and (found := project_in(each.resolve()))]
    if projects and len(sources) > 1:
        raise InputError(
            f"--from: give the {projects[0].framework} project alone, and add a `seed` to its world later."
        )
    return projects[0] if projects else None


def _files_for(project: Project, folder: Path) -> dict[str, str]:
    binding = binding_for(project)
    where = {"cwd": os.path.relpath(project.folder, folder.resolve()), "env": project.env}
    app = f"app = tb.App({arguments(binding.server, ready=binding.ready, **where)})\n"
    logins = logins_in(binding.world.image().schema)
    fields = task_fields(first_edit(binding.world), _engine_of(binding.world)) | {
        "migrate": arguments(*binding.commands, **where),
        "arguments": arguments(**binding.options),
        "app": f"# Started for each trial, on its database. Your agent finds it at turn.app_url.\n{app}"
        * bool(binding.server),
        "logins": f"# If your agent logs in, add {arguments(ignore=logins)}.\n" * bool(logins),
        "with_app": "app=app, " * bool(binding.server),
        "path": literal(binding.harmless),
    }
    kinds = ("app", "app") if binding.harmless else ("from", "project")
    templates = {name: f"{kind}_{name}" for kind, name in zip(kinds, ("agent.py", "test_agent.py"), strict=True)}
    files = {name: Template(_template(template)).substitute(fields) for name, template in templates.items()}
    # Among other files it would take the place of the project's own configuration.
    return files if folder.exists() and any(folder.iterdir()) else files | {"pytest.ini": _template("pytest.ini")}


def _files_from(folder: Path, sources: Sequence[str], postgres: str | None) -> dict[str, str]:
    options = _options(sources, postgres)
    world = _built(options)
    url = next((each for each in options.values() if isinstance(each, str) and _is_a_server(each)), None)
    if ENGINES[engine := _engine_of(world)].is_a_server and not url:
        options[engine] = _PRIVATE
    fields = task_fields(first_edit(world), engine) | {
        "imports": "import os\nfrom pathlib import Path\n\nimport pytest\n" if url else "",
        "url": _READ_URL if url else "",
        "arguments": ", ".join(f"{name}={_argument(value, folder, url)}" for name, value in options.items()),
    }
    files = {name: Template(_template(f"from_{name}")).substitute(fields) for name in ("agent.py", "test_agent.py")}
    return files | ({".thinkingbox/.gitignore": "*\n", _URL_FILE: url} if url else {})


def _is_a_server(address: str) -> bool:
    return bool((engine := engine_at(address)) and engine.is_a_server)


def _engine_of(world: World) -> str:
    return next(name for name in ENGINES if f".{name}." in type(world.image()).__module__)


def _options(sources: Sequence[str], postgres: str | None) -> dict[str, Any]:
    """Those of the `World`."""
    found = [each if _is_a_server(each) else _path(each) for each in sources]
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
        raise InputError("--from takes a SQLite file, a .sql script, a folder, or a postgresql:// or mysql:// URL.")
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
    if _engine_of(world) == "sqlite" and "schema" in options and types & _POSTGRES_TYPES:
        with suppress(InputError):
            (private := World("db", **options, postgres=_PRIVATE)).image()
            return private
    return world


def _argument(value: Any, folder: Path, url: str | None) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_argument(each, folder, url) for each in value)}]"
    if isinstance(value, Path):
        return literal(os.path.relpath(value, folder.resolve()))
    return "URL" if value == url else literal(value)


def _template(name: str) -> str:
    return (_TEMPLATES / f"{name}.txt").read_text(encoding="utf-8")
