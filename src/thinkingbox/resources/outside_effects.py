"""Watches a trial's folder, mailbox and stub around its tool calls, to tell who changed them."""

from collections.abc import Collection

from thinkingbox.diff.delta import Delta
from thinkingbox.resources.base import Setting


class OutsideEffects:
    def __init__(self) -> None:
        self.seen: list[Delta] = []

    async def look(self, trial: Setting, skip: Collection[str], *, is_a_tools: bool) -> list[Delta]:
        """What has become of them. A change that is no tool's is the agent's own."""
        if trial.brought:
            now = [await each.delta(skip) for each in trial.brought]
            is_changed = now != (self.seen or [Delta() for _ in now])
            trial.is_shared |= is_changed and not (is_a_tools or trial.running_tools)
            self.seen = now
        return self.seen
