"""`tb import`."""

import logging
from pathlib import Path
from typing import Any

import click

from thinkingbox.cli.options.common import PATH
from thinkingbox.core.text import count, printable

log = logging.getLogger(__name__)


@click.command()
@click.argument("traces", metavar="TRACE...", type=PATH, nargs=-1, required=True)
@click.option(
    "-o", "--output", type=PATH, default="incidents", show_default=True, metavar="DIR", help="Where the tasks go."
)
@click.option("--database", metavar="SOURCE", help="A SQLite file, or a PostgreSQL or MySQL URL. It is only read.")
@click.option("--world", metavar="FILE.py:NAME", help="The World that has the agent's tools.")
@click.option(
    "--function",
    "agent",
    metavar="FILE.py:NAME",
    default="agent.py:respond",
    show_default=True,
    help="The function to test.",
)
@click.option("--match", metavar="TEXT", help="Only conversations with this in a trace's id or in their words.")
@click.option("--personal", metavar="TABLE.COLUMN", multiple=True, help="Replace this column too.")
@click.option("--keep", metavar="TABLE.COLUMN", multiple=True, help="This column is not personal.")
@click.option("--keep-personal", is_flag=True, help="Replace only secrets, as for a trace of test data.")
def command(traces: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Turn OpenTelemetry GenAI traces (OTLP JSON) or Chat Completions logs into draft tasks."""
    from thinkingbox.authoring.incidents.importing import import_traces

    imported = import_traces(traces, output, **options)
    for each in imported:
        figures = f"{count(each.rows, 'row')}, {count(each.replaced, 'detail')} replaced"
        click.echo(printable(f"{each.file} ({figures if each.is_new else 'already there, and left as it is'})"))
        click.echo(printable(f"  {each.request}"))
        for problem in each.problems:
            log.warning("%s: %s", each.file.parent, problem)
    if any(each.is_new for each in imported):
        click.echo("\nA draft expects what the traced agent did. It runs once you confirm the points at its top.")
