"""Trials that run on workers, and give the records that this process would.

A trial whose worker is lost starts again on another. If its conversation had finished, it is only graded there.
"""

import contextlib
from collections.abc import AsyncIterator, Callable, Sequence

from thinkingbox.core.errors import Fault
from thinkingbox.core.events import Event, TrialClosed, TrialStarted
from thinkingbox.core.task import Task
from thinkingbox.core.trial import ROLES, Role, Spend, Trial
from thinkingbox.failures import record_unfinished_grading
from thinkingbox.run.cluster.link import Lost
from thinkingbox.run.cluster.node import Node
from thinkingbox.run.cluster.relay import Models
from thinkingbox.run.cluster.site import Site
from thinkingbox.run.cluster.workers import MOST_TRIES, Cluster, Handlers
from thinkingbox.sandbox import Sandbox
from thinkingbox.trial import Keep, PlayedBy, Runner, TrialOptions


class ClusterRunner(Runner):
    _cluster: Cluster

    def __init__(
        self, site: Callable[[Sandbox, Sequence[Task]], Site], sandbox: Sandbox, options: TrialOptions | None = None
    ) -> None:
        super().__init__(sandbox, options)
        self._site = site
        self._abandonments: list[str] = []

    @contextlib.asynccontextmanager
    async def ready_for(self, tasks: Sequence[Task]) -> AsyncIterator[None]:
        self._cluster = Cluster(self._site(self.sandbox, tasks), self.sandbox)
        async with self.sandbox, self._cluster:
            self.fingerprints.settle(tasks)
            yield

    def abandon_running(self, reason: str) -> None:
        self._abandonments.append(reason)
        if hasattr(self, "_cluster"):
            self._cluster.abandon_running(reason)

    async def run(self, task: Task, repetition: int = 0, keep: Keep | None = None) -> Trial:
        job, earlier = _Job(self, task, repetition, keep), len(self._abandonments)
        for _ in range(MOST_TRIES):
            try:
                return job.charged(await job.attempt(self._cluster))
            except Lost as lost:
                problem = f"{lost} The trial was started {MOST_TRIES} times."
                if len(self._abandonments) > earlier:
                    problem = f"The trial was cancelled: {self._abandonments[-1]}. {lost}"
                    break
        if trial := job.held:
            record_unfinished_grading(trial, Fault("harness", problem))
        else:
            never_run = self.open(task, repetition)
            never_run.fail(Fault("harness", problem))
            trial = never_run.record
            trial.thinkingbox.id = job.id or trial.thinkingbox.id
        return job.charged(trial)

    async def regrade(self, task: Task, trial: Trial) -> Trial:
        for _ in range(MOST_TRIES):
            samples = self.sandbox.samples(task, trial.metadata.get("repetition", 0))
            models = Models(self._cluster.factories(lambda: self.sandbox.agent.model(task)), samples)
            try:
                graded, is_metered = await self._cluster.run(
                    _regrade, task, trial, self.options, handlers={"reply": models.reply}
                )
            except Lost as lost:
                problem, graded, is_metered = f"{lost} Grading was started {MOST_TRIES} times.", None, True
            more = self.meters["judge"].spend(models.usage["judge"], unmetered=not is_metered)
            spend = trial.thinkingbox.spend["judge"] = trial.spend("judge") + more
            if graded and samples:
                samples.forget_cause(graded.thinkingbox.failure)
            if graded:
                # Callers hold on to the object that they gave us.
                vars(trial).update(vars(graded))
                trial.thinkingbox.spend["judge"] = spend
                self.note_grading(trial, task)
                return trial
        record_unfinished_grading(trial, Fault("harness", problem))
        return trial


def adopt(runner: Runner, trial: Trial, task: Task, models: Models, played_by: PlayedBy = "agent") -> Trial:
    """Fill in, for a worker's trial, what takes the models' settings, which workers lack."""
    runner.label(trial, task, played_by)
    runner.note_grading(trial)
    for role, seen in (spend := trial.thinkingbox.spend).items():
        usages = trial.usage or [] if role == "agent" and played_by != "agent" else models.usage[role]
        spend[role] = runner.spend(role, usages, played_by, unmetered=seen.usd is None)
    runner.dump_raw(trial, models.agent)
    return trial


class _Job:
    """One trial, across the workers that it takes."""

    def __init__(self, runner: ClusterRunner, task: Task, repetition: int, keep: Keep | None) -> None:
        self.held: Trial | None = None
        self.id: str | None = None
        """That of the first conversation held. A later one takes it, and so replaces it in the journal."""
        self._runner, self._task, self._repetition, self._keep = runner, task, repetition, keep
        self._wasted: list[tuple[Role, Spend]] = []

    async def attempt(self, cluster: Cluster) -> Trial:
        runner, task, unkept = self._runner, self._task, []
        if held := self.held:
            if await runner.grade_held(task, held):
                return held
            self.held = None
            self._wasted += held.thinkingbox.spend.items()
        samples = runner.sandbox.samples(task, self._repetition)
        models = Models(cluster.factories(lambda: runner.sandbox.agent.model(task, self._repetition)), samples)

        async def hold(trial: Trial) -> None:
            trial.thinkingbox.id = self.id = self.id or trial.thinkingbox.id
            self.held = adopt(runner, trial, task, models)
            try:
                if self._keep:
                    self._keep(trial)
            except Exception as error:
                unkept.append(error)
                raise

        async def observe(events: list[tuple[str | None, Event]]) -> None:
            for trial_id, event in events:
                if isinstance(event, TrialStarted | TrialClosed):
                    unclosed[:] = [trial_id] if isinstance(event, TrialStarted) else []
                runner.observers.notify(trial_id, event)

        unclosed: list[str | None] = []
        handlers: Handlers = {"reply": models.reply, "hold": hold, "events": observe}
        words = self._repetition, runner.options, bool(runner.observers)
        try:
            trial: Trial = await cluster.run(_attempt, task, *words, handlers=handlers)
        except Lost:
            roles: Sequence[Role] = ("judge",) if self.held else ROLES
            self._wasted += [(role, runner.meters[role].spend(models.usage[role])) for role in roles]
            raise
        finally:
            await observe([(trial_id, TrialClosed()) for trial_id in unclosed])
            if unkept:
                raise unkept[0]
        if samples:
            samples.forget_cause(trial.thinkingbox.failure)
        trial.thinkingbox.id = self.id or trial.thinkingbox.id
        return adopt(runner, trial, task, models)

    def charged(self, trial: Trial) -> Trial:
        """What lost workers asked for was paid for too, and a budget must count it."""
        for role, spend in self._wasted:
            trial.thinkingbox.spend[role] = trial.spend(role) + spend
        return trial


async def _attempt(node: Node, task: Task, repetition: int, options: TrialOptions, observed: bool) -> Trial:
    runner = node.runner(options, observed=observed)
    try:
        trial = await runner.run(task, repetition, lambda held: node.ask("hold", node.setup.for_driver(held)))
    finally:
        node.send_events()
    node.inputs.record_in(trial)
    return node.setup.for_driver(trial)


async def _regrade(node: Node, task: Task, trial: Trial, options: TrialOptions) -> tuple[Trial, bool]:
    """Also says whether every reply of the judge came with its token counts."""
    earlier = len(trial.thinkingbox.judge_usage)
    details = (await node.runner(options).regrade(task, trial)).thinkingbox
    node.inputs.record_in(trial)
    return node.setup.for_driver(trial), len(details.judge_usage) - earlier >= len(details.judge_replies)
