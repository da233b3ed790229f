"""The hard tier's generic tools, and the records that change while the user answers."""

import json
import re

import pytest

from tests.suite.playing import drafts_of, lookups, stage, writes
from thinkingbox.core.task import ReferenceCall
from thinkingbox.suite.frozen import HARD


def _call(tool, **arguments):
    return ReferenceCall(tool=tool, arguments=arguments)


@pytest.mark.parametrize("name", HARD)
def test_locking_changes_the_records_that_it_names_and_only_once(name):
    for draft in drafts_of(name)[::2]:
        lock, postings = writes(draft)[0], draft.task.init[name]["rows"]["postings"]
        reads = [_call("query_records", table=each["table_name"], where={"id": each["record_id"]}) for each in postings]

        answers, effects = stage(draft).play([*reads, lock, lock, *reads])

        before, (first, second), after = (
            answers[: len(reads)],
            answers[len(reads) : -len(reads)],
            answers[-len(reads) :],
        )
        assert all(old.text != new.text for old, new in zip(before, after, strict=True))
        assert {each["id"] for each in json.loads(first.text)["changed"]} == {each["record_id"] for each in postings}
        assert second.text == first.text
        assert sum(call["wrote"] for call in effects["calls"]) == 1


@pytest.mark.parametrize("name", HARD)
def test_every_id_inside_a_write_comes_from_a_lookup(name):
    for draft in drafts_of(name):
        seen = " ".join(answer.text for answer in stage(draft).play(lookups(draft))[0])
        named = re.findall(r"[A-Z]+-\d{5}", json.dumps([call.arguments for call in writes(draft)]))

        assert [key for key in named if key not in seen] == []


def test_nothing_is_written_before_the_lock():
    draft = drafts_of("payroll")[0]

    answers, effects = stage(draft).play([call for call in writes(draft) if "record" in call.tool])

    assert all("lock_file" in answer.text for answer in answers)
    assert effects["changes"] == []


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("query_records", {"table": "postings", "where": {}}, "Invalid arguments"),
        ("query_records", {"table": "shifts", "where": {"date": "2027-01-01"}}, "no column 'date'. It has id"),
        ("query_records", {"table": "shifts", "where": {"day": {"gt": "2027-01-01"}}}, "shifts.day"),
        ("query_records", {"table": "shifts", "where": {"id": ["x"] * 101}}, "at most 100"),
        ("query_records", {"table": "shifts", "where": {"break_minutes": 10**30}}, "shifts.break_minutes"),
        ("create_records", {"table": "payslips", "records": [{}]}, "Invalid arguments"),
        ("create_records", {"table": "mailings", "records": [{}]}, "none of them empty"),
        ("create_records", {"table": "mailings", "records": [{"id": "MAIL-1"}]}, "Leave out `id`"),
        ("create_records", {"table": "mailings", "records": [{"kind": "wage_statement"}]}, "person_id"),
        ("create_records", {"table": "payouts", "records": [{"gross_cents": 12.5}]}, "payouts.gross_cents"),
        ("update_record", {"table": "shifts", "record_id": "SH-1", "fields": {"status": "void"}}, "Not found"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tool, arguments, advice):
    draft = drafts_of("payroll")[0]

    [_, answer], effects = stage(draft).play([writes(draft)[0], _call(tool, **arguments)])

    assert answer.failed and advice in answer.text
    assert not effects["calls"][1]["wrote"]
