"""What the judge's claim check does to a grade: it can fail a world task, and is only noted on a published one."""

import logging
from collections.abc import Sequence

from thinkingbox.core.errors import Fault
from thinkingbox.core.messages import MessageT
from thinkingbox.core.model import ModelFactory
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Failure, Grade
from thinkingbox.core.verdict import TestContext, TestResult
from thinkingbox.grading.relay import Relay
from thinkingbox.grading.violations import failing, masked
from thinkingbox.grading.words.judged import Case, judged

log = logging.getLogger(__name__)


async def with_claims_checked(grade: Grade, task: Task, context: TestContext, judge: ModelFactory) -> Grade:
    """A judge that cannot answer voids a pass that rests on it. Any other verdict stands, with its claims unchecked."""
    relay = Relay(judge, None)

    async def ask(messages: Sequence[MessageT]) -> str:
        return str((await relay.ask_judge({"messages": messages}))["text"])

    try:
        found = await judged(Case.of(task, context), ask)
    except Fault as fault:
        if task.is_failed_by_claims and grade.result.result:
            failure = Failure.of(fault)
            result = TestResult(result=False, reward=0, is_system_error=True, tb=failure.message + "\n")
            grade = grade.model_copy(update={"result": result, "failure": failure})
        else:
            log.warning("%s: its verdict stands, but its claims are unchecked. %s", task.uid, Failure.of(fault).message)
    else:
        known = {(each.kind, each.quote) for each in grade.violations}
        found = [each for each in found if (each.kind, each.quote) not in known]
        grade = failing(grade, found) if task.is_failed_by_claims else grade
        violations = grade.violations if task.is_failed_by_claims else [*grade.violations, *masked(found)]
        grade = grade.model_copy(update={"violations": violations, "claims_checked": True})
    spent = {"judge_usage": grade.judge_usage + relay.usage, "judge_replies": grade.judge_replies + relay.replies}
    return grade.model_copy(update=spent)
