"""A command as the agent: a process for each turn, with one line of JSON as its input and its reply as its output.

Its environment leads to the trial's database, or to none, and never to the user's own.
"""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import dataclass

from thinkingbox.agents.driver import LONGEST_REPLY, bad_reply, crashed
from thinkingbox.agents.turn import Turn, as_json
from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.processes.child import describe_exit
from thinkingbox.processes.trial_command import TrialCommand


@dataclass(frozen=True)
class CommandDriver:
    command: TrialCommand
    copies: Mapping[str, str]
    linger: float
    """How long processes that the agent leaves behind may go on, if they have anywhere to write to."""

    async def answer(self, turn: Turn) -> str:
        command = self.command
        child = await command.spawn(turn.addresses, self.copies, linger=self.linger if turn.addresses else 0)
        sending = asyncio.ensure_future(child.send_last(jsonio.dumps(as_json(turn)) + b"\n"))
        try:
            output = bytearray()
            while chunk := await child.stdout.read(1 << 16):
                output += chunk
                if len(output) > LONGEST_REPLY:
                    raise bad_reply(f"The agent printed over {LONGEST_REPLY >> 20} MB. Its log belongs on stderr.")
            status, was_read = await asyncio.shield(child.exited), await sending
        finally:
            sending.cancel()
            await child.stop(grace=0)
        command.has_started |= was_read
        if status == 0:
            return output.decode(errors="replace").strip()
        ending = f"{describe_exit(status)}.\n{child.stderr_tail()}".rstrip()
        if status == os.EX_TEMPFAIL:
            raise Fault("provider", f"The agent is unavailable: it {ending}")
        if not was_read:
            problem = f"{command.name} did not start: before reading its input, it {ending}"
            raise Fault("provider", problem, fatal=not command.has_started)
        raise crashed(f"The agent {ending}")
