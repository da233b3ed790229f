"""`tb mcp-start`: serve tool sandboxes over HTTP until interrupted."""

import asyncio
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from thinkingbox.cli.options.common import EXISTING_FILE, count_option
from thinkingbox.cli.options.sandbox import servers_python_option
from thinkingbox.core.secrets import protect

log = logging.getLogger("thinkingbox.proxy")


@click.command(context_settings={"show_default": True})
@click.option("--host", "address", metavar="ADDRESS", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", metavar="PORT", type=click.IntRange(0, 65535), default=7111, help="0 takes any free port.")
@click.option("--servers", type=EXISTING_FILE, help="A servers.yaml. Without one, only cloud_drive exists.")
@servers_python_option
@click.option("--search-model", metavar="NAME", help="The embedded search's model: a Hugging Face name or a folder.")
@count_option("--max-sessions", default=1024, help="Further sessions are refused with 429.")
@click.option(
    "--server-memory-mb", metavar="MB", type=click.IntRange(1), help="The memory that each server process may allocate."
)
@click.option("--gc-enable", is_flag=True, help="Destroy sessions that are left idle.")
@click.option(
    "--gc-minutes", metavar="MINUTES", type=click.FloatRange(0), default=15.0, help="How long a session may be idle."
)
@click.option("--require-auth", is_flag=True, help="Require `Authorization: Bearer KEY` on everything but /health.")
@click.option("--api-key", metavar="KEY", help="The key. By default, THINKINGBOX_SESSION_PROXY_KEY.")
@click.option("--ssl-pem", type=EXISTING_FILE, help="Serve HTTPS, from one PEM file with the certificate and its key.")
@click.option("--mcp-allow-server-tool", is_flag=True, help="Let clients of /mcp reach hidden and reserved tools.")
def command(
    servers: Path | None,
    servers_python: str | None,
    search_model: str | None,
    server_memory_mb: int | None,
    gc_enable: bool,
    gc_minutes: float,
    require_auth: bool,
    api_key: str | None,
    **listening: Any,
) -> None:
    """Serve tool sandboxes over HTTP, one private set of servers for each session."""
    from thinkingbox.cli.running import run
    from thinkingbox.processes.child import stderr_log
    from thinkingbox.resources.mcp.host import LocalHost
    from thinkingbox.resources.mcp.servers import DATA_VARIABLE, PROXY_KEY_VARIABLE, load_servers
    from thinkingbox.serve.proxy import ProxyOptions, session_proxy

    if api_key is not None and not require_auth:
        raise click.UsageError("--api-key has no effect without --require-auth. Add that, or leave the key out.")
    key = (api_key or os.environ.get(PROXY_KEY_VARIABLE, "")).strip() if require_auth else None
    if key == "":
        raise click.UsageError(f"--require-auth needs a key. Set {PROXY_KEY_VARIABLE}, or pass --api-key.")
    protect(key or "")
    if (data := os.environ.get(DATA_VARIABLE)) and not os.path.isdir(data):
        log.warning("%s is %s, which is not a folder.", DATA_VARIABLE, data)
    stderr_log.setLevel(logging.DEBUG)
    options = ProxyOptions(key=key, gc_minutes=gc_minutes if gc_enable else None, **listening)
    tools = LocalHost(
        load_servers(servers), python=servers_python, memory_mb=server_memory_mb, search_model=search_model
    )
    tools.sign_in()

    async def serve() -> None:
        async with tools, session_proxy(tools, options) as url:
            log.info("Servers: %s", ", ".join(tools.servers.entries) or "none")
            log.info("Listening on %s", url)
            with suppress(asyncio.CancelledError):
                await asyncio.Future()
            log.info("Stopping.")

    run(serve())
