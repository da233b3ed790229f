"""Every request that drafting makes: free of the seed's credentials, within the budget, and never paid for twice."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from thinkingbox.analysis.cost import dollars
from thinkingbox.authoring.draft.journal import Journal, Line, Paid
from thinkingbox.core.errors import Fault
from thinkingbox.core.messages import MessageT, ToolDef, ToolResponse
from thinkingbox.core.model import Model, ModelFactory, Reply
from thinkingbox.core.wording import option
from thinkingbox.diff.values import content_digest
from thinkingbox.models.factory import model_factory
from thinkingbox.models.prices import Meter
from thinkingbox.models.settings import LlmSettings
from thinkingbox.net.client import Http


class Purse:
    """A request starts only if the limit would hold were it, and all in flight, as dear as the dearest so far."""

    def __init__(self, journal: Journal, limit: float | None, mask: Callable[[str], str]) -> None:
        self.journal, self.mask = journal, mask
        self.stopped: str | None = None
        """Why no more requests start. Those in flight finish, since they will be paid for."""
        self._limit = limit
        self._in_flight = 0
        self._dearest: dict[str, float] = {}
        for paid in journal.replies.values():
            self._note(paid)
        self._finished = asyncio.Event()

    def models(self, settings: LlmSettings, http: Http, *, role: str = "solver") -> ModelFactory:
        make, meter = model_factory(settings, http, role="user" if role == "user" else "agent"), Meter(settings)
        return lambda: _PaidModel(self, make(), meter, role, settings.name)

    async def buy(self, model: "_PaidModel", key: str, messages: Sequence[MessageT], tools: Sequence[ToolDef]) -> None:
        await self._admit(model.role)
        self._in_flight += 1
        try:
            reply = await model.model.reply(messages, tools)
            spend = model.meter.spend([reply.usage] if reply.usage else [], unmetered=not reply.usage)
            paid = Paid(key=key, role=model.role, spend=spend, messages=list(reply.messages), cutoff=reply.cutoff)
            self.journal.add(Line(paid=paid))
            self._note(paid)
        except Fault as fault:
            if fault.fatal:
                self.stopped = self.stopped or str(fault)
            raise
        finally:
            self._in_flight -= 1
            self._finished.set()

    def _note(self, paid: Paid) -> None:
        self._dearest[paid.role] = max(self._dearest.get(paid.role, 0), paid.spend.usd or 0)

    async def _admit(self, role: str) -> None:
        while self._limit and not self.stopped:
            spent, dearest = self.journal.total.usd, max(self._dearest.values(), default=0)
            if spent is None:
                self.stopped = (
                    f"{option('--max-cost')} cannot be kept, because a reply's cost is unknown. Leave it out."
                )
            elif spent + (self._in_flight + 1) * dearest <= self._limit and (
                role in self._dearest or not self._in_flight
            ):
                return
            elif not self._in_flight:
                self.stopped = (
                    f"{dollars(spent)} is spent, and a request has cost up to {dollars(dearest)}, so another may not "
                    f"fit {option('--max-cost')} {self._limit:g}. Raise it: it covers earlier runs too."
                )
            else:
                self._finished.clear()
                await self._finished.wait()
        if self.stopped:
            raise Fault("provider", self.stopped)


@dataclass(frozen=True)
class _PaidModel:
    purse: Purse
    model: Model
    meter: Meter
    role: str
    name: str

    async def reply(self, messages: Sequence[MessageT], tools: Sequence[ToolDef] = ()) -> Reply:
        purse = self.purse
        shown = [
            each.model_copy(update={"content": purse.mask(each.content)}) if isinstance(each, ToolResponse) else each
            for each in messages
        ]
        asked = [self.role, self.name, [each.blocks() for each in shown], [tool.model_dump() for tool in tools]]
        if (key := content_digest(asked).hex()) not in purse.journal.replies:
            await purse.buy(self, key, shown, tools)
        paid = purse.journal.replies[key]
        return Reply([each.model_copy(deep=True) for each in paid.messages], cutoff=paid.cutoff)
