import json

import pytest

from tests.run.project import Project
from tests.train.ledger import pay, play, task
from tests.train.records import paid, said, trial
from thinkingbox.config import Config
from thinkingbox.core.errors import InputError
from thinkingbox.core.verdict import TestContext
from thinkingbox.datasets.select import load_tasks
from thinkingbox.suite.generate import generate
from thinkingbox.train.export import Export
from thinkingbox.train.rollouts import Rules

TEST_SPLIT = {"suite": "retail", "split": "test"}


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"uid": "sandbox_consulting_group1.py:test_1"}, "evaluation only"),
        ({"metadata": {"scenario": "external_booking_v1"}}, "evaluation only"),
        ({"init": {"sandbox_auto_insurance": {}}}, "evaluation only"),
        ({"init": {"ledger": {"golden_test_case": {}}}}, "evaluation only"),
        ({"metadata": TEST_SPLIT}, "test split"),
    ],
)
def test_the_environment_refuses_held_out_tasks_however_they_arrive(environment, fields, why):
    held_out = task(**fields)
    for attempt in (
        lambda: environment([task(), held_out]),
        lambda: environment(iter([held_out])).reset(),
        lambda: environment().roll_out(task=held_out),
    ):
        with pytest.raises(InputError, match=f"{why}.*allow_held_out=True"):
            attempt()


def test_the_refusal_can_be_overridden_and_spares_other_splits(environment):
    allowed = environment([task(metadata=TEST_SPLIT)], rules=Rules(allow_held_out=True))
    others = environment([task(metadata={"split": "test"}), task(metadata=TEST_SPLIT | {"split": "train"})])

    assert [play(env, [pay(), "Paid."]).reward for env in (allowed, others)] == [1, 1]


def test_the_split_survives_a_run_and_stops_its_export(tmp_path, endpoint, tb):
    project = Project(tmp_path, endpoint, tb)
    project.task(metadata=TEST_SPLIT)
    project.infer()
    export = ("export", "results.jsonl", "--format", "sft", "-o", "out.jsonl")

    assert "--allow-held-out" in tb(*export, code=1).stderr
    assert not (tmp_path / "out.jsonl").exists()
    tb(*export, "--allow-held-out")
    assert json.loads((tmp_path / "out.jsonl").read_text())["messages"]


def is_refused(check):
    try:
        check()
    except InputError as error:
        return "ThinkingBox-Bench" in str(error)
    return False


def refuses_export(record):
    return is_refused(lambda: list(Export("rollouts").lines([record])))


@pytest.mark.parametrize("effects", [{"sandbox_external_retail": {}}, {"renamed": {"golden_db_hash": "1"}}])
def test_a_renamed_result_is_known_by_its_state_even_if_it_failed(effects):
    ours, upstreams = trial(paid(1), 0), trial(paid(1), 0, test_context=TestContext(effects=effects))
    ours.store_context(TestContext(effects=effects))

    assert refuses_export(ours) and refuses_export(upstreams)


def test_exactly_the_benchmarks_tasks_are_refused_in_its_checkout(benchmark_data):
    tasks = load_tasks(dataset=benchmark_data / "dataset", agent="think")
    release = benchmark_data / "releases/thinkingbox_bench_v1/testlist_thinkingbox_bench_v1.yaml"
    listed = load_tasks(dataset=benchmark_data / "dataset", agent="think", test_list=release)
    scenarios = {each.metadata["scenario"] for each in listed}

    assert len({each.metadata["scenario"] for each in tasks} - scenarios) >= 3
    for each in tasks:
        renamed = each.model_copy(update={"uid": "mine.py:test", "metadata": {}})
        record = trial([said(each.scenario.bot_instructions or "", "system"), said("Done.")])
        expected = each.metadata["scenario"] in scenarios
        assert is_refused(lambda: Rules().admit(renamed)) == refuses_export(record) == expected, each.uid  # noqa: B023


def test_generated_tasks_train_without_end_unless_they_are_the_test_split(environment):
    config = Config.model_validate({"orchestrator": {"agent_model": {"type": "builtin", "name": "reference"}}})
    env = environment(generate(), config=config, rules=Rules(partial_credit=0.5))

    assert env.roll_out()[0].reward == 1
    assert not env.reset().done
    with pytest.raises(InputError, match="test split"):
        environment(generate(split="test")).reset()
