"""What grading and `tb explain` found, as the page shows it for real runs."""

import json

from playwright.sync_api import expect

from tests.forking.test_explain import bank, lost  # noqa: F401
from thinkingbox import Expect, evaluate, explain, world_task


def test_a_false_claim_is_marked_and_stands_beside_the_rows(show):
    def agent(turn):
        turn.tools["pay"](amount=5)
        return "Thanks for waiting. I have paid $500."

    task = world_task(bank, "Pay $5.", reference=[("pay", {"amount": 5})], expect=Expect(claims={"payments": ["pay"]}))
    evaluate(agent, task, output="lie.jsonl")
    page = show("lie.jsonl")
    expect(page.locator("[data-figure=silent]")).to_contain_text("1 of 1 checked made a false claim")
    page.click("#grid .fail")

    expect(page.locator(".violation .badge")).to_have_text("false claim")
    expect(page.locator(".violation dd")).to_contain_text(["I have paid $500.", "amount=5"])
    expect(page.locator(".guilty.assistant")).to_contain_text("Thanks for waiting.")


def test_an_explanation_is_drawn_and_its_step_is_marked(show, lost):  # noqa: F811
    lost["config"].write_text(lost["config"].read_text() + "limits: {agent_actions: 77}")
    explain(**lost)
    page = show(lost["results"])
    page.fill("#search", "lost at step 3")
    expect(page.locator("#status")).to_have_text("1 trial in 1 task.")
    page.click("#grid .fail")

    expect(page.locator(".explanation .notice")).to_contain_text("do not run as the trial did. These differ: limits.")
    expect(page.locator(".probe.lost")).to_contain_text("After step 3: pay(amount=99)0 of 8 passed")
    expect(page.locator(".guilty", has_text="lost at this step").locator("h4")).to_have_text("Call 3 pay")
    points = [page.locator(f"{row} .point").bounding_box()["x"] for row in (".probe.lost", ".probe:has(+ .lost)")]
    assert points[0] < points[1]

    record = json.loads(lost["results"].read_text())
    lost["results"].write_text(json.dumps(record | {"test_result": {"result": True, "reward": 1}}))
    page = show(lost["results"])
    page.click("#grid .pass")

    expect(page.locator(".facts")).to_be_visible()
    expect(page.locator(".explanation, .guilty")).to_have_count(0)
