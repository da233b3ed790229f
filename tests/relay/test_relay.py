import contextlib
import io
import json
import threading

import pytest

import thinkingbox as tb
from tests.endpoint import Endpoint, Raw
from tests.relay.provider import CACHED, READ, STREAMED, WRITTEN, answer
from tests.relay.support import FORMS, KEY, NOTE, NOTHING, agent, ask, client, note_taker, notes, post, trial_of
from thinkingbox.analysis.diagnosis import diagnose
from thinkingbox.cli.views.transcript import trial_blocks
from thinkingbox.core.messages import calls_in
from thinkingbox.report.store import Store
from thinkingbox.report.trials import trial_view
from thinkingbox.results.otlp import as_trace
from thinkingbox.results.reader import read_trials

PRICED = "relay: {prices: {m: {input: 1000, cached_input: 100, output: 2000}}}\n"
USD = ((READ - CACHED) * 1000 + CACHED * 100 + WRITTEN * 2000) / 1e6


def refusing(status, message="No.", **fields):
    return Raw(status, {"error": {"message": message, **fields}}, {"retry-after-ms": "1"})


def hello(request):
    return answer(request, "Hello there, and welcome.")


@pytest.mark.parametrize(("api", "streams"), FORMS)
def test_an_sdk_agent_shows_its_own_calls_its_tokens_and_its_cost(api, streams, endpoint, tmp_path):
    endpoint.models["m"] = note_taker
    (config := tmp_path / "config.yaml").write_text(PRICED + "limits: {agent_actions: 2}")

    trial_of(agent(api, streams), NOTE, config=config, output=tmp_path / "out.jsonl")

    [trial] = read_trials(tmp_path / "out.jsonl")
    spend = trial.spend("agent")
    assert (trial.outcome, trial.finish_reason) == ("pass", "agent_limit")
    assert (spend.requests, spend.input_tokens, spend.cached_tokens) == (3, 3 * READ, 3 * CACHED)
    assert (spend.output_tokens, spend.usd, len(trial.usage)) == (3 * WRITTEN, pytest.approx(3 * USD), 3)
    assert [call.name for call in calls_in(trial.messages)] == ["add_note"]
    request = ("model::request", f"m: {READ} in, {WRITTEN} out")
    assert trial_blocks(trial)[3:12] == [
        request,
        ("own assistant::text", "Let me see."),
        ("own assistant::call", 'spell(word="mlik")'),
        ("own spell::result", "milk"),
        request,
        ("assistant::call", 'add_note(body="milk")'),
        ("add_note::result", '{"body":"milk"}'),
        request,
        ("assistant::text", "Noted, and that is all."),
    ]
    steps = trial_view(trial, diagnose(trial), Store(io.BytesIO()))["steps"]
    assert [(each["name"], "own" in each) for each in steps if "name" in each] == [("spell", True), ("add_note", False)]
    assert set(endpoint.paths) == {"/v1/chat/completions" if api == "chat" else f"/v1/{api}"}
    assert all(KEY in str(headers) for headers in endpoint.headers)


def test_an_own_tool_with_the_name_of_ours_is_shown(endpoint):
    endpoint.models["m"] = lambda request: answer(request, "", *[("add_note", {"body": b}) for b in ("milk", "eggs")])

    trial = trial_of(lambda turn: ask(turn) and turn.tools["add_note"](body="eggs"), NOTE)

    assert [call.arguments for call in calls_in(trial.thinkingbox.model_calls[0].messages)] == [{"body": "milk"}]


def test_a_stream_arrives_as_it_is_made(endpoint):
    heard = threading.Event()

    def slowly(request):
        first, *rest = hello(request).body
        yield first
        if heard.wait(10):
            yield from rest

    def respond(turn):
        for _ in client(turn).chat.completions.create(model="m", messages=[], stream=True):
            heard.set()
        return "Done."

    endpoint.models["m"] = lambda request: Raw(200, slowly(request), STREAMED)
    assert trial_of(respond).outcome == "pass"


def test_a_provider_that_cannot_count_a_stream_still_answers_at_an_unknown_cost(endpoint, tmp_path):
    (config := tmp_path / "config.yaml").write_text(PRICED)
    endpoint.models["m"] = lambda r: refusing(400, "Unknown stream_options") if "stream_options" in r else hello(r)

    trial = trial_of(agent(streams=True), config=config)

    assert (trial.outcome, trial.spend("agent").usd) == ("pass", None)


