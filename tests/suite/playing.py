"""Making calls on a task's world with no conversation."""

import functools
import os

from thinkingbox.diff.difference import STATE_DIFF
from thinkingbox.resources.sql.setup import Setup
from thinkingbox.suite.domain import load_domain
from thinkingbox.suite.generate import twins

PAIRS = int(os.environ.get("TB_TEST_PAIRS", "4"))
"""For each family. Raise it after changing a domain."""


@functools.cache
def pairs_of(name):
    domain = load_domain(name)
    return [twins(domain, number, 7, "test", "mixed") for number in range(PAIRS * len(domain.families))]


def drafts_of(name):
    return [each for pair in pairs_of(name) for each in pair]


class Stage:
    def __init__(self, task):
        name = task.metadata["domain"]
        self.setup = Setup(load_domain(name).world, task.state[name], task.reference)

    def play(self, calls):
        """The answers, and the effects."""
        with self.setup.open() as session:
            return [session.call(call.tool, call.arguments) for call in calls], self.setup.effects(session)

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
