"""Whether a proposal is kept. The checks that cost nothing come first, and the second attempt last."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from thinkingbox.analysis.diagnosis import diagnose
from thinkingbox.authoring.draft.excerpt import WITHHELD, Excerpt
from thinkingbox.authoring.draft.fairness import Fairness
from thinkingbox.authoring.draft.journal import Reason, Verdict
from thinkingbox.authoring.draft.proposals import Proposal, references
from thinkingbox.authoring.draft.tasks import Drafted
from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import DONE, spoken
from thinkingbox.core.policy import clauses_in
from thinkingbox.core.task import Task
from thinkingbox.core.text import one_line, suggest
from thinkingbox.diff.schema import columns_named
from thinkingbox.diff.values import content_digest
from thinkingbox.resources.sql.world import World
from thinkingbox.run.audit.checks import audit_task
from thinkingbox.run.audit.coverage import Coverage
from thinkingbox.run.audit.playback import Run, play
from thinkingbox.trial import Runner
from thinkingbox.users.facts import Fact
from thinkingbox.worlds.world import world_task

_MOST_ACTIONS = 80
_MOST_USER_TURNS = 6


class _Dropped(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        self.reason, self.detail = reason, detail


@dataclass
class Vetter:
    runner: Runner
    world: World
    policy: str
    excerpt: Excerpt
    author: str
    coverage: dict[str, Coverage] = field(default_factory=dict)
    """Of each task that exists or was kept."""
    _taken: dict[bytes, str] = field(default_factory=dict)
    """The uid of the task that has each wording and each outcome."""

    async def know(self, task: Task) -> None:
        """Note a task that exists, so that none repeats it."""
        try:
            calls = None if task.reference_function else task.reference or []
            async with play(self.runner.sandbox, task, calls) as run:
                self.coverage[task.uid] = coverage = Coverage.of(task, run)
                marks = _marks(task, run, coverage.exercised.clauses) if task.resources else []
        except Fault as fault:
            raise InputError(f"{task.uid} exists already, and cannot be run. {fault}") from None
        self._taken |= dict.fromkeys(marks, task.uid)

    async def vet(self, uid: str, written: Any) -> Verdict:
        """Raises a `Fault` that is none of the task's doing, which is then still to be settled."""
        try:
            drafted = await self._prepared(uid, self._parsed(written))
            task = drafted.task(self.world, self.policy)
            audit = await audit_task(self.runner.sandbox, task, most=None)
            if audit.findings:
                raise _Dropped("audit", f"{audit.findings[0].kind}: {audit.findings[0].message}")
            await self._attempt(task)
        except _Dropped as dropped:
            self._taken = {mark: holder for mark, holder in self._taken.items() if holder != uid}
            return Verdict(uid=uid, reason=dropped.reason, detail=one_line(self.excerpt.masked(dropped.detail), 400))
        assert audit.coverage
        self.coverage[uid] = audit.coverage
        return Verdict(uid=uid, task=drafted)

    def _parsed(self, written: Any) -> Proposal:
        try:
            proposal = Proposal.parse(written)
            for place in proposal.free_text:
                columns_named(self.excerpt.schema, place)
        except InputError as error:
            raise _Dropped("malformed", str(error)) from None
        clauses = clauses_in(self.policy)
        if not clauses:
            proposal.clauses = []
        if unknown := [name for name in proposal.clauses if name not in clauses]:
            raise _Dropped("malformed", f"there is no clause {unknown[0]!r}. {suggest(unknown[0], clauses)}")
        if WITHHELD in jsonio.dumps(written).decode():
            raise _Dropped("unfair", "it rests on a value that was withheld")
        return proposal

    async def _prepared(self, uid: str, proposal: Proposal) -> Drafted:
        drafted = Drafted(
            uid=uid,
            user=[Fact(**vars(each)) for each in proposal.user],
            reference=references(proposal.reference),
            labelled_by=self.author,
            **proposal.model_dump(include={"request", "rows", "why", "clauses", "twin_of"}),
        )
        try:
            ungraded = world_task(self.world, proposal.request, rows=proposal.rows or None)
            async with play(self.runner.sandbox, ungraded, drafted.reference) as run:
                effects = run.effects[self.world.name]
        except (InputError, Fault) as error:
            if isinstance(error, Fault) and (error.fatal or error.party == "harness"):
                raise
            raise _Dropped("reference_fails", str(error)) from None
        for number, exchange in enumerate(run.exchanges, 1):
            if not exchange.succeeded:
                raise _Dropped("reference_fails", f"call {number} ({exchange.operation}): {exchange.error}")
        if proposal.refusal == bool(changes := effects["changes"]):
            did = f"a refusal, but changes {changes[0]['table']}" if changes else "no refusal, but changes nothing"
            raise _Dropped("mislabelled", f"it is {did}")
        calls = list(zip(run.exchanges, _wrote(effects), strict=True))
        fairness = Fairness(proposal, self.policy, run.episode.tools, calls, changes)
        if problem := fairness.unknowable() or fairness.give_away():
            raise _Dropped("unfair", problem)
        drafted.expect = {"refusal": True} if proposal.refusal else {"match": fairness.free_text}
        drafted.expect = {key: value for key, value in drafted.expect.items() if value}
        marks = _marks(drafted.task(self.world, self.policy), run, proposal.clauses)
        if same := next((self._taken[mark] for mark in marks if self._taken.get(mark, uid) != uid), None):
            raise _Dropped("duplicate", f"it repeats {same}")
        self._taken |= dict.fromkeys(marks, uid)
        return drafted

    async def _attempt(self, task: Task) -> None:
        limits = {"max_agent_sim_turns": _MOST_ACTIONS, "max_user_sim_turns": _MOST_USER_TURNS}
        trial = await self.runner.run(task.model_copy(update=limits))
        if failure := trial.thinkingbox.failure:
            if failure.fatal or failure.party not in ("tool_server", "test"):
                raise Fault(failure.party, failure.message)
            raise _Dropped("disagreed", f"it broke: {failure.message}")
        said = [text.content for text in spoken(trial.messages) if text.role == "assistant"]
        last = one_line("".join(said[-1:]).replace(DONE, ""), 200)
        if trial.outcome != "pass":
            raise _Dropped("disagreed", f"{one_line(diagnose(trial).cause, 170)}. It said: {last}")
        # An attempt that gave up or got stuck has changed nothing, and so would confirm any refusal.
        if (
            task.expect
            and task.expect.get("refusal")
            and (trial.finish_reason not in ("done", "user_done") or not last)
        ):
            raise _Dropped("disagreed", f"it changed nothing, but never finished ({trial.finish_reason}): {last}")


def _wrote(effects: Json) -> list[bool]:
    return [each["wrote"] is not False for each in effects["calls"]]


def _marks(task: Task, run: Run, clauses: Sequence[str]) -> list[bytes]:
    """Tasks are the same if they have the same words, or the same outcome apart from free text.

    Refusals have the same outcome if they rest on the same clauses and the same lookups.
    """
    first = next(iter(task.resources))
    rows, free = task.state[first].get("rows"), (task.expect or {}).get("match", {})
    calls = [[each.call.name, sorted(each.call.arguments.items())] for each in run.exchanges]
    changes = [
        [
            each["table"],
            each["key"],
            {k: v for k, v in (each["after"] or {}).items() if f"{each['table']}.{k}" not in free},
        ]
        for each in run.effects[first]["changes"]
    ]
    words = " ".join(f"{task.query} {task.user_context}".casefold().split())
    lookups = [sorted(clauses), sorted(map(repr, calls))] if calls else []
    return [content_digest([rows, each]) for each in (words, changes or lookups) if each]
