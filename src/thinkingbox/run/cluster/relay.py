"""Workers have no model, key or endpoint: the driver asks on their behalf, so one gate meets every 429.

A worker sends only what is new in a conversation, and the driver keeps the rest until the job ends.
"""

import itertools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from thinkingbox.config import Config
from thinkingbox.core.messages import MessageT, ToolDef
from thinkingbox.core.model import Model, ModelFactory, Reply, Usage
from thinkingbox.core.trial import Role
from thinkingbox.models.cache.current import drawing_on
from thinkingbox.models.providers import RelaySettings
from thinkingbox.models.settings import BuiltinSettings, CustomSettings, LlmSettings, Price

if TYPE_CHECKING:
    from thinkingbox.models.cache.samples import Samples

_conversations = itertools.count()


def without_models(config: Config) -> Config:
    """Each model keeps only its name. Its price is a dummy, so a worker's cost says only whether one is known."""

    def stand_in(settings: LlmSettings) -> LlmSettings:
        is_script = isinstance(settings, BuiltinSettings)
        return settings if is_script else CustomSettings(factory=settings.name, price=Price(input=1, output=1))

    others = {name: stand_in(settings) for name in ("user_model", "judge_model") if (settings := getattr(config, name))}
    config = config.model_copy(update={**others, "relay": RelaySettings()}, deep=True)
    return config.with_agent(stand_in(config.agent_model)) if config.agent_model else config


class RelayedModel:
    """The worker's end, for one conversation."""

    def __init__(self, role: Role, ask: Callable[..., Awaitable[Any]]) -> None:
        self._name = (role, next(_conversations))
        self._ask = ask
        self._sent: list[MessageT] = []
        self._tools: list[ToolDef] = []

    async def reply(self, messages: Sequence[MessageT], tools: Sequence[ToolDef] = ()) -> Reply:
        pairs = zip(self._sent, messages, strict=False)
        known = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] is pair[1], pairs))
        new_tools = None if list(tools) == self._tools else list(tools)
        self._sent, self._tools = list(messages), list(tools)
        reply: Reply = await self._ask("reply", self._name, known, self._sent[known:], new_tools)
        return reply


@dataclass
class _Conversation:
    model: Model | None = None
    messages: list[MessageT] = field(default_factory=list)
    tools: list[ToolDef] = field(default_factory=list)


class Models:
    """The driver's end, for one job on one worker."""

    def __init__(self, factories: Mapping[Role, ModelFactory], samples: "Samples | None" = None) -> None:
        self._samples = samples
        self.agent: Model | None = None
        self.usage: defaultdict[Role, list[Usage]] = defaultdict(list)
        self._factories = factories
        self._open: defaultdict[tuple[Role, int], _Conversation] = defaultdict(_Conversation)

    async def reply(
        self, name: tuple[Role, int], known: int, fresh: list[MessageT], tools: list[ToolDef] | None
    ) -> Reply:
        role, talk = name[0], self._open[name]
        talk.messages, talk.tools = talk.messages[:known] + fresh, talk.tools if tools is None else tools
        talk.model = talk.model or self._factories[role]()
        if role == "agent":
            self.agent = talk.model
        with drawing_on(self._samples):
            reply = await talk.model.reply(talk.messages, talk.tools)
        self.usage[role] += filter(None, [reply.usage])
        return reply
