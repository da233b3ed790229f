"""The options that say where tools run, for every command that hosts them."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from thinkingbox.cli.options.common import PATH, together
from thinkingbox.core.errors import NotFoundError
from thinkingbox.core.paths import find_python

if TYPE_CHECKING:
    from thinkingbox.config import Config
    from thinkingbox.sandbox import Sandbox

log = logging.getLogger(__name__)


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


def make_sandbox(
    config: "Config", dataset: Path | None, servers: Path | None, servers_python: str | None, **options: Any
) -> "Sandbox":
    from thinkingbox.resources.mcp.servers import load_servers
    from thinkingbox.sandbox import Sandbox

    if config.mcp_proxy:
        if servers or servers_python:
            log.warning("The config names an mcp_proxy, so its servers are used and not those of the options.")
        return Sandbox(config, **options)
    if options.get("linger"):
        log.warning("--linger-sessions needs an mcp_proxy. Tools that this command hosts end with it.")
    hosted = load_servers(servers and servers.expanduser(), dataset and dataset.expanduser())
    return Sandbox(config, hosted, servers_python=find_python(servers_python), **options)