def test_trials_at_once_keep_their_own_requests(endpoint):
    endpoint.models["m"] = hello
    tasks = [tb.world_task(notes, str(n), uid=str(n), expect=tb.Expect(refusal=True)) for n in range(1, 5)]

    results = tb.evaluate(lambda turn: str([ask(turn) for _ in range(int(turn.message))]), tasks)

    assert [trial.spend("agent").requests for trial in results.trials] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (refusing(503), "error"),
        (refusing(429), "error"),
        (refusing(404, code="model_not_found"), "error"),
        (Raw(None), "error"),
        (Raw(200, "<html>Sign in</html>"), "error"),
        (refusing(400, "messages[0] is malformed"), "fail"),
        (refusing(400, code="context_length_exceeded"), "fail"),
        (refusing(404, "Previous response not found"), "fail"),
    ],
)
def test_an_outage_is_an_error_and_a_bad_request_is_the_agents(reply, outcome, endpoint):
    endpoint.models["m"] = reply

    trial = trial_of(agent())

    assert trial.outcome == outcome
    assert bool(trial.thinkingbox.agent_failure) == bool(trial.thinkingbox.flags) == (outcome == "fail")
    assert outcome == "fail" or trial.thinkingbox.failure.party == "provider"


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("ending", [[], ['event: error\ndata: {"type": "error", "error": {"message": "Busy"}}\n\n']])
def test_a_stream_that_breaks_off_is_an_error(api, ending, endpoint):
    endpoint.models["m"] = lambda request: Raw(200, iter([*list(hello(request).body)[:3], *ending]), STREAMED)

    failure = trial_of(agent(api, streams=True)).thinkingbox.failure

    assert failure.party == "provider" and ("Busy" if ending else "ended before") in failure.message


ENDING_IN_A_NUMBER = [{"role": "user", "content": "What do I owe?"}, {"role": "tool", "content": "130"}]


@pytest.mark.parametrize(
    ("respond", "outcome"),
    [
        (lambda turn: client(turn, max_retries=1).chat.completions.create(model="m", messages=[]).id, "pass"),
        (lambda turn: str([ask(turn), ask(turn, model="spare")]), "pass"),
        (lambda turn: str([ask(turn), ask(turn), 1 / 0]), "fail"),
        (lambda turn: f"Sorry: {ask(turn)}", "error"),
        (lambda turn: str([ask(turn), ask(turn, "Write an apology.")]), "error"),
        (lambda turn: str([ask(turn, messages=ENDING_IN_A_NUMBER), ask(turn, "Write an apology.")]), "error"),
        (lambda turn: str([ask(turn, messages=ENDING_IN_A_NUMBER) for _ in range(2)]), "pass"),
    ],
)
def test_only_getting_through_makes_an_outage_good(respond, outcome, endpoint):
    endpoint.models |= {"m": [refusing(503), hello], "spare": hello}
    assert trial_of(respond).outcome == outcome


def test_an_exported_trace_has_the_relayed_requests_and_own_tools(endpoint):
    endpoint.models["m"] = note_taker

    spans = as_trace(trial_of(agent(), NOTE))["resourceSpans"][0]["scopeSpans"][0]["spans"]

    assert [span["name"].split()[-1] for span in spans] == ["invoke_agent", "m", "spell", "m", "add_note", "m"]
    found = [{each["key"]: next(iter(each["value"].values())) for each in span["attributes"]} for span in spans]
    whole, *parts = (int(each.get("gen_ai.usage.input_tokens", 0)) for each in found)
    assert whole == sum(parts) > 0 and found[2]["gen_ai.tool.call.result"] == "milk"


def test_a_silent_provider_is_an_error_and_an_agent_that_loops_is_not(endpoint):
    over = threading.Event()
    endpoint.models |= {"m": lambda request: over.wait(10) and Raw(None), "quick": hello}

    def loop(turn):
        while ask(turn, model="quick") == 200:
            over.wait(0.05)

    try:
        assert trial_of(agent(), agent_seconds=0.5).outcome == "error"
        impatient = trial_of(lambda turn: client(turn, timeout=0.5).chat.completions.create(model="m", messages=[]))
        assert impatient.outcome == "error"
        assert trial_of(loop, agent_seconds=0.7).thinkingbox.flags == ["agent_timed_out"]
    finally:
        over.set()


def test_a_wrong_key_stops_the_run_and_is_not_stored(endpoint, tmp_path):
    endpoint.models["m"] = refusing(401, f"Incorrect API key: {KEY}")

    with pytest.raises(tb.ThinkingBoxError, match="answered 401") as caught:
        tb.evaluate(agent(), NOTHING, output=tmp_path / "out.jsonl")

    assert KEY not in str(caught.value) + "".join(path.read_text() for path in tmp_path.glob("*.json*"))


