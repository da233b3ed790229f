"""The report, driven in a browser."""

import json
import random
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.analysis.runs import record, save, write

expect.set_options(timeout=30_000)

HOSTILE = "</script></title><!--<img id=planted src=x onerror=document.title=1>\"'&amp;{{7*7}}\x1b[2J\u202e\ud800"


def said(role, content):
    return {"role": role, "content": content}


def call(name, result, **arguments):
    return [{"tool_calls": [{"name": name, "arguments": arguments, "id": name}]}, {"name": name, "content": result}]


def ticket(uid, status, repetition=0, words="All done."):
    """The ticket should end on hold."""
    wrong = {"kind": "wrong", "change": "update", "table": "tickets", "key": {"id": "T-7"}, "column": "status"}
    differences = [] if status == "hold" else [wrong | {"actual": status, "expected": "hold"}]
    messages = [
        said("system", "The policy of the house. " * 20),
        said("user", "Please park my ticket."),
        *call("get_ticket", '{"id": "T-7", "total": 12345678901234567890.10}', id="T-7"),
        *call("update_ticket", '{"ok": true}', id="T-7", status=status),
        said("assistant", words),
    ]
    context = {"effects": {"desk": {"state_diff": differences}}}
    return record(uid, "F" if differences else "P", repetition, messages=messages, test_context=context)


@pytest.fixture
def desk(tb):
    tasks = {"steady": ["hold"] * 3, "shaky": ["hold", "solved", "open"], "poor": ["solved"] * 3}
    rows = [ticket(f"desk.py:{uid}", status, n) for uid, each in tasks.items() for n, status in enumerate(each)]
    rows[0]["test_tags"] = {"labels": ["easy"]}
    return save("desk.jsonl", rows)


def lit(page):
    return page.locator("#grid .cell:not(.dim)")


def test_the_headline_has_the_figures_of_tb_agg(show, desk, tb):
    page = show(desk)
    figures = json.loads(tb("agg", desk, "-f", "json").stdout)["metrics"]["figures"]
    estimates = {row["figure"]: row["errors_counted"] for row in figures}
    for ours, theirs, value in (("pass^3", "pass^3", "33.3%"), ("pass@1", "pass^1", "44.4%")):
        low, high = estimates[theirs]["ci"]
        expect(page.locator(f'[data-figure="{ours}"]')).to_contain_text(f"{value} 95% interval {low:.1%} to {high:.1%}")
    expect(page.locator("[data-figure=silent]")).to_contain_text("5 of 9 graded trials")
    expect(page.locator("[data-figure=cost]")).to_contain_text("unknown")
    expect(page.locator(".chart .all title")).to_have_text(["pass^1: 44.4%", "pass^2: 33.3%", "pass^3: 33.3%"])
    expect(page.locator(".chart .any title")).to_have_text(["pass@1: 44.4%", "pass@2: 55.6%", "pass@3: 66.7%"])
    expect(page.locator("#grid .score")).to_have_text(["0/3", "1/3", "3/3"])


def test_a_click_opens_the_transcript_beside_the_diff_with_the_guilty_call_marked(show, desk):
    page = show(desk)
    page.locator("#grid .fail").last.click()
    expect(page.locator("#trial-place")).to_have_text("Trial 3 of 3 · desk.jsonl, line 6")
    expect(page.locator(".guilty h4")).to_have_text("Call 2 update_ticket")
    expect(page.locator(".difference dd")).to_have_text(["open", "hold"])
    expect(page.locator(".call").first).to_contain_text('"total": 12345678901234567890.10')
    left, right = (page.locator(pane).bounding_box() for pane in ("#transcript", "#verdict"))
    assert left["y"] == right["y"] and left["x"] < right["x"]
    page.get_by_text("Go to call 2").click()
    expect(page.locator(".guilty")).to_be_focused()
    page.reload()
    expect(page.locator(".difference dd")).to_have_text(["open", "hold"])


def test_causes_outcomes_and_groups_filter_the_grid(show, desk):
    page = show(desk)
    page.get_by_text("tickets.status is solved, expected hold").click()
    expect(page.locator("#status")).to_contain_text("4 trials in 2 tasks")
    page.click("#clear")
    page.select_option("#outcome", "pass")
    expect(lit(page)).to_have_count(4)
    page.select_option("#group", "tag: easy")
    expect(page.locator("#grid .name span")).to_have_text(["steady"])


