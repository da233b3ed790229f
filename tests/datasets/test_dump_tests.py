import json
import subprocess

import pytest

from thinkingbox.core.errors import InputError
from thinkingbox.datasets.hydrated import read_hydrated, write_hydrated
from thinkingbox.datasets.select import load_tasks


@pytest.fixture
def record(data, tmp_path):
    write_hydrated(tmp_path / "one.jsonl", data.load("loans.py:hold"))
    return (tmp_path / "one.jsonl").read_text()


def test_dumped_tests_load_as_the_same_tasks_with_no_dataset(data, tb, tmp_path):
    data.write("scenario/library.yaml", "world_state: {}\ntools: []\ntags: ['eval:knowledge-qa:text']\n")
    data.add_test("init: {s: {golden_test_case: {tool_interactions: [{tool: a}]}}}", file="golden.py")
    data.add_test("reference: [{tool: b}]", "tags: ['eval:orchestration:tool-selection']", file="stated.py")

    done = tb("dump-tests", "-d", "dataset", "-i", "dataset/test_case", "-o", "tests.jsonl")

    assert "Wrote 4 tests" in done.stderr
    records = [json.loads(line) for line in (tmp_path / "tests.jsonl").read_text().splitlines()]
    assert [record["uid"] for record in records if "reference" in record] == ["stated.py:it"]
    tasks = load_tasks(dataset=None, agent=None, inputs=tmp_path / "tests.jsonl")
    assert tasks == data.load()
    assert tasks[0].scenario is tasks[1].scenario


def test_a_failed_dump_leaves_files_as_they_were(data, tb, tmp_path):
    (tmp_path / "out").write_text("precious")
    data.write("list.yaml", "- loans.py:renw\n")
    words = ["dump-tests", "-d", "dataset", "--test-list", "dataset/list.yaml", "-o"]

    assert "Did you mean 'renew'?" in tb(*words, "out", code=1).stderr
    assert "exactly one" in tb(*words, "out", "-i", "dataset", code=2).stderr
    assert "would overwrite" in tb(*words, "dataset/list.yaml", code=2).stderr
    assert (tmp_path / "out").read_text() == "precious"


def test_records_are_read_as_people_save_them_and_whatever_their_tags(record, tmp_path):
    tagged = json.dumps(json.loads(record) | {"tags": ["skip", "domain:elsewhere"]})
    (tmp_path / "t.jsonl").write_bytes(f"\n{record}\n\ufeff{tagged}".replace("\n", "\r\n").encode("utf-16"))

    assert [task.tags.domain for task in read_hydrated(tmp_path / "t.jsonl")] == [None, "elsewhere"]


BAD_RECORDS = {
    "torn": (lambda line: line[:50], ":2: this line is not JSON"),
    "a list": (lambda line: "[]", ":2: this is not a test"),
    "a result": (lambda line: '{"uid": "a", "messages": []}', "holds results"),
    "no query": (lambda line: line.replace('"query"', '"question"'), ":2: `query` is missing"),
    "twice": (lambda line: line.replace('"query"', '"query":"","query"'), ":2: `query` is given twice"),
    "bad code": (lambda line: line.replace("import json", "import"), ":2: in line 1 of `test_code`"),
    "deep": (lambda line: line.replace('["Dune"]', "[" * 400 + "]" * 400), ":2: this is nested more than 100"),
    "deeper": (lambda line: line.replace('["Dune"]', "[" * 10**5 + "]" * 10**5), ":2: .*nested"),
}


@pytest.mark.parametrize(("damage", "message"), BAD_RECORDS.values(), ids=BAD_RECORDS)
def test_a_bad_record_is_reported_with_its_line(record, tmp_path, damage, message):
    (tmp_path / "t.jsonl").write_text(record + damage(record))

    with pytest.raises(InputError, match=message):
        read_hydrated(tmp_path / "t.jsonl")


def test_the_whole_benchmark_dumps_as_upstream_dumps_it(benchmark_data, upstream_tb, tb, tmp_path):
    dataset = benchmark_data / "dataset"
    words = ["dump-tests", "-d", dataset, "-a", "think", "-i", dataset / "test_case", "-o"]
    subprocess.run([upstream_tb, *words, tmp_path / "theirs"], check=True, capture_output=True)

    assert "Warning" not in tb(*words, "ours").stderr

    ours, theirs = (sorted((tmp_path / name).read_bytes().splitlines()) for name in ("ours", "theirs"))
    assert len(ours) >= 507
    assert [mine[:100] for mine, other in zip(ours, theirs, strict=True) if mine != other] == []
