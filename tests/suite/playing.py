"""Making calls on a task's world with no conversation."""

import asyncio
import functools
import itertools
import os

from thinkingbox.diff.difference import STATE_DIFF
from thinkingbox.grading.expectation.expectations import Expectations
from thinkingbox.resources.kinds import Resources
from thinkingbox.suite.domain import load_domain
from thinkingbox.suite.frozen import SUITE, drafts_in
from thinkingbox.suite.generate import twins

PAIRS = int(os.environ.get("TB_TEST_PAIRS", "4"))
"""For each family. Raise it after changing a domain."""


def sample(domain, pairs, *, seed=0, difficulty="mixed"):
    """So many pairs of each family, from the test split."""
    turns = domain.turns("test")
    for family in domain.families:
        for number in itertools.islice((n for n in itertools.count() if turns[n % len(turns)] is family), pairs):
            yield twins(domain, number, seed, "test", difficulty)


@functools.cache
def pairs_of(name):
    domain = load_domain(name)
    return list(sample(domain, max(1, PAIRS // 4) if domain.hard else PAIRS, seed=7))


@functools.cache
def frozen(name):
    """The drafts of one domain of the suite."""
    return drafts_in(f"{SUITE}/{name}")


def drafts_of(name):
    return [each for pair in pairs_of(name) for each in pair]


_runner = asyncio.Runner()
_expectations = Expectations(Resources())
"""Never closed, so that a task's rows are loaded once."""


async def _play(trial, calls):
    return [await trial.answer(*call) for call in calls], (await trial.effects())[trial.first]


def played(trials, calls):
    """The answers, and the effects."""
    with trials.open(_runner) as trial:
        return _runner.run(_play(trial, calls))


class Stage:
    """A domain is deterministic, so calls that several tests make on one task are played once."""

    def __init__(self, task):
        self._task, self._played = task, {}

    def open(self):
        return _expectations.open(self._task)

    def play(self, calls):
        async def afresh():
            async with self.open() as trial:
                return await _play(trial, calls)

        calls = [(call.tool, call.arguments) for call in calls]
        if (key := repr(calls)) not in self._played:
            # Not `run`, which spends a twentieth of the time on a repr of the result.
            self._played[key] = _runner.get_loop().run_until_complete(afresh())
        return self._played[key]

    def passes(self, calls):
        return not self.play(calls)[1][STATE_DIFF]


_stages = {}


def stage(draft):
    if draft.task.uid not in _stages:
        _stages[draft.task.uid] = Stage(draft.task)
    return _stages[draft.task.uid]


def writes(draft):
    return [call for call, marked in zip(draft.task.reference, draft.calls, strict=True) if marked.writes]


def lookups(draft):
    return [call for call, marked in zip(draft.task.reference, draft.calls, strict=True) if not marked.writes]
