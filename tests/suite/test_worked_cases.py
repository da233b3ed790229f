"""The generators agree with outcomes that were worked out from the policy's text alone, in `cases/`."""

import importlib
from collections import Counter

from tests.suite.playing import Stage
from thinkingbox.suite.dice import Dice
from thinkingbox.suite.draft import drafts
from thinkingbox.suite.scene import LEVELS


def _cases(domain):
    return importlib.import_module(f"tests.suite.cases.{domain.name}").CASES


def test_every_family_has_worked_cases(domain):
    counts = Counter(type(each.situation) for each in _cases(domain))

    assert [family.family for family in domain.families if counts[family] < 3] == []


def test_the_generator_reaches_the_outcome_worked_out_from_the_policy(domain):
    for number, (situation, reasoning, wanted) in enumerate(_cases(domain)):
        task = drafts(domain, {"case": situation}, Dice(f"case {number}"), LEVELS["easy"], {})[0].task
        made = {}
        for change in Stage(task).play(task.reference)[1]["changes"]:
            made.setdefault(change["table"], []).append(change["after"] or {"deleted": True})
        problem = f"{situation}: {reasoning}\nThe generator made {made}"

        assert {name: len(rows) for name, rows in made.items()} == {n: len(r) for n, r in wanted.items()}, problem
        for name, rows in wanted.items():
            for row in sorted(rows, key=len, reverse=True):
                found = next((each for each in made[name] if row.items() <= each.items()), None)
                assert found is not None, problem
                made[name].remove(found)
