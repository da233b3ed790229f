import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from thinkingbox.core.errors import InputError
from thinkingbox.core.task import AgentConfig, ScenarioConfig, Task, merge_init
from thinkingbox.datasets.dataset import Dataset

TOOLS = "tools: [{name: renew}]\n"
BUILTIN = "system_instructions: x\nbuiltin_tools:\n- {name: %s, description: d, input_schema: {}, is_end_turn: %s}\n"


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("scenario/library.yaml", f"world_state:\n  shop:\n{TOOLS}", "library.yaml:2: .*write `shop: {}`"),
        ("scenario/library.yaml", "world_state: {}\ntools:\n- renew\n", "library.yaml:3: .*`- name: renew`"),
        ("scenario/library.yaml", f"worldstate: {{}}\n{TOOLS}", "library.yaml:1: .*Is `worldstate` a misspelling"),
        ("agent/base.yaml", BUILTIN % ("stop", "false"), "base.yaml:3: .*is_end_turn: true"),
        ("agent/base.yaml", BUILTIN % ("renew", "true"), "library.yaml:4: .*also called 'renew'"),
        ("test_case/conftest.yaml", "- a\n", "conftest.yaml:1: the content must be a mapping"),
    ],
)
def test_what_would_break_every_trial_is_reported_once_before_any_runs(data, file, text, message):
    data.write(file, text)

    with pytest.raises(InputError, match=message) as caught:
        data.load()

    assert "\n" not in str(caught.value)


def test_a_test_may_supply_the_config_that_its_scenario_leaves_empty(data):
    data.write("scenario/library.yaml", f"world_state:\n  library:\n{TOOLS}")

    assert data.load("loans.py:renew")[0].state == {"library": {"books": ["Emma"]}}


def test_retired_agent_keys_are_accepted_quietly_and_misspelt_ones_are_not(data, caplog):
    data.write("agent/base.yaml", "system_instructions: x\nbuiltin_tools: []\ninject_after_user:\nbuiltin_tool: []\n")

    data.load()

    [warning] = caplog.messages
    assert "base.yaml:4: `builtin_tool` is not a known key" in warning


def test_state_that_yaml_reads_surprisingly_is_kept_with_a_warning(data, caplog):
    state = "  library:\n    country: NO\n    zip: 01234\n    since: 2024-01-02\n    quoted: 'NO'\n"
    data.write("scenario/library.yaml", f"world_state:\n{state}tools: [{{name: renew, is_end_turn: no}}]\n")

    task = data.task("init: {library: {opens: 12:30}}", "format_query: no")

    assert task.state["library"] == {"country": False, "zip": 668, "since": "2024-01-02", "quoted": "NO", "opens": 750}
    assert sorted(message.rpartition("/")[2].partition(". If")[0] for message in caplog.messages) == [
        "extra.py:5: YAML reads 12:30 as 750",
        "library.yaml:3: YAML reads NO as false",
        "library.yaml:4: YAML reads 01234 as 668",
    ]


def test_fixtures_come_from_each_folder_down_and_then_the_scenario(data):
    data.write("test_case/conftest.yaml", "fixtures: {a: {type: top}, b: {type: top, size: 1}, c: {type: top}}")
    data.write("test_case/sub/conftest.yaml", "")
    data.write("test_case/sub/deep/conftest.yaml", "fixtures: {b: {type: deep}, c: {type: deep}}")
    data.write("scenario/library.yaml", f"world_state: {{}}\n{TOOLS}fixtures: {{c: {{type: scenario, size: 3}}}}")

    assert data.task(file="sub/deep/a.py").model_dump()["fixtures"] == {
        "a": {"type": "top"},
        "b": {"type": "deep"},
        "c": {"type": "scenario", "size": 3},
    }
    assert list(data.task(file="../outside.py").fixtures) == ["c"]


def test_tags_merge_with_the_scenarios(data):
    tags = "tags: [a, domain:misc, 'eval:knowledge-qa:text', category:xpia]"
    data.write("scenario/library.yaml", f"world_state: {{}}\n{TOOLS}{tags}")

    assert data.task("tags: [B, Domain:HR, category:user]").tags.model_dump() == {
        "labels": ["a", "B"],
        "category": ["user"],
        "domain": "hr",
        "eval_type": "knowledge-qa:text",
        "skip": False,
    }


def test_the_taxonomy_comes_from_the_environment_or_else_the_dataset(data, monkeypatch):
    taxonomy = "domain: {ONLY: %s}\neval: {E: e}\ncategory: {C: c}\n"
    data.write("tag_taxonomy.yaml", taxonomy % "books")
    assert data.task("tags: [domain:books]").tags.domain == "books"

    monkeypatch.setenv("THINKINGBOX_TAXONOMY", str(data.write("other.yaml", taxonomy % "films")))
    with pytest.raises(InputError, match="'domain:books' is not in the taxonomy. Available: films"):
        data.task("tags: [domain:books]")


def test_a_bare_scenario_is_a_task_with_nothing_to_grade(data):
    task = Dataset(data.path).scenario_task("library", "base")

    assert (task.query, task.test_code, task.agent.system_instructions) == ("", "", "Help.")
    assert task.state == {"library": {"books": ["Dune"]}}


keys = st.sampled_from("abc")
values = st.recursive(
    st.none() | st.integers(0, 3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner),
    max_leaves=8,
)
states = st.dictionaries(keys, st.dictionaries(keys, values))


def assert_merged(merged, base, addition):
    if isinstance(base, dict) and isinstance(addition, dict):
        assert list(merged) == list(dict.fromkeys([*base, *addition]))
        for key, value in merged.items():
            if key in base and key in addition:
                assert_merged(value, base[key], addition[key])
            else:
                assert value == (base | addition)[key]
    elif isinstance(base, list) and isinstance(addition, list):
        assert merged == [*base, *addition]
    else:
        assert merged == addition


@given(states, states)
def test_init_joins_lists_merges_mappings_in_order_and_changes_neither_input(world_state, init):
    before = copy.deepcopy([world_state, init])

    assert_merged(merge_init(world_state, init), world_state, init)
    assert json.dumps([world_state, init]) == json.dumps(before)


def test_a_changed_copy_of_a_task_remembers_nothing_of_the_original():
    agent, scenario = AgentConfig(system_instructions="", builtin_tools=[]), ScenarioConfig(world_state={}, tools=[])
    task = Task(uid="a", agent=agent, scenario=scenario, query="", test_code="", init={"shop": {}})
    assert (task.servers, task.resources, task.expect) == (["shop"], {}, None)

    copy = task.model_copy(update={"init": {"shop": {"sql_world": "shop.py:shop", "expect": {"refusal": True}}}})

    assert (copy.servers, copy.resources, copy.expect) == ([], {"shop": "sql"}, {"refusal": True})
    assert task == Task.model_validate(task.model_dump())
