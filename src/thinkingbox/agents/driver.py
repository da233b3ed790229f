"""What the forms of outside agent have in common."""

from typing import Protocol

from thinkingbox.agents.turn import Turn

LONGEST_REPLY = 1 << 20


class Misbehaved(Exception):
    """The agent's own doing, which fails its trial. The message is one line, and then any traceback."""

    def __init__(self, flag: str, message: str) -> None:
        super().__init__(message)
        self.flag = flag


def crashed(message: str) -> Misbehaved:
    return Misbehaved("agent_crashed", message)


def bad_reply(message: str) -> Misbehaved:
    return Misbehaved("agent_bad_reply", message)


class Driver(Protocol):
    """Making one raises `InputError` if the agent cannot be found."""

    async def answer(self, turn: Turn) -> str:
        """Raises `Misbehaved`, or a `Fault` if the agent was not there. Cancelling it stops the agent."""
