import sys

import click
import pytest
from click.testing import CliRunner

from thinkingbox.cli.options.tasks import select_tasks, selection_options
from thinkingbox.core.errors import InputError, NotFoundError, ThinkingBoxError
from thinkingbox.datasets.dataset import Dataset
from thinkingbox.datasets.hydrated import write_hydrated

YAML_TEST = "test_cases:\n- {uid: it, scenario: library, query: Café?, test_code: ''}\n"


def test_a_folder_gives_its_tests_sorted_and_passes_over_other_files(data):
    data.write("test_case/z/b.yaml", YAML_TEST)
    data.write("test_case/a.yml", YAML_TEST)
    for other in ("notes.yml", "a.meta.yaml", "conftest.yaml", "README.md"):
        data.write(f"test_case/{other}", "{}")
    data.write("test_case/._loans.py", "\0\5")
    data.add_test(file=".ipynb_checkpoints/loans-checkpoint.py")
    data.add_test(file="LOUD.PY")

    assert data.uids() == ["LOUD.PY:it", "a.yml:it", "loans.py:renew", "loans.py:hold", "b.yaml:it"]


def test_a_test_list_runs_in_its_order_with_repeats(data, caplog):
    names = ["loans.py:hold", "loans.py:renew", "loans.py:hold"]

    assert data.uids(test_list=data.write("list.yaml", "".join(f"- {name}\n" for name in names))) == names
    assert "loans.py:hold is selected more than once" in caplog.text


def test_a_name_is_looked_up_in_the_folder_of_its_longest_prefix(data):
    for folder in ("city", "city_bus", "city_bus_fares"):
        data.add_test(f"user_context: {folder}", file=f"{folder}/city_bus_fares.py")

    by_prefix, by_path = data.load("city_bus_fares.py:it", "city/city_bus_fares.py:it")

    assert (by_prefix.user_context, by_path.user_context) == ("city_bus", "city")
    assert by_path.uid == "city_bus_fares.py:it"


def test_a_file_beyond_the_lookup_is_suggested_and_is_found_for_regrading(data):
    data.add_test(file="a/b/deep.py")

    with pytest.raises(NotFoundError, match="a/b/deep.py"):
        data.load("deep.py:it")
    assert Dataset(data.path).task("deep.py:it").uid == "deep.py:it"
    assert Dataset(data.path).task_at(f"{data.path}/test_case/a/b/deep.py:it").uid == "deep.py:it"


def test_skipped_tests_leave_a_folder_and_say_so_by_name(data):
    own = data.add_test("tags: [SKIP]", file="own.py", scenario="unwritten")
    data.write("scenario/closed.yaml", "world_state: {}\ntools: []\ntags: [skip]\n")
    inherited = data.add_test(file="inherited.py", scenario="closed")

    assert data.uids() == ["loans.py:renew", "loans.py:hold"]
    with pytest.raises(NotFoundError, match="own.py:it is skipped.*own.py:5"):
        data.load(own)
    with pytest.raises(NotFoundError, match="is skipped.*closed.yaml:3"):
        data.load(inherited)
    assert data.load(inherited, include_skipped=True)[0].tags.skip


def test_every_problem_of_a_selection_is_reported_at_once(data):
    names = ["loans.py:renw", "loans.py:hold", "lons.py:hold", "loans.py", data.add_test(scenario="libary")]
    test_list = data.write("list.yaml", "".join(f"- {name}\n" for name in names))

    with pytest.raises(InputError) as caught:
        data.load(test_list=test_list, agent="bse")

    expected = [
        ("no agent 'bse'", "Did you mean 'base'?"),
        ("list.yaml:1: there is no test", "Did you mean 'renew'?"),
        ("list.yaml:3: there is no test file", "Did you mean 'loans.py'?"),
        ("list.yaml:4: 'loans.py' is not", "file:test"),
        ("extra.py:3: there is no scenario", "Did you mean 'library'?"),
    ]
    for line, (problem, fix) in zip(str(caught.value).split("\n"), expected, strict=True):
        assert problem in line
        assert fix in line


def test_a_long_report_is_cut_short(data):
    with pytest.raises(NotFoundError, match="and 30 more.$"):
        data.load(*(f"loans.py:missing_{number}" for number in range(50)))


@pytest.mark.parametrize("text", ["", "loans.py:hold\nloans.py:renew\n", "- loans.py: hold\n", "tests: []"])
def test_a_malformed_test_list_shows_the_right_form(data, text):
    with pytest.raises(InputError, match="list.yaml:1: .*`- loans.py:test_renew`"):
        data.load(test_list=data.write("list.yaml", text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_dataset_saved_on_windows_gives_the_same_tasks(data, encoding):
    data.write("test_case/a.yaml", YAML_TEST)
    test_list = data.write("list.yaml", "\n- loans.py:renew\n\n- a.yaml:it\n")
    clean = data.load(test_list=test_list)

    for path in [path for path in data.path.rglob("*") if path.is_file()]:
        path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    for name in ("agent/base", "scenario/library"):
        (data.path / f"{name}.yaml").rename(data.path / f"{name}.yml")

    assert data.load(test_list=test_list) == clean


@click.command("infer")
@selection_options
def choose(**options):
    click.echo(" ".join(task.uid for task in select_tasks(**options)))


def test_the_shared_options_select_tasks(data):
    result = CliRunner().invoke(choose, ["-d", str(data.path), "-a", "base", "-n", "loans.py:hold"])

    assert result.output == "loans.py:hold\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-d dataset -a base", "exactly one of"),
        ("-d dataset -a base -n a.py:b -i dataset", "exactly one of"),
        ("-d dataset -n loans.py:hold", "Missing --agent. Available: base."),
        ("-a base -n loans.py:hold", "Missing --dataset"),
        ("-a base -i tests.jsonl", "Leave out --dataset and --agent"),
        ("-d . -a base -n loans.py:hold", "Did you mean dataset?"),
        ("-d dataset -a base -i loans.py", "Did you mean dataset/test_case/loans.py?"),
        ("-d dataset -a base -i dataset", "give --inputs dataset/test_case"),
        ("-d dataset -a base -i dataset/empty.py", "no tests to run"),
    ],
)
def test_wrong_options_say_what_to_change(data, monkeypatch, words, message):
    data.write("empty.py", "")
    monkeypatch.chdir(data.path.parent)

    error = CliRunner().invoke(choose, words).exception

    assert isinstance(error, ThinkingBoxError)
    assert message in str(error)


@pytest.mark.parametrize("rounded", ["9223372036854776000", "9.223372036854776e+18"])
def test_no_limit_is_still_no_limit_after_jq_has_rounded_it(data, tmp_path, rounded):
    write_hydrated(path := tmp_path / "tests.jsonl", tasks := data.load())
    path.write_text(path.read_text().replace(str(sys.maxsize), rounded))

    assert rounded in path.read_text()
    assert data.load(inputs=path) == tasks


def test_indented_json_gets_one_message(data):
    with pytest.raises(InputError, match=r"^\S+:1: this is indented JSON[^\n]*$"):
        data.load(inputs=data.write("tests.jsonl", '[\n {\n  "uid": "a"\n }\n]\n'))


def test_broken_code_below_pasted_line_separators_is_reported(data):
    text = YAML_TEST.replace("Café?", '"a\u2028b\u2028c\u2028d"').replace("''", "'def ('")

    with pytest.raises(InputError, match="not valid Python"):
        data.load(inputs=data.write("test_case/pasted.yaml", text))
