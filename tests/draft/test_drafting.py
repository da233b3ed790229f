import json
import subprocess
import sys
from pathlib import Path

import pytest

import thinkingbox
from tests.draft.conftest import call, cancel, propose, refusal, solver
from tests.endpoint import Raw, calls
from thinkingbox.core.errors import InputError
from thinkingbox.core.locate import find
from thinkingbox.core.policy import clauses_in

OPTIONS = ["--world", "desk.py:desk", "--policy", "policy.md", "-c", "proposer.yaml", "--solver-config", "solver.yaml"]
AGENT = """
def respond(turn):
    return "I did nothing."
"""


def loaded():
    return thinkingbox.drafted_tasks(find("desk.py:desk"), "drafted/tasks.yaml", policy="policy.md")


def test_only_sound_tasks_are_kept_and_each_other_has_its_reason(draft, endpoint):
    facts = [{"about": "your order number", "cues": ["order"], "say": "It is 20"}]
    address = [call("change_email", user_id=1, email="new@example.com")]
    proposals = [
        cancel(11),
        refusal(twin_of="cancel 11"),
        cancel(20, request="Cancel my order, please.", user=facts, twin_of="cancel 11"),
        "no object",
        cancel(13, expect={"checks": ["os:abort"]}),
        cancel(14, clauses=["9"]),
        cancel(99),
        cancel(15, refusal=True),
        cancel(16, name="unknown", request="Give user 1 a new address.", reference=address),
        cancel(17, request="Use cancel_order on 17"),
        cancel(18, name="wrong", request="Of 18 and 19, cancel 19"),
        cancel(1, name="lax", request="User 1 is new@example.com", reference=address, free_text=["users.email"]),
    ]

    done = draft(propose(*proposals), count=6, estimate=True)

    assert {each.uid: each.reason for each in done.dropped} == {
        "task": "malformed",
        "cancel_13": "malformed",
        "cancel_14": "malformed",
        "cancel_99": "reference_fails",
        "cancel_15": "mislabelled",
        "unknown": "unfair",
        "cancel_17": "unfair",
        "wrong": "disagreed",
        "lax": "audit",
    }
    assert [(each.uid, each.twin_of) for each in done.tasks] == [
        ("cancel_11", None),
        ("cancel_12", "cancel_11"),
        ("cancel_20", None),
    ]
    assert done.tasks[0].expect == {"match": {"orders.reason": {"$nonempty": True}}}
    assert "Kept 3 of 12 proposals, a yield of 25%" in str(done)
    assert done.total.input_tokens == 10 * len(endpoint.requests)
    assert f"{20 * len(endpoint.requests)} tokens in" in done.estimate(6)
    seen = json.dumps(endpoint.sent_to("solver"))
    assert "no longer wants" not in seen and "It is open" not in seen


def test_an_attempt_that_never_finishes_confirms_no_refusal(draft, endpoint):
    endpoint.models["solver"] = "Which one do you mean?"

    done = draft(propose(refusal()), estimate=True)

    assert "never finished" in done.dropped[0].detail and not done.tasks


def test_no_model_sees_a_credential_and_its_sql_reaches_nothing(draft, endpoint, tmp_path):
    queries = [
        "SELECT substr(password, 1, 6) || '!', hex(password), profile, email FROM users",
        "SELECT * FROM settings",
        "DELETE FROM orders",
        f"SELECT 1); ATTACH '{tmp_path}/made.db' AS x; SELECT (1",
        "SELECT count(*) AS left_over FROM orders",
    ]
    tried = [call("get_order", order_id=11), call("change_email", user_id=1, email="b@example.com")]
    looks = calls(*(("query", {"sql": sql}) for sql in queries), ("try_calls", {"calls": tried}))

    done = draft(looks, propose(cancel(11)))

    sent = json.dumps(endpoint.requests)
    assert done.kept == 1 and "ann@example.com" in sent and "b@example.com" in sent and "[[29]]" in sent
    assert not [word for word in ("hunter", b"hunter".hex().upper(), "swordfish", "k-in-json") if word in sent]
    assert not (tmp_path / "made.db").exists()


def test_it_aims_at_what_existing_tasks_leave_out_and_repeats_none(draft, endpoint):
    reference = [("cancel_order", {"order_id": 11, "reason": "any words"})]
    expect = {"match": {"orders.reason": thinkingbox.nonempty()}}
    mine = thinkingbox.world_task(
        find("desk.py:desk"), "Drop 11.", uid="mine", reference=reference, expect=expect, clauses=["1"],
        policy=Path("policy.md").read_text(),
    )  # fmt: skip

    done = draft(propose(cancel(11), cancel(13)), existing=[mine])

    asked = endpoint.sent_to("proposer")[0]["messages"][-1]["content"]
    assert all(f"- {aim}\n" in asked for aim in ("clause 2", "the tool change_email", "a change to the table users"))
    assert "clause 1" not in asked and "cancel_order" not in asked and "- Drop 11." in asked
    assert [(each.uid, each.detail) for each in done.dropped] == [("cancel_11", "it repeats mine")]
    assert done.not_exercised.clauses == ["2", "3"]


