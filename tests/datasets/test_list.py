import json

import pytest
import yaml

RENEW, HOLD, DEEP = "loans.py:renew", "loans.py:hold", "a/b/deep.py:it"


@pytest.fixture(autouse=True)
def _more_tests(data):
    data.add_test("tags: [slow]", file="a/b/deep.py")
    data.add_test("tags: [skip]", file="skipped.py")
    data.write("train.yaml", "- loans.py:renew\n- deep.py:it\n")


@pytest.fixture
def listed(tb):
    return lambda words: yaml.safe_load(tb("list", *words.split()).stdout)


@pytest.fixture
def _results(tmp_path):
    outcomes = {RENEW: "PPPP", HOLD: "PFFE", "deep.py:it": "FFFF", "gone.py:a": "PPFF", "gone.py:b": "FFFF"}
    with (tmp_path / "results.jsonl").open("w") as file:
        for uid, letters in outcomes.items():
            for letter in letters:
                verdict = None if letter == "E" else {"result": letter == "P", "reward": float(letter == "P")}
                record = {"uid": uid, "messages": [], "test_result": verdict, "is_system_error": letter == "E"}
                print(json.dumps(record), file=file)


def test_the_list_loads_as_every_test_that_can_run(data, tb, tmp_path):
    data.add_test(file="other/deep.py")
    data.write("test_case/y.yaml", "test_cases: [{uid: 'odd #name', scenario: library, query: q, test_code: ''}]")
    runnable = data.load()
    data.write("test_case/broken.py", "def (")
    data.add_test("colour: red", file="misspelt.py")

    done = tb("list", "-o", "list.yaml")

    assert data.load(test_list=tmp_path / "list.yaml") == runnable
    assert "broken.py:1" in done.stderr
    assert "misspelt.py:5" in done.stderr


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("-i dataset/test_case/loans.py", [RENEW, HOLD]),
        ("-t smoke -t Domain:HR", [RENEW]),
        ("--without-tag smoke", [DEEP]),
        ("-k hol -k deep.py:*", [DEEP, HOLD]),
        ("-x dataset/train.yaml", [HOLD]),
        ("--one-per-file", [DEEP, RENEW]),
        ("-k hol?", [HOLD]),
        ("-k nothing", []),
    ],
)
def test_filters(listed, words, names):
    assert listed(words) == names


@pytest.mark.usefixtures("_results")
@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("", ["gone.py:a", HOLD]),
        ("--by file --min-pass 25%", ["gone.py:a", "gone.py:b", HOLD]),
        ("-d dataset --min-pass 0 --max-pass 25", [DEEP, HOLD]),
    ],
)
def test_pass_rates_count_errors_as_failures_and_include_their_bounds(listed, words, names):
    assert listed(f"--results results.jsonl {words}") == names


def test_mistakes_are_explained(tb):
    assert "--min-pass needs --results" in tb("list", "--min-pass", 5, code=2).stderr
    assert "Write 50% or 0.5%" in tb("list", "--min-pass", 0.5, code=2).stderr
    assert "would overwrite" in tb("list", "-x", "dataset/train.yaml", "-o", "dataset/train.yaml", code=2).stderr
    assert "Did you mean 'smoke'?" in tb("list", "-t", "smok").stderr


def test_a_list_to_exclude_is_never_misread_as_excluding_nothing(data, tb, listed):
    data.write("windows.yaml", "- a\\b\\deep.py:it\n")
    data.write("pytest.yaml", "- loans.py::renew\n")

    assert listed("-x dataset/windows.yaml") == [RENEW, HOLD]
    assert "pytest.yaml:1:" in tb("list", "-x", "dataset/pytest.yaml", code=1).stderr
