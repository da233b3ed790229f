"""`--debug-test`: the real test file, run in this process so that debuggers and `breakpoint()` reach it.

The test has a thread of its own, which leaves the event loop free to serve its judge and tools.
"""

import asyncio
import contextlib
import copy
import threading
import tokenize
from collections.abc import Mapping

from thinkingbox.core.background import apart
from thinkingbox.core.jsonio import Json
from thinkingbox.core.verdict import TestContext
from thinkingbox.grading.execution import Execution
from thinkingbox.grading.link import Link
from thinkingbox.grading.prompts import JudgePrompts
from thinkingbox.grading.relay import Relay
from thinkingbox.grading.script import Script


def real_file(path: str, function: str | None) -> Script | None:
    """None for a YAML test, or a hydrated one whose file is not on this machine."""
    if path.endswith(".py") and function:
        with contextlib.suppress(OSError, SyntaxError, UnicodeError), tokenize.open(path) as file:
            return Script(file.read(), path, function, is_file=True)
    return None


async def run_here(
    script: Script, x: TestContext, fixtures: Mapping[str, Json], relay: Relay, prompts: JudgePrompts, judge_type: str
) -> Json:
    loop = asyncio.get_running_loop()
    abandoned = threading.Event()

    def send(request: Json) -> Json:
        if abandoned.is_set():
            return {"error": "The grading is over."}
        return asyncio.run_coroutine_threadsafe(relay.answer(request), loop).result()

    script.register()
    link = Link(send, prompts, x.session_id, relay.live_session)
    execution = Execution(script, copy.deepcopy(x), fixtures, link, judge_type)
    try:
        return await apart(execution.run)
    finally:
        abandoned.set()
