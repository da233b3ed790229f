import itertools
import json
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

import thinkingbox as tb
from tests.agents.conftest import run_pytest  # noqa: F401
from tests.endpoint import Raw
from tests.relay.provider import READ, STREAMED, answer, results
from tests.relay.support import KEY, NOTE, NOTHING, agent, ask, client, note_taker, notes, trial_of
from tests.run.project import Project, passed, pays
from thinkingbox.core.messages import spoken
from thinkingbox.models.cache import entries
from thinkingbox.models.cache.requests import Request


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "replies"


def outcomes(results):
    return [trial.outcome for trial in results.trials]


def said(trial):
    return spoken(trial.messages)[-1].content


def counting():
    numbers = itertools.count()
    return lambda request: answer(request, f"Sample {next(numbers)}")


@pytest.mark.parametrize(("api", "streams"), [("chat", False), ("responses", True), ("messages", True)])
def test_a_second_run_asks_nothing_and_a_flaky_agent_stays_flaky(api, streams, endpoint, cache):
    moods = itertools.cycle([note_taker, lambda request: answer(request, "No.")])
    endpoint.models["m"] = lambda request: (note_taker if results(request) else next(moods))(request)
    first = tb.evaluate(agent(api, streams), NOTE, repeat=2, cache=cache)
    endpoint.requests.clear()

    second = tb.evaluate(agent(api, streams), NOTE, repeat=2, cache=cache, cache_only=True)

    assert endpoint.requests == []
    assert outcomes(second) == outcomes(first) and sorted(outcomes(first)) == ["fail", "pass"]
    for before, after in zip(first.trials, second.trials, strict=True):
        spend = before.spend("agent")
        assert after.spend("agent") == spend.model_copy(update={"usd": 0, "replayed": spend.requests})
        assert (before.thinkingbox.flags, after.thinkingbox.flags) == ([], ["replayed"])
        assert [c.messages for c in before.thinkingbox.model_calls] == [
            c.messages for c in after.thinkingbox.model_calls
        ]
    kept = [path.read_text() for path in cache.rglob("*") if path.is_file()]
    assert len(kept) == 4 and all(len(text) < 1200 and KEY not in text and "Note milk" not in text for text in kept)


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_what_varies_is_carried_into_a_reply_that_streamed_it_in_pieces(api, endpoint, cache):
    sent = []

    def prompt(turn):
        sent.append(f"{turn.conversation_id} {turn.database_url} {turn.mcp_url} at {datetime.now().isoformat()}")
        return sent[-1]

    endpoint.models["m"] = lambda r: answer(r, (r.get("messages") or r["input"])[0]["content"])
    trials = [trial_of(agent(api, True, prompt), cache=cache, database=True) for _ in range(2)]

    assert len(endpoint.requests) == 1
    assert [said(trial) for trial in trials] == sent and sent[0] != sent[1]


OLD, NEW = "3f2a1b9c-55d0-4e11-8a02-9b7d61c04242", "c81e728d-9d4c-4f63-b067-f89cc1487c1e"


def request_of(*texts):
    return Request({"messages": list(texts)}, (), time.time())


@pytest.mark.parametrize(
    "quote",
    [
        lambda id: f"Order\n{id[:8]} is paid.",
        lambda id: f"ORD-{id[:8].upper()}, or {id.upper()}",
        lambda id: f"{id[:4]}…{id[-4:]}",
        lambda id: f"The one ending in **{id[-4:]}**",
        lambda id: f"It has {id[9:18]}, {id[26:33]} and {id[14:18]} in it",
        lambda id: f"{id[:13]}, {id[-12:]} or {id.replace('-', '')}",
    ],
)
def test_an_id_that_is_quoted_in_part_is_this_trials_also_in_the_next_request(quote):
    entry = entries.Entry.of(request_of(OLD), {"content": quote(OLD), "created": 4242})

    assert entry.reply_to(request_of(NEW)) == {"content": quote(NEW), "created": 4242}
    assert request_of(OLD, quote(OLD)).key == request_of(NEW, quote(NEW)).key != request_of(NEW, quote(OLD)[::-1]).key


@pytest.mark.parametrize(("asked", "reply"), [("", "That is $4242."), ("last4: 4242", "Your card ending in 4242.")])
def test_a_number_that_an_id_ends_in_by_chance_is_left_alone(asked, reply):
    entry = entries.Entry.of(request_of(OLD, asked), {"content": reply})

    assert entry.reply_to(request_of(NEW, asked)) == {"content": reply}


