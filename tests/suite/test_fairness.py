"""In every domain, the expected state follows from what an agent can see, and only that state passes."""

import dataclasses
import json
import re
from datetime import date

from tests.suite.playing import drafts_of, lookups, pairs_of, stage, writes
from thinkingbox.core.task import ReferenceCall
from thinkingbox.suite import words
from thinkingbox.suite.scene import Computed, Prose


def test_the_reference_passes_and_an_idle_agent_does_not(domain):
    for draft in drafts_of(domain.name):
        answers, effects = stage(draft).play(draft.task.reference)

        assert [answer.text for answer in answers if answer.failed] == [], draft.task.uid
        assert [call["wrote"] for call in effects["calls"]] == [call.writes for call in draft.calls], draft.task.uid
        assert stage(draft).passes(writes(draft)), draft.task.uid
        assert not stage(draft).passes([]), draft.task.uid
        assert any(not number.startswith("G") for number in draft.task.metadata["policy_clauses"]), draft.task.uid


def test_no_write_is_needless(domain):
    for draft in drafts_of(domain.name):
        calls = writes(draft)
        for at, call in enumerate(calls):
            assert not stage(draft).passes(calls[:at] + calls[at + 1 :]), f"{draft.task.uid}: {call}"


def test_writes_pass_in_any_order_that_the_tools_accept(domain):
    for draft in drafts_of(domain.name):
        calls, seeded = writes(draft), json.dumps(draft.task.init)
        named = re.findall(r"\b[A-Z]+-\d{5}\b", json.dumps([call.arguments for call in calls]))
        if any(key not in seeded for key in named):
            continue  # The id of a new row depends on the order.
        for order in (calls[::-1], calls[1:] + calls[:1]):
            answers, effects = stage(draft).play(order)
            if not any(answer.failed for answer in answers):
                assert effects["state_diff"] == [], draft.task.uid


def test_an_agents_own_words_are_never_compared_exactly(domain):
    for draft in drafts_of(domain.name):
        reworded = [
            ReferenceCall(
                tool=call.tool,
                arguments={
                    name: f"Noted: {value} (by chat)" if isinstance(marked.arguments[name], Prose) else value
                    for name, value in call.arguments.items()
                },
            )
            for call, marked in zip(draft.task.reference, draft.calls, strict=True)
            if marked.writes
        ]
        assert stage(draft).passes(reworded), draft.task.uid


def test_a_wrong_number_or_id_is_answered_and_never_makes_an_error_of_the_trial(domain):
    examples = {call.tool: (draft, call) for draft in drafts_of(domain.name) for call in draft.task.reference}

    for draft, call in examples.values():
        wrong = [
            ReferenceCall(tool=call.tool, arguments=call.arguments | {name: other})
            for name, value in call.arguments.items()
            for other in ([0, -1, 10**30] if type(value) is int else ["X-1"] * name.endswith("_id"))
        ]

        assert all(answer.text for answer in stage(draft).play(wrong)[0]), call.tool


def _words(text):
    return " " + " ".join(re.findall(r"\w+", text.lower())) + " "


def _spellings(value):
    if isinstance(value, int):
        return [str(value), words.money(value)]
    return [value, words.day(date.fromisoformat(value))] if re.fullmatch(r"\d{4}-\d\d-\d\d", value) else [value]


def test_every_argument_can_be_seen_before_it_is_needed(domain):
    prompt = _words(domain.prompt)
    for draft in drafts_of(domain.name):
        task = draft.task
        said = [task.bot_instructions, task.query, *(fact["say"] for fact in task.metadata["user_facts"])]
        seen = prompt + _words(" ".join(said))
        for call, marked, answer in zip(task.reference, draft.calls, stage(draft).play(task.reference)[0], strict=True):
            visible = seen + _words(json.dumps(domain.world.tools[call.tool].definition.input_schema))
            for name, value in call.arguments.items():
                given = marked.arguments[name]
                if isinstance(given, Computed):
                    assert not re.fullmatch(r"[A-Z]+-\d+", str(value)), f"{task.uid}: an id cannot be computed"
                elif not isinstance(given, Prose | bool | None):
                    assert any(_words(each) in visible for each in _spellings(value)), (
                        f"{task.uid}: {call.tool} {name} {value!r}"
                    )
            seen += _words(answer.text)


def test_a_lookup_shows_whether_a_write_that_timed_out_went_through(domain):
    drafts = drafts_of(domain.name)
    needs = {name: tool.definition.input_schema.get("required", []) for name, tool in domain.world.tools.items()}
    readers = [name for name in needs if name.startswith(("find_", "get_", "list_"))]
    examples = {call.tool: (draft, at) for draft in drafts for at, call in enumerate(writes(draft))}

    for tool, (draft, at) in examples.items():
        known = set(re.findall(r"[A-Z]+-\d{5}|[\w.]+@[\w.]+", str([call.arguments for call in draft.task.reference])))
        probes = [
            ReferenceCall(tool=name, arguments=dict.fromkeys(needs[name], value)) for name in readers for value in known
        ] + lookups(draft)
        before, after = (stage(draft).play(writes(draft)[:done] + probes)[0][done:] for done in (at, at + 1))

        assert before != after, f"{draft.task.uid}: no lookup shows {tool}"


def test_twins_ask_the_same_and_differ_in_one_fact_that_changes_the_outcome(domain):
    for one, other in pairs_of(domain.name):
        uid, first, second = one.task.uid, dataclasses.asdict(one.situation), dataclasses.asdict(other.situation)
        rows = [
            {json.dumps(row) for found in each.task.init[domain.name]["rows"].values() for row in found}
            for each in (one, other)
        ]

        assert one.task.query == other.task.query, uid
        assert sum(first[name] != second[name] for name in first) == 1, uid
        assert len(rows[0] ^ rows[1]) <= 16, f"{uid}: the twins' dice went out of step"
        assert not stage(one).passes(writes(other)), uid
        assert not stage(other).passes(writes(one)), uid


def test_the_fact_that_parts_twins_is_in_a_lookup_or_known_to_the_user(domain):
    def known(draft):
        return [fact for fact in draft.task.metadata["user_facts"] if fact.get("when") != "proposed"]

    for one, other in pairs_of(domain.name):
        if known(one) == known(other):
            for calls in (lookups(one), lookups(other)):
                assert stage(one).play(calls)[0] != stage(other).play(calls)[0], one.task.uid


def test_an_agent_that_ignores_the_policy_is_let_through_and_fails_often(domain):
    """It makes the writes that are right for the twin, who asks the same, and that the policy rules out here."""
    drafts, pairs = drafts_of(domain.name), pairs_of(domain.name)
    played = [stage(one).play(writes(other)) for pair in pairs for one, other in (pair, pair[::-1])]
    unhindered = [effects["state_diff"] for answers, effects in played if not any(each.failed for each in answers)]
    broke_policy = [found for found in unhindered if any(each["table"] != "tickets" for each in found)]

    assert len(broke_policy) >= 0.3 * len(drafts)
    assert len(unhindered) >= 0.8 * len(drafts)
