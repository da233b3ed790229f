"""`tb draft`."""

from pathlib import Path
from typing import Any

import click

from thinkingbox.cli.options.common import PATH, batch_size_option, count_option
from thinkingbox.cli.options.models import config_option
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.secrets import redact
from thinkingbox.core.text import printable

_HOW_TO_RESUME = "Nothing that was paid for is lost. To carry on, run the same command again."


@click.command()
@click.option("--world", metavar="FILE.py:NAME", required=True, help="The World, with its tools.")
@click.option("--policy", type=PATH, metavar="FILE", required=True, help="The agent's policy, in numbered clauses.")
@click.option("-o", "--output", type=PATH, metavar="DIR", default="drafted", show_default=True, help="For the tasks.")
@count_option("--count", default=20, help="Tasks that the folder should have.")
@click.option(
    "--suite", "existing", type=PATH, metavar="FILE.py", multiple=True, help="Your tasks: aim at what they leave out."
)
@click.option(
    "--function",
    "agent",
    metavar="FILE.py:NAME",
    default="agent.py:respond",
    show_default=True,
    help="The function to test.",
)
@config_option
@click.option("--model", metavar="NAME", help="The model that proposes, as PROVIDER/NAME.")
@click.option("--solver-model", metavar="NAME", help="The model that makes second attempts. Default: the same.")
@click.option("--solver-config", type=PATH, metavar="FILE", help="Or a config file whose agent makes them.")
@click.option("--user-model", metavar="NAME", help="The model that plays the user in them. Default: builtin:facts.")
@click.option("--base-url", metavar="URL", help="Where the models are served.")
@batch_size_option("Conversations")
@click.option(
    "--max-cost", type=float, metavar="USD", help="Make no request that may take the folder's cost past this."
)
@click.option("--estimate", is_flag=True, help="Draft one batch, and estimate the cost of all.")
def command(
    world: str, policy: Path, output: Path, existing: tuple[Path, ...], batch_size: int, **options: Any
) -> None:
    """Have a model propose tasks for a world. They are model-labelled.

    One is kept only if its reference runs, the audit finds nothing, and a second attempt that has not seen the
    reference reaches the same state. Run it again to carry on, or with a higher --count for more.
    """
    from thinkingbox.api.drafting import adraft
    from thinkingbox.cli.running import Interrupted, run
    from thinkingbox.datasets.task_module import tasks_in_module

    tasks = [task for file in existing for task in tasks_in_module(file.expanduser())]
    try:
        done = run(adraft(world, policy, output, existing=tasks, concurrency=batch_size, **options))
    except Interrupted:
        raise ThinkingBoxError(f"Interrupted. {_HOW_TO_RESUME}") from None
    click.echo(printable(redact(str(done))))
    if done.stopped:
        raise ThinkingBoxError(f"Drafting stopped early. {done.stopped}\n{_HOW_TO_RESUME}")
    if options["estimate"]:
        click.echo(f"{done.estimate(options['count'])}\nTo draft the rest and keep these, leave out --estimate.")
    else:
        click.echo(printable(f"To run them: pytest {done.module}"))
