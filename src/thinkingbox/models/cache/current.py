"""Which trial is asking. Models are shared by all trials, and are asked from deep inside users and graders."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from thinkingbox.models.cache.samples import Samples

current_samples: "ContextVar[Samples | None]" = ContextVar("current_samples", default=None)


@contextmanager
def drawing_on(samples: "Samples | None") -> Iterator[None]:
    token = current_samples.set(samples)
    try:
        yield
    finally:
        current_samples.reset(token)
