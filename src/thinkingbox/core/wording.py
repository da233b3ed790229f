"""Advice, given once and in the caller's own terms: flags on the command line, and arguments in the Python API."""

import functools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_in_python = ContextVar("in_python", default=False)


@contextmanager
def called_from_python() -> Iterator[None]:
    """Holds for the block, and for the asyncio tasks that it starts."""
    token = _in_python.set(True)
    try:
        yield
    finally:
        _in_python.reset(token)


def worded(command_line: str, *, python: str) -> str:
    return python if _in_python.get() else command_line


def option(flag: str) -> str:
    """For a flag that is also an argument: `--user-model` is `user_model`."""
    return worded(flag, python=f"`{flag.removeprefix('--').replace('-', '_')}`")


@functools.lru_cache(4096)
def warn_once(message: str) -> None:
    logging.getLogger("thinkingbox").warning("%s", message)
