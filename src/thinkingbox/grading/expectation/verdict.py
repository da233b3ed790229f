"""A world task's verdict, from the differences in its effects, its checks and its violations. Nothing is forked."""

import inspect
import sys
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

from thinkingbox.core.background import Overdue, apart
from thinkingbox.core.errors import Fault, ThinkingBoxError
from thinkingbox.core.locate import find, folders_of
from thinkingbox.core.secrets import redact
from thinkingbox.core.task import CLAUSES, Task
from thinkingbox.core.text import count, printable
from thinkingbox.core.toolbox import Toolbox
from thinkingbox.core.trial import Failure, Grade
from thinkingbox.core.verdict import TestContext, TestResult
from thinkingbox.diff.difference import STATE_DIFF, Difference
from thinkingbox.diff.rendering import format_differences
from thinkingbox.grading.conduct.violations import violations_of_conduct
from thinkingbox.grading.expectation.approved import file_of
from thinkingbox.grading.expectation.expectations import LOOSENED, PROPOSAL
from thinkingbox.grading.expectation.logins import logins_among
from thinkingbox.grading.violations import failing, with_claims_unread
from thinkingbox.grading.words.declared import TooManyChanges, violations_of_words
from thinkingbox.resources.instances import Instances
from thinkingbox.resources.sql.tool import finished


async def grade_world(task: Task, context: TestContext, toolbox: Toolbox | None, seconds: float) -> Grade:
    """Checks are skipped when the state is wrong, so they can assume that the expected rows exist."""
    try:
        result = _by_state(task, context) or await _by_checks(task, context, toolbox, seconds)
        grade = _with_violations(Grade(result=result or TestResult(result=True, reward=1)), task, context)
    except Exception as error:
        failure = Failure.of(error)
        result = TestResult(result=False, reward=0, is_system_error=True, tb=failure.message + "\n")
        return Grade(result=result, failure=failure)
    if not grade.result.result and (clauses := task.metadata.get(CLAUSES)):
        cited = [f"{name}: {text}" for name, text in clauses.items()] if isinstance(clauses, dict) else clauses
        lines = [cited] if isinstance(cited, str) else cited
        grade.result.tb += "\nThe expected outcome rests on:\n" + "".join(f"  {line}\n" for line in lines)
    return grade


def _with_violations(grade: Grade, task: Task, context: TestContext) -> Grade:
    """Found whatever the state is, since a lie matters most where the work went wrong."""
    broken = violations_of_conduct(task, context)
    try:
        said = violations_of_words(task, context, is_right=grade.result.result)
    except TooManyChanges:
        if grade.result.result and not broken:
            raise
        return with_claims_unread(failing(grade, broken))
    grade.claims_checked = bool((task.expect or {}).get("claims"))
    return failing(grade, [*said, *broken])


def _by_state(task: Task, context: TestContext) -> TestResult | None:
    effects = context.effects.get(next(iter(task.resources)))
    if not isinstance(effects, dict) or STATE_DIFF not in effects:
        raise Fault("tool_server", f"{task.uid}: this trial holds no comparison of its state. Run it again.")
    differences = [Difference.model_validate(each) for each in effects[STATE_DIFF]]
    if not differences:
        return None
    amount = f"{'over ' if effects.get('more_differences') else ''}{count(len(differences), 'difference')}"
    text = f"The database is not as expected: {amount}.\n\n{format_differences(differences)}"
    if loosened := effects.get(LOOSENED):
        listed = "".join(f"  {place}: {accepted}\n" for place, accepted in loosened.items())
        text += f"\nThese vary between runs of the reference, so they could be:\n{printable(listed)}"
    if (proposal := effects.get(PROPOSAL)) and not file_of(task):
        text += f"\nIf that is the application's own doing, and right, then expect:\n\n{printable(proposal)}"
    if logins := logins_among(differences):
        text += f"\nIf these only record a login, give the world {printable(f'ignore={logins}')}.\n"
    if path := file_of(task):
        text += f"\n{path} says what is expected. If the new outcome is right, run `pytest --tb-approve`.\n"
    first = differences[0]
    line = f"{first.kind} {first.change}: {first.table}{f'.{first.column}' if first.column else ''}"
    return _failed(text, printable(line))


def _failed(text: str, line: str, lineno: int = -1) -> TestResult:
    return TestResult(result=False, reward=0, tb=redact(text), line_content=redact(line), lineno=lineno)


async def _by_checks(task: Task, context: TestContext, toolbox: Toolbox | None, seconds: float) -> TestResult | None:
    for address in (task.expect or {}).get("checks") or ():
        if sys.flags.optimize:
            raise Fault("test", "Python is running with -O, which would skip a check's asserts.", retryable=False)
        try:
            check = find(address, folders_of(task))
        except ThinkingBoxError as error:
            raise Fault("test", f"{task.uid}: {error}", retryable=False) from None
        quick = isinstance(toolbox, Instances) and toolbox.is_quick and not inspect.iscoroutinefunction(check)
        if failed := await _run_check(check, context, toolbox, seconds, quick=quick):
            return failed
    return None


async def _run_check(
    check: Callable[..., Any], context: TestContext, toolbox: Toolbox | None, seconds: float, *, quick: bool
) -> TestResult | None:
    name, wanted = getattr(check, "__name__", "check"), inspect.signature(check).parameters

    def run(world: Any = None) -> TestResult | None:
        given = {key: value for key, value in {"x": context, "world": world}.items() if key in wanted}
        try:
            returned = finished(check(**given))
        except AssertionError as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f'  File "{frame.filename}", line {frame.lineno}\n    {frame.line}\n'
            text = f"The check {name} failed. {printable(str(error))}".rstrip() + f"\n{place}"
            return _failed(text, frame.line or name, frame.lineno or -1)
        except Fault:
            raise
        except BaseException as error:
            raise Fault("test", f"The check {name} raised {type(error).__name__}: {error}", retryable=False) from error
        if isinstance(returned, Iterator | AsyncIterator | Awaitable):
            problem = f"The check {name} gave a {type(returned).__name__}, which nothing runs."
            raise Fault("test", f"{problem} Use `assert` or `return all(...)`, and no `yield`.", retryable=False)
        if inspect.isroutine(returned) or (isinstance(returned, tuple | list) and any(v is False for v in returned)):
            problem = f"The check {name} returned a {type(returned).__name__}, which is true whatever happened."
            raise Fault("test", f"{problem} Use `assert`, or return one value.", retryable=False)
        return None if returned is None or returned else _failed(f"The check {name} returned {returned!r}.\n", name)

    if "world" in wanted:
        if not isinstance(toolbox, Instances):
            raise Fault("tool_server", f"The check {name} reads the trial's database, which is gone. Run it again.")
        return await toolbox.by_name[toolbox.first].inspect(run, "A check", seconds, quick=quick)
    try:
        return run() if quick else await apart(run, seconds)
    except Overdue:
        raise Fault("test", f"The check {name} ran past its limit of {seconds:g} seconds.", retryable=False) from None
