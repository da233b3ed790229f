"""The file beside the results that says how they were made. It holds no secret."""

import time
from datetime import UTC, datetime
from importlib.metadata import version

from thinkingbox.core.secrets import mask_within
from thinkingbox.core.trial import FORMAT
from thinkingbox.files.atomic import atomic_write
from thinkingbox.files.yaml import dump_yaml
from thinkingbox.results.journal import writing
from thinkingbox.results.reader import metadata_path
from thinkingbox.run import discards
from thinkingbox.run.batch import Batch


class RunMetadata:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._path = metadata_path(batch.journal.path)
        self._started = datetime.now(UTC)
        self._began = time.monotonic()

    def write(self) -> None:
        sandbox, plan = self._batch.runner.sandbox, self._batch.plan
        agent = plan.tasks[0].agent
        data = {
            "setup_config": sandbox.config.masked(),
            "agent_config": agent.model_dump() if all(task.agent is agent for task in plan.tasks) else {},
            "user_config": sandbox.user_prompts.model_dump(),
            "run_start_dt": self._started.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "run_duration (sec)": time.monotonic() - self._began,
            "planned_trials": len(plan) - self._batch.skipped,
            discards.KEY: self._batch.discards.by_trial,
            "search_engines": sorted(self._batch.search_engines),
            "judge_prompts": sandbox.judge_prompts.model_dump(),
            "thinkingbox": {"version": version("thinkingbox"), "format": FORMAT},
        }
        with writing(self._path), atomic_write(self._path) as file:
            file.write(dump_yaml(mask_within(data)).encode())