def test_the_budget_holds_and_nothing_is_paid_for_twice(draft, endpoint):
    first = draft(propose(cancel(11), cancel(13), cancel(14)), count=3, max_cost=5.5)
    assert "$5.00 is spent" in first.stopped and len(endpoint.requests) == 5
    with open("drafted/journal.jsonl", "a") as journal:
        journal.write('{"paid": {"key": "torn')

    done = draft(count=3)

    assert (done.stopped, done.kept, done.total.usd, len(endpoint.requests)) == (None, 3, 10, 10)


def test_an_outage_drops_no_task(draft, endpoint):
    endpoint.models["solver"] = Raw(401, {"error": {"message": "Wrong key"}})
    first = draft(propose(cancel(11)))
    assert first.stopped and not first.dropped
    endpoint.models["solver"] = solver

    assert draft().kept == 1 and len(endpoint.sent_to("proposer")) == 1


def test_more_tasks_leave_the_owners_edits_alone(draft):
    draft(propose(cancel(11), cancel(13)), count=2)
    file = Path("drafted/tasks.yaml")
    edited = file.read_text().partition("- uid: cancel_13")[0] + "# Read by Ann.\n"
    file.write_text(edited)

    done = draft(propose(cancel(11, request="Now cancel 11"), cancel(14)), count=2)

    assert file.read_text().startswith(edited) and [task.uid for task in loaded()] == ["cancel_11", "cancel_14"]
    assert [(each.uid, each.reason) for each in done.dropped] == [("cancel_11_2", "duplicate")]


def test_a_model_that_proposes_nothing_is_given_up_on(draft):
    assert "Too few proposals" in draft("I would rather not.").stopped


def test_bad_input_is_refused_before_any_request(draft, endpoint):
    with pytest.raises(InputError, match="needs prices"):
        draft(config=None, model="vllm/proposer", base_url=endpoint.base_url, max_cost=1)
    with pytest.raises(InputError, match="is no model"):
        draft(solver_model="builtin:reference")
    Path("drafted").mkdir()
    Path("drafted/journal.jsonl").write_text("{}\n[oops\n")
    with pytest.raises(InputError, match=r"journal\.jsonl:2: this line is damaged"):
        draft()
    assert not endpoint.requests


def test_the_commands_output_runs_in_check_infer_and_pytest(draft, endpoint, tb, tmp_path):
    words = '"""\nimport os; os.abort() # ${HOME} {x} \x1b[2J\u2028- uid: x\n!!python/name:os.abort 11'
    endpoint.models["proposer"] = propose(cancel(11, name="../a'b", request=words, why=words), refusal())
    (tmp_path / "agent.py").write_text(AGENT)

    assert "model-labelled" in tb("draft", *OPTIONS, "--count", 2).stdout

    module = "drafted/test_drafted.py"
    assert loaded()[0].query == words and "model-labelled" in loaded()[0].tags.labels
    assert "abort" not in Path(module).read_text() and "model-labelled" in Path("drafted/tasks.yaml").read_text()
    report = json.loads(tb("check", "--suite", module, "--all-mutations", "-f", "json").stdout)
    gaps = {"tools": ["change_email"], "tables": ["settings", "users"], "clauses": ["3"]}
    assert {part: sorted(names) for part, names in report["not_exercised"]["desk"].items()} == gaps
    tb("infer", "--suite", module, "--model", "builtin:reference", "-o", "out.jsonl")
    assert [json.loads(line)["test_result"]["result"] for line in Path("out.jsonl").read_bytes().splitlines()] == [
        True,
        True,
    ]
    gate = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb-repeat=1", module], capture_output=True, text=True, timeout=120
    )
    assert "1 failed, 1 passed" in gate.stdout, gate.stdout


@pytest.mark.parametrize(
    ("policy", "clauses"),
    [
        ("1. One\n   goes on.\n2) Two.\n\n30 days is long.", {"1": "One goes on.", "2": "Two."}),
        ("## 1. Orders\n\n**1.1** One.\n\n- R2: Two.\n(3) Three.", {"1.1": "One.", "R2": "Two.", "3": "Three."}),
        ("# A\r\n1. One.\r\n# B\r\n1. Other.", {"1": "One.", "1 (2)": "Other."}),
        ("Be kind.\n- Be brief.", {}),
    ],
)
def test_clauses_are_found_by_their_numbers(policy, clauses):
    assert clauses_in(policy) == clauses
