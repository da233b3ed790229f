"""Result files on the command line: as inputs, and as what another output must never replace."""

import re
import sys
from pathlib import Path
from typing import Any

import click

_FIRST_RECORD = re.compile(rb'\{"uid": ?"(?:[^"\\]|\\.)*", ?"messages"|uid: .*\nmessages:')

RESULTS = click.Path(exists=True, dir_okay=False, allow_dash=True)
"""Read once, so it may be a pipe or `-`."""


def _or_standard_input(ctx: click.Context, param: click.Parameter, source: str | None) -> str:
    if source is None and sys.stdin.isatty() and not ctx.resilient_parsing:
        raise click.UsageError("Missing argument 'RESULTS'. Name a result file, or pipe one in.")
    return source or "-"


results_argument = click.argument(
    "source", metavar="[RESULTS]", required=False, type=RESULTS, callback=_or_standard_input
)


def _one_standard_input(ctx: click.Context, param: click.Parameter, sources: tuple[str, ...]) -> tuple[str, ...]:
    if sources.count("-") > 1:
        raise click.UsageError("Only one of RESULTS can be standard input.")
    return sources


many_results_argument = click.argument(
    "sources", metavar="RESULTS...", nargs=-1, required=True, type=RESULTS, callback=_one_standard_input
)


class StoredResults(click.Path):
    """For a command that reads them twice, and would find a pipe empty the second time."""

    def __init__(self) -> None:
        super().__init__(exists=True, dir_okay=False, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "-" or not Path(str(super().convert(value, param, ctx))).is_file():
            self.fail("this command cannot read a pipe. Save the results in a file first.", param, ctx)
        return Path(value)


def refuse_to_replace(output: Path, *inputs: Path | str | None) -> None:
    if output.exists() and any(source and Path(source).exists() and output.samefile(source) for source in inputs):
        raise click.UsageError(f"--output would overwrite the input {output}. Name another file.")


def refuse_to_erase(output: Path, *inputs: Path | str | None) -> None:
    """An output may replace an earlier one, but never one of the command's inputs or the trials of a run."""
    if not output.is_file():
        return
    refuse_to_replace(output, *inputs)
    with output.open("rb") as file:
        if _FIRST_RECORD.match(file.read(4096)):
            raise click.UsageError(f"--output {output} holds results, which would be lost. Name another file.")
