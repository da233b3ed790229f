"""The one way to make a `Trial`, for batches, pytest, workers, replay, audits and training.

```python
async with runner.open(task) as trial:
    await trial.advance(Episode.start)
    await trial.advance(lambda episode: episode.step(reply))  # as often as needed, from any task
    record = await trial.finish()
```

`Runner.run` is that, with the configured agent. Whatever goes wrong, the record says who failed.
"""

import asyncio
import logging
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.events import Observers, TrialClosed, TrialStarted
from thinkingbox.core.model import Model, ShowsWireForm, Usage
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Fork, Role, Spend, Trial
from thinkingbox.core.wording import option
from thinkingbox.episode import Episode
from thinkingbox.failures import Abandoned, TimeLimits, record_failure, record_unfinished_grading
from thinkingbox.fingerprints.digests import OF_THE_TEST, Fingerprints
from thinkingbox.fingerprints.inputs import forget_test_files
from thinkingbox.models.cache.current import drawing_on
from thinkingbox.models.outside import OutsideSettings
from thinkingbox.models.prices import Meter
from thinkingbox.models.prompt_cache import own_lane
from thinkingbox.models.settings import BuiltinSettings
from thinkingbox.relay.traffic import Traffic
from thinkingbox.resources.instances import Instances
from thinkingbox.sandbox import Sandbox

log = logging.getLogger(__name__)

DUMPS = ("tools", "testcontext", "userllm", "raw")

Keep = Callable[[Trial], Awaitable[None] | None]

PlayedBy = Literal["agent", "policy", "script"]
"""The configured agent; the caller's policy, whose model and price are unknown; or the calls of an audit or replay."""


@dataclass(frozen=True)
class TrialOptions:
    grade: bool = True
    skip_agent: bool = False
    dump: frozenset[str] = frozenset()
    until_fail: int | None = None


class _NotKept(Exception):
    """The hook that keeps a conversation safe failed; its cause is the run's problem and not the trial's."""


