"""`tb replay`."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from thinkingbox.cli.options.common import format_option
from thinkingbox.cli.options.models import judge_options
from thinkingbox.cli.options.results import StoredResults
from thinkingbox.cli.options.sandbox import sandbox_options
from thinkingbox.cli.options.tasks import origin_options
from thinkingbox.cli.options.trials import chosen_trials, trial_options
from thinkingbox.cli.views.diagnosis import counted, diagnosis_json, difference_lines, headline, name_call
from thinkingbox.cli.views.output import print_json_line, print_text
from thinkingbox.core.messages import calls_in
from thinkingbox.core.secrets import redact
from thinkingbox.core.text import count
from thinkingbox.core.trial import Outcome, Trial

if TYPE_CHECKING:
    from thinkingbox.core.task import Task
    from thinkingbox.run.audit.replay import Replay, Traced

log = logging.getLogger(__name__)


@click.command()
@click.argument("source", metavar="RESULTS", type=StoredResults())
@trial_options
@click.option("--all", "everything", is_flag=True, help="Also trials that did not fail.")
@format_option("json", help="json is a line for each trial.")
@origin_options
@sandbox_options
@judge_options
def command(
    source: Path,
    line: int | None,
    uid: str | None,
    first_failure: bool,
    everything: bool,
    output_format: str,
    dataset: Path | None,
    agent: str | None,
    inputs: Path | None,
    suite: str | None,
    servers: Path | None,
    servers_python: str | None,
    **judge: Any,
) -> None:
    """Run failed trials' calls again with no agent, grade them, and name the call behind each wrong value."""
    from thinkingbox.api.diagnoses import replay_trials
    from thinkingbox.api.setup import make_sandbox, resolve_config
    from thinkingbox.cli.options.origins import Origins
    from thinkingbox.cli.running import run

    def trials() -> Iterator[tuple[int, Trial]]:
        outcome: Outcome | None = None if everything and not first_failure else "fail"
        return chosen_trials(source, line, uid, outcome, first=first_failure)

    if (first := next(trials(), None)) is None:
        log.info("No trial failed. --all replays the others.")
        return
    origins = Origins.like(first[1], dataset, suite, agent=agent, inputs=inputs)
    tasks = {id(task): task for _, trial in trials() if (task := origins.task_of(trial))}
    settings = resolve_config(**judge, need_agent=False)
    sandbox = make_sandbox(settings, origins.folder, servers, servers_python)
    work = ((number, trial, origins.task_of(trial)) for number, trial in trials())
    run(replay_trials(sandbox, list(tasks.values()), work, _print_json if output_format == "json" else _print_text))


def _print_text(number: int, recorded: Trial, task: "Task", result: "Replay") -> None:
    title = f"Line {number}, {recorded.uid}: recorded {recorded.outcome}, replayed {_outcome(result.trial)}"
    print_text([[title, *(f"  {redact(line)}" for line in _lines(task, result)), ""]])


def _outcome(trial: Trial) -> str:
    failure = trial.thinkingbox.failure
    return "ungraded" if failure and failure.party == "judge" else trial.outcome


def _lines(task: "Task", result: "Replay") -> list[str]:
    calls, lines = calls_in(result.trial.messages), []

    def remark(traced: "Traced") -> str:
        if traced.user_tool:
            return f"written by the user's {traced.user_tool}"
        if traced.written_by is not None:
            return f"written by {name_call(calls, traced.written_by)}"
        if traced.due_from is not None and task.reference:
            return f"due from reference call {traced.due_from + 1} ({task.reference[traced.due_from].tool})"
        return ""

    if failure := result.trial.thinkingbox.failure:
        lines.append(f"No verdict. {failure.message}")
    if result.diverged:
        first = name_call(calls, result.diverged[0])
        lines.append(f"{count(len(result.diverged), 'result')} differed from the record, first that of {first}.")
    elif not result.ends_as_recorded:
        lines.append(
            "The end state is not the recorded one, which `tb diagnose` shows. "
            "The task has changed, or the agent wrote to the database without a tool."
        )
    lines += headline(result.trial, result.diagnosis)
    if result.against_reference and result.traced:
        lines.append("Compared with the state that the reference calls leave:")
    return lines + difference_lines([each.difference for each in result.traced], list(map(remark, result.traced)))


def _print_json(number: int, recorded: Trial, task: "Task", result: "Replay") -> None:
    failure = result.trial.thinkingbox.failure
    record = {
        "line": number,
        "uid": recorded.uid,
        "recorded": recorded.outcome,
        "replayed": _outcome(result.trial),
        "no_verdict": failure and failure.message,
        "diverged_calls": list(map(counted, result.diverged)),
        "ends_as_recorded": result.ends_as_recorded,
        **diagnosis_json(result.diagnosis),
        "differences": [
            each.difference.model_dump() | {"call": counted(each.written_by), "reference_call": counted(each.due_from)}
            for each in result.traced
        ],
    }
    print_json_line(record)
