"""Choosing trials from a result file, for `tb pp`, `tb diagnose` and `tb replay`."""

from collections.abc import Iterator
from pathlib import Path

import click

from thinkingbox.cli.options.common import together
from thinkingbox.core.errors import InputError
from thinkingbox.core.text import suggest
from thinkingbox.core.trial import Outcome, Trial
from thinkingbox.results.reader import name_of, read_line, read_numbered

trial_options = together(
    click.option(
        "--line", metavar="N", type=click.IntRange(min=1), help="Only the record on this line, counting from 1."
    ),
    click.option("-n", "--name", "--uid", "uid", metavar="UID", help="Only trials of this task."),
    click.option("--first-failure", is_flag=True, help="Only the first trial that failed."),
)


def chosen_trials(
    source: Path | str, line: int | None, uid: str | None, outcome: Outcome | None, *, first: bool = False
) -> Iterator[tuple[int, Trial]]:
    """Trials with their line numbers. A `line` is taken whatever its outcome."""
    if line and (uid or first):
        raise click.UsageError("--line names one trial, so it cannot go with another way of choosing trials.")
    if line:
        yield line, read_line(source, line)
        return
    uids = set()
    for number, trial in read_numbered(source):
        uids.add(trial.uid)
        if uid in (None, trial.uid) and outcome in (None, trial.outcome):
            yield number, trial
            if first:
                return
    if not uids:
        raise InputError(f"{name_of(source)} holds no trials. Give a file written by `tb infer`.")
    if uid and uid not in uids:
        raise InputError(f"{name_of(source)} has no task {uid!r}. {suggest(uid, uids)}")
