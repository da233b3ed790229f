"""What a model's requests cost: by its `price` in the config, or else by the list prices that genai-prices ships.

The list is never fetched, and is consulted only for a vendor's own API. Any other price is unknown, and so is the cost
of a reply that came without token counts.
"""

import logging
import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from urllib.parse import urlsplit

from thinkingbox.core.model import Usage
from thinkingbox.core.trial import Spend
from thinkingbox.models.settings import BuiltinSettings, HostedSettings, LlmSettings, Price

log = logging.getLogger(__name__)

# The library also recognises gateways and rented machines, where a model's name says nothing about the bill.
_VENDORS = re.compile(
    r"api\.(openai\.com|anthropic\.com|deepseek\.com|mistral\.ai|x\.ai|groq\.com|together\.xyz|fireworks\.ai"
    r"|cerebras\.ai|cohere\.(ai|com)|moonshot\.ai|z\.ai)|openrouter\.ai|generativelanguage\.googleapis\.com"
    r"|[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com"
)


class Meter:
    """Prices one model's requests, each by itself, because list prices depend on a request's length."""

    def __init__(self, settings: LlmSettings | None) -> None:
        self.settings = settings
        price = settings.price if settings else None
        is_free = price is not None and not any(value for _, value in price)
        self._free = is_free or settings is None or isinstance(settings, BuiltinSettings)

    @property
    def has_price(self) -> bool:
        return self._free or self._rate is not None

    def spend(self, usages: Sequence[Usage], *, unmetered: bool = False) -> Spend:
        """`unmetered` says that there were more replies than `usages`."""
        spend = Spend.of(usages)
        paid = [usage for usage in usages if not usage.is_replayed]
        if self._free or not (paid or unmetered):
            spend.usd = 0.0
        elif self._rate and not unmetered and all(usage.all_input_tokens for usage in paid):
            spend.usd = sum(map(self._rate, paid))
        return spend

    @cached_property
    def _rate(self) -> Callable[[Usage], float] | None:
        if self.settings and self.settings.price:
            return partial(_at_price, self.settings.price)
        return _listed(self.settings) if isinstance(self.settings, HostedSettings) else None


def _at_price(price: Price, usage: Usage) -> float:
    read, written = usage.input_tokens_details.cached_tokens, usage.input_tokens_details.cache_write_tokens
    return (
        (usage.all_input_tokens - read - written) * price.input
        + read * (price.input if price.cached_input is None else price.cached_input)
        + written * (price.input if price.cache_write is None else price.cache_write)
        + usage.output_tokens * price.output
    ) / 1e6


def _listed(settings: HostedSettings) -> Callable[[Usage], float] | None:
    host = urlsplit(settings.url).hostname or ""
    # Flex and priority processing have prices of their own.
    if not _VENDORS.fullmatch(host) or settings.extra_body.get("service_tier") not in (None, "auto", "default"):
        return None
    import genai_prices

    # Google lists its models as `models/NAME`, and takes either form.
    name = settings.name.removeprefix("models/")
    price = partial(genai_prices.calc_price, model_ref=name, provider_api_url=f"https://{host}/")
    try:
        found = price(genai_prices.Usage(input_tokens=1000, output_tokens=1000))
    except LookupError:
        return None
    # A model that is listed without prices comes out as free.
    if not found.total_price:
        return None
    log.info("Pricing %s at %s's list price for %s.", settings.name, found.provider.name, found.model.id)

    def rate(usage: Usage) -> float:
        details = usage.input_tokens_details
        counts = genai_prices.Usage(
            input_tokens=usage.all_input_tokens,
            cache_read_tokens=details.cached_tokens,
            cache_write_tokens=details.cache_write_tokens,
            cache_write_1h_tokens=min(details.hour_cache_write_tokens, details.cache_write_tokens),
            output_tokens=usage.output_tokens,
        )
        return float(price(counts).total_price)

    return rate
