"""Opens a trial's resources with its task's expectation as their judge. Tasks that expect the same share one."""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from functools import partial

from thinkingbox.core.errors import Fault, InputError, ThinkingBoxError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.locate import find, folders_of
from thinkingbox.core.messages import calls_in
from thinkingbox.core.task import WORLD, ReferenceCall, Task, once_a_task
from thinkingbox.diff.changes import Change
from thinkingbox.diff.compare import MOST_DIFFERENCES
from thinkingbox.diff.delta import Delta
from thinkingbox.diff.difference import STATE_DIFF
from thinkingbox.diff.values import content_digest
from thinkingbox.files.validation import Strict, refuse
from thinkingbox.grading.expectation.approved import file_of
from thinkingbox.grading.expectation.declarations import lacks_a_value
from thinkingbox.grading.expectation.expect import Expect, Outcome
from thinkingbox.grading.expectation.judging import Expectation
from thinkingbox.grading.expectation.reference import Drive, Reference
from thinkingbox.grading.words.actions import Action
from thinkingbox.resources.instances import Instances
from thinkingbox.resources.kinds import Resources
from thinkingbox.resources.sql.resource import world_of

LOOSENED = "loosened"
"""The key of a resource's effects that says, for each column in which more than one value was accepted, which."""
PROPOSAL = "proposal"
"""The key under which they give the `changes` that a failed trial would meet, as text to paste."""

_MOST_TASKS = 1024


class _Entry(Strict):
    expect: Expect


class Expectations:
    def __init__(self, resources: Resources, drive: Drive | None = None) -> None:
        self._resources, self._drive = resources, drive
        self._known: OrderedDict[bytes, tuple[Expectation, bool]] = OrderedDict()
        self._learning: dict[bytes, asyncio.Lock] = defaultdict(asyncio.Lock)

    @staticmethod
    def check(tasks: Sequence[Task]) -> None:
        """Refuse an `expect` that is miswritten, or a check or reference that does not exist."""
        problems: dict[str, str] = {}
        for task in tasks:
            try:
                for check in filter(None, [*_expect_of(task).checks, task.reference_function]):
                    find(str(check), folders_of(task))
            except ThinkingBoxError as error:
                problems.setdefault(str(error), task.uid)
        refuse(f"{uid}: {problem}" for problem, uid in problems.items())

    async def try_inserts(self, tasks: Sequence[Task]) -> None:
        """Refuse now an insert that lacks a value, which would make every trial an error. A trigger may supply one."""
        problems: dict[str, str] = {}
        # Training prepares a task again at every reset.
        for task in (each for each in tasks if _digest_of(each) not in self._known and _may_lack_a_value(each)):
            try:
                async with self.open(task):
                    pass
            except Fault as fault:
                if fault.party == "test":
                    problems.setdefault(str(fault), task.uid)
        refuse(f"{uid}: {problem}" for problem, uid in problems.items())

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[Instances]:
        """A task that cannot be set up is a `Fault` of the test."""
        async with self._resources.open(task) as trial:
            with _blaming_the_test(trial):
                if task.is_graded_by_diff:
                    expectation, trial.observes_writes = await self._of(trial)
                    await expectation.catch_up()
                    trial.ignored, trial.judge = expectation.ignored, partial(_findings, expectation)
                    trial.clock = trial.clock.restarted()
                else:
                    trial.ignored = trial.ignoring(())
            yield trial

    async def _of(self, trial: Instances) -> tuple[Expectation, bool]:
        """And whether the task has checks."""
        task = trial.task
        if (key := _digest_of(task)) not in self._known:
            async with self._learning[key]:
                if key not in self._known:
                    expect = _expect_of(task)
                    expectation = await Expectation.learn(self.references(trial, expect))
                    self._known[key] = expectation, bool(expect.checks)
            self._learning.pop(key, None)
        self._known.move_to_end(key)
        while len(self._known) > _MOST_TASKS:
            self._known.popitem(last=False)
        return self._known[key]

    def references(self, like: Instances, expect: Expect) -> list[Reference]:
        """One for each acceptable end state."""
        task = like.task
        ignored = like.ignoring(expect.ignore)
        for action in Action.all_of(expect.claims):
            action.check(like.schema, ignored)
        of = partial(Reference.of, self._resources, like, _history(task), ignored)
        found = [of(each) for each in _outcomes(expect, [] if task.reference_function else task.reference)]
        if task.reference_function and not expect.is_stated:
            found[0] = replace(found[0], drive=self._drive)
        return found