class Runner:
    """What the trials of a run have in common: a sandbox, options, fingerprints, prices and observers."""

    def __init__(self, sandbox: Sandbox, options: TrialOptions | None = None) -> None:
        self.sandbox = sandbox
        self.options = options or TrialOptions()
        self.observers = Observers()
        config = sandbox.config
        self.meters: dict[Role, Meter] = {
            "agent": Meter(config.agent_model),
            "user": Meter(config.user_model),
            "judge": Meter(config.judge_model),
        }
        self.time_limits = TimeLimits(config.limits.trial_seconds)

    @cached_property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints(self.sandbox, skip_agent=self.options.skip_agent)

    @asynccontextmanager
    async def ready_for(self, tasks: Sequence[Task]) -> AsyncIterator[None]:
        """Start what the tasks need, for as long as the block lasts."""
        async with self.sandbox:
            await self.sandbox.prepare(tasks)
            self.fingerprints.settle(tasks)
            yield

    @asynccontextmanager
    async def watched_for(self, tasks: Sequence[Task], *, us_too: bool = True) -> AsyncIterator[None]:
        """`ready_for`, in a run that may be resumed."""
        with self.fingerprints.inputs.watching(us_too=us_too):
            async with self.ready_for(tasks):
                yield

    def open(
        self,
        task: Task,
        repetition: int = 0,
        *,
        played_by: PlayedBy = "agent",
        seed: int | None = None,
        fork: Fork | None = None,
    ) -> "OpenTrial":
        """`seed` is that of a group of rollouts, and goes to the simulated user. A `fork` starts with `inherit`."""
        return OpenTrial(self, task, repetition, played_by, seed, fork)

    async def run(self, task: Task, repetition: int = 0, keep: Keep | None = None) -> Trial:
        """A whole trial of the configured agent."""
        with own_lane():
            async with self.open(task, repetition) as trial:
                await trial.advance(_skip if self.options.skip_agent else trial.play_agent)
                return await trial.finish(keep)

    async def regrade(self, task: Task, trial: Trial) -> Trial:
        """Grade a stored conversation. Its tool servers are gone, so a test that calls them gets no verdict."""
        context = trial.stored_context()
        assert context is not None
        config = self.sandbox.config
        if "claims" in trial.thinkingbox.fingerprints and config.check_claims and not config.judge_model:
            advice = f"Pass {option('--judge-model')}, or set `check_claims: false` in the config."
            raise InputError(f"{trial.uid}: its verdict rests on a judge's check of its claims. {advice}")
        began = time.monotonic()
        try:
            async with self.time_limits.since(began):
                with drawing_on(samples := self.sandbox.samples(task, trial.metadata.get("repetition", 0))):
                    grade = await self.sandbox.grader.grade(task, context, scripted=trial.thinkingbox.scripted)
        except Abandoned as error:
            record_unfinished_grading(trial, error)
            return trial
        more = self.meters["judge"].spend(
            grade.judge_usage, unmetered=len(grade.judge_replies) > len(grade.judge_usage)
        )
        trial.thinkingbox.spend["judge"] = trial.spend("judge") + more
        if grade.failure and grade.failure.party == "tool_server":
            grade.failure.provoked = False
        trial.record_grade(grade)
        if samples:
            samples.forget_cause(grade.failure)
        trial.metadata["time_test"] = time.monotonic() - began
        self.note_grading(trial, task)
        return trial

    async def grade_held(self, task: Task, held: Trial) -> bool:
        """Grade a conversation that outlived its process. False if only running it again can give a verdict."""
        try:
            failure = (await self.regrade(task, held)).thinkingbox.failure
        except InputError:
            return False
        return not failure or failure.party != "tool_server"

    def abandon_running(self, reason: str) -> None:
        """End every trial in flight as an error."""
        self.time_limits.abandon_all(reason)

    def label(self, trial: Trial, task: Task, played_by: PlayedBy) -> None:
        """Say what the trial ran with."""
        details = trial.thinkingbox
        agent = self.sandbox.config.agent_model if played_by == "agent" else None
        details.until_fail = self.options.until_fail
        details.scripted = played_by == "script" or isinstance(agent, BuiltinSettings)
        details.model = f"{'builtin:' if details.scripted else ''}{agent.name}" if agent else None
        # No audit or replay is stored, and reading the user's code for each would take longer than its calls.
        if played_by != "script":
            details.fingerprints = self.fingerprints.of(task)
        if played_by == "policy":
            details.fingerprints["model"] = "policy"
            details.fingerprints.pop("agent_code", None)

    def spend(self, role: Role, usages: Sequence[Usage], played_by: PlayedBy, *, unmetered: bool = False) -> Spend:
        if role == "agent" and played_by != "agent":
            return Spend.of(usages)
        return self.meters[role].spend(usages, unmetered=unmetered)

    def note_grading(self, trial: Trial, regraded_as: Task | None = None) -> None:
        digests = trial.thinkingbox.fingerprints
        digests.pop("judge", None)
        if trial.thinkingbox.judge_replies and trial.outcome != "error":
            digests["judge"] = self.fingerprints.judge
        if regraded_as and digests:
            forget_test_files(trial)
            for name in OF_THE_TEST:
                digests.pop(name, None)
            digests |= self.fingerprints.of_test(regraded_as)
            if trial.thinkingbox.scripted:
                digests.pop("claims", None)

    def dump_raw(self, trial: Trial, model: Model | None) -> None:
        if "raw" in self.options.dump and isinstance(model, ShowsWireForm):
            try:
                trial.raw_messages = model.wire_form(trial.messages)
            except Exception as error:
                log.warning("%s: cannot dump the raw messages. %s", trial.uid, error)


