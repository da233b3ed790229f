"""What a trial's processes change as they start, which is part of its starting state and nobody's doing."""

from collections.abc import Collection

from thinkingbox.core.errors import Fault
from thinkingbox.core.task import Task
from thinkingbox.diff.delta import Delta
from thinkingbox.diff.schema import Schema
from thinkingbox.diff.values import content_digest


class StartingState:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._starts: list[tuple[Delta, Delta]] = []

    def add(self, who: str, start: Delta, usual: dict[bytes, Delta] | None) -> None:
        """`usual` keeps each task's first start. A row is known by its cells, so later starts are shown as that one."""
        if start.reshaped or start.damage:
            what = f"made, dropped or altered {', '.join(start.reshaped)}" if start.reshaped else start.damage
            problem = f"{who}, as it started, {what}. Give the world the schema that it needs, as with `migrate`."
            raise Fault("test", problem, retryable=False)
        if start.rows or start.redefined:
            # Not by uid: tasks that are alike share one run of their reference.
            like = content_digest(self._task.state)
            self._starts.append((start, start if usual is None else usual.setdefault(like, start)))

    def taken_from(self, delta: Delta, skip: Collection[str], schema: Schema) -> Delta:
        for start, usual in self._starts:
            delta = delta.since(start, skip)
            if usual is not start:
                delta.respell(start, usual, schema)
        return delta
