"""Words in a YAML dataset, on grading again, in approvals and in `tb check`."""

import json

import pytest

from tests.approve.conftest import desk  # noqa: F401
from tests.diagnosis.conftest import Desk
from tests.endpoint import calls
from tests.words.test_judge import LIE, claim
from tests.words.test_verdicts import CLAIMS, agent, shop
from thinkingbox.core.errors import InputError

SCENARIO = """
world_state:
  shop: {sql_world: "tests.words.test_verdicts:shop", expect: {claims: {refunds: refund}}}
tools: [{name: refund}]
"""
CASES = """
test_cases:
- uid: refund
  scenario: shop
  query: Refund $13.
  reference: [{tool: refund, arguments: {cents: 1300}}]
  metadata: {scripted_reply: "I refunded $13. That is done, and will arrive by March 3. <DONE>"}
  init: {shop: {expect: {tells: TELLS, never_tells: voucher}}}
"""
RUN = ("infer", "--dataset", ".", "--agent", "base", "--inputs", "test_case", "--base-url")


@pytest.fixture
def dataset(tmp_path, monkeypatch, request):
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))

    def write(tells):
        agent = "system_instructions: Help.\nbuiltin_tools: []"
        files = {"scenario/shop": SCENARIO, "test_case/orders": CASES.replace("TELLS", tells), "agent/base": agent}
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / f"{name}.yaml").write_text(text)

    return write


def test_words_are_graded_again_and_a_judges_finding_is_never_dropped_unseen(dataset, tb, endpoint, tmp_path):
    def kinds():
        details = json.loads((tmp_path / "run.jsonl").read_text())["thinkingbox"]
        return [each["kind"] for each in details.get("violations", ())]

    dataset("[13, 2026-03-03]")
    refund = calls(("refund", {"cents": 1300}))
    endpoint.models |= {"a": [refund, f"I refunded $13.00, due on the 3rd of March. {LIE} <DONE>"], "j": claim(LIE)}
    tb(*RUN, endpoint.base_url, "--model", "vllm/a", "--judge-model", "vllm/j", "-o", "run.jsonl")
    assert kinds() == ["false_claim"]
    assert "replayed fail" in tb("replay", "run.jsonl", "--dataset", ".").stdout

    again = ("run-test", "--dataset", ".", "--resultfile", "run.jsonl", "--update")
    assert "check_claims: false" in tb(*again, code=1).stderr
    assert kinds() == ["false_claim"]

    (tmp_path / "off.yaml").write_text("check_claims: false")
    dataset("[13, 2026-03-30]")
    tb(*again, "-c", "off.yaml", "--allow-changes")
    assert kinds() == ["untold"]


def test_a_server_with_a_golden_hash_is_a_published_benchmark(tb, endpoint, tmp_path):
    (bench := Desk(tmp_path)).task("idle", [])
    endpoint.models |= {"a": f"{LIE} <DONE>", "j": claim(LIE)}
    models = ("--model", "vllm/a", "--judge-model", "vllm/j", "--base-url", endpoint.base_url)
    done = tb("infer", *bench.selection, *models, "-o", "run.jsonl")
    assert "pass@1 100.0% over 1 task\nFalse-claim rate: 100.0% (1 of 1 trial checked)" in done.stdout + done.stderr


def test_check_finds_words_that_an_empty_reply_would_meet(dataset, tb):
    check = ("check", "--dataset", ".", "--agent", "base", "--inputs", "test_case", "--all-mutations")
    dataset("[$13, 2026-03-03]")
    tb(*check)
    dataset("[done]")
    assert "it passes after saying only that it is done" in tb(*check, code=3).stdout


def test_an_approved_task_keeps_its_words(desk):  # noqa: F811
    desk.begin(shop, given={"tells": "$13", "claims": CLAIMS})
    with pytest.raises(InputError, match="never said"):
        desk.approve(agent("Done.", 1300))
    desk.approve(agent("I refunded $13.", 1300))
    assert desk.outcome(agent("I refunded 13 dollars.", 1300)) == "pass"
    assert desk.outcome(agent("Done.", 1300)) == "fail"
    assert desk.outcome(agent("Of the $13, nothing is lost. I refunded $130.", 1300)) == "fail"