def test_requests_go_to_the_configured_provider_alone(endpoint, tmp_path):
    with Endpoint() as configured:
        settings = {"base_url": f"{configured.base_url}?team=1", "headers": {"x-gateway": "ours"}}
        (config := tmp_path / "config.yaml").write_text(json.dumps({"relay": {"openai": settings}}))
        other, urls = endpoint.base_url, []
        configured.models |= {"m": hello, "moved": Raw(307, "", {"Location": f"{other}/chat/completions"})}

        def respond(turn):
            urls.append(url := turn.model_url)
            headers = {"X-Forwarded-Host": other, "Host": other.split("/")[2], "OpenAI-Project": "p"}
            assert post(f"{url}/chat/completions?team=2", {"model": "m"}, headers)[0] == 200
            for path in ("../files", f"{other}/chat/completions", "chat/completions/../../files"):
                assert post(f"{url}/{path}", {"model": "m"})[0] == 404
            assert post(f"{url[:-8]}/v1/chat/completions", {"model": "m"})[0] == 404
            assert [post(f"{url}/chat/completions", body)[0] for body in (b"{", b"[]")] == [400, 400]
            return "Done."

        assert tb.evaluate(respond, NOTHING, repeat=2, config=config).check()
        with pytest.raises(tb.ThinkingBoxError, match="Redirected"):
            tb.evaluate(lambda turn: str(ask(turn, model="moved")), NOTHING, config=config)

    sent = configured.headers[0]
    assert (sent["x-gateway"], sent["openai-project"], sent["x-forwarded-host"]) == ("ours", "p", None)
    assert sent["host"] in configured.base_url and configured.paths == ["/v1/chat/completions?team=1"] * 3
    assert endpoint.requests == [] and len(set(urls)) == 2


def test_a_route_that_is_not_relayed_does_not_fail_the_agent():
    def coping(turn):
        with contextlib.suppress(Exception):
            client(turn).files.list()
        return "Done."

    assert "does not serve GET /files" in trial_of(lambda turn: client(turn).files.list()).thinkingbox.failure.message
    assert trial_of(coping).outcome == "pass"


WORKER = """
import json, os, sqlite3, threading, urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

def work():
    asked = {"model": "m", "messages": [{"role": "user", "content": "See localhost:" + os.environ["PORT"]}]}
    request = urllib.request.Request(os.environ["LLM"] + "/chat/completions", json.dumps(asked).encode())
    said = json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))
    with sqlite3.connect(os.environ["DB"]) as db:
        db.execute("INSERT INTO notes VALUES (?)", [said["choices"][0]["message"]["content"]])

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        threading.Thread(target=work).start()
        self.send_response(204)
        self.end_headers()

HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


def test_grading_waits_for_an_app_that_is_waiting_for_its_model_and_its_port_is_no_part_of_the_request(
    endpoint, tmp_path
):
    endpoint.models["m"] = lambda request: threading.Event().wait(0.8) or answer(request, "milk")
    (tmp_path / "app.py").write_text(WORKER)
    (config := tmp_path / "config.yaml").write_text("limits: {settle_seconds: 0.2}")
    app = tb.App("python app.py {port}", env={"LLM": "{model_url}", "DB": "{database_path}"}, cwd=tmp_path)

    for _ in range(2):
        trial = trial_of(lambda turn: str(post(turn.app_url, b"")), NOTE, app=app, config=config, cache=tmp_path)

        assert (trial.outcome, trial.spend("agent").input_tokens, len(endpoint.requests)) == ("pass", READ, 1)


PROJECT = """
import json, urllib.request
import thinkingbox as tb

world = tb.World("notes", schema="CREATE TABLE notes (body TEXT)")
tasks = [tb.world_task(world, "Do nothing.", expect=tb.Expect(refusal=True))]

def respond(turn):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return json.load(opener.open(turn.model_url + "/chat/completions", b'{"model": "m"}'))["id"]
"""


def test_a_budget_counts_relayed_requests(endpoint, tb, tmp_path):
    endpoint.models["m"] = hello
    (tmp_path / "mine.py").write_text(PROJECT)
    (tmp_path / "config.yaml").write_text(PRICED)
    run = ["infer", "--suite", "mine.py", "--model", "python:mine.py:respond", "-r", 9, "-o", "out.jsonl"]

    assert "may not fit --max-cost" in tb(*run, "-c", "config.yaml", "--max-cost", 2.5 * USD, code=1).stderr
    assert len(endpoint.requests) == 2
    assert "relay.prices" in tb(*run, "--max-cost", 1, code=1).stderr
    assert len(endpoint.requests) == 3
