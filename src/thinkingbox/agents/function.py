"""A Python function as the agent. It never runs on the harness's event loop, so it cannot stall that.

A blocking function gets a thread for each turn. Coroutines share one loop for the life of the process, because the
clients that frameworks keep in globals work on one loop only.
"""

import asyncio
import inspect
import os
import sys
import traceback
from collections.abc import Awaitable
from pathlib import Path
from typing import Any

from thinkingbox.agents.driver import bad_reply, crashed
from thinkingbox.agents.turn import Turn, Unavailable
from thinkingbox.agents.workers import noted_task
from thinkingbox.core.background import BackgroundLoop, apart
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.locate import find
from thinkingbox.models.outside import FunctionSettings

_STUCK_SECONDS = 5
_NOT_THE_USERS = (f"{Path(__file__).parents[1]}/", "<frozen", f"{Path(os.__file__).parent}/importlib")

_Outcome = tuple[Any, BaseException | None]
"""Errors travel as values: an agent's `SystemExit` or `CancelledError` must not pass for ours."""


class FunctionDriver:
    def __init__(self, settings: FunctionSettings) -> None:
        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        try:
            self._function = find(settings.function)
        except InputError as error:
            raise InputError(f"The agent {error}\n{_frames(error.__cause__ or error)}".rstrip()) from None
        try:
            inspect.signature(self._function).bind(None)
        except TypeError as error:
            raise InputError(f"{settings.name} must be a function of one argument, the turn: {error}.") from None
        except ValueError:
            pass  # Compiled functions may have no signature.

    async def answer(self, turn: Turn) -> str:
        return await self.reply_in(await apart(lambda: self.call(turn)))

    def call(self, turn: Turn) -> _Outcome:
        try:
            return self._function(turn), None
        except BaseException as error:
            return None, error

    async def reply_in(self, outcome: _Outcome) -> str:
        reply, error = outcome
        if inspect.isawaitable(reply):
            reply, error = await _shared.run(reply)
        if isinstance(error, Unavailable):
            raise Fault("provider", f"The agent is unavailable. {error}".strip())
        if error is not None:
            headline = traceback.format_exception_only(error)[0].splitlines()[0]
            raise crashed(f"The agent raised {headline}\n{_frames(error)}")
        if not isinstance(reply, str):
            raise bad_reply(f"The agent returned {type(reply).__name__}. It must return its reply as a str.")
        return reply


class _SharedLoop:
    def __init__(self) -> None:
        self._loop = BackgroundLoop("thinkingbox-agent")

    async def run(self, work: Awaitable[Any]) -> _Outcome:
        loop, mine = self._loop, []

        async def guarded() -> _Outcome:
            mine.append(asyncio.current_task())
            if (running := asyncio.get_running_loop()).get_task_factory() is None:
                running.set_task_factory(noted_task)  # type: ignore[arg-type]
            try:
                return await work, None
            except BaseException as error:
                return None, error

        try:
            return await loop.run(guarded())
        except asyncio.CancelledError:
            if await _is_stuck(loop):
                if self._loop is loop:
                    self._loop = BackgroundLoop("thinkingbox-agent")
                if not (mine and mine[0] and asyncio.current_task(mine[0].get_loop()) is mine[0]):
                    problem = "The agent's event loop is blocked, perhaps by another trial."
                    raise Fault("provider", f"{problem} Make the agent a plain function, or await its work.") from None
            raise


async def _is_stuck(loop: BackgroundLoop) -> bool:
    answered, _ = await asyncio.wait([asyncio.wrap_future(loop.submit(asyncio.sleep(0)))], timeout=_STUCK_SECONDS)
    return not answered


_shared = _SharedLoop()


def _frames(error: BaseException) -> str:
    """The traceback from the user's first line on. Nothing if it has none."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        trace = trace.tb_next
    return "".join(traceback.format_exception(type(error), error, trace)) if trace else ""
