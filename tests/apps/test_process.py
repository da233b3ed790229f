"""A function agent in a process of its own imports the application afresh for each trial."""

import json
import subprocess
import sys

import pytest

import thinkingbox as tb
from tests.agents.support import only
from tests.apps.support import CANCELLED, REFUSAL, SCHEMA, asked, either_way, outcomes
from tests.worlds.projects import DJANGO, write_project

AGENT = "python:tests.apps.importing:respond"


def test_its_globals_are_bound_to_its_trial(quick):
    tasks = [asked("cancel"), asked("nothing", REFUSAL), asked("nothing at all")]
    results = tb.evaluate(AGENT, tasks, repeat=2, process=True, **quick)

    assert [trial.outcome for trial in results.trials] == 4 * ["pass"] + 2 * ["fail"]
    assert len({json.loads(trial.messages[-1].content)[0] for trial in results.trials}) == 6
    assert results.trials[-1].thinkingbox.output == {"agent": "A log line, at import.\nA log line."}


def test_its_threads_are_waited_for():
    assert outcomes(either_way("later"), AGENT, process=True) == ["pass", "fail"]


def test_it_calls_the_tasks_tools(quick):
    world = tb.World(schema=SCHEMA)

    @world.tool
    def cancel(world):
        """Cancel the order."""
        return world.orders.update(1, status="cancelled")

    trial = only(AGENT, asked("tool", CANCELLED, world), process=True, database=True, **quick)

    assert (trial.outcome, json.loads(trial.messages[-1].content)["status"]) == ("pass", "cancelled")


def test_who_is_to_blame_is_as_for_any_function(quick):
    tasks = [asked(each, REFUSAL) for each in ("raise", "exit", "hang", "outage")]
    trials = tb.evaluate(AGENT, tasks, process=True, agent_seconds=3, **quick).trials

    assert [(trial.outcome, trial.thinkingbox.flags) for trial in trials] == [
        ("fail", ["agent_crashed"]),
        ("fail", ["agent_crashed"]),
        ("fail", ["agent_timed_out"]),
        ("error", []),
    ]
    assert "KeyError: 'no such order'" in trials[0].thinkingbox.agent_failure


@pytest.mark.parametrize(
    "agent, said", [(lambda turn: "No.", "top-level function"), (f"{AGENT}s", "(?s)did not start.*Did you mean")]
)
def test_one_that_cannot_be_imported_stops_the_run(agent, said):
    with pytest.raises(tb.ThinkingBoxError, match=said):
        tb.evaluate(agent, asked("cancel"), process=True)


IMPORTING = """
import os, sys, thinkingbox as tb

def by_django():
    os.environ["DJANGO_SETTINGS_MODULE"] = "mysite.settings"
    import django
    django.setup()
    from shop.models import Order
    Order.objects.all().delete()

def by_sqlalchemy():
    from sqlalchemy import create_engine, text
    with create_engine("sqlite:///real.db").begin() as db:
        db.execute(text("DELETE FROM shop_order"))

world = tb.World(migrate="python manage.py migrate")
for delete in by_sqlalchemy, by_django:
    def agent(turn):
        try:
            delete()
        except Exception:
            return "No."
    try:
        print(tb.evaluate(agent, tb.world_task(world, "Delete it.", expect=tb.Expect(refusal=True))))
    except tb.ThinkingBoxError as error:
        print(error)
from shop.models import Order
print("Afterwards:", Order.objects.count())
"""


def test_without_one_it_is_kept_from_the_projects_own_database(tmp_path):
    real = write_project(tmp_path, DJANGO | {"run.py": IMPORTING})

    shown = subprocess.check_output([sys.executable, "run.py"], cwd=tmp_path, text=True)

    assert shown.count("real.db, and was stopped") == 2 and "Afterwards: 1" in shown
    assert (tmp_path / "real.db").read_bytes() == real
