"""`tb view`."""

import asyncio
from contextlib import suppress
from pathlib import Path

import click


@click.command()
@click.argument(
    "sources", metavar="RESULTS...", nargs=-1, required=True, type=click.Path(dir_okay=False, path_type=Path)
)
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="PORT", help="Default: any that is free.")
def command(sources: tuple[Path, ...], port: int) -> None:
    """Serve the report on this machine, and keep it up with the files as runs write them.

    A file may be named before its run has started.
    """
    from thinkingbox.api.viewing import viewing

    paths = [source.expanduser() for source in sources]
    for path in paths:
        if str(path) == "-" or (path.exists() and not path.is_file()):
            raise click.UsageError("This command cannot follow a pipe. Name the file that the run writes.")
        if not path.parent.is_dir():
            raise click.UsageError(f"{path}: there is no folder {path.parent}. Check the path.")

    async def serve() -> None:
        async with viewing(paths, port) as address:
            click.echo(f"The report is at {address}\nPress Ctrl-C to stop.")
            await asyncio.Event().wait()

    with suppress(KeyboardInterrupt):
        asyncio.run(serve())
