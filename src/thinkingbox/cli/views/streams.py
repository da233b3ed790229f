"""Printing beside work that must outlive its reader, such as `head`, or a `tee` that Ctrl-C ended first."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO


@contextmanager
def dispensable(stream: IO[str], when_lost: Callable[[], None] = lambda: None) -> Iterator[None]:
    """If the block cannot write to `stream`, that and all later output to it is discarded."""
    try:
        yield
    except OSError:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        when_lost()
