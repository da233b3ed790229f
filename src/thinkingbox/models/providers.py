"""The config's `relay` section: where the relay sends requests, and what the models there cost."""

import os
from typing import Literal
from urllib.parse import urlsplit, urlunsplit

from pydantic import Field, ValidationError

from thinkingbox.core.errors import Fault
from thinkingbox.core.messages import Record
from thinkingbox.models.names import PROVIDERS, route_url
from thinkingbox.models.prices import Meter
from thinkingbox.models.settings import ChatSettings, Price
from thinkingbox.net.settings import HttpSettings, Url

Vendor = Literal["openai", "anthropic"]


class ProviderSettings(HttpSettings):
    base_url: Url | None = None
    timeout: float = Field(default=600.0, gt=0, allow_inf_nan=False)


class RelaySettings(Record):
    openai: ProviderSettings | None = None
    anthropic: ProviderSettings | None = None
    prices: dict[str, Price] = Field(default_factory=dict)


class Providers:
    def __init__(self, settings: RelaySettings) -> None:
        """The environment is read now, because an agent may go on to put the relay's own address there."""
        self._settings = settings
        self._given = {name: os.environ.get(PROVIDERS[name].url_variable) for name in ("openai", "anthropic")}
        self._meters: dict[tuple[str, str, object], Meter] = {}

    def settings(self, vendor: Vendor) -> ProviderSettings:
        return getattr(self._settings, vendor) or ProviderSettings()

    def url(self, vendor: Vendor, route: str) -> str:
        known = PROVIDERS[vendor]
        base = self.settings(vendor).base_url or self._given[vendor] or known.default_url
        try:
            parts = urlsplit(str(ProviderSettings(base_url=route_url(str(base), known.type)).base_url))
        except (ValidationError, ValueError):
            problem = f"{known.url_variable} is no URL. Write it like {known.default_url}."
            raise Fault("provider", problem, retryable=False, fatal=True) from None
        root = parts.path.removesuffix("/messages" if vendor == "anthropic" else "/chat/completions")
        return urlunsplit(parts._replace(path=f"{root}/{route}"))

    def meter(self, url: str, model: str, tier: object) -> Meter:
        if (key := (url, model, str(tier))) not in self._meters:
            priced = {"price": self._settings.prices.get(model), "extra_body": {"service_tier": tier}}
            self._meters[key] = Meter(ChatSettings(deployment=model, endpoint_url=url).model_copy(update=priced))
        return self._meters[key]
