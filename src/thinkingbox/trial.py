"""One trial from start to finish. Whatever goes wrong in it, the result is a `Trial` that says who failed."""

import asyncio
import logging
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from thinkingbox.core.errors import Fault, InputError, Party, ThinkingBoxError
from thinkingbox.core.model import Model, ShowsWireForm
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Failure, Grade, Role, Trial
from thinkingbox.core.verdict import TestResult
from thinkingbox.episode import Episode
from thinkingbox.fingerprints.digests import Fingerprints
from thinkingbox.models.prices import Meter
from thinkingbox.models.settings import BuiltinSettings
from thinkingbox.sandbox import Sandbox

log = logging.getLogger(__name__)

DUMPS = ("tools", "testcontext", "userllm", "raw")

Keep = Callable[[Trial], Awaitable[None] | None]


@dataclass(frozen=True)
class TrialOptions:
    grade: bool = True
    skip_agent: bool = False
    dump: frozenset[str] = frozenset()
    until_fail: int | None = None


class NotKept(Exception):
    """The hook that keeps a conversation safe failed; its cause is the run's problem and not the trial's."""


class _Abandoned(ThinkingBoxError):
    pass


def _is_finished_at_once(episode: Episode) -> bool:
    """Whether the verdict can be read off the effects, so that the trial is written no later than it could be held."""
    if episode.task.test_code:
        return False
    from thinkingbox.resources.sql.toolbox import WorldToolbox

    return isinstance(episode.toolbox, WorldToolbox) and episode.toolbox.ends_at_once


