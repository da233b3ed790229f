"""The options that say where tools run, for every command that hosts them."""

import click

from thinkingbox.cli.options.common import PATH, together
from thinkingbox.core.errors import NotFoundError
from thinkingbox.core.paths import find_python


def _checked_python(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    try:
        return find_python(name)
    except NotFoundError as error:
        raise click.UsageError(str(error)) from None


servers_python_option = click.option(
    "--servers-python",
    metavar="PYTHON",
    callback=_checked_python,
    help="The interpreter, or environment, that {python} stands for.",
)
sandbox_options = together(
    click.option(
        "--servers",
        type=PATH,
        metavar="FILE",
        help="The tool servers. Default: servers/servers.yaml beside the dataset.",
    ),
    servers_python_option,
)
