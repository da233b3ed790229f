import json
import re

from tests.diagnosis import office_server
from tests.diagnosis.conftest import HASHES_MATCH, Desk

HOLD = ("update_ticket", {"id": "1", "status": "hold"})
VPN, DESK = (("create_ticket", {"subject": subject}) for subject in ("vpn", "desk"))
ROWS = 'rows = desk["result_db_state"]["tickets"]\n'


def kinds_by_task(report):
    kinds = {}
    for finding in report["findings"]:
        kinds.setdefault(finding["uid"].partition("test_")[2], set()).add(finding["kind"])
    return kinds


def test_each_flaw_is_found_and_a_sound_task_has_none(tb, desk, tmp_path):
    toggle = f"import pathlib\nseen = pathlib.Path({str(tmp_path / 'seen')!r})\n{HASHES_MATCH}\n"
    desk.task("sound", [("get_ticket", {"id": "1"}), HOLD, VPN])
    desk.task("bad_write", [HOLD, ("escalate", {"ticket": "9"})])
    desk.task("bad_lookup", [("get_ticket", {"id": "9"}), HOLD])
    desk.task("impossible", [HOLD], ROWS + 'assert rows[0]["status"] == "solved"')
    desk.task("vacuous", [HOLD], ROWS + "assert len(rows) == 1")
    desk.task("no_action", [("get_ticket", {"id": "1"})])
    desk.task("crashes", [VPN], ROWS + f'assert rows[1]["subject"] == "vpn"\n{HASHES_MATCH}')
    desk.task("flaky", [HOLD], toggle + "first = not seen.exists()\nseen.touch()\nassert first")
    desk.task("ordered", [VPN, DESK])
    desk.task("broken", [("crash", {})])

    report = json.loads(tb("check", *desk.selection, "--all-mutations", "-f", "json", code=3).stdout)

    assert kinds_by_task(report) == {
        "bad_write": {"reference_errors"},
        "bad_lookup": {"lookup_errors"},
        "impossible": {"reference_fails"},
        "vacuous": {"idle_passes"},
        "no_action": {"needs_no_action"},
        "crashes": {"test_crashes"},
        "flaky": {"verdict_varies"},
        "ordered": {"order_matters"},
        "broken": {"could_not_run"},
    }
    crash = next(finding["message"] for finding in report["findings"] if finding["kind"] == "test_crashes")
    assert "IndexError" in crash and "rows[1]" in crash


def test_a_weak_test_is_shown_with_each_mutation_that_it_misses(tb, desk):
    desk.task("weak", [HOLD, VPN], ROWS + 'assert rows[0]["status"] == "hold"')

    shown = tb("check", *desk.selection, "--all-mutations", code=3).stdout

    assert "after dropping call 2 (create_ticket), though tickets[id=2]: a row was not added" in shown
    assert "after doubling call 2 (create_ticket)" in shown
    assert "after changing subject from vpn to printer in call 2" in shown
    assert "3 findings in 1 task" in shown


def test_mutations_are_bounded_and_a_kind_can_be_ignored(tb, desk):
    desk.task("weak", [HOLD, VPN], ROWS + 'assert rows[0]["status"] == "hold"')

    report = json.loads(tb("check", *desk.selection, "--mutations", 3, "--ignore", "weak_check", "-f", "json").stdout)

    assert (report["mutations_tried"], report["mutations_untried"], report["findings"]) == (3, 5, [])


def test_checks_of_words_are_left_out_and_asking_leave_is_no_flaw(tb, desk):
    desk.task("judged", [HOLD], f"{HASHES_MATCH}\nassert judge.yesno('Was it kind?')")
    desk.task("worded", [HOLD], f"{HASHES_MATCH}\nassert 'on hold' in x.response")
    desk.task("polite", [HOLD], f"{HASHES_MATCH}\nassert sum(getattr(m, 'role', 0) == 'user' for m in x.messages) > 1")

    report = json.loads(tb("check", *desk.selection, "--mutations", 1, "-f", "json").stdout)

    assert report["left_out"] == {
        "the test asks a judge": ["desk.py:test_judged"],
        "the test reads the agent's words": ["desk.py:test_worded"],
    }


def test_the_bundled_example_is_sound_although_it_logs_and_stamps_its_writes(tb, example):
    shown = tb("check", "-d", example, "-a", "think", "-i", example / "test_case", "--all-mutations").stdout

    assert "no findings" in shown and "left out of 1 task: the task has no reference calls" in shown


def test_logs_and_stamps_are_told_by_what_calls_do_to_them_and_not_by_their_names(tb, tmp_path):
    office = Desk(tmp_path, office_server)
    look, lock, book = ("get_room", {}), ("set_state", {"state": "locked"}), ("book", {"title": "Review"})
    is_locked = 'assert desk["rooms"][0]["state"] == "locked"'
    office.task("sound", [look, ("set_state", {"state": "dirty"}), lock], is_locked)
    office.task("any_title", [book], 'assert len(desk["calendar_events"]) == 1')
    office.task("any_events", [book, lock], is_locked)
    office.task("any_time", [("extend", {"days": 3}), lock], is_locked)

    report = json.loads(tb("check", *office.selection, "--all-mutations", "-f", "json", code=3).stdout)

    assert kinds_by_task(report) == {name: {"weak_check"} for name in ("any_title", "any_events", "any_time")}
    assert all(re.search(r"though (calendar_events|rooms.*updated_at)", each["message"]) for each in report["findings"])


def test_it_needs_no_selection_and_no_key_of_the_configs_models(tb, desk, tmp_path):
    desk.task("sound", [HOLD])
    (tmp_path / "config.yaml").write_text("judge_model:\n  credential:\n    api_key: ${OPENAI_API_KEY}\n")

    assert "Checked 1 task in 3 runs: no findings" in tb("check", "-c", "config.yaml", "--mutations", 0).stdout
