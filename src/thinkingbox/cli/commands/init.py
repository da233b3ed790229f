"""`tb init`."""

import importlib.util
import shlex
from pathlib import Path

import click

from thinkingbox.cli.options.common import PATH
from thinkingbox.core.text import printable


@click.command()
@click.argument("folder", metavar="[DIR]", type=PATH, default="agent_tests")
@click.option(
    "--from",
    "sources",
    metavar="SOURCE",
    multiple=True,
    help="A SQLite file, a database's URL, a .sql script, a folder of migrations, or a Django or Alembic project. "
    "Repeat it to add seeds.",
)
@click.option(
    "--postgres", metavar="URL", help="A server for scripts written for PostgreSQL, instead of a private one."
)
def command(folder: Path, sources: tuple[str, ...], postgres: str | None) -> None:
    """Write a pytest project that tests an agent against a database. It replaces no file and never writes to SOURCE.

    In a Django or Alembic project, the database is made by its migrations, and its app is started for each trial.
    """
    from thinkingbox.authoring.project import create_project

    written = create_project(folder.expanduser(), *sources, postgres=postgres)
    steps = [] if importlib.util.find_spec("pytest") else ["pip install pytest"]
    steps += [f"cd {shlex.quote(str(folder))}", "pytest test_agent.py"]
    lines = [f"Wrote {', '.join(written)} in {folder}. Its tests pass as they are, with no key:", ""]
    lines += [*(f"  {step}" for step in steps), "", "Then put your agent in agent.py, and your tasks in test_agent.py."]
    click.echo(printable("\n".join(lines)))