@once_a_task
def _digest_of(task: Task) -> bytes:
    """Of all that its expectation is learnt from."""
    tools = task.tool_names if task.servers else ()
    # One function may be the reference of many tasks, and read what each asks.
    reference = task.reference_function and task.model_dump(exclude={"scenario", "init"})
    content = [task.state, reference or task.reference, _history(task), tools, list(map(str, folders_of(task)))]
    return content_digest(content)


def _may_lack_a_value(task: Task) -> bool:
    expect = task.expect or {}
    outcomes = [expect, *(expect.get("alternatives") or ())]
    if not any(each.get("changes") for each in outcomes):
        return False
    tables = {
        f"{name}.{table.name}" if at else table.name: table
        for at, name in enumerate(task.resources)
        if WORLD in task.state[name]
        for table in world_of(task, name).image().schema.values()
    }
    changes = (each for outcome in _outcomes(_expect_of(task), []) for each in outcome.changes if each.insert)
    try:
        return any(each.table in tables and lacks_a_value(each, tables[each.table]) for each in changes)
    except InputError:
        # Its trials say what else is wrong.
        return False


async def _findings(expectation: Expectation, trial: Instances, changes: list[Change], delta: Delta) -> Json:
    with _blaming_the_test(trial):
        differences, nearest = await expectation.judge(trial, changes, delta)
        proposal = await expectation.proposal(trial, changes, delta) if differences else None
    return (
        {
            STATE_DIFF: [each.model_dump() for each in differences[:MOST_DIFFERENCES]],
            "more_differences": len(differences) > MOST_DIFFERENCES,
            "expected_changes": len(nearest.changes),
        }
        | ({LOOSENED: nearest.loosened} if nearest.loosened else {})
        | ({PROPOSAL: proposal} if proposal else {})
    )


@contextmanager
def _blaming_the_test(trial: Instances) -> Iterator[None]:
    try:
        yield
    except ThinkingBoxError as error:
        if isinstance(error, Fault) and error.party in ("harness", "test"):
            raise
        source = f", from {path}" if (path := file_of(trial.task)) and path.exists() else ""
        problem = f"The task cannot be set up in the world {trial.first}{source}. {error}"
        raise Fault("test", problem, retryable=False) from error


def _expect_of(task: Task) -> Expect:
    for name in task.servers:
        if isinstance(config := task.state[name], dict) and config.get("expect") is not None:
            raise InputError(f"{name} is an MCP server, and has an `expect`. Move it to {next(iter(task.resources))}.")
    if len(holders := [name for name in task.resources if task.state[name].get("expect") is not None]) > 1:
        raise InputError(f"{' and '.join(holders)} each have an `expect`. Give one, which can name any table.")
    expect = Expect() if task.expect is None else _Entry.parse({"expect": task.expect}).expect
    if expect.unapproved:
        raise InputError(expect.unapproved)
    if expect.unreviewed:
        raise InputError(
            "this task is an unreviewed draft, and may expect the very mistake that it was made from. Confirm each "
            "point at the top of its file, and then delete `unreviewed`."
        )
    return expect


def _history(task: Task) -> list[ReferenceCall]:
    earlier = [call for call in calls_in(task.history or ()) if not call.metadata.get("error")]
    return [ReferenceCall(tool=call.name, arguments=call.arguments) for call in earlier]


def _outcomes(expect: Expect, reference: Sequence[ReferenceCall] | None) -> list[Outcome]:
    first: list[Outcome] = [expect]
    if not expect.is_stated and reference is not None:
        first = [expect.model_copy(update={"calls": reference})]
    elif not expect.is_stated and not expect.refusal:
        if not expect.alternatives:
            raise InputError("`expect` needs `calls`, `sql`, `changes` or `refusal`, or the task a `reference`.")
        first = []
    return first + [each.model_copy(update={"match": expect.match | each.match}) for each in expect.alternatives]
