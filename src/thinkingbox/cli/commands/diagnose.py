"""`tb diagnose`."""

import logging
from typing import Any

import click

from thinkingbox.analysis.diagnosis import Diagnosis, diagnose
from thinkingbox.cli.options.common import format_option
from thinkingbox.cli.options.models import judge_options
from thinkingbox.cli.options.results import results_argument
from thinkingbox.cli.options.trials import chosen_trials, trial_options
from thinkingbox.cli.views.diagnosis import diagnosis_json, diagnosis_lines
from thinkingbox.cli.views.output import print_json_line, print_text
from thinkingbox.core.jsonio import Json
from thinkingbox.core.trial import Trial

log = logging.getLogger(__name__)


@click.command()
@results_argument
@trial_options
@format_option("json", help="json is a line for each trial.")
@click.option("--claims", is_flag=True, help="Ask the judge which of the agent's claims the state does not support.")
@judge_options
def command(
    source: str, line: int | None, uid: str | None, first_failure: bool, output_format: str, claims: bool, **judge: Any
) -> None:
    """Say why each failed trial failed, from its record. Only --claims uses a model.

    RESULTS defaults to standard input.
    """
    trials, shown = chosen_trials(source, line, uid, "fail", first=first_failure), 0

    def show(number: int, trial: Trial, diagnosis: Diagnosis, found: list[Json] | None = None) -> None:
        nonlocal shown
        shown += 1
        if output_format == "json":
            record = {"line": number, "uid": trial.uid, "outcome": trial.outcome, **diagnosis_json(diagnosis)}
            print_json_line(record | {"unsupported_claims": found})
            return
        lines = diagnosis_lines(trial, diagnosis)
        lines += ['Unsupported claim: "{quote}" {reason}'.format_map(each) for each in found or ()]
        if found == []:
            lines.append("No unsupported claims.")
        print_text([[f"Line {number}, {trial.uid}: {trial.outcome}", *(f"  {line}" for line in lines), ""]])

    if claims:
        from thinkingbox.api.diagnoses import judge_claims
        from thinkingbox.api.setup import resolve_config
        from thinkingbox.cli.running import run

        settings = resolve_config(**judge, need_agent=False)
        if settings.judge_model is None:
            raise click.UsageError("--claims needs a judge. Pass --judge-model, or a config file that has judge_model.")
        run(judge_claims(settings.judge_model, trials, show))
    elif judge["judge_model"] or judge["judge_base_url"]:
        raise click.UsageError("The judge is asked only with --claims. Add that, or leave the judge out.")
    else:
        for number, trial in trials:
            show(number, trial, diagnose(trial))
    if not shown:
        log.info("No trial failed.")