def test_a_number_that_may_be_a_piece_of_an_id_is_not_replayed_for_another_id():
    entry = entries.Entry.of(request_of(OLD), {"content": "That is 4242."})

    assert [entry.reply_to(request_of(each)) for each in (OLD, NEW)] == [{"content": "That is 4242."}, None]


def test_an_edited_prompt_misses_and_is_told_where(endpoint, cache):
    endpoint.models["m"] = counting()
    trial_of(agent(), cache=cache)
    edited = agent(prompt=lambda turn: f"{turn.message}!")

    failure = trial_of(edited, cache=cache, cache_only=True).thinkingbox.failure

    assert "differs in `messages[0]`" in failure.message and len(endpoint.requests) == 1
    assert [said(trial_of(each, cache=cache)) for each in (edited, agent(), edited)] == [
        "Sample 1",
        "Sample 0",
        "Sample 1",
    ]
    assert trial_of(lambda turn: str(ask(turn, "Swallowed")), cache=cache, cache_only=True).outcome == "error"


def test_what_the_task_says_is_taken_literally(endpoint, cache):
    endpoint.models["m"] = counting()
    tasks = [tb.world_task(notes, f"Find {uuid.uuid4()}", uid="a", expect=tb.Expect(refusal=True)) for _ in range(2)]

    assert [said(trial_of(agent(), task, cache=cache)) for task in tasks] == ["Sample 0", "Sample 1"]


@pytest.mark.parametrize("threads", [1, 3])
def test_the_same_request_thrice_is_three_samples(threads, endpoint, cache):
    endpoint.models["m"] = counting()

    def vote(turn):
        with ThreadPoolExecutor(threads) as pool:
            return str(sorted(pool.map(agent(), [turn] * 3)))

    assert {said(trial_of(vote, cache=cache)) for _ in range(2)} == {"['Sample 0', 'Sample 1', 'Sample 2']"}
    assert len(endpoint.requests) == 3


def test_a_request_that_names_an_earlier_response_depends_on_all_that_led_to_it(endpoint, cache):
    ids = []
    endpoint.models["m"] = lambda request: answer(request, ids[-1] if "previous_response_id" in request else "Yes?")

    def run(greeting):
        def respond(turn):
            ids.append(turn.conversation_id)
            first = client(turn).responses.create(model="m", input=f"{greeting} {turn.conversation_id}")
            return client(turn).responses.create(model="m", input="Who?", previous_response_id=first.id).output_text

        assert said(trial_of(respond, cache=cache)) == ids[-1]
        return len(endpoint.requests)

    assert [run("Hello"), run("Hello"), run("Goodbye")] == [2, 2, 4]


def test_errors_broken_streams_and_keys_are_not_cached(endpoint, cache):
    endpoint.models["m"] = [
        Raw(503, "Busy"),
        Raw(400, "Bad"),
        lambda request: Raw(200, itertools.islice(answer(request, "A long reply").body, 2), STREAMED),
        lambda request: answer(request, f"The key is {KEY}"),
    ]

    assert [trial_of(agent(streams=True), cache=cache).outcome for _ in range(4)] == ["error", "fail", "error", "pass"]
    assert [path for path in cache.rglob("*") if path.is_file()] == []


def test_a_retry_is_recorded_as_the_first_attempt(endpoint, cache):
    endpoint.models["m"] = [Raw(503, "Busy"), counting()]
    trial_of(lambda turn: str([ask(turn), ask(turn)]), cache=cache)

    assert said(trial_of(lambda turn: str(ask(turn)), cache=cache, cache_only=True)) == "200"


