"""Making calls on a task's world with no conversation."""

import asyncio
import functools
import os

from thinkingbox.diff.difference import STATE_DIFF
from thinkingbox.suite.domain import load_domain
from thinkingbox.suite.generate import twins
from thinkingbox.worlds.blocking import BlockingTrials

PAIRS = int(os.environ.get("TB_TEST_PAIRS", "4"))
"""For each family. Raise it after changing a domain."""


@functools.cache
def pairs_of(name):
    domain = load_domain(name)
    return [twins(domain, number, 7, "test", "mixed") for number in range(PAIRS * len(domain.families))]


def drafts_of(name):
    return [each for pair in pairs_of(name) for each in pair]


_runner = asyncio.Runner()


def played(trials, calls):
    """The answers, and the effects."""

    async def play(trial):
        return [await trial.answer(*call) for call in calls], (await trial.effects())[trial.first]

    with trials.open(_runner) as trial:
        return _runner.run(play(trial))


class Stage:
    def __init__(self, task):
        name = task.metadata["domain"]
        self.trials = BlockingTrials(load_domain(name).world, task.init[name], task.reference)

    def play(self, calls):
        return played(self.trials, [(call.tool, call.arguments) for call in calls])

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
