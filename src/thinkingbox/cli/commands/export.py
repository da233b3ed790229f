"""`tb export`: results as training data, or as traces."""

import itertools
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from thinkingbox.cli.options.common import FORMAT, PATH
from thinkingbox.cli.options.results import many_results_argument, refuse_to_erase
from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.core.text import count
from thinkingbox.files.atomic import atomic_write

if TYPE_CHECKING:
    from thinkingbox.core.trial import Trial

log = logging.getLogger(__name__)


@click.command()
@many_results_argument
@click.option(
    *FORMAT,
    "format",
    type=click.Choice(["sft", "dpo", "rollouts", "otlp", "tau2"], case_sensitive=False),
    required=True,
    help="Good conversations, pairs of a better and a worse one, every graded one with its reward, traces, "
    "or τ²-bench's result file.",
)
@click.option("-o", "--output", type=PATH, required=True, metavar="FILE", help="The file to write.")
@click.option(
    "--style", type=click.Choice(["trl", "openai"]), default="trl", show_default=True, help="Who will read the file."
)
@click.option(
    "--min-reward",
    type=click.FloatRange(0, 1),
    metavar="REWARD",
    help="The least that a kept trial, or the better of a pair, has earned. Default: 1, or 0 for rollouts.",
)
@click.option(
    "--partial-credit",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="REWARD",
    default=0.0,
    show_default=True,
    help="The most that a failed trial can earn for the state it left.",
)
@click.option("--keep-duplicates", is_flag=True, help="Keep conversations that repeat another.")
@click.option("--keep-reasoning", is_flag=True, help="Keep the agent's reasoning, as reasoning_content.")
@click.option("--merge-system-messages", is_flag=True, help="For chat templates that take only one.")
@click.option("--allow-held-out", is_flag=True, help="Accept ThinkingBox-Bench and the suite's test split.")
def command(sources: tuple[str, ...], output: Path, **options: Any) -> None:
    """Write results as chat JSONL with tool schemas, for fine-tuning, as OpenTelemetry traces, or as τ²-bench's."""
    from thinkingbox.results.reader import read_trials
    from thinkingbox.results.records import masked
    from thinkingbox.train.export import Export

    if options["keep_reasoning"] and options["style"] == "openai":
        raise click.UsageError("OpenAI's format has no place for reasoning. Drop --keep-reasoning.")
    output = output.expanduser()
    refuse_to_erase(output, *sources)
    trials = map(masked, itertools.chain.from_iterable(map(read_trials, sources)))
    if options["format"] == "otlp":
        _write_traces(trials, output)
        return
    if options["format"] == "tau2":
        _write_tau2(trials, output)
        return
    export, written = Export(**options), 0
    with atomic_write(output) as file:
        for line in export.lines(trials):
            file.write(jsonio.dumps(line) + b"\n")
            written += 1
        reasons = "".join(f"\n  left out: {number:,} {reason}" for reason, number in export.left_out.most_common())
        if not written:
            raise InputError(f"There is nothing to export in {count(export.read, 'trial')}.{reasons}")
    noun = {"sft": "conversation", "dpo": "pair", "rollouts": "rollout"}[export.format]
    log.info("Wrote %s to %s, from %s.%s", count(written, noun), output, count(export.read, "trial"), reasons)
    if export.scripted:
        log.warning("A script, and not a model, played the agent in %s.", count(export.scripted, "usable trial"))


def _refuse_training_options() -> None:
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(option.name or "") is not click.core.ParameterSource.DEFAULT
        if is_given and option.name not in ("sources", "format", "output"):
            raise click.UsageError(f"{option.opts[0]} is for training data. This format holds every trial as it was.")


def _write_tau2(trials: "Iterable[Trial]", output: Path) -> None:
    from thinkingbox.results.tau.export import as_document

    _refuse_training_options()
    document = as_document(trials)
    with atomic_write(output) as file:
        file.write(jsonio.dumps(document))
    log.info("Wrote %s to %s.", count(len(document["simulations"]), "simulation"), output)


def _write_traces(trials: "Iterable[Trial]", output: Path) -> None:
    from thinkingbox.results.otlp import as_trace

    _refuse_training_options()
    written = 0
    with atomic_write(output) as file:
        for trial in trials:
            file.write(jsonio.dumps(as_trace(trial)) + b"\n")
            written += 1
        if not written:
            raise InputError("There are no trials to export.")
    log.info("Wrote %s to %s.", count(written, "trace"), output)
