"""What holds for every command: how it takes result files, what it will not erase, and how it reports misuse."""

import gzip
import io
import os
import shutil
from pathlib import Path

import click
import pytest

import thinkingbox
from tests.analysis.runs import record, save, write
from thinkingbox.cli.main import COMMANDS, main

EXAMPLE = Path(thinkingbox.__file__).parent / "example" / "dataset"


@pytest.fixture
def dataset(tb):
    return shutil.copytree(EXAMPLE, Path("dataset"))


def test_a_mistyped_command_gets_the_nearest(tb):
    assert "Did you mean 'infer'?" in tb("infre", code=2).stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_explained(name):
    options = main.get_command(click.Context(main), name).params

    assert [each.name for each in options if isinstance(each, click.Option) and not each.help] == []


@pytest.mark.parametrize("words", ["list", "dump-tests -a think", "report other.jsonl", "export other.jsonl -f sft"])
@pytest.mark.parametrize(
    "start", ['{"uid":"a \\"b\\"","messages":[', '{"uid": "a", "messages": [', "uid: a\nmessages:"]
)
def test_no_output_replaces_the_results_of_a_run(tb, dataset, words, start):
    write("other.jsonl", ["P"])
    Path("run").write_text(start)

    assert "holds results" in tb(*words.split(), "-o", "run", code=2).stderr
    assert Path("run").read_text() == start


def test_an_output_replaces_its_own_earlier_version(tb, dataset):
    tb("dump-tests", "-a", "think", "-o", "tests.jsonl")
    first = Path("tests.jsonl").read_text()
    tb("dump-tests", "-a", "think", "-o", "tests.jsonl")

    assert Path("tests.jsonl").read_text() == first != ""


@pytest.mark.parametrize("name", ["agg", "pp", "diagnose"])
def test_a_forgotten_file_is_asked_for_instead_of_waiting_on_the_terminal(monkeypatch, name):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stdin", Terminal())

    with pytest.raises(click.UsageError, match="Name a result file"):
        main.get_command(click.Context(main), name).main([], standalone_mode=False)


def test_compressed_results_are_recognised(tb):
    Path("r.jsonl.gz").write_bytes(gzip.compress(write("r.jsonl", ["P"]).read_bytes()))

    assert "this is compressed" in tb("agg", "r.jsonl.gz", code=1).stderr


def test_diagnose_reads_standard_input(tb):
    assert "Line 2, t0: fail" in tb("diagnose", stdin=write("r.jsonl", ["PF"]).read_text()).stdout


@pytest.mark.parametrize("words", ["replay", "run-test -o out.jsonl -r"])
def test_a_command_that_reads_twice_refuses_a_pipe(tb, words):
    os.mkfifo("pipe")

    assert "cannot read a pipe" in tb(*words.split(), "pipe", code=2).stderr


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("agg r.jsonl --allow-missing", "Add --fail-under"),
        ("check", "Missing --dataset"),
        ("check --suite business-v2 -a think", "brings its own"),
        ("diagnose r.jsonl --claims", "needs a judge"),
        ("dump-tests --suite business-v2 -a think -o t.jsonl", "brings its own"),
        ("generate --suite business-v2 --count 2 -o tasks", "are fixed"),
        ("replay r.jsonl", "Missing --dataset"),
    ],
)
def test_options_that_do_not_go_together_exit_2(tb, words, says):
    write("r.jsonl", ["F"])

    assert says in tb(*words.split(), code=2).stderr


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"metadata": {"suite": "business"}}, "--suite business-v2"),
        ({"thinkingbox": {"fingerprints": {"task": "0"}}}, "made in Python"),
    ],
)
def test_a_trial_that_came_from_no_dataset_is_not_looked_for_in_one(tb, dataset, fields, says):
    assert says in tb("replay", save("r.jsonl", [record("a:b", "F", **fields)]), code=1).stderr


def test_the_only_agent_is_the_default_and_several_are_a_question(tb, dataset):
    for path in (dataset / "agent").iterdir():
        if path.stem != "think":
            path.unlink()
    tb("dump-tests", "-o", "tests.jsonl")
    shutil.copy(dataset / "agent/think.yaml", dataset / "agent/other.yaml")

    assert '"agent":"think"' in Path("tests.jsonl").read_text()
    assert "Available: other, think" in tb("dump-tests", "-o", "tests.jsonl", code=2).stderr
