"""The file beside the results that says how they were made. It holds no secret."""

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


def write_metadata(batch: Batch, started: datetime) -> None:
    sandbox, plan = batch.runner.sandbox, batch.plan
    agent = plan.tasks[0].agent
    data = {
        "setup_config": sandbox.config.masked(),
        "agent_config": agent.model_dump() if all(task.agent is agent for task in plan.tasks) else {},
        "user_config": sandbox.user_prompts.model_dump(),
        "run_start_dt": started.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        "run_duration (sec)": (datetime.now(UTC) - started).total_seconds(),
        "planned_trials": len(plan) - batch.skipped,
        discards.KEY: batch.discards.by_trial,
        "search_engines": sorted(batch.search_engines),
        "judge_prompts": sandbox.judge_prompts.model_dump(),
        "thinkingbox": {"version": version("thinkingbox"), "format": FORMAT},
    }
    with writing(path := metadata_path(batch.journal.path)), atomic_write(path) as file:
        file.write(dump_yaml(mask_within(data)).encode())
