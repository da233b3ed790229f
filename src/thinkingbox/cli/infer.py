"""Upstream's import path for `TBWorker`: a whole trial for each call, exactly as `tb infer` runs it."""

from typing import NamedTuple

from thinkingbox.common._shared import SharedGrader, SharedHttp
from thinkingbox.config import Config
from thinkingbox.core.errors import InputError
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Trial
from thinkingbox.sandbox import Sandbox
from thinkingbox.trial import Runner, TrialOptions


class WorkResult(NamedTuple):
    result: Trial
    is_system_error: bool
    is_correct: bool


class TBWorker:
    """Holds only its settings, so any number of tasks, loops and threads can share one."""

    def __init__(
        self,
        config: Config,
        skip_test: bool = False,
        skip_agent: bool = False,
        dump_tools: bool = False,
        dump_testcontext: bool = False,
        dump_userllm: bool = False,
        dump_raw: bool = False,
        debug_test: bool = False,
        linger_sessions: bool = False,
        print_lock: object = None,
    ) -> None:
        """It prints nothing, so `print_lock` is not used."""
        self.config = config
        dumps = {"tools": dump_tools, "testcontext": dump_testcontext, "userllm": dump_userllm, "raw": dump_raw}
        self._options = TrialOptions(not skip_test, skip_agent, frozenset(part for part, on in dumps.items() if on))
        self._debug_test = debug_test
        self._linger = linger_sessions
        # A config that cannot work is refused now, and not once for each trial.
        self._sandbox()

    async def work(self, work: Task) -> WorkResult:
        """The agent and the user are made and asked in the caller's own task."""
        trial = await Runner(self._sandbox(), self._options).run(work, work.metadata.get("repetition", 0))
        return WorkResult(trial, trial.is_system_error, trial.outcome == "pass" or trial.returned_zero)

    def _sandbox(self) -> Sandbox:
        if self.config.mcp_proxy is None:
            raise InputError("TBWorker needs `mcp_proxy` in its config. Start a proxy with `tb mcp-start`.")
        # With these parts a sandbox owns nothing, so it is never entered or closed.
        return Sandbox(
            self.config, linger=self._linger, debug_test=self._debug_test, http=SharedHttp(), grader=SharedGrader
        )
