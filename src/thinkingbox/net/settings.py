"""How to reach an HTTP endpoint: the fields that `mcp_proxy` and every hosted model share.

Building one of these registers its secrets with `core.secrets`.
"""

import os
import re
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit, urlunsplit

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from thinkingbox.core.messages import Record
from thinkingbox.core.secrets import protect, protect_setting
from thinkingbox.net.masking import protect_named, protect_url, protect_within

_AZURE_AI = "https://cognitiveservices.azure.com/"
# Redacting a date or a media type would garble ordinary text, and hide nothing.
_PUBLIC_HEADERS = {"accept", "anthropic-beta", "anthropic-version", "content-type", "user-agent"}


def _url(url: str) -> str:
    url = url.strip()
    try:
        protect_url(url)
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("expected a URL such as http://127.0.0.1:8000/path, starting with http:// or https://")
    # `${BASE}/route` doubles the slash when the variable ends in one, as Azure's portal writes it.
    return url.replace(f"{parts.netloc}//", f"{parts.netloc}/", 1)


def _header_value(value: Any) -> Any:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    if not isinstance(value, str):
        return value
    # A key pasted from a file often ends in a newline.
    value = value.strip()
    if not value.isprintable():
        protect_setting(value, *value.split())
        raise ValueError("the value holds a line break or a control character")
    return value


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ValueError("a header's name takes letters, digits and hyphens")
    return name


def _existing(path: str) -> str:
    if not (found := Path(os.path.expanduser(path))).exists():
        raise ValueError(f"{path} does not exist")
    return str(found.absolute())


def _server_error(value: Any) -> Any:
    if isinstance(value, str) and value != "read-error":
        if not value.strip().isdecimal():
            raise ValueError(f"{value!r} is neither an HTTP status nor 'read-error'")
        return int(value)
    return value


Url = Annotated[str, AfterValidator(_url)]
ServerError = Annotated[int | Literal["read-error"], BeforeValidator(_server_error)]
_HeaderValue = Annotated[str, BeforeValidator(_header_value)]
_ExistingPath = Annotated[str, AfterValidator(_existing)]


class ApiKey(Record):
    type: Literal["api-key"] = "api-key"
    api_key: _HeaderValue = Field(repr=False)

    @model_validator(mode="after")
    def _protect(self) -> Self:
        protect(self.api_key)
        return self


class AzCli(Record):
    type: Literal["az-cli"] = "az-cli"
    resource: str = _AZURE_AI
    duration: float = 600.0


class ManagedIdentity(Record):
    type: Literal["managed-identity"] = "managed-identity"
    resource: str = _AZURE_AI
    duration: float = 600.0
    client_id: str | None = None


class AzureIdentity(Record):
    """`name` is a class of `azure.identity`; every key not declared here is one of its arguments."""

    model_config = ConfigDict(extra="allow")

    type: Literal["azure-identity"] = "azure-identity"
    name: str
    scope: str

    @model_validator(mode="after")
    def _protect(self) -> Self:
        protect_within(self.model_extra)
        return self


Credential = ApiKey | AzCli | ManagedIdentity | AzureIdentity


def _typed(value: Any) -> Any:
    if isinstance(value, Credential | None) or (isinstance(value, dict) and "type" in value):
        return value
    if value == "az-cli":
        return {"type": value}
    clues = {"api_key": "api-key", "name": "azure-identity", "scope": "azure-identity", "client_id": "managed-identity"}
    if isinstance(value, dict):
        implied = next((kind for key, kind in clues.items() if key in value), None)
        # A misspelt `api_key` must not turn into a sign-in with the user's Azure account.
        if implied or value.keys() <= {"resource", "duration"}:
            return value | {"type": implied or "az-cli"}
    if isinstance(value, str):
        protect(value)
    raise ValueError("expected {api_key: KEY}, or a `type` of api-key, az-cli, managed-identity or azure-identity")


class HttpSettings(Record):
    model_config = ConfigDict(hide_input_in_errors=True)

    timeout_retries: ClassVar[int] = 0
    keep_alive: ClassVar[float] = 3.0
    """Below uvicorn's five seconds, so that no request goes out on a connection the server is closing."""

    credential: Annotated[Credential | None, Field(discriminator="type"), BeforeValidator(_typed)] = None
    client_certificate: _ExistingPath | None = None
    trust_ca_path: _ExistingPath | None = None
    headers: dict[Annotated[str, AfterValidator(_header_name)], _HeaderValue] | None = Field(default=None, repr=False)
    timeout: float = Field(default=120.0, gt=0, allow_inf_nan=False)
    use_dns_cache: bool = False
    max_retries_server_error: int = 5
    """Negative means unlimited."""
    retryable_server_errors: list[ServerError] = [502, 503, 504]
    max_rate_limit_wait: float = Field(default=900.0, ge=0)
    """Seconds that one request may spend waiting because the server asked it to."""

    @model_validator(mode="after")
    def _protect_headers(self) -> Self:
        for name, value in (self.headers or {}).items():
            if name.lower() not in _PUBLIC_HEADERS:
                protect_named(name, value)
        return self


class ProxySettings(HttpSettings):
    """The `mcp_proxy` entry. A bare URL stands for `{endpoint_url: URL}`."""

    endpoint_url: Url
    always_json_output: bool = False
    geteffects_proxy_info: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: Any) -> Any:
        return {"endpoint_url": value} if isinstance(value, str) else value

    def url_of(self, route: str) -> str:
        """The address of a route. People often configure the proxy's `/mcp` address, so that is taken off."""
        parts = urlsplit(self.endpoint_url)
        return urlunsplit(parts._replace(path=f"{parts.path.rstrip('/').removesuffix('/mcp')}/{route.lstrip('/')}"))
