"""The one way to set up and begin a batch, for `evaluate`, `tb infer` and `tb demo`."""

import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.resources.sql.folders import Folder
from thinkingbox.results.in_flight import showing_in_flight
from thinkingbox.results.journal import Journal, is_yaml
from thinkingbox.run.batch import Batch
from thinkingbox.run.metadata import write_metadata
from thinkingbox.run.plan import Plan
from thinkingbox.sandbox import Sandbox
from thinkingbox.trial import Runner, TrialOptions

log = logging.getLogger(__name__)


def make_runner(sandbox: Sandbox, options: TrialOptions, workers: int, ray: str | None) -> Runner:
    if ray is None and workers == 1:
        return Runner(sandbox, options)
    from thinkingbox.run.cluster.local_site import LocalSite
    from thinkingbox.run.cluster.ray_site import RaySite
    from thinkingbox.run.cluster.runner import ClusterRunner

    return ClusterRunner(partial(LocalSite, workers) if ray is None else partial(RaySite, ray), sandbox, options)


@contextmanager
def open_batch(
    runner: Runner, plan: Plan, output: Path | None, *, size: int, patience: float | None = None
) -> Iterator[Batch]:
    """The output is locked, and not yet changed. With none, the results last only as long as the block."""
    if output and is_yaml(output) and len(plan) > 1:
        raise InputError(f"{output} can hold one trial, and this run has {len(plan)}. Give it the suffix .jsonl.")
    with ExitStack() as files:
        if output is None:
            files.callback((folder := Folder()).remove)
            output = folder.path / "results.jsonl"
        yield Batch(runner, plan, files.enter_context(Journal(output)), size=size, patience=patience)


@asynccontextmanager
async def ready_to_run(
    batch: Batch,
    *,
    resume: bool = False,
    previous: Path | None = None,
    allow_changes: bool = False,
    redo_user_mistakes: bool = False,
    with_metadata: bool = True,
) -> AsyncIterator[None]:
    """Start what the tasks need, and only then resume the earlier results or move them aside."""
    async with batch.runner.watched_for(batch.plan.tasks, us_too=with_metadata):
        started = datetime.now(UTC)
        if resume or previous:
            batch.resume(
                own=resume,
                previous=previous and previous.expanduser(),
                allow_changes=allow_changes,
                redo_user_mistakes=redo_user_mistakes,
            )
        else:
            batch.start_afresh()
        if not with_metadata:
            yield
            return
        write_metadata(batch, started)
        try:
            async with showing_in_flight(batch.journal.path, batch.runner.observers):
                yield
        finally:
            try:
                write_metadata(batch, started)
            except ThinkingBoxError as error:
                log.warning("%s", error)
