import itertools
import json

import pytest

from thinkingbox.core.errors import InputError
from thinkingbox.datasets.select import load_tasks
from thinkingbox.suite.domain import domain_names
from thinkingbox.suite.export import write_dataset
from thinkingbox.suite.generate import generate
from thinkingbox.train.held_out import refuse_task


def _files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_seed_gives_the_same_bytes_whatever_the_hash_seed(tb, tmp_path):
    for name in ("1", "2"):
        tb("generate", "--count", 140, "--split", "test", "-o", name, env={"PYTHONHASHSEED": name})

    assert _files(tmp_path / "1") == _files(tmp_path / "2")


def test_a_task_depends_on_its_seed_but_not_on_the_count_or_the_other_domains():
    endless = list(itertools.islice(generate(seed=3), 4 * len(domain_names())))

    assert list(generate(count=3, seed=3)) == endless[:3]
    assert list(generate("retail", count=4, seed=3)) == [
        task for task in endless if task.metadata["domain"] == "retail"
    ]
    assert next(generate(seed=4)).init != endless[0].init


def test_splits_share_no_task_and_training_never_sees_a_test_only_family(domain):
    train, test = (
        list(generate(domain.name, count=4 * len(domain.families), split=each)) for each in ("train", "test")
    )

    assert {json.dumps(task.init) for task in train}.isdisjoint(json.dumps(task.init) for task in test)
    assert {task.metadata["family"] for task in train} == {f.family for f in domain.families if not f.test_only}
    assert {task.metadata["family"] for task in test} == {f.family for f in domain.families}
    assert 2 * sum(task.metadata["held_out"] for task in test) == len(test)
    refuse_task(train[0])
    with pytest.raises(InputError, match="test split"):
        refuse_task(test[0])


def test_a_written_dataset_loads_as_the_same_tasks_and_holds_each_clause_once(domain, tmp_path):
    tasks = list(generate(domain.name, count=2 * len(domain.families), split="test"))
    write_dataset(tmp_path, tasks)

    loaded = load_tasks(dataset=tmp_path, agent="think", test_list=tmp_path / "tests.yaml")

    for read, made in zip(loaded, tasks, strict=True):
        assert read.model_dump(exclude={"metadata"}) == made.model_dump(exclude={"metadata"})
        assert made.metadata.items() <= read.metadata.items()
    assert (tmp_path / "test_case" / f"{domain.name}.yaml").read_text().count("Every request leaves a ticket") == 1


def test_a_generated_dataset_runs_and_is_clean_under_check(tb):
    tb("generate", "--domain", "retail", "--count", 4, "-o", "made")
    chosen = "-d", "made", "-a", "think", "--test-list", "made/tests.yaml"

    assert "no findings" in tb("check", *chosen).stdout


def test_a_folder_with_anything_in_it_is_not_written_to_unasked(tb, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").write_text("keep")

    assert "--force" in tb("generate", "--domain", "retail", "-o", "mine", code=1).stderr
    assert _files(tmp_path / "mine") == {"notes.txt": b"keep"}


def test_replacing_removes_what_was_generated_and_keeps_the_users_files(tmp_path):
    write_dataset(tmp_path, generate("retail", count=4, split="test"))
    (tmp_path / "test_case" / "retail.yaml").rename(tmp_path / "test_case" / "earlier.yaml")
    (tmp_path / "test_case" / "mine.yaml").write_text("test_cases: []")

    write_dataset(tmp_path, generate("retail", count=2), replace=True)

    assert sorted(path.name for path in (tmp_path / "test_case").iterdir()) == ["mine.yaml", "retail.yaml"]

    (tmp_path / "scenario" / "retail.yaml").write_text("my: own")
    before = _files(tmp_path)
    with pytest.raises(InputError, match="was not written by"):
        write_dataset(tmp_path, generate("retail", count=6), replace=True)
    assert _files(tmp_path) == before


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["generate", "--domain", "retial", "-o", "out"], "Did you mean 'retail'?"),
        (["generate", "--suite", "business-v2", "--seed", 0, "-o", "out"], "are fixed"),
        (["check", "--suite", "business"], "Did you mean 'business-v2'?"),
        (["check", "--suite", "business-v2", "-a", "think"], "brings its own"),
        (["check", "--suite", "business-v2/retail", "-n", "retail.yaml:cancel_order"], "has no task"),
    ],
)
def test_a_wrong_choice_is_explained_and_writes_nothing(tb, tmp_path, words, advice):
    assert advice in tb(*words, code=2 if advice in ("are fixed", "brings its own") else 1).stderr
    assert list(tmp_path.iterdir()) == []
