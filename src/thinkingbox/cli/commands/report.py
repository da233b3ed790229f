"""`tb report`."""

from pathlib import Path

import click

from thinkingbox.cli.options.common import PATH
from thinkingbox.cli.options.results import many_results_argument, refuse_to_erase
from thinkingbox.core.text import printable


@click.command()
@many_results_argument
@click.option("-o", "--output", type=PATH, metavar="FILE", default="report.html", show_default=True, help="The page.")
def command(sources: tuple[str, ...], output: Path) -> None:
    """Write one HTML file, for use offline: figures, causes, cost, and every transcript beside its state diff.

    With several result files, each is compared with the first.
    """
    from thinkingbox.report.page import write_report

    output = output.expanduser()
    refuse_to_erase(output, *sources)
    if output.suffix.lower() in (".jsonl", ".json", ".yaml", ".yml"):
        raise click.UsageError(f"--output {output} is named like a result file. Name an .html file.")
    write_report(sources, output)
    click.echo(printable(f"Report: {output}"), err=not output.is_file() or output.parent == Path("/dev"))
