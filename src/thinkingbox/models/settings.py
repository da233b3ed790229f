"""A model's entry in the config file. The keys and defaults are upstream's, with a few more."""

import re
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit, urlunsplit

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import Record
from thinkingbox.models.outside import AgentSettings
from thinkingbox.net.masking import masked, protect_within
from thinkingbox.net.settings import HttpSettings, ServerError, Url

GEMINI_HOST = "generativelanguage.googleapis.com"
_CONVERSATION_KEYS = {"messages", "input", "tools"}


class Price(Record):
    """US dollars per million tokens. Without their own price, cache reads and writes cost as much as `input`."""

    input: float = Field(ge=0, allow_inf_nan=False)
    cached_input: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    cache_write: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)


def _removable(names: list[str]) -> list[str]:
    if needed := sorted(_CONVERSATION_KEYS.intersection(names)):
        raise ValueError(f"{needed[0]!r} carries the conversation and cannot be disabled")
    return names


def _addable(body: Json) -> Json:
    if needed := sorted(_CONVERSATION_KEYS.intersection(body)):
        raise ValueError(f"{needed[0]!r} carries the conversation and cannot be replaced")
    if body.get("stream"):
        raise ValueError("streaming is not supported; remove `stream`")
    protect_within(body)
    return body


class HostedSettings(HttpSettings):
    """What the three wire formats share."""

    timeout_retries: ClassVar[int] = 10
    keep_alive: ClassVar[float] = 30.0

    deployment: str = Field(min_length=1)
    endpoint_url: Url | None = None
    timeout: float = Field(default=60.0, gt=0, allow_inf_nan=False)
    retryable_server_errors: list[ServerError] = [408, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529]
    temperature: float | None = Field(default=1.0, allow_inf_nan=False)
    max_completion_tokens: int = 4096
    parallel_tool_calls: bool = False
    disabled_params: Annotated[list[str], AfterValidator(_removable)] = []
    extra_body: Annotated[Json, AfterValidator(_addable)] = {}
    merge_system_messages: bool = False
    price: Price | None = None

    @property
    def name(self) -> str:
        return self.deployment

    @property
    def url(self) -> str:
        return self.endpoint_url or ""

    @property
    def is_gemini(self) -> bool:
        """Also behind a gateway, which passes on what Gemini cannot take."""
        return "gemini" in self.deployment.lower() or urlsplit(self.url).hostname == GEMINI_HOST

    @property
    def takes_prefill(self) -> bool:
        """Whether a request may end with an assistant's message."""
        return not (isinstance(self, AnthropicSettings) or self.is_gemini or "claude" in self.deployment.lower())


class _OpenAiSettings(HostedSettings):
    account_name: str | None = None
    api_version: str = "2024-10-21"
    seed: int | None = None
    is_reasoning: bool = False
    reasoning_effort: str | None = None

    @model_validator(mode="after")
    def _has_address(self) -> Self:
        if not self.endpoint_url and not self.account_name:
            raise ValueError("give `endpoint_url` (the complete URL) or, for Azure, `account_name`")
        return self

    def _url(self, azure_path: str) -> str:
        azure = f"https://{self.account_name}.openai.azure.com/openai/{azure_path}?api-version={self.api_version}"
        return self.endpoint_url or azure


class ChatSettings(_OpenAiSettings):
    type: Literal["aoai"] = "aoai"

    @property
    def url(self) -> str:
        return self._url(f"deployments/{self.deployment}/chat/completions")

    def for_responses(self) -> "ResponsesSettings | None":
        """The same model at the same server's Responses API, if the URL tells where that is."""
        parts = urlsplit(self.url)
        root, route, rest = parts.path.rstrip("/").rpartition("/chat/completions")
        if not route or rest:
            return None
        deployment = self.deployment
        if azure := re.fullmatch(r"(.*/openai)/deployments/([^/]+)", root):
            root, deployment, parts = f"{azure[1]}/v1", azure[2], parts._replace(query="")
        renamed = {"max_completion_tokens": "max_output_tokens", "reasoning_effort": "reasoning"}
        extra = dict(self.extra_body)
        if effort := extra.pop("reasoning_effort", None):
            extra["reasoning"] = {"effort": effort}
        changes = {
            "type": "aoai_responses",
            "deployment": deployment,
            "endpoint_url": urlunsplit(parts._replace(path=f"{root}/responses")),
            "disabled_params": [renamed.get(name, name) for name in self.disabled_params],
            # As on Chat Completions, the provider stores nothing, and needs no verified organisation for summaries.
            "extra_body": {"store": False, "include": ["reasoning.encrypted_content"]} | extra,
            "reasoning_source": "none",
        }
        return ResponsesSettings.model_validate(dict(self) | changes)


class ResponsesSettings(_OpenAiSettings):
    type: Literal["aoai_responses"] = "aoai_responses"
    reasoning_source: Literal["none", "summary", "content"] = "summary"
    use_stateful_protocol: bool = False

    @property
    def url(self) -> str:
        return self._url("responses")


class AnthropicSettings(HostedSettings):
    type: Literal["anthropic"] = "anthropic"
    endpoint_url: Url
    temperature: float | None = Field(default=None, allow_inf_nan=False)
    top_k: int | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, ge=0, le=1)
    stop_sequences: list[str] | None = None
    thinking: Json | None = None
    output_config: Json | None = None

    @model_validator(mode="after")
    def _one_sampler(self) -> Self:
        if self.top_p is not None and self.temperature is not None:
            raise ValueError("give `temperature` or `top_p`, not both")
        return self


class CustomSettings(Record):
    """`factory` is a dotted name. Every key not declared here is one of its keyword arguments."""

    model_config = ConfigDict(extra="allow", hide_input_in_errors=True)

    type: Literal["custom"] = "custom"
    factory: str
    price: Price | None = None

    @property
    def arguments(self) -> Json:
        return dict(self.model_extra or {})

    @property
    def name(self) -> str:
        return self.factory

    @model_validator(mode="after")
    def _protect(self) -> Self:
        protect_within(self.arguments)
        return self


class BuiltinSettings(Record):
    """A scripted agent or, as `facts`, the fact-sheet user. Neither needs an endpoint."""

    type: Literal["builtin"] = "builtin"
    name: Literal["reference", "idle", "flaky", "facts"]
    seed: int = 0
    price: ClassVar[None] = None


LlmSettings = ChatSettings | ResponsesSettings | AnthropicSettings | CustomSettings | BuiltinSettings | AgentSettings


def deciding(settings: LlmSettings) -> tuple[str, list[tuple[str, Any]]]:
    """Those that can change a reply, less defaults and secrets."""
    plumbing = {*HttpSettings.model_fields, "type", "endpoint_url", "account_name", "api_version", "price"}
    chosen = settings.model_dump(mode="json", exclude=plumbing, exclude_defaults=True, fallback=repr)
    return settings.type, sorted(masked(chosen).items())


def _typed(value: Any) -> Any:
    if not isinstance(value, dict) or "type" in value:
        return value
    kinds: dict[str, type[Record]] = {
        "aoai": ChatSettings,
        "aoai_responses": ResponsesSettings,
        "anthropic": AnthropicSettings,
    }
    likeliest = max(kinds, key=lambda kind: len(kinds[kind].model_fields.keys() & value.keys()))
    return value | {"type": "custom" if "factory" in value else likeliest}


LlmField = Annotated[LlmSettings, Field(discriminator="type"), BeforeValidator(_typed)]
"""`LlmSettings` as a field: `type` picks the class, or else the class that knows most of the keys."""
