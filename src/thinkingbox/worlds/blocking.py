"""Trials of one world for code that has no event loop, and no conversation."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager

from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import ReferenceCall
from thinkingbox.grading.expectation.expectations import Expectations
from thinkingbox.resources.instances import Instances
from thinkingbox.resources.kinds import Resources
from thinkingbox.resources.sql.world import World
from thinkingbox.worlds.world import world_task


class BlockingTrials:
    def __init__(self, world: World, entry: Json, reference: Sequence[ReferenceCall] | None = None) -> None:
        self._task = world_task(world, "", reference=reference).model_copy(update={"init": {world.name: entry}})
        self._resources = Resources()
        self._expectations = Expectations(self._resources)

    @contextmanager
    def open(self, runner: asyncio.Runner) -> Iterator[Instances]:
        """Its coroutines are for `runner`."""
        opened = AsyncExitStack()
        opened.push_async_callback(self._resources.close)
        try:
            yield runner.run(opened.enter_async_context(self._expectations.open(self._task)))
        finally:
            runner.run(opened.aclose())
