"""The grading process: reads one job, runs its test, reports, and exits."""

import atexit
import faulthandler
import gc
import marshal
import os
import signal
import sys
from types import FrameType
from typing import NoReturn

from thinkingbox.core import jsonio
from thinkingbox.core.secrets import protect_setting
from thinkingbox.core.verdict import TestContext
from thinkingbox.grading import warm  # noqa: F401
from thinkingbox.grading.channel import Channel
from thinkingbox.grading.execution import Execution
from thinkingbox.grading.link import Link
from thinkingbox.grading.prompts import JudgePrompts
from thinkingbox.grading.script import Compiled, Script


def main() -> None:
    channel = Channel()
    job = channel.read()
    protect_setting(*(os.environ.get(name, "") for name in job["secret_variables"]))
    source, compiled, context = map(channel.read_bytes, job["sizes"])
    script = Script(source.decode(errors="surrogatepass"), job["filename"])
    # Parsed JSON has no cycles, so collecting garbage among it is wasted work.
    gc.disable()
    x = TestContext.model_validate(jsonio.loads(context))
    gc.freeze()
    gc.enable()
    prompts = JudgePrompts.model_validate(job["prompts"])
    link = Link(channel.ask, prompts, x.session_id, job["live_session"])
    execution = Execution(script, x, job["fixtures"], link, job["judge_type"])
    real_exit = os._exit

    def stop(frame: FrameType | None, problem: str, status: int) -> NoReturn:
        try:
            channel.write({"kind": "report", "report": execution.interrupted(frame, problem)})
        finally:
            real_exit(status)

    def exit_now(status: int) -> NoReturn:
        stop(sys._getframe(1), f"The test called os._exit({status}) instead of returning.", status)

    os._exit = exit_now
    signal.signal(job["timeout_signal"], lambda _, frame: stop(frame, job["timeout_message"], 1))
    # Where Python code can no longer run, these still tell the grader the line, on stderr.
    faulthandler.register(job["timeout_signal"], file=2, chain=True)
    if sys.version_info >= (3, 14):
        faulthandler.enable(file=2, c_stack=False)
    else:
        faulthandler.enable(file=2)

    channel.write({"kind": "started"})
    report = execution.run(Compiled(*marshal.loads(compiled)) if compiled else None)
    # What an ordinary exit does for the test's files and temporary folders, without waiting for threads that it left.
    atexit._run_exitfuncs()
    execution.release()
    channel.write({"kind": "report", "report": report})
    real_exit(0)


if __name__ == "__main__":
    main()
