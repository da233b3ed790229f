"""What a project's files say about how it is migrated and started. Each answer is a guess, for the caller to try."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.files.text import read_text
from thinkingbox.processes.database_variables import DatabaseVariables

_NOT_THE_APP = re.compile(r"[._].*|tests?|docs?|examples?|scripts|build|dist|node_modules|migrations|alembic|v?env")
_DEPTH = 4
_SEED_FIXTURE = re.compile(r"(demo|seed|initial|sample)\w*\.(json|ya?ml|xml)")
_APPLICATION = re.compile(
    r"(?m)^(\w+)(?: *:[^=\n]+)? *= *(?:\w+\.)?(FastAPI|Starlette|Litestar|Flask|(?:create|get)_app\w*)\("
)
_MANIFESTS = ("pyproject.toml", "setup.cfg", "Pipfile", "requirements*.txt", "requirements/*.txt")
_DRIVERS = {"postgres": "psycopg|asyncpg|pg8000", "mysql": "mysqlclient|pymysql|aiomysql|asyncmy"}


@dataclass(frozen=True)
class Project:
    framework: str
    folder: Path
    probe: str
    """A command that reads where its database is, and writes nothing."""
    migrate: str
    seeds: list[str] = field(default_factory=list)
    servers: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)

    @property
    def configured_engine(self) -> str | None:
        """The server that its variables lead to."""
        variables = DatabaseVariables([self.folder]).found
        for said in ("\n".join(variables.values()).replace("mariadb:", "mysql:"), "\n".join(variables).lower()):
            if found := re.search(r"(?m)^(postgres|mysql|sqlite)", said):
                return found[1]
        return None

    @property
    def installed_engine(self) -> str | None:
        """The server that it depends on a driver for."""
        return next((name for name, driver in _DRIVERS.items() if _depends_on(self.folder, driver)), None)


def project_in(folder: Path) -> Project | None:
    if "django" in _text(folder / "manage.py").lower():
        return _django(folder)
    if (folder / "alembic.ini").is_file() or "[tool.alembic]" in _text(folder / "pyproject.toml"):
        return _alembic(folder)
    if "current_app" in _text(folder / "migrations/env.py"):
        flask = _program(folder, "flask", "flask")
        return Project(
            "Flask-Migrate", folder, f"{flask} db current", f"{flask} db upgrade", [], [f"{flask} run --port {{port}}"]
        )
    return None


def _django(folder: Path) -> Project:
    manage = f"{_program(folder, 'python', 'django')} manage.py"
    fixtures = [
        path for path in _files(folder) if path.parent.name == "fixtures" and _SEED_FIXTURE.fullmatch(path.name)
    ]
    seeds = [f"{manage} loaddata {shlex.quote(str(path.relative_to(folder)))}" for path in fixtures[:1]]
    # Django 3 has no --skip-checks here.
    servers = [f"{manage} runserver {{port}}{option}" for option in (" --skip-checks", "")]
    return Project("Django", folder, f"{manage} version", f"{manage} migrate --run-syncdb", seeds, servers)


def _alembic(folder: Path) -> Project:
    alembic = _program(folder, "alembic", "alembic")
    root = folder / "src" if (folder / "src").is_dir() and not (folder / "src/__init__.py").exists() else folder
    finds_itself = re.search(
        r"(?im)^prepend_sys_path\b", _text(folder / "alembic.ini") + _text(folder / "pyproject.toml")
    )
    is_left_alone = (finds_itself and root == folder) or (root / "alembic/__init__.py").exists()
    env = {} if is_left_alone else {"PYTHONPATH": os.path.relpath(root, folder)}
    return Project("Alembic", folder, f"{alembic} current", f"{alembic} upgrade heads", [], _servers(folder, root), env)


def _servers(folder: Path, root: Path) -> list[str]:
    """A factory may make either kind of application, so for one the project's dependencies decide."""
    flask, uvicorn = (_program(folder, name, "alembic") for name in ("flask", "uvicorn"))
    has_flask, has_asgi = _depends_on(folder, "flask"), _depends_on(folder, "fastapi|starlette|litestar")
    servers = []
    for path in sorted(_files(root), key=lambda path: (path.name != "main.py", len(path.parts))):
        if path.suffix == ".py" and (found := _APPLICATION.search(_text(path))):
            target = f"{_module(path.relative_to(root))}:{found[1]}"
            is_flask = found[2] == "Flask" or (found[2].islower() and has_flask and not has_asgi)
            servers.append(f"{flask} --app {target} run" if is_flask else f"{uvicorn} {target}")
    return [f"{each} --port {{port}}" for each in servers[:3] + [f"{flask} run"] * has_flask]


def _depends_on(folder: Path, packages: str) -> bool:
    text = "\n".join(_text(path) for pattern in _MANIFESTS for path in folder.glob(pattern))
    return bool(re.search(f"(?im)^[^#\n]*({packages})", text))


def _module(path: Path) -> str:
    return shlex.quote(".".join(path.with_suffix("").parts).removesuffix(".__init__"))


def _program(folder: Path, name: str, package: str) -> str:
    """That of the project's own virtualenv, if it has one with the package that is not the running one."""
    for home in (each / venv for each in (folder, folder.parent) for venv in (".venv", "venv", "env")):
        if any(home.glob(f"lib/python*/site-packages/{package}")) and (home / "bin/python").exists():
            is_ours = home.samefile(sys.prefix)
            return name if is_ours else shlex.quote(os.path.relpath(home / "bin" / name, folder))
    return name


def _files(root: Path) -> Iterator[Path]:
    for place, folders, files in os.walk(root):
        is_deep = len(Path(place).relative_to(root).parts) >= _DEPTH
        is_left = is_deep or "pyvenv.cfg" in files
        folders[:] = [] if is_left else sorted(each for each in folders if not _NOT_THE_APP.fullmatch(each))
        yield from (Path(place, name) for name in sorted(files))


def _text(path: Path) -> str:
    with suppress(ThinkingBoxError, OSError):
        return read_text(path) if path.is_file() else ""
    return ""
