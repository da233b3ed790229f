"""What `gate` leaves for the pytest plugin. pytest loads this in every project, so it imports nothing of ours."""

from collections.abc import Callable
from pathlib import Path
from types import FrameType, FunctionType, MethodType
from typing import cast

TRIALS = "thinkingbox_trials"
"""The attribute of a pytest item that holds the trials it ran."""
FINISHED = "thinkingbox_finished"
"""The attribute that holds a list, to which the gate adds each trial as it ends."""
APPROVE = "thinkingbox_approve"
"""The attribute of one that is to be approved: what the gate calls in place of running it."""
_ATTRIBUTE = "thinkingbox_gate"


class Gate:
    """A gate that pytest has yet to find. One that it never finds runs nothing, which would look like a pass."""

    def __init__(self, caller: FrameType, repeat: int) -> None:
        self.where = f"{caller.f_code.co_filename}:{caller.f_lineno}"
        self.repeat = repeat
        self.is_found = False
        while caller.f_code.co_name != "<module>" and caller.f_back:
            caller = caller.f_back
        self.module = Path(caller.f_code.co_filename).resolve()
        """The file whose top-level code was running."""
        self.names = caller.f_globals

    def attach(self, test: Callable[..., None]) -> None:
        vars(test)[_ATTRIBUTE] = self
        unchecked.append(self)

    @staticmethod
    def of(value: object) -> "Gate | None":
        function = cast(MethodType, value).__func__ if type(value) in (MethodType, staticmethod) else value
        return vars(function).get(_ATTRIBUTE) if type(function) is FunctionType else None


unchecked: list[Gate] = []
