"""`tb run-test`."""

import logging
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from thinkingbox.cli.options.common import PATH, batch_size_option
from thinkingbox.cli.options.models import judge_options, resolve_config
from thinkingbox.cli.options.results import StoredResults
from thinkingbox.cli.options.tasks import dataset_option, dataset_or_default, suite_option, suite_tasks
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.text import count

if TYPE_CHECKING:
    from collections.abc import Callable

    from thinkingbox.core.task import Task
    from thinkingbox.core.trial import Trial
    from thinkingbox.fingerprints.digests import Fingerprints
    from thinkingbox.run.regrading import Regrading
    from thinkingbox.sandbox import Sandbox

log = logging.getLogger(__name__)


@click.command()
@click.option("-r", "--resultfile", type=StoredResults(), required=True, help="The results to grade again.")
@dataset_option
@suite_option
@click.option("-n", "--name", metavar="FILE:TEST", help="The test to apply. Default: each record's own.")
@judge_options
@click.option("--update", is_flag=True, help="Put the new verdicts in the result file.")
@click.option(
    "-o",
    "--output",
    type=PATH,
    metavar="FILE",
    help="Write here instead: one record's verdict as YAML, or whole records if there are several or this is .jsonl.",
)
@click.option("--allow-changes", is_flag=True, help="Grade trials although their tasks have changed since the run.")
@batch_size_option("Gradings")
@click.option("--debug-test", is_flag=True, help="Run the test from its file in this process, so breakpoint() works.")
@click.option("-v", "--verbose", is_flag=True, help="Print each verdict.")
def command(
    resultfile: Path,
    dataset: Path | None,
    suite: str | None,
    name: str | None,
    update: bool,
    output: Path | None,
    allow_changes: bool,
    batch_size: int,
    debug_test: bool,
    verbose: bool,
    **judge: Any,
) -> None:
    """Grade stored trials again with the dataset's current tests. No conversation is run."""
    from thinkingbox.cli.running import run
    from thinkingbox.files.atomic import atomic_write
    from thinkingbox.results.journal import Journal
    from thinkingbox.run.regrading import Regrading
    from thinkingbox.sandbox import Sandbox
    from thinkingbox.trial import Runner

    if update == (output is not None):
        raise InputError("Say where the verdicts go, with exactly one of --update and --output.")
    if output and output.expanduser().resolve() == resultfile.resolve():
        raise InputError(f"--output would replace {resultfile}. To change its verdicts, use --update.")
    settings = resolve_config(**judge, need_agent=False)
    sandbox = Sandbox(settings, debug_test=debug_test)
    runner, task_of = Runner(sandbox), _task_finder(dataset, suite, name)
    trials = _survey(resultfile, task_of, None if allow_changes else runner.fingerprints)
    regrading = Regrading(runner, task_of, size=1 if debug_test else batch_size)
    encode = _encoder(resultfile, output, is_single=trials == 1)
    with Journal(output or resultfile) as destination:
        if output and not _is_a_verdict(destination.path) and (aside := destination.move_aside()):
            log.info("The earlier %s is kept as %s.", output, aside)
        with atomic_write(destination.path) as file:
            run(_regrade(sandbox, regrading, resultfile, file, encode, verbose=verbose))
    if output and trials > 1:
        _copy_metadata(resultfile, destination.path)
    kept = f" Left {regrading.without_state:,} with no state unchanged." if regrading.without_state else ""
    log.info("Regraded %s; %d changed outcome.%s", count(regrading.regraded, "trial"), regrading.changed, kept)
    if broken := regrading.test_errors:
        message = "The test broke on %s, leaving no verdict. Mend it and grade again. %s"
        log.warning(message, count(len(broken), "trial"), broken[0].message)
    if regrading.outages:
        problem = regrading.outages[0].message
        raise ThinkingBoxError(
            f"Could not regrade {count(len(regrading.outages), 'trial')}; no verdict is lost. {problem}"
        )


def _task_finder(dataset: Path | None, suite: str | None, name: str | None) -> "Callable[[Trial], Task]":
    from thinkingbox.cli.options.origins import Origins
    from thinkingbox.datasets.dataset import Dataset

    if name is None:
        return Origins(dataset, suite).task_of
    task = suite_tasks(suite, [name], dataset)[0] if suite else Dataset(dataset_or_default(dataset)).task(name)
    return lambda trial: task


def _survey(source: Path, task_of: "Callable[[Trial], Task]", fingerprints: "Fingerprints | None") -> int:
    """Count the trials, and refuse before any is graded if one has lost its test or ran another task than today's."""
    from thinkingbox.results.reader import read_trials

    trials = gradable = 0
    changed: dict[str, None] = {}
    for trial in read_trials(source):
        trials += 1
        if trial.can_be_graded_again:
            gradable += 1
            task = task_of(trial)
            # Applying another task's test with --name is deliberate.
            recorded = trial.thinkingbox.fingerprints if task.uid == trial.uid else {}
            if fingerprints and {"task", "world"}.intersection(fingerprints.changed(task, recorded)):
                changed[trial.uid] = None
    if not trials:
        raise InputError(f"{source} holds no trials. Give a file written by `tb infer`.")
    if not gradable:
        raise InputError(
            f"{source} holds no state to grade: its trials broke, were stored with a password masked or a text "
            "shortened, or upstream ran them without --dump testcontext."
        )
    if changed:
        others = f", and in {count(len(changed) - 1, 'other task')}" if len(changed) > 1 else ""
        raise InputError(
            f"The header, scenario or world has changed since the run in {next(iter(changed))}{others}. "
            "The stored trials, and any expected state that they hold, belong to the earlier task. "
            "Run it again, or pass --allow-changes to grade them as they are."
        )
    return trials


def _copy_metadata(source: Path, output: Path) -> None:
    """It holds the plan, without which a gate could not tell that the run is unfinished."""
    from thinkingbox.results.reader import metadata_path

    original, copy = metadata_path(source), metadata_path(output)
    if not original.is_file():
        copy.unlink(missing_ok=True)
    elif original.resolve() != copy.resolve():
        shutil.copyfile(original, copy)


def _is_a_verdict(path: Path) -> bool:
    """As an earlier `--output` wrote it. That alone may be replaced."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        return file.readline(100).rstrip() == b"test_result:"
    return False


async def _regrade(
    sandbox: "Sandbox",
    regrading: "Regrading",
    source: Path,
    file: BinaryIO,
    encode: "Callable[[Trial], bytes]",
    *,
    verbose: bool,
) -> None:
    from thinkingbox.cli.views.transcript import print_blocks
    from thinkingbox.results.reader import read_trials

    async with sandbox:
        async for trial in regrading.run(read_trials(source)):
            file.write(encode(trial))
            if verbose and trial.test_result:
                print_blocks([("info", f"uid: {trial.uid}"), *trial.test_result.blocks()])


def _encoder(source: Path, output: Path | None, *, is_single: bool) -> "Callable[[Trial], bytes]":
    from thinkingbox.files.text import read_lines
    from thinkingbox.files.yaml import dump_yaml
    from thinkingbox.results.records import as_line, masked

    if not is_single or (output and output.suffix == ".jsonl"):
        return as_line
    if output:
        return lambda trial: dump_yaml(masked(trial).model_dump(include={"test_result"})).encode()
    is_json = next(filter(str.strip, read_lines(source))).lstrip().startswith("{")
    return as_line if is_json else lambda trial: dump_yaml(masked(trial).model_dump()).encode()
