"""Models named as on the command line, `PROVIDER/NAME` or `builtin:NAME`, with the usual environment variables.

They send no temperature or seed, because many current models refuse both.
"""

import os
import re
from dataclasses import dataclass
from typing import get_args
from urllib.parse import urlsplit, urlunsplit

from pydantic import TypeAdapter, ValidationError

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.text import suggest
from thinkingbox.core.wording import worded
from thinkingbox.models.outside import named_agent
from thinkingbox.models.settings import GEMINI_HOST, BuiltinSettings, LlmField, LlmSettings


@dataclass(frozen=True)
class _Provider:
    type: str
    default_url: str | None
    url_variable: str
    key_variable: str


PROVIDERS = {
    "openai": _Provider("aoai", "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "openai-responses": _Provider("aoai_responses", "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "azure": _Provider("aoai", None, "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"),
    "azure-responses": _Provider("aoai_responses", None, "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"),
    "anthropic": _Provider("anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    "gemini": _Provider("aoai", f"https://{GEMINI_HOST}", "GEMINI_BASE_URL", "GEMINI_API_KEY"),
    "ollama": _Provider("aoai", "http://127.0.0.1:11434", "OLLAMA_HOST", "OLLAMA_API_KEY"),
    "vllm": _Provider("aoai", "http://127.0.0.1:8000", "VLLM_BASE_URL", "VLLM_API_KEY"),
}
_ROUTES = {"aoai": "/chat/completions", "aoai_responses": "/responses", "anthropic": "/messages"}
_ROOTS = {"azure": "/openai/v1", "gemini": "/v1beta/openai"}
_OTHER_KEYS = {"azure": "AZURE_OPENAI_AD_TOKEN", "anthropic": "ANTHROPIC_AUTH_TOKEN", "gemini": "GOOGLE_API_KEY"}
_HOSTED = re.compile(r"api\.openai\.com|api\.anthropic\.com|.+\.azure\.(com|us|cn)")
_HOSTED_TOKENS = 16384
_LOCAL_TOKENS = 8192


def family(name: str) -> str:
    """The provider in a model's name, whichever of its APIs is used."""
    return re.split("[/:]", name)[0].removesuffix("-responses")


def route_url(base: str, kind: str, root: str = "/v1") -> str:
    """The complete URL from a base URL, given with or without `root` or the route."""
    parts = urlsplit(base.strip() if "://" in base else f"http://{base.strip()}")
    path = parts.path.rstrip("/")
    if not path.endswith(_ROUTES[kind]):
        # Anthropic's base URLs stop short of the version; OpenAI's include it.
        if not path or root.startswith(f"{path}/") or (kind == "anthropic" and not path.endswith(root)):
            path = root if root.startswith(path) else path + root
        path += _ROUTES[kind]
    return urlunsplit(parts._replace(path=path))


def named_model(
    name: str, base_url: str | None = None, *, url_option: str = "--base-url", needs_key: bool = True
) -> LlmSettings:
    if name.startswith("builtin:"):
        return _builtin(name.removeprefix("builtin:"))
    if agent := named_agent(name):
        return agent
    prefix, _, deployment = name.partition("/")
    if prefix not in PROVIDERS or not deployment:
        forms = f"Write PROVIDER/NAME, with one of {', '.join(PROVIDERS)}; or builtin:NAME."
        address = worded(f"{url_option} URL", python="with its URL in OPENAI_BASE_URL")
        example = f"For any OpenAI-compatible server: openai/{name} {address}."
        raise InputError(f"{name!r} is not a model's name. {forms} {example}")
    try:
        return TypeAdapter(LlmField).validate_python(_fields(prefix, deployment, base_url, url_option, needs_key))
    except InputError:
        raise
    except ValueError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ") if isinstance(error, ValidationError) else error
        provider = PROVIDERS[prefix]
        sources = f"{worded(f'{url_option}, ', python='')}{provider.url_variable} and {provider.key_variable}"
        raise InputError(f"{name}: {reason}. Check {sources}.") from None


def _builtin(name: str) -> BuiltinSettings:
    known = get_args(BuiltinSettings.model_fields["name"].annotation)
    if name not in known:
        raise InputError(f"There is no scripted agent builtin:{name}. {suggest(name, known)}")
    return BuiltinSettings.model_validate({"name": name})


def _fields(prefix: str, deployment: str, base_url: str | None, url_option: str, needs_key: bool) -> Json:
    provider, vendor = PROVIDERS[prefix], family(prefix)
    base = base_url or os.environ.get(provider.url_variable) or provider.default_url
    if not base:
        otherwise = worded(f", or give {url_option}", python="")
        raise InputError(f"{prefix}/{deployment} needs an address. Set {provider.url_variable}{otherwise}.")
    if vendor == "ollama" and re.fullmatch(r"[\w.-]+", base):
        base += ":11434"
    url = route_url(base, provider.type, _ROOTS.get(vendor, "/v1"))
    host = urlsplit(url).hostname or ""
    hosted = bool(_HOSTED.fullmatch(host)) or (vendor, host) == ("gemini", GEMINI_HOST)
    fields: Json = {"type": provider.type, "deployment": deployment, "endpoint_url": url}
    fields |= {"timeout": 600, "temperature": None}
    fields["max_completion_tokens"] = _HOSTED_TOKENS if hosted else _LOCAL_TOKENS
    if key := os.environ.get(provider.key_variable, "").strip():
        header = {"azure": "api-key", "anthropic": "x-api-key"}.get(vendor)
        fields |= {"headers": {header: key}} if header else {"credential": {"api_key": key}}
    elif token := os.environ.get(_OTHER_KEYS.get(vendor, ""), "").strip():
        fields["credential"] = {"api_key": token}
    elif hosted and needs_key:
        address = worded(f"give {url_option}", python=provider.url_variable)
        advice = f"Set {provider.key_variable}, or {address} for a server of your own."
        raise InputError(f"{prefix}/{deployment} needs an API key. {advice}")
    if provider.type == "aoai":
        # With no effort set, this only makes the server's reasoning show in transcripts.
        fields |= {"is_reasoning": True, "disabled_params": ["seed"]}
        if vendor in ("ollama", "vllm"):
            # Ollama reads only the older key. vLLM takes a limit out of the room for the prompt, and needs none.
            fields["disabled_params"].append("max_completion_tokens")
            fields["extra_body"] = {"max_tokens": _LOCAL_TOKENS} if vendor == "ollama" else {}
        elif hosted and re.match(r"o\d", deployment):
            fields["disabled_params"].append("parallel_tool_calls")
    return fields
