import json
import random
import socket
import subprocess
import tracemalloc
from pathlib import Path

from tests.analysis.runs import record, save, write
from tests.conftest import TB


def talking(name, texts):
    rows = [record(f"t{n // 20}", "P", n, messages=[{"role": "user", "content": t}]) for n, t in enumerate(texts)]
    return save(name, rows)


def test_a_result_file_is_never_overwritten(tb):
    results, other = write("results", ["P"]), write("other.jsonl", ["F"])
    before = results.read_text(), other.read_text()
    for output in (results.absolute(), other):
        assert "Name another file" in tb("report", results, "-o", output, code=2).stderr
    assert (results.read_text(), other.read_text()) == before


def test_bad_input_names_its_place_and_leaves_the_last_report(tb):
    assert tb("report", "-", stdin=json.dumps(record("t", "P"))).stdout == "Report: report.html\n"
    before = Path("report.html").read_bytes()
    assert "empty.jsonl holds no trials" in tb("report", save("empty.jsonl", []), code=1).stderr
    assert "bad.jsonl:2" in tb("report", save("bad.jsonl", [record("t", "P"), {"uid": 1}]), code=1).stderr
    assert "no folder" in tb("report", write("good.jsonl", ["P"]), "-o", "none/report.html", code=1).stderr
    assert Path("report.html").read_bytes() == before


def test_a_repeated_text_is_stored_once(tb):
    tb("report", talking("same.jsonl", [random.Random(0).randbytes(50_000).hex()] * 60))
    assert Path("report.html").stat().st_size < 200_000


def test_transcripts_are_not_held_in_memory(tb):
    rng = random.Random(0)
    tb("report", write("warm.jsonl", ["PP", "PF"]))
    results = talking("large.jsonl", [rng.randbytes(50_000).hex() for _ in range(200)])
    tracemalloc.start()
    try:
        tb("report", results)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < Path("report.html").stat().st_size / 2


def test_the_demo_leaves_a_report_in_the_cache_and_nothing_here(tb, tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("THINKINGBOX_CACHE", str(cache := tmp_path_factory.mktemp("cache")))
    shown = subprocess.run([*TB, "demo", "-r", "2"], capture_output=True, text=True, check=True).stdout
    report = cache / "demo" / "report.html"
    assert shown.splitlines()[-1] == report.as_uri() and "builtin:flaky" in report.read_text()
    assert "results.jsonl" in report.read_text() and len(report.with_name("results.jsonl").read_text().splitlines()) > 2
    assert list(tmp_path.iterdir()) == []


def test_what_tb_view_cannot_serve_is_refused(tb):
    assert "cannot follow a pipe" in tb("view", "-", code=2).stderr
    assert "no folder" in tb("view", Path("none", "r.jsonl"), code=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another" in tb("view", "r.jsonl", "--port", taken.getsockname()[1], code=1).stderr
