"""Grading: each test runs in a process of its own, forked from a warm one, under a time limit.

This side keeps the judge model, its keys and the trial's tools, and decides who is to blame for a missing verdict.
"""

import asyncio
import contextlib
import os
import re
import signal
import sys
from collections.abc import Awaitable, Callable

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import Text
from thinkingbox.core.model import ModelFactory
from thinkingbox.core.secrets import mask_within, redact, secret_variables
from thinkingbox.core.task import PUBLISHED, Task
from thinkingbox.core.toolbox import Toolbox
from thinkingbox.core.trial import Failure, Grade
from thinkingbox.core.verdict import TestContext, TestResult
from thinkingbox.diff.difference import GOLDEN_HASH
from thinkingbox.grading.judge import check_judge_type
from thinkingbox.grading.prompts import JudgePrompts
from thinkingbox.grading.relay import Relay
from thinkingbox.grading.replies import read_verdict
from thinkingbox.grading.script import Script, precompile
from thinkingbox.net.masking import protect_environment
from thinkingbox.processes.child import Child, describe_exit
from thinkingbox.processes.launcher import Launcher
from thinkingbox.processes.reading.spies import READER

_TIMEOUT_SIGNAL = signal.SIGUSR2
_START_SECONDS = 60.0
_LAST_WORDS_SECONDS = 2.0

Evaluator = Callable[[Task, TestContext, Toolbox | None, Relay], Awaitable[TestResult]]


class Grader(contextlib.AbstractAsyncContextManager["Grader"]):
    """Grades any number of trials at once. With `in_process`, for debuggers, it grades one at a time with no limits."""

    def __init__(
        self,
        judge: ModelFactory | None,
        *,
        judge_type: str = "legacy",
        timeout: float = 120,
        prompts: JudgePrompts | None = None,
        memory_mb: int | None = None,
        in_process: bool = False,
        check_claims: bool = False,
    ) -> None:
        self.evaluator: Evaluator | None = None
        """τ²-bench's, which stands in for the test code of its tasks."""
        self._claim_check = None
        if judge and check_claims:
            from thinkingbox.grading.words.checking import ClaimCheck

            self._claim_check = ClaimCheck(judge)
        self._judge, self._judge_has_answered = judge, False
        self._judge_type = check_judge_type(judge_type)
        self._timeout = timeout
        self._prompts = prompts or JudgePrompts()
        self._in_process = in_process
        self._memory_mb = memory_mb
        # Tests inherit the environment, so they can also print the keys of providers that this run does not use.
        protect_environment(os.environ)
        self._env = {name: value for name, value in os.environ.items() if name != "PYTHONOPTIMIZE"}
        # A `thinkingbox` folder or `queue.py` in the working directory must not replace ours. `warm` undoes this.
        self._env["PYTHONSAFEPATH"] = self._env.get("PYTHONSAFEPATH") or "thinkingbox"
        self._env[READER] = "test"
        command = [sys.executable, "-m", "thinkingbox.grading.worker"]
        self._launcher = Launcher(command, name="the grader", env=self._env, memory_mb=memory_mb)

    async def __aexit__(self, *error: object) -> None:
        await self._launcher.close()

    async def grade(
        self, task: Task, context: TestContext, toolbox: Toolbox | None = None, *, scripted: bool = False
    ) -> Grade:
        """Raises nothing but cancellation, and leaves `context` as it was. No judge reads a script's claims."""
        grade = await self._by_the_task(task, context, toolbox)
        may_check = not (scripted or grade.failure)
        if self._claim_check and may_check and (task.is_graded_by_diff or _is_published(task, context)):
            grade = await self._claim_check.applied_to(grade, task, context)
        self._judge_has_answered |= bool(grade.judge_replies) and grade.result.result and not grade.failure
        return grade

    async def check_judge(self, task: Task, *, is_needed: bool) -> None:
        """Raises a fatal `Fault` if the judge has never answered, and cannot even about a harmless conversation."""
        if self._judge_has_answered or not (self._judge or is_needed):
            return
        relay, greeting = Relay(self._judge, None), Text(role="assistant", content="Hello.")
        try:
            if self._claim_check and task.is_failed_by_claims:
                from thinkingbox.grading.words.judged import Case, judged

                await judged(Case([greeting], {0: greeting.content}, []), relay.ask)
            else:
                system, user = self._prompts.text_yesno.fill(text=greeting.content, question="Is it a greeting?")
                reply = await relay.ask([Text(role="system", content=system), Text(role="user", content=user)])
                if read_verdict(reply) is None:
                    raise Fault("judge", f"Asked for a yes or a no, it replied {redact(reply)[:300]!r}.")
        except Fault as fault:
            if not (fault.is_outage and self._judge):
                problem = f"{task.uid} can give no reward, since its judge fails whatever the agent says. {fault}"
                raise Fault("judge", problem, retryable=False, fatal=True) from None
        else:
            self._judge_has_answered = True

    async def _by_the_task(self, task: Task, context: TestContext, toolbox: Toolbox | None) -> Grade:
        grade = None
        if task.is_graded_by_diff:
            from thinkingbox.grading.expectation.verdict import grade_world

            grade = await grade_world(task, context, toolbox, self._timeout)
            if not (grade.result.result and task.test_code):
                return grade
        relay = Relay(self._judge, toolbox)
        try:
            if task.is_tau2 and self.evaluator:
                report = {**dict(await self.evaluator(task, context, toolbox, relay)), "problem": None}
            else:
                report = await self._run(task, context, relay)
            problem = report.pop("problem")
            result = TestResult.model_validate({name: mask_within(each, redact) for name, each in report.items()})
            failure = relay.failure or (_test_failure(task, problem, result) if problem else None)
        except Exception as error:
            result, failure = TestResult(result=False, reward=0), relay.failure or Failure.of(error)
        if failure:
            result.result, result.reward, result.is_system_error = False, 0.0, True
            if relay.failure and failure.message not in result.tb:
                result.tb += f"The test has no verdict: {failure.message}\n"
            result.tb = result.tb or failure.message + "\n"
        judged = Grade(result=result, failure=failure, judge_usage=relay.usage, judge_replies=relay.replies)
        judged.claims_checked = bool(grade and grade.claims_checked and not failure)
        return judged

    async def _run(self, task: Task, context: TestContext, relay: Relay) -> Json:
        path = str(task.metadata.get("test_case_file", ""))
        # The lines of a YAML test count from the start of its code, so they are not lines of the file.
        script = Script(task.test_code, path if path.endswith(".py") else task.uid)
        fixtures = {name: config.model_dump() for name, config in task.fixtures.items()}
        if self._in_process:
            from thinkingbox.grading.debug import real_file, run_here

            script = real_file(path, task.metadata.get("test_case_name")) or script
            return await run_here(script, context, fixtures, relay, self._prompts, self._judge_type)
        too_slow = f"The test ran past its time limit of {self._timeout:g} seconds."
        # Not the model's own JSON, which would turn a NaN into null.
        fields = context.model_dump(exclude={"effects"}) | {"effects": context.effects}
        source = script.source.encode(errors="surrogatepass")
        parts = [source, precompile(script.source, script.filename), jsonio.dumps(fields)]
        job = {
            "sizes": list(map(len, parts)),
            "filename": script.filename,
            "fixtures": fixtures,
            "judge_type": self._judge_type,
            "prompts": self._prompts.model_dump(exclude_defaults=True),
            "live_session": relay.live_session,
            "secret_variables": secret_variables(self._env),
            "timeout_signal": int(_TIMEOUT_SIGNAL),
            "timeout_message": too_slow,
        }
        try:
            child = await self._launcher.spawn()
        except Fault as fault:
            raise fault.blaming("harness") from None
        report, timed_out = None, False
        try:
            child.send(b"".join([jsonio.dumps(job), b"\n", *parts]))
            report, timed_out = await self._supervise(child, relay)
        finally:
            status = await child.stop(grace=0)
        if report is not None:
            return report
        stderr = child.stderr_tail()
        problem = too_slow if timed_out else f"The test's process {describe_exit(status)} before it gave a verdict."
        if relay.started_at is None:
            raise Fault("harness", f"The grader {describe_exit(status)} before it reached the test. {stderr}".strip())
        return _last_seen(script, problem, stderr)

    async def _supervise(self, child: Child, relay: Relay) -> tuple[Json | None, bool]:
        """The child's report, if it made one, and whether it ran out of time."""
        answering: set[asyncio.Task[None]] = set()

        async def answer(request: Json) -> None:
            child.send(jsonio.dumps({**await relay.answer(request), "id": request["id"]}) + b"\n")

        async def listen() -> Json | None:
            while (line := await child.stdout.readline()).endswith(b"\n"):
                message = jsonio.loads(line)
                if message["kind"] == "report":
                    return dict(message["report"])
                if message["kind"] == "started":
                    relay.started_at = relay.clock()
                    continue
                answering.add(task := asyncio.create_task(answer(message)))
                task.add_done_callback(answering.discard)
            # Its own exit status says more than our kill would.
            await asyncio.wait([child.exited], timeout=_LAST_WORDS_SECONDS)
            return None

        listening = asyncio.create_task(listen())
        latest_start = relay.clock() + _START_SECONDS
        try:
            while not listening.done():
                left = (relay.started_at or latest_start) + self._timeout - relay.clock()
                if left <= 0:
                    break
                await asyncio.wait([listening], timeout=max(min(left, self._timeout), 0.05))
            if not listening.done() and answering:
                # A tool call has a limit of its own, and passing it is the server's fault and not the test's.
                await asyncio.wait(set(answering))
            if listening.done():
                return listening.result(), False
            with contextlib.suppress(ProcessLookupError):
                os.kill(child.pid, _TIMEOUT_SIGNAL)
            await asyncio.wait([listening], timeout=_LAST_WORDS_SECONDS)
            return listening.result() if listening.done() else None, True
        finally:
            for task in (listening, *answering):
                task.cancel()


