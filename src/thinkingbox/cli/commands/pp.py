"""`tb pp`: one trial's transcript and verdict."""

import itertools
import logging
import os
import shutil
import subprocess

import click

from thinkingbox.cli.options.results import results_argument
from thinkingbox.cli.options.trials import chosen_trials, trial_options
from thinkingbox.cli.views.transcript import print_trial, render_blocks, trial_blocks
from thinkingbox.core.errors import InputError
from thinkingbox.core.trial import Outcome, Trial
from thinkingbox.results.reader import name_of

log = logging.getLogger(__name__)


@click.command()
@results_argument
@trial_options
@click.option("--first-error", is_flag=True, help="Only the first trial that ended in an error.")
@click.option("--less", is_flag=True, help="Page through `less -R`.")
def command(source: str, line: int | None, uid: str | None, first_failure: bool, first_error: bool, less: bool) -> None:
    """Show one trial's transcript and verdict. RESULTS defaults to standard input."""
    if first_failure and first_error:
        raise click.UsageError("Give --first-failure or --first-error, not both.")
    trial = _chosen(source, line, uid, "fail" if first_failure else "error" if first_error else None)
    if less:
        _page(trial)
    else:
        print_trial(trial)


def _chosen(source: str, line: int | None, uid: str | None, outcome: Outcome | None) -> Trial:
    is_searched = bool(uid or outcome)
    found = list(itertools.islice(chosen_trials(source, line, uid, outcome, first=is_searched), 2))
    if not found:
        happened = "failed" if outcome == "fail" else "ended in an error"
        raise InputError(f"{name_of(source)}: no trial{f' of {uid}' if uid else ''} {happened}.")
    if len(found) > 1:
        raise InputError(
            f"{name_of(source)} holds more than one record. "
            "Choose one with --line N, --uid NAME, --first-failure or --first-error."
        )
    number, trial = found[0]
    if is_searched:
        log.info("Showing --line %d.", number)
    return trial


def _page(trial: Trial) -> None:
    if not (pager := shutil.which("less")):
        log.warning("`less` is not installed, so the trial is printed whole.")
        print_trial(trial)
        return
    text = render_blocks(trial_blocks(trial))
    # Not `subprocess.run`, which would kill the pager on Ctrl-C and leave the terminal in raw mode.
    with subprocess.Popen([pager, "-R"], stdin=subprocess.PIPE, env={"LESSCHARSET": "utf-8", **os.environ}) as process:
        try:
            process.communicate(text.encode())
        except KeyboardInterrupt:
            process.terminate()
