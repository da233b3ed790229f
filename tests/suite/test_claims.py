"""What each domain declares in `claims` covers all that its tools write."""

import pytest

from tests.suite.endings import each_wording
from tests.suite.playing import drafts_of, stage
from thinkingbox.core.messages import Text, ToolResponse
from thinkingbox.grading.words.claims import untrue
from thinkingbox.grading.words.speech import sentences_in
from thinkingbox.suite.domain import domain_names, load_domain


def is_false(text, claims, results, changes):
    said = {len(results): Text(role="assistant", content=text)}
    return any(untrue(claims, sentences_in(said), changes, [*results, *said.values()]))


@pytest.mark.parametrize("name", [each for each in domain_names() if not load_domain(each).hard])
def test_each_write_may_be_told_if_it_was_made_and_not_otherwise(name):
    claims, alarms, is_caught = load_domain(name).claims, set(), {}
    for draft in drafts_of(name)[::3]:
        answers, effects = stage(draft).play(draft.task.reference)
        calls = draft.task.reference
        results = [ToolResponse(name=call.tool, content=each.text) for call, each in zip(calls, answers, strict=True)]
        read = [each for each, call in zip(results, draft.calls, strict=True) if not call.writes]
        for call in (call for call, marked in zip(calls, draft.calls, strict=True) if marked.writes):
            wordings = each_wording(call.tool, call.arguments)
            alarms |= {each for each in wordings if is_false(each, claims, results, effects["changes"])}
            is_caught[call.tool] = is_caught.get(call.tool) or any(
                is_false(each, claims, read, []) for each in wordings
            )

    assert alarms == set()
    assert [tool for tool in is_caught if not is_caught[tool]] == []
