"""What `tb demo` prints: a failed trial's words beside its database, and the scores."""

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from thinkingbox.analysis.diagnosis import describe, diagnose
from thinkingbox.core.messages import calls_in, spoken
from thinkingbox.core.text import printable
from thinkingbox.core.trial import Trial
from thinkingbox.run.batch import Batch

_MOST_LINES = 6


def show_failure(trial: Trial) -> None:
    table = Table(title=Text(f"One failed trial of {trial.uid}"), expand=True, title_justify="left")
    for heading in ("What was said", "What the database holds"):
        table.add_column(heading, ratio=1, overflow="fold")
    table.add_row(_said(trial), _held(trial))
    Console(width=min(Console().width, 120)).print(table)


def _said(trial: Trial) -> Text:
    paragraphs = []
    for message in trial.messages:
        for text in spoken([message]):
            speaker, colour = ("User: ", "bold green") if text.role == "user" else ("Agent: ", "bold cyan")
            paragraphs.append(Text.assemble((speaker, colour), printable(text.content)))
        for call in calls_in([message]):
            if paragraphs and paragraphs[-1].plain.startswith("Calls: "):
                paragraphs[-1].append(f", {printable(call.name)}")
            else:
                paragraphs.append(Text.assemble(("Calls: ", "bold yellow"), printable(call.name)))
    return Text("\n\n").join(paragraphs)


def _held(trial: Trial) -> Text:
    context, diagnosis = trial.stored_context(), diagnose(trial)
    changes = [change for state in (context.effects.values() if context else ()) for change in state["changes"]]
    written = [f"{each['change']} {each['table']} {', '.join(map(str, each['key'].values()))}" for each in changes]
    problems = [describe(difference) for difference in diagnosis.differences] or [diagnosis.cause]
    return Text.assemble(
        ("Written:\n", "bold"),
        printable("\n".join(written[:_MOST_LINES]) or "nothing"),
        ("\n\nWrong:\n", "bold red"),
        printable("\n".join(problems[:_MOST_LINES])),
    )


def show_scores(batch: Batch) -> None:
    tally, repeat = batch.tally, batch.plan.repeat
    click.echo()
    for task in batch.plan.tasks:
        if counts := tally.tasks.get(task.uid):
            topic = f"{task.metadata['domain']}: {task.metadata['family']}".replace("_", " ")
            click.echo(f"{counts.passed:>4}/{counts.trials} passed  {topic}")
    click.echo(f"\n{len(batch.plan)} trials planned, {tally.graded} graded, {tally.errored} errored.")
    if tally.pass_at_1 is not None:
        click.echo(f"{'pass@1':<8} {tally.pass_at_1:4.0%}  of trials were right.")
    if repeat > 1 and (every := tally.pass_all_k(repeat)) is not None:
        click.echo(f"{f'pass^{repeat}':<8} {every:4.0%}  of tasks were right every time.")
