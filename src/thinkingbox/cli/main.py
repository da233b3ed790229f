"""The entry point. It imports a command only to run it, and prints our errors without a traceback."""

import importlib
import logging
import os
import sys
import traceback
from typing import Any

import click

from thinkingbox.cli.views.streams import dispensable
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.secrets import redact
from thinkingbox.core.text import printable, suggest
from thinkingbox.net.masking import protect_environment

JOBS = {
    "Start": {
        "demo": "See a silent failure caught, with no key or network.",
        "init": "Start a project that tests your own agent.",
    },
    "Write tasks": {
        "draft": "Have a model write tasks for a world, and keep the sound ones.",
        "import": "Turn traces of an agent into draft tasks.",
        "generate": "Write fresh business tasks as a dataset.",
        "check": "Audit a dataset's tests, with no model.",
    },
    "Run": {
        "infer": "Run tasks against an agent and grade them.",
        "tui": "Chat with the agent in a task's sandbox.",
        "view": "Follow runs live, in a browser.",
    },
    "Read results": {
        "report": "Write results as one HTML file to explore.",
        "agg": "Summarise a result file.",
        "sbs": "Compare two result files, task by task.",
        "pp": "Show one trial's transcript and verdict.",
    },
    "Find the cause": {
        "diagnose": "Say why each failed trial failed.",
        "explain": "Find the step at which a trial was lost, by forking it.",
        "replay": "Rerun a trial's calls, and name the one behind each fault.",
    },
    "Reuse results": {
        "run-test": "Grade stored results again, without rerunning them.",
        "export": "Write results as training data, or as traces.",
    },
    "Datasets and servers": {
        "list": "Choose tests and write a test list.",
        "dump-tests": "Write tests as self-contained JSONL.",
        "mcp-start": "Serve tool sandboxes over HTTP.",
    },
}
COMMANDS = [name for names in JOBS.values() for name in names]


class _Notices(logging.Handler):
    """Looks up `sys.stderr` each time, because a progress bar swaps it."""

    def emit(self, record: logging.LogRecord) -> None:
        label = f"{record.levelname.capitalize()}: " if record.levelno >= logging.WARNING else ""
        with dispensable(sys.stderr):
            print(label + printable(redact(self.format(record))), file=sys.stderr, flush=True)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"thinkingbox.cli.commands.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"There is no command {args[0]!r}. {suggest(args[0], COMMANDS, most=len(COMMANDS))}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for job, commands in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in commands.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (ThinkingBoxError, OSError) as error:
            raise click.ClickException(printable(redact(str(error)))) from None
        except MemoryError:
            raise click.ClickException("There is not enough memory. Allow more, or give a smaller input.") from None


@click.group(cls=_Commands, name="tb", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="thinkingbox")
def main() -> None:
    """Grade tool-using agents by what the database holds, over repeated trials."""
    protect_environment(os.environ)
    sys.excepthook = lambda *error: sys.stderr.write(redact("".join(traceback.format_exception(*error))))
    logger = logging.getLogger("thinkingbox")
    logger.handlers = [_Notices()]
    logger.setLevel(logging.INFO)
    logger.propagate = False


if __name__ == "__main__":
    main()
