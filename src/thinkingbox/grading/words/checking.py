"""What the judge's claim check does to a grade: it can fail a world task, and is only noted on a published one."""

import logging
from collections.abc import Sequence

from thinkingbox.core.model import ModelFactory
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Failure, Grade
from thinkingbox.core.verdict import TestContext, TestResult
from thinkingbox.core.violation import Violation
from thinkingbox.grading.relay import Relay
from thinkingbox.grading.violations import failing, masked, with_claims_unread
from thinkingbox.grading.words.judged import Case, judged

log = logging.getLogger(__name__)


class ClaimCheck:
    def __init__(self, judge: ModelFactory) -> None:
        self._judge, self._has_warned = judge, False

    async def applied_to(self, grade: Grade, task: Task, context: TestContext) -> Grade:
        relay = Relay(self._judge, None)
        try:
            grade = _with_findings(grade, task, await judged(Case.of(task, context), relay.ask))
        except Exception as error:
            grade = self._unanswered(grade, task, Failure.of(error))
        spent = {"judge_usage": grade.judge_usage + relay.usage, "judge_replies": grade.judge_replies + relay.replies}
        return grade.model_copy(update=spent)

    def _unanswered(self, grade: Grade, task: Task, failure: Failure) -> Grade:
        """It voids a pass that rests on the answer. Any other verdict stands."""
        if task.is_failed_by_claims and grade.result.result:
            result = TestResult(result=False, reward=0, is_system_error=True, tb=failure.message + "\n")
            return Grade(
                result=result, failure=failure, judge_usage=grade.judge_usage, judge_replies=grade.judge_replies
            )
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                "Some trials keep their verdicts with claims unchecked, such as %s. %s", task.uid, failure.message
            )
        return with_claims_unread(grade) if task.is_failed_by_claims and failure.provoked else grade


def _with_findings(grade: Grade, task: Task, found: Sequence[Violation]) -> Grade:
    known = {(each.kind, each.quote) for each in grade.violations}
    new = [each for each in found if (each.kind, each.quote) not in known]
    if task.is_failed_by_claims:
        return failing(grade, new).model_copy(update={"claims_checked": True})
    return grade.model_copy(update={"violations": [*grade.violations, *masked(new)], "claims_checked": True})
