"""`tb view`, beside real runs."""

import http.client
import re
import signal
import subprocess
import threading

import pytest
from playwright.sync_api import expect

from tests.analysis.runs import record, records, save
from tests.conftest import TB
from tests.run.project import Project, pays
from thinkingbox.api.viewing import viewing
from thinkingbox.core import jsonio
from thinkingbox.core.background import BackgroundLoop
from thinkingbox.results.following import Follower

expect.set_options(timeout=60_000)


@pytest.fixture
def watch(browser, tmp_path):
    """The page of results.jsonl, which does not exist yet."""
    with subprocess.Popen([*TB, "view", "results.jsonl"], cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            with browser.new_page() as page:
                errors = []
                page.on("pageerror", errors.append)
                page.goto(server.stdout.readline().split()[-1])
                yield page, server
                assert errors == []
        finally:
            server.kill()


def test_a_run_is_followed_while_it_is_killed_and_resumed(watch, tmp_path, endpoint):
    page, server = watch
    project, may_answer = Project(tmp_path, endpoint, None), threading.Semaphore(3)

    def agent(request):
        may_answer.acquire(timeout=120)
        return pays()(request)

    endpoint.models["agent"] = agent
    expect(page.locator("main")).to_contain_text("Waiting for a run to write this file.")
    with project.start("--repeat", 3, "--batch-size", 1) as run:
        try:
            expect(page.locator("#grid .pass")).to_have_count(1)
            expect(page.locator("main")).to_contain_text("The run is in progress, with 2 trials to go.")
            page.click("#grid .running")
            expect(page.locator("#transcript .call h4")).to_have_text("Call 1 pay")
            expect(page.locator("#trial-outcome")).to_have_text("in flight")
            may_answer.release()
            expect(page.locator("#trial-outcome")).to_have_text("passed")
            expect(page.locator("#transcript")).to_contain_text("Paid.")
            page.click("#close")
            expect(page.locator("#grid .running")).to_have_count(1)
        finally:
            run.kill()
    expect(page.locator("main")).to_contain_text("The run is unfinished: it lacks 1 planned trial.")
    expect(page.locator("#grid .cell")).to_have_count(2)

    page.fill("#search", "paid.")
    may_answer.release(10)
    with project.start("--repeat", 3, "--resume") as resumed:
        assert resumed.wait() == 0
    expect(page.locator("#status")).to_have_text("3 trials in 1 task.")
    expect(page.locator('[data-figure="pass^3"] .value')).to_have_text("100.0%")
    expect(page.locator("main .notice:visible")).to_have_count(0)
    assert not list(tmp_path.glob(".results*"))

    server.send_signal(signal.SIGINT)
    assert server.wait() == 0
    expect(page.locator("#offline")).to_be_visible()


@pytest.fixture
def ask(tmp_path):
    """On a thread, since Playwright may hold this one's event loop."""
    loop, served = BackgroundLoop("view"), viewing([tmp_path / "r.jsonl"], 0)
    port, page = re.search(r":(\d+)(/.*)", loop.wait(served.__aenter__())).groups()

    def get(path="", method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", int(port))
        connection.request(method, path if path.startswith("/") else page + path, headers=headers)
        with connection.getresponse() as reply:
            return reply.status, reply.read().decode()

    yield get
    loop.finish(served.__aexit__(None, None, None), 10)


def test_only_the_page_is_served_and_only_to_itself(ask, tmp_path):
    save(tmp_path / "r.jsonl", [record("private-task", "P")])
    assert "private-task" in ask()[1] and ask(Host="localhost:9000", Origin="http://localhost:9000")[0] == 200
    refused = [
        ask(Host="example.test"),
        ask(Host="localhost.example.test"),
        ask(Origin="http://example.test"),
        ask(Origin="http://127.0.0.1:1"),
        ask(Origin="null"),
        ask("/"),
        ask("/r.jsonl"),
        ask("/../r.jsonl"),
        ask(method="POST"),
    ]
    assert [status for status, _ in refused] == [403] * 5 + [404, 404, 404, 405]
    assert not any("private-task" in body for _, body in refused)


def test_a_damaged_line_is_named_and_the_page_recovers_when_it_is_mended(ask, tmp_path):
    results = save(tmp_path / "r.jsonl", [record("t", "P"), {"uid": 1}])
    page = ask()[1]
    assert "r.jsonl:2: this is not a result record" in page and "1 passed" in page
    version = re.search(r'"live":"([^"]+)"', page)[1]
    assert ask(f"?version={version}")[0] == 204
    save(results, records(["FF", "F"]))
    page = ask(f"?version={version}")[1]
    assert "0 passed, 3 failed" in page and "not a result record" not in page


def test_a_fork_is_refused_for_as_long_as_it_is_in_the_file(ask, tmp_path, caplog):
    fork = record("t", "P", 1, thinkingbox={"fork": {"of": "first", "step": 2}})
    results = save(tmp_path / "r.jsonl", [record("t", "F"), fork])
    for repetition in (2, 3):
        page = ask()[1]
        assert "this trial was forked" in page and "0 passed, 1 failed" in page
        with results.open("ab") as file:
            file.write(jsonio.dumps(record("t", "P", repetition)) + b"\n")
    assert caplog.text.count("this trial was forked") == 1


def test_a_line_is_read_once_however_it_arrives(tmp_path):
    data = b"".join(jsonio.dumps(row) + b"\n" for row in records(["PF", "P"]))
    follower, seen = Follower(path := tmp_path / "r.jsonl"), []
    first = data.index(b"\n") + 1
    for end in range(first, len(data) + 1):
        with path.open("ab") as file:
            file.write(data[file.tell() : end])
        assert follower.only_grew()
        seen += [(line, trial.outcome) for line, trial in follower.new_trials()]
    assert seen == [(1, "pass"), (2, "fail"), (3, "pass")]
