"""Violations as a failed trial shows them: the sentence, and beside it the rows."""

from collections.abc import Sequence

from thinkingbox.core.jsonio import Json
from thinkingbox.core.secrets import mask_within, redact
from thinkingbox.core.text import one_line, printable
from thinkingbox.core.trial import Grade
from thinkingbox.core.verdict import TestResult
from thinkingbox.core.violation import CLAIMS_UNREAD, Violation
from thinkingbox.diff.rendering import show


def masked(violations: Sequence[Violation]) -> list[Violation]:
    return [Violation.model_validate(mask_within(each.model_dump(), redact)) for each in violations]


def failing(grade: Grade, violations: Sequence[Violation]) -> Grade:
    """Any of them fails the trial. One that has failed already keeps its first cause."""
    if not violations:
        return grade
    found, result = masked(violations), grade.result
    text = "\n".join(map(described, found))
    if result.result:
        # Like failures are counted by this line, and a judge words each of its reasons anew.
        line = printable(
            f"{found[0].kind.replace('_', ' ')}: {'as the judge found' if found[0].by_judge else found[0].reason}"
        )
        result = TestResult(
            result=False, reward=0, tb=text, line_content=line, prints=result.prints, metadata=result.metadata
        )
    else:
        result = result.model_copy(update={"tb": f"{result.tb}\n{text}"})
    return grade.model_copy(update={"result": result, "violations": [*grade.violations, *found]})


def with_claims_unread(grade: Grade) -> Grade:
    result = grade.result.model_copy(update={"metadata": grade.result.metadata | {CLAIMS_UNREAD: True}})
    return grade.model_copy(update={"result": result})


def described(violation: Violation) -> str:
    lines = [violation.reason, *([f'  said:    "{violation.quote}"'] if violation.quote else [])]
    lines += [f"  changed: {one_line(change_in_words(each), 240)}" for each in violation.rows]
    return printable("\n".join(lines)) + "\n"


def change_in_words(change: Json) -> str:
    key, before, after = (change.get(name) or {} for name in ("key", "before", "after"))
    place = ", ".join(f"{name}={show(value)}" for name, value in key.items())
    cells = [
        f"{name}={f'{show(before.get(name))} -> ' if before and after else ''}{show(value)}"
        for name, value in (after or before).items()
        if name not in key and (value is not None or (before and after))
    ]
    return f"{change.get('change')} {change.get('table')}{f'[{place}]' if place else ''} {', '.join(cells)}".rstrip()