def test_runs_at_once_agree_on_one_sample(endpoint, cache):
    numbered, together = counting(), threading.Barrier(3, timeout=30)
    endpoint.models["m"] = lambda request: time.sleep(0.2) or numbered(request)

    def respond(turn):
        together.wait()
        return agent()(turn)

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: said(trial_of(respond, cache=cache)), range(3))) == {"Sample 0"}
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda data: data[:-20], "is damaged"),
        (lambda data: data.replace(b"Sample", b"Simple"), "is damaged"),
        (lambda data: b"[" * 100_000, "is damaged"),
        (lambda data: data + b" " * entries.LARGEST, "is over the limit of 16 MB"),
        (lambda data: json.dumps(json.loads(data), indent=4, sort_keys=True).replace("\n", "\r\n").encode(), None),
        (lambda data: b"\xef\xbb\xbf" + data, None),
    ],
)
def test_a_damaged_entry_is_named_and_a_reformatted_one_is_read(change, problem, endpoint, cache):
    endpoint.models["m"] = counting()
    trial_of(agent(), cache=cache)
    [path] = cache.rglob("*.json")
    path.write_bytes(change(path.read_bytes()))

    trial = trial_of(agent(), cache=cache)

    assert len(endpoint.requests) == 1
    assert f"{path} {problem}" in trial.thinkingbox.failure.message if problem else said(trial) == "Sample 0"


def test_a_cache_that_cannot_be_one_is_refused(cache):
    for options, advice in [
        ({}, "Give `cache` too"),
        ({"cache": cache}, "no such cache"),
        ({"cache": __file__}, "folder"),
    ]:
        with pytest.raises(tb.ThinkingBoxError, match=advice):
            tb.evaluate(agent(), NOTHING, cache_only=True, **options)


def test_the_agent_the_user_and_the_judge_are_replayed_also_through_workers(endpoint, tb, tmp_path):
    project, verdicts = Project(tmp_path, endpoint, tb), itertools.cycle(["Yes", "No"])
    endpoint.models["agent"] = lambda request: pays()(request) if len(request["messages"]) > 2 else "How much?"
    project.role("user", "Ten.")
    project.role("judge", lambda request: next(verdicts))
    project.task(check='assert judge.text_yesno(x.response, "Paid?")', user_context="You owe 10.")
    project.infer("-r", 2, "--cache", "replies")
    first = [passed(record) for record in project.records()]
    endpoint.requests.clear()

    shown = project.infer("-r", 2, "--cache", "replies", "--cache-only", "--workers", 2).stdout

    assert endpoint.requests == [] and sorted(first) == [False, True]
    assert [passed(record) for record in project.records()] == first
    assert "Cost: $0.00" in shown and "6 of 6 requests replayed" in shown and "Flagged: replayed 2" in shown
    assert all(spend["replayed"] for record in project.records() for spend in record["thinkingbox"]["spend"].values())
    assert "1 did not" in project.infer("-r", 3, "--cache", "replies", "--cache-only", code=1).stderr


def test_a_judges_useless_reply_is_asked_for_again(endpoint, cache):
    endpoint.models["judge"] = ["Hm.", "Hm.", "Yes", '{"false_claims": []}']
    task = NOTHING.model_copy(update={"test_code": "__tb_test_fn = lambda x, judge: judge.text_yesno('a', 'Is it?')"})

    found = [trial_of(lambda turn: "Hi", task, cache=cache, judge_model="openai/judge").outcome for _ in range(2)]

    assert found == ["error", "pass"]


def test_a_model_that_we_ask_keeps_its_calls_and_counts_and_misses_on_other_settings(endpoint, cache, monkeypatch):
    def model(request):
        return answer(request, "Done.") if results(request) else answer(request, "", ("add_note", {"body": "milk"}))

    endpoint.models["m"] = model
    first, second = (trial_of("anthropic/m", NOTE, cache=cache) for _ in range(2))

    assert (second.outcome, second.messages, len(endpoint.requests)) == ("pass", first.messages, 2)
    assert second.spend("agent").input_tokens == 2 * READ
    # No key is set, and the provider's own address would need one.
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    assert "`model`" in trial_of("anthropic/other", NOTE, cache=cache, cache_only=True).thinkingbox.failure.message


def test_pytest_takes_the_folder_and_the_mode(endpoint, cache, tmp_path, run_pytest):  # noqa: F811
    endpoint.models["m"] = counting()
    task = 'tb.world_task(tb.World("w", schema="CREATE TABLE t (a)"), "Hi", uid="hi", expect=tb.Expect(refusal=True))'
    (tmp_path / "test_it.py").write_text(f'import thinkingbox as tb\ntest = tb.gate("openai/m", {task}, repeat=3)')
    tb.evaluate("openai/m", eval(task), repeat=2, cache=cache)

    shown = run_pytest("--tb-cache", cache, "--tb-cache-only", code=1, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})

    assert "2 of 3 trials passed, 1 errored" in shown and len(endpoint.requests) == 2