def _is_published(task: Task, context: TestContext) -> bool:
    """The tasks of ThinkingBox-Bench do not say so, but its servers give the hash of a golden state."""
    states = context.effects.values()
    return bool(task.metadata.get(PUBLISHED)) or any(isinstance(each, dict) and GOLDEN_HASH in each for each in states)


def _last_seen(script: Script, problem: str, stderr: str) -> Json:
    """The report on a process that made none, with the line from the stack that `faulthandler` printed."""
    stack = stderr.rpartition("Current thread")[2]
    found = re.search(rf'File "[^"\n]*{re.escape(os.path.basename(script.filename))}", line (\d+) in', stack)
    lineno = int(found[1]) if found else -1
    said = re.split(r"(?:Current t|T)hread 0x", stderr)[0].strip()
    tb = f'  File "{script.filename}", line {lineno}\n    {script.line(lineno).strip()}\n' if found else ""
    tb += f"{problem}\n" + (f"Its last output:\n{said}\n" if said else "")
    result = TestResult(result=False, reward=0, tb=tb, lineno=lineno, line_content=script.line(lineno))
    return {**dict(result), "metadata": {"judge_motivation": None}, "problem": problem}


def _test_failure(task: Task, problem: str, result: TestResult) -> Failure:
    where = f"{task.uid}, line {result.lineno}" if result.lineno > 0 else task.uid
    return Failure(party="test", message=redact(f"{where}: {problem}"), retryable=False)