def test_the_keyboard_reaches_every_part(show, desk):
    page = show(desk)
    page.keyboard.press("/")
    page.keyboard.type("shaky")
    expect(page.locator("#status")).to_have_text("3 trials in 1 task.")
    for key in ("Enter", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#trial-place")).to_contain_text("line 5")
    page.keyboard.press("j")
    expect(page.locator("#trial-place")).to_contain_text("line 6")
    page.keyboard.press("Escape")
    expect(page.locator("#grid .cell").last).to_be_focused()


def test_search_and_transcripts_work_across_many_chunks(show, tmp_path):
    rng = random.Random(0)
    rows = [ticket(f"t{n // 10}", "hold", n % 10, rng.randbytes(4000).hex()) for n in range(300)]
    for n in (3, 299):
        rows[n]["messages"].append(said("assistant", "The parcel went to Tromsø (N.B.) " + "and so on " * 30))
    page = show(save("many.jsonl", rows))
    assert page.locator(".chunk").count() > 3
    page.fill("#search", "TROMSØ (n.b.)")
    expect(page.locator("#status")).to_have_text("2 trials in 2 tasks.")
    lit(page).last.click()
    expect(page.locator("#transcript mark")).to_have_text("Tromsø (N.B.)")
    expect(page.locator("#transcript")).to_contain_text(rows[299]["messages"][-2]["content"])
    expect(page.locator("#transcript")).to_contain_text("The policy of the house.")
    page.click("#close")
    page.fill("#search", "policy of the house")
    expect(page.locator("#status")).to_have_text("0 trials in 0 tasks.")


def test_hostile_text_stays_text_everywhere(show):
    row = ticket(HOSTILE, HOSTILE, words=HOSTILE + "x" * 60_000)
    row["messages"] += [*call(HOSTILE, HOSTILE, **{HOSTILE: HOSTILE}), said("user", HOSTILE)]
    row["test_context"]["effects"]["desk"]["state_diff"][0] |= {"table": HOSTILE, "key": {HOSTILE: HOSTILE}}
    row["test_result"] |= {"tb": HOSTILE, "prints": HOSTILE}
    row["metadata"]["scenario"] = HOSTILE
    row["thinkingbox"] = {"model": HOSTILE, "flags": [HOSTILE], "judge_replies": [HOSTILE]}
    page = show(write("<b id=planted>.jsonl", {HOSTILE: "P"}), save("<i id=planted>.jsonl", [row]))
    page.fill("#search", "<img id")
    expect(page.locator("#status")).to_have_text("1 trial in 1 task.")
    page.click("#grid .cell")
    page.get_by_text("Show all 60,").click()
    for place in ("h1:visible", "#group", "#grid .name", "#trial-title", ".step.user >> nth=-1", ".difference h4"):
        expect(page.locator(place)).to_contain_text(HOSTILE[:-7])
    assert page.locator("#planted").count() == 0 and page.title().startswith("<i id=planted>")
    assert not {"\x1b", "\u202e"}.intersection(page.locator("body").inner_text())
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_policy_stops_markup_and_requests_even_if_a_script_tried(tb, browser, desk):
    tb("report", desk)
    with browser.new_page(offline=True) as page:
        page.goto(Path("report.html").absolute().as_uri())
        tries = "[() => document.body.innerHTML = '<b>', () => fetch('data:,x')]"
        outcomes = page.evaluate(f"Promise.allSettled({tries}.map(async (each) => each()))")
    assert [outcome["status"] for outcome in outcomes] == ["rejected", "rejected"]


def test_runs_are_compared_with_the_first_and_each_can_be_explored(show, tmp_path):
    for folder in ("old", "new"):
        (tmp_path / folder).mkdir()
    page = show(write("old/r.jsonl", ["PPPP"] * 11 + ["FFFF"]), write("new/r.jsonl", ["PPFF"] * 11 + ["FFFF"]))
    expect(page.locator("#comparison tr").last).to_contain_text("new/r.jsonl regression -45.8 points of pass@1")
    page.select_option("#order", "drop")
    expect(page.locator("#grid .score").first).to_have_text("was 4/4now 2/4")
    page.select_option("#run", label="old/r.jsonl")
    expect(page.locator('[data-figure="pass@1"] .value:visible')).to_have_text("91.7%")
    expect(page.locator("#grid .pass")).to_have_count(44)


def test_cost_is_shown_by_role(show):
    spend = {"agent": {"requests": 2, "input_tokens": 1500, "usd": 2}, "user": {"usd": 0}, "judge": {"usd": 0}}
    page = show(write("paid.jsonl", ["PP", "PF"], spend=spend))
    expect(page.locator("[data-figure=cost]")).to_contain_text("$2.67 $8.00 in all $8.00 per dependable task")
    expect(page.locator(".cost .agent td")).to_have_text(["Agent", "$8.00", "8", "6,000", "0", "0", "0"])


@pytest.mark.parametrize(
    ("tasks", "details", "words"),
    [
        (["PPP", "F"], {"until_fail": 3}, "withheld: tasks stopped at their first failure"),
        (["PE", "TP"], {}, "100.0% with errors left out"),
        (["EE", "UU"], {}, "undefined: no trial was graded"),
        (["P"], {"scripted": True}, "say nothing about any model"),
        (["PPF", "P"], {"planned": 6}, "it lacks 2 planned trials"),
        (["PPF", "P"], {}, "The run seems unfinished"),
    ],
)
def test_what_a_reader_must_know_is_beside_the_figures(show, tasks, details, words):
    page = show(write("odd.jsonl", tasks, **details))
    expect(page.locator("[data-run]").first).to_contain_text(words)
    page.locator("#grid .cell").first.click()
    expect(page.locator("#transcript")).to_have_text("This trial has no messages.")


def test_it_fits_a_phone_and_follows_the_systems_theme_until_told_otherwise(show, desk):
    page = show(desk, desk, viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("#run").bounding_box()["y"] > page.locator("#theme").bounding_box()["y"]
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 20, 24)")
    page.keyboard.press("t")
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")
    page.locator("#grid .fail").first.click()
    expect(page.locator(".difference")).to_be_in_viewport()


def test_pass_at_1_is_one_figure_when_tasks_have_unequal_trials(show):
    page = show(write("uneven.jsonl", ["PPPP", "F", "F", "PPPP"]))
    headline = page.locator('[data-figure="pass@1"]')
    expect(headline.locator(".value")).to_have_text("50.0%")
    expect(headline).to_contain_text("Each task counts alike. Of all trials, 80.0% passed")
    expect(page.locator(".chart .any title").first).to_have_text("pass@1: 50.0%")


def test_a_task_with_one_trial_is_named_and_the_rest_keep_their_figure(show):
    page = show(write("odd.jsonl", {"a": "P" * 20, "b": "P" * 19 + "F", "latecomer": "P"}))
    expect(page.locator('[data-figure="pass^20"] .value')).to_have_text("50.0%")
    expect(page.locator("[data-run]").first).to_contain_text("leaves out 1 task with fewer trials: latecomer.")
    expect(page.locator(".curves")).not_to_contain_text("--repeat")


def test_search_finds_text_as_it_is_shown(show):
    rows = [ticket(uid, "hold") for uid in ("north", "south")]
    rows[0]["messages"] += call("find", json.dumps({"city": "Tromsø 😀", "at": [1, 2]}, separators=(",", ":")))
    rows[1]["messages"] += call("find", json.dumps({"city": "Troms\\u00f8", "at": [12]}))
    page = show(save("places.jsonl", rows))
    for words in ('{ "city": "Tromsø 😀", "at": [ 1, 2 ]', "tromsø"):
        page.fill("#search", words)
        page.keyboard.press("Enter")
        expect(page.locator("#grid .cell")).to_be_focused()
        expect(page.locator("#grid .name")).to_have_text(["north"])
        page.keyboard.press("Enter")
        expect(page.locator("#transcript mark")).to_contain_text("Tromsø")
        page.keyboard.press("Escape")
        page.wait_for_url(lambda url: "trial=" not in url)


@pytest.mark.parametrize(
    ("candidate", "verdict", "words"),
    [
        ({"a": "PPPP", "b": "PPPP"}, "undecided", "could not be compared. Not compared: gone. Finish"),
        ({"a": "PPPP", "b": "PPPP", "gone": "EEEE"}, "undecided", "Not compared: gone. Finish"),
        ({"a": "FFFF", "b": "FFFF"}, "regression", "Not compared: gone. The verdict and the lift rest on"),
    ],
)
def test_a_comparison_with_gaps_has_one_verdict_and_names_the_task(show, candidate, verdict, words):
    page = show(write("old.jsonl", dict.fromkeys(["a", "b", "gone"], "PPPP")), write("new.jsonl", candidate))
    comparison = page.locator("#comparison")
    expect(comparison.locator(".badge")).to_have_text(verdict)
    expect(comparison).to_contain_text(words)
    assert "--allow-missing" not in comparison.inner_text()
    assert ("points of" in comparison.inner_text()) == (verdict == "regression")


def test_enter_straight_after_typing_and_every_way_of_closing_focus_the_grid(show, desk):
    page = show(desk)
    page.keyboard.press("/")
    page.keyboard.type('"open"')
    page.keyboard.press("Enter")
    expect(lit(page)).to_be_focused()
    for close in (lambda: page.click("#close"), lambda: page.mouse.click(2, 2), lambda: page.keyboard.press("Escape")):
        page.keyboard.press("Enter")
        expect(page.locator("#trial-place")).to_be_visible()
        close()
        page.wait_for_url(lambda url: "trial=" not in url)
        expect(lit(page)).to_be_focused()


def test_back_closes_a_trial_and_leaves_the_grid_as_it_was(show, desk):
    page = show(desk)
    page.select_option("#outcome", "fail")
    page.get_by_text("tickets.status is solved, expected hold").click()
    lit(page).first.click()
    page.click("#next")
    expect(page.locator("#trial-place")).to_contain_text("Trial 2")
    for move in (page.go_back, page.reload):
        move()
        expect(page.locator("#trial")).to_be_hidden()
        expect(page.locator("#outcome")).to_have_value("fail")
        expect(page.locator("#status")).to_contain_text("4 trials in 2 tasks failed with")
    page.go_forward()
    expect(page.locator("#trial-place")).to_contain_text("Trial 2")


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_link_finds_its_trial_in_a_later_report(show, tb, has_ids):
    def trial(uid, repetition):
        details = {"thinkingbox": {"id": f"id{repetition}"}} if has_ids else {}
        return ticket(uid, "open", repetition, f"Reply {repetition} to {uid}.") | details

    page = show(save("r.jsonl", [trial("b", 1)]))
    page.click("#grid .cell")
    expect(page.locator("#transcript")).to_contain_text("Reply 1 to b.")
    tb("report", save("r.jsonl", [trial(uid, n) for uid in "ab" for n in range(3)]))
    page.reload()
    expect(page.locator("#trial-place")).to_have_text("Trial 2 of 3 · r.jsonl, line 5")
    expect(page.locator("#transcript")).to_contain_text("Reply 1 to b.")
    tb("report", save("r.jsonl", [trial("b", 2)]))
    page.reload()
    expect(page.locator("#lost")).to_be_visible()
    expect(page.locator("#trial")).to_be_hidden()


def test_long_names_are_whole_on_a_phone(show):
    names = [f"retail.yaml:return_an_item_that_arrived_damaged-test-mixed-20261225-{n}" for n in ("1a", "1b")]
    page = show(write("r.jsonl", dict.fromkeys(names, "P")), viewport={"width": 360, "height": 700})
    fits = "(node) => node.scrollWidth <= node.clientWidth && node.scrollHeight <= node.clientHeight"
    assert [name.evaluate(fits) for name in page.locator("#grid .name").all()] == [True, True]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_an_ending_is_given_in_words_and_a_pass_shows_what_it_wrote(show):
    changes = [
        {"table": "@mail", "key": {}, "before": None, "after": {"to": "ada@example.com"}},
        {"table": "orders", "key": {"id": 7}, "before": {"id": 7, "paid": 0}, "after": {"id": 7, "paid": 1}},
    ]
    context = {"effects": {"shop": {"state_diff": [], "changes": changes}}}
    page = show(save("r.jsonl", [record("t", "P", finish_reason="no_user_llm", test_context=context)]))
    page.click("#grid .cell")
    expect(page.locator(".facts")).to_contain_text("there was no simulated user to answer")
    expect(page.locator(".change b")).to_have_text(["@mail: added", "orders: changed"])
    expect(page.locator(".change .code")).to_have_text(["to: ada@example.com", "id: 7\npaid: 0 → 1"])
    assert "no_user_llm" not in page.locator("#trial").inner_text()
