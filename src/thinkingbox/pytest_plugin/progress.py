"""A line now and then from a gate that is taking long."""

import os
import threading
import time
from collections import Counter
from collections.abc import Generator
from contextlib import suppress
from typing import TYPE_CHECKING

import pytest

from thinkingbox.api.gates import APPROVE, FINISHED, Gate

if TYPE_CHECKING:
    from thinkingbox.core.trial import Trial

SECONDS = 15.0


class Progress:
    def __init__(self, config: pytest.Config) -> None:
        # While tests run, pytest captures the descriptor itself. A worker of xdist shares the controller's.
        self._stderr = os.dup(2)
        config.add_cleanup(lambda: os.close(self._stderr))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        if not (gate := Gate.of(getattr(item, "function", None))):
            return (yield)
        planned, over = item.config.getoption("tb_repeat") or gate.repeat, threading.Event()
        # An approval scores nothing, and finds out as it goes how many trials it needs.
        planned = None if APPROVE in vars(item) else planned
        finished = vars(item)[FINISHED] = list["Trial"]()
        # Under another name it would be taken for one of the agent's, which trials wait for.
        thread = threading.Thread(
            target=self._report, args=(item.name, finished, planned, over), name="thinkingbox-progress", daemon=True
        )
        thread.start()
        try:
            return (yield)
        finally:
            over.set()
            thread.join()
            del vars(item)[FINISHED]

    def _report(self, name: str, finished: "list[Trial]", planned: int | None, over: threading.Event) -> None:
        began, start = time.monotonic(), "\n"
        while not over.wait(SECONDS):
            seen = Counter(trial.outcome for trial in list(finished))
            counts = f"{seen['pass']} passed, {seen['fail']} failed, {seen['error']} errored"
            done = f"{seen.total()}{f'/{planned}' if planned else ''} trials after {time.monotonic() - began:.0f} s"
            line = f"{name}: {done}, {counts if planned else 'recording for approval'}"
            with suppress(OSError):
                os.write(self._stderr, f"{start}{line}\n".encode(errors="replace"))
            start = ""