class OpenTrial(AbstractAsyncContextManager["OpenTrial"]):
    """A trial in flight. Its resources open at the first `advance`, and close when it finishes or breaks."""

    def __init__(
        self, runner: Runner, task: Task, repetition: int, played_by: PlayedBy, seed: int | None, fork: Fork | None
    ) -> None:
        self.id = uuid.uuid4().hex
        self.episode: Episode | None = None
        self.error: Exception | None = None
        """What broke the trial. The record says so too."""
        self.runner, self.task, self._repetition = runner, task, repetition
        self._played_by, self._seed, self._fork = played_by, seed, fork
        self._model: Model | None = None
        self._traffic: Traffic | None = None
        self._samples = runner.sandbox.samples(task, repetition)
        self._resources = AsyncExitStack()
        self._began = time.monotonic()
        self._is_settled = False
        self.record = self._labelled(Trial(uid=task.uid, messages=[], test_tags=task.tags))

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def advance(self, move: Callable[[Episode], Awaitable[object]]) -> None:
        """Run `move` within the trial's time limit. If it raises, the trial is broken, and later moves are not run."""
        if self.error:
            return
        async with self._guarded():
            if self.episode is None:
                self.episode = await self._open_episode()
                await self._keep_in_step()
            await move(self.episode)
            self._resources = self._resources.pop_all()

    async def play_agent(self, episode: Episode) -> None:
        """The move in which the configured agent has the whole conversation."""
        if not episode.messages:
            await episode.start()
        player = await self._resources.enter_async_context(self.runner.sandbox.agent.open(episode, self._repetition))
        self._model = player.model
        await player.play()
        if episode.trial.thinkingbox.agent_failure:
            self._check_traffic()

    async def finish(self, keep: Keep | None = None) -> Trial:
        """Read the state, grade it and close. `keep` is given the conversation before grading that can take time."""
        if self.error or self.episode is None:
            return self.record
        try:
            async with self._guarded():
                self._update_record()
                await self._keep_in_step()
                await self._grade(self.episode, keep)
                self._is_settled = True
                self._update_record()
                await self._review_user(self.episode)
        except asyncio.CancelledError:
            # A settled trial is finished: only the closing of its servers was cut short.
            with suppress(Exception):
                if self._is_settled and keep and (keeping := keep(self.record)):
                    await asyncio.wait_for(keeping, 1)
            raise
        self.record.metadata["execution_time"] = time.monotonic() - self._began
        return self.record

    def fail(self, error: Exception) -> None:
        """Record who broke the trial. Once it is settled, an error can only be of closing, and costs it nothing."""
        if self._is_settled:
            log.warning("%s: closing its tool servers failed. %s", self.task.uid, error)
        else:
            self.error = record_failure(self.record, self.episode, error)
            self._update_record()

    async def close(self) -> None:
        """Free what is still open, without grading."""
        self._is_settled = True
        try:
            await self._resources.aclose()
        except Exception as error:
            self.fail(error)

    @asynccontextmanager
    async def _guarded(self) -> AsyncIterator[None]:
        """The block closes the resources, unless it has moved them to a new stack."""
        try:
            async with self.runner.time_limits.since(self._began), self._resources:
                with drawing_on(self._samples):
                    yield
        except _NotKept as error:
            raise error.__cause__ or error from None
        except Exception as error:
            self.fail(error)

    async def _keep_in_step(self) -> None:
        """Scripts that never wait then do each stage together, while its code is still in the processor's cache.

        Ctrl-C can be heard here, so a conversation that a model took part in goes straight on.
        """
        if self.record.thinkingbox.scripted and not self.runner.sandbox.config.user_model:
            await asyncio.sleep(0)

    async def _open_episode(self) -> Episode:
        observers = self.runner.observers
        observers.notify(self.id, TrialStarted(self.task.uid, self._repetition))
        self._resources.callback(observers.notify, self.id, TrialClosed())
        opening = self.runner.sandbox.episode(self.task, start=False, seed=self._seed)
        episode = await self._resources.enter_async_context(opening)
        episode.observers, self.record = observers, self._labelled(episode.trial)
        if isinstance(traffic := getattr(episode.toolbox, "relay", None), Traffic):
            self._traffic, traffic.conversation = traffic, episode.messages
        return episode

    def _check_traffic(self) -> None:
        """How an agent took an outage of its provider is not held against it."""
        details = self.record.thinkingbox
        try:
            if self._traffic:
                self._traffic.check(details.agent_failure, self.runner.sandbox.config.limits.agent_seconds)
        except Fault:
            details.agent_failure = None
            details.flags = [flag for flag in details.flags if not flag.startswith("agent_")]
            raise

    async def _grade(self, episode: Episode, keep: Keep | None) -> None:
        trial, options = self.record, self.runner.options
        graded = options.grade and episode.task.is_graded
        try:
            context = await episode.context()
        except Fault as fault:
            if graded or "testcontext" in options.dump:
                raise
            log.warning("%s cannot be graded later. %s", trial.uid, fault)
            return
        # Only now, since an app's worker may ask its model, or try again, after the last reply.
        self._check_traffic()
        self._note_agent_spend()
        if "testcontext" in options.dump:
            trial.test_context = context
        if graded:
            try:
                is_slow = self.runner.sandbox.config.judges_claims or not _is_finished_at_once(episode)
                if keep and is_slow and (keeping := keep(trial)):
                    await keeping
            except Exception as error:
                raise _NotKept from error
            await self._keep_in_step()
            await episode.grade()
            self.runner.note_grading(trial)

    async def _review_user(self, episode: Episode) -> None:
        sandbox = self.runner.sandbox
        if sandbox.config.check_user and episode.state.user_exchanges:
            from thinkingbox.analysis.user_review import review_user

            episode.flag(*await review_user(sandbox.judge, self.record, episode.task.user_context or ""))
            self._update_record()

    def _labelled(self, trial: Trial) -> Trial:
        group = {} if self._seed is None else {"rollout_seed": self._seed}
        trial.metadata = self.task.metadata | trial.metadata | {"repetition": self._repetition} | group
        trial.thinkingbox.id, trial.thinkingbox.fork = self.id, self._fork
        self.runner.label(trial, self.task, self._played_by)
        return trial

    def _update_record(self) -> None:
        """Its spend, its time and the parts that were asked for."""
        runner, trial, episode = self.runner, self.record, self.episode
        details, exchanges = trial.thinkingbox, episode.state.user_exchanges if episode else []
        asked = len(exchanges) - episode.state.inherited_exchanges if episode else 0
        used: dict[Role, tuple[list[Usage], bool]] = {
            "user": (details.user_usage, asked > len(details.user_usage)),
            "judge": (details.judge_usage, len(details.judge_replies) > len(details.judge_usage)),
        }
        self._note_agent_spend()
        for role, (usages, unmetered) in used.items():
            details.spend[role] = runner.spend(role, usages, self._played_by, unmetered=unmetered)
        if episode and any(spend.replayed for spend in details.spend.values()):
            episode.flag("replayed")
        if self._samples:
            self._samples.forget_cause(details.failure)
        trial.metadata["execution_time"] = time.monotonic() - self._began
        if episode and isinstance(episode.toolbox, Instances) and (processes := episode.toolbox.processes):
            shown = processes.items() if trial.outcome != "pass" else ()
            details.output = {name: text for name, child in shown if (text := child.stderr_tail())}
        if episode and "tools" in runner.options.dump:
            trial.tools = episode.tools
        if episode and "userllm" in runner.options.dump:
            trial.user_llm_history = exchanges
        # Once, since a model that cannot show them is warned of.
        runner.dump_raw(trial, self._model)
        self._model = None

    def _note_agent_spend(self) -> None:
        trial, traffic = self.record, self._traffic
        unmetered = self.episode is not None and self.episode.state.unmetered
        spend = self.runner.spend("agent", trial.usage or [], self._played_by, unmetered=unmetered)
        if traffic and traffic.requests:
            if isinstance(self.runner.sandbox.config.agent_model, OutsideSettings):
                spend, trial.usage = Spend(usd=0.0), [each.usage for each in traffic.requests if each.usage]
            spend += traffic.spend
            trial.thinkingbox.model_calls = traffic.model_calls()
        trial.thinkingbox.spend["agent"] = spend


async def _skip(episode: Episode) -> None:
    episode.end("skipped")


def _is_finished_at_once(episode: Episode) -> bool:
    """Whether the verdict can be read off the effects, so that the trial is written no later than it could be held."""
    return not episode.task.test_code and isinstance(episode.toolbox, Instances) and episode.toolbox.ends_at_once