class Runner:
    def __init__(self, sandbox: Sandbox, options: TrialOptions | None = None) -> None:
        self.sandbox = sandbox
        self.options = options or TrialOptions()
        self.fingerprints = Fingerprints(sandbox, skip_agent=self.options.skip_agent)
        config = sandbox.config
        self.meters: dict[Role, Meter] = {
            "agent": Meter(config.agent_model),
            "user": Meter(config.user_model),
            "judge": Meter(config.judge_model),
        }
        self._running: dict[asyncio.Timeout, str] = {}

    @asynccontextmanager
    async def ready_for(self, tasks: Sequence[Task]) -> AsyncIterator[None]:
        """Start what the tasks need, for as long as the block lasts."""
        async with self.sandbox:
            await self.sandbox.prepare(tasks)
            self.fingerprints.settle(tasks)
            yield

    def abandon_running(self, reason: str) -> None:
        """End every attempt in flight as an error."""
        for limit in self._running:
            if not limit.expired():
                self._running[limit] = reason
                limit.reschedule(0)

    @asynccontextmanager
    async def _limited(self) -> AsyncIterator[None]:
        seconds = self.sandbox.config.limits.trial_seconds
        limit = asyncio.timeout(seconds)
        try:
            async with limit:
                self._running[limit] = f"it ran past limits.trial_seconds ({seconds})"
                yield
        except Exception:
            if limit.expired():
                raise _Abandoned(f"The trial was cancelled: {self._running[limit]}.") from None
            raise
        finally:
            self._running.pop(limit, None)

    async def run(self, task: Task, repetition: int = 0, keep: Keep | None = None) -> Trial:
        """`keep` is given the finished conversation before any grading that can take time."""
        began = time.monotonic()
        trial = self._labelled(Trial(uid=task.uid, messages=[], test_tags=task.tags), task, repetition)
        episode = agent = None
        settled = unmetered = False
        try:
            async with self._limited(), self.sandbox.episode(task, start=False) as episode:
                trial = self._labelled(episode.trial, task, repetition)
                if self.options.skip_agent:
                    episode.end("skipped")
                elif self.sandbox.outside:
                    await episode.start()
                    unmetered = True
                    await self.sandbox.outside.play(episode)
                else:
                    await episode.start()
                    agent = self.sandbox.agent(task, repetition)
                while agent and not episode.done:
                    reply = await agent.reply(episode.messages, episode.tools)
                    unmetered |= bool(reply.messages) and reply.usage is None
                    await episode.step(reply)
                self._note_spend(trial, episode, unmetered)
                self._dump(episode, agent)
                await self._conclude(episode, began, keep)
                settled = True
        except asyncio.CancelledError:
            trial.metadata["execution_time"] = time.monotonic() - began
            # A settled trial is finished: only the closing of its servers was cut short.
            with suppress(Exception):
                if settled and keep and (keeping := keep(trial)):
                    await asyncio.wait_for(keeping, 1)
            raise
        except NotKept as error:
            raise error.__cause__ or error from None
        except Exception as error:
            party: Party = episode.waiting_on if episode else "tool_server"
            cause = Fault(party, str(error)) if isinstance(error, _Abandoned) else error
            if settled:
                log.warning("%s: closing its tool servers failed. %s", task.uid, cause)
            elif episode and party == "test":
                self._record_unfinished_grading(trial, cause)
            else:
                trial.record_error(cause)
                if isinstance(error, _Abandoned):
                    trial.metadata["error"]["type"] = "asyncio.CancelledError"
                if episode:
                    self._dump(episode, agent)
        self._note_spend(trial, episode, unmetered)
        trial.metadata["execution_time"] = time.monotonic() - began
        return trial

    async def regrade(self, task: Task, trial: Trial) -> Trial:
        """Grade a stored conversation. Its tool servers are gone, so a test that calls them gets no verdict."""
        context = trial.stored_context()
        assert context is not None
        began = time.monotonic()
        try:
            async with self._limited():
                grade = await self.sandbox.grader.grade(task, context)
        except _Abandoned as error:
            self._record_unfinished_grading(trial, error)
            return trial
        more = self.meters["judge"].spend(
            grade.judge_usage, unmetered=len(grade.judge_replies) > len(grade.judge_usage)
        )
        trial.thinkingbox.spend["judge"] = trial.spend("judge") + more
        trial.record_grade(grade)
        trial.metadata["time_test"] = time.monotonic() - began
        self._note_grading(task, trial)
        return trial

    async def finish(self, task: Task, held: Trial) -> bool:
        """Grade a conversation that outlived its attempt. False if only running it again can give a verdict."""
        try:
            failure = (await self.regrade(task, held)).thinkingbox.failure
        except InputError:
            return False
        return not failure or failure.party != "tool_server"

    async def _conclude(self, episode: Episode, began: float, keep: Keep | None) -> None:
        trial, graded = episode.trial, self.options.grade and episode.task.is_graded
        try:
            context = await episode.context()
        except Fault as fault:
            if graded or "testcontext" in self.options.dump:
                raise
            log.warning("%s cannot be graded later. %s", trial.uid, fault)
            return
        if "testcontext" in self.options.dump:
            trial.test_context = context
        if graded:
            trial.metadata["execution_time"] = time.monotonic() - began
            try:
                if keep and not _is_finished_at_once(episode) and (keeping := keep(trial)):
                    await keeping
            except Exception as error:
                raise NotKept from error
            await episode.grade()
            self._note_grading(None, trial)

    def _note_spend(self, trial: Trial, episode: Episode | None, unmetered: bool) -> None:
        details = trial.thinkingbox
        user, judge, turns = details.user_usage, details.judge_usage, len(episode.user_exchanges) if episode else 0
        details.spend = {
            "agent": self.meters["agent"].spend(trial.usage or [], unmetered=unmetered),
            "user": self.meters["user"].spend(user, unmetered=turns > len(user)),
            "judge": self.meters["judge"].spend(judge, unmetered=len(details.judge_replies) > len(judge)),
        }

    def _note_grading(self, task: Task | None, trial: Trial) -> None:
        digests = trial.thinkingbox.fingerprints
        digests.pop("judge", None)
        if trial.thinkingbox.judge_replies and trial.outcome != "error":
            digests["judge"] = self.fingerprints.judge
        if task and digests:
            digests.pop("test_imports", None)
            digests |= self.fingerprints.of_test(task)

    def _record_unfinished_grading(self, trial: Trial, cause: Exception) -> None:
        """The conversation is whole, so a resumed run only has to grade it."""
        failure = Failure.of(cause).model_copy(update={"party": "harness"})
        result = TestResult(result=False, reward=0, is_system_error=True, tb=failure.message)
        trial.record_grade(Grade(result=result, failure=failure))

    def _labelled(self, trial: Trial, task: Task, repetition: int) -> Trial:
        agent, details = self.sandbox.config.agent_model, trial.thinkingbox
        trial.metadata = task.metadata | trial.metadata | {"repetition": repetition}
        details.id = uuid.uuid4().hex
        details.fingerprints = self.fingerprints.of(task)
        details.until_fail = self.options.until_fail
        details.scripted = isinstance(agent, BuiltinSettings)
        details.model = f"{'builtin:' if details.scripted else ''}{agent.name}" if agent else None
        return trial

    def _dump(self, episode: Episode, agent: Model | None) -> None:
        trial, wanted = episode.trial, self.options.dump
        if "tools" in wanted:
            trial.tools = episode.tools
        if "userllm" in wanted:
            trial.user_llm_history = episode.user_exchanges
        self._dump_raw(trial, agent)

    def _dump_raw(self, trial: Trial, agent: Model | None) -> None:
        if "raw" in self.options.dump and isinstance(agent, ShowsWireForm):
            try:
                trial.raw_messages = agent.wire_form(trial.messages)
            except Exception as error:
                log.warning("%s: cannot dump the raw messages. %s", trial.uid, error)
