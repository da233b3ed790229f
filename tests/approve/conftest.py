import asyncio
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

import thinkingbox as tb
from tests.agents.conftest import _light_children, run_pytest  # noqa: F401
from thinkingbox.api.approving import approve
from thinkingbox.grading.expectation.approved import file_of


@dataclass
class Desk:
    """Approves and runs one task, which is made anew each time, as in a new pytest session."""

    folder: Path
    options: dict

    def begin(self, world, query="Do it.", *, uid="task", given=None, **more):
        self._made = lambda: tb.world_task(
            world, query, uid=uid, expect=replace(tb.approved(**given or {}), folder=self.folder), **more
        )
        return self

    @property
    def task(self):
        return self._made()

    @property
    def path(self):
        return file_of(self.task)

    def approve(self, agent, picks=(), repeat=3, **options):
        self.said = asyncio.run(approve(agent, self.task, repeat, picks, self.options | options)).said
        return self.path.read_text()

    def outcome(self, agent, **options):
        [self.trial] = tb.evaluate(agent, self.task, **self.options, **options).trials
        return self.trial.outcome


@pytest.fixture
def desk(tmp_path):
    (tmp_path / "quick.yaml").write_text("limits: {settle_seconds: 0.02}")
    return Desk(tmp_path / "approved", {"config": tmp_path / "quick.yaml"})
