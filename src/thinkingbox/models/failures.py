"""What a provider's error means: a cutoff to grade, a fault of this trial, or a fault that stops the run.

Providers agree on little but HTTP statuses, so the rest is told from their wording.
"""

import re
import time
from collections.abc import Sequence

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import ToolDef
from thinkingbox.core.model import Cutoff
from thinkingbox.models.settings import HostedSettings
from thinkingbox.models.wire import mapping, objects
from thinkingbox.net.errors import HttpError
from thinkingbox.net.masking import shown_url
from thinkingbox.net.throttle import Throttle


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OVERFLOW = _any_of(
    r"context_length_exceeded|maximum context length|exceeds? the (model's )?context (window|length)",  # OpenAI, Azure
    r"input tokens exceed the configured limit",
    r"longer than the maximum model length|context length is only|max_tokens must be at least 1, got -",  # vLLM
    r"longer than the model's context length|exceeds the maximum allowed length",  # SGLang
    r"exceed_context_size_error|exceeds the available context size|larger than the max context size",  # llama.cpp
    r"prompt too long|exceeds max(imum)? context length|longer than the context length",  # Ollama
    r"(prompt|input) is too long|exceed context limit",  # Anthropic
    r"greater than the context length|reduce the length of the messages|maximum prompt length is",
    r"input token count.{0,40}exceeds the maximum",  # Gemini
)
_FILTER = _any_of(
    r'"content_filter"|content_policy_violation|ResponsibleAIPolicyViolation|content management policy',
    r"content filtering policy|flagged as potentially violating",
)
_QUOTA = _any_of(
    r"insufficient_quota|billing_(hard_limit|not_active|error)|credit.balance|(spend|usage)_limit_exceeded",  # OpenAI
    r"enforced_spend_limit_reached|specified (workspace )?API usage limits",  # Anthropic
    r"prepayment credits are depleted|exceeded its (monthly )?spending cap|PerDayPer",  # Gemini
)
_NEEDS_RESPONSES = _any_of(r"(use|only supported in) (the )?/?v1/responses|use the responses api")
_OVER_RATE = _any_of(r"request too large for")
_BAD_KEY = _any_of(r"invalid_api_key|API_KEY_INVALID|API key not valid|pass a valid API key|incorrect API key")
_NO_MODEL = _any_of(
    r"model_not_found|DeploymentNotFound|unknown[ _]model|invalid model|not a valid model",
    r"\bmodel \S+ (does not exist|not found)",
)
_UNKNOWN_ITEM = _any_of(r"previous[ _]response|item with id")
_NO_TOOLS = _any_of(r"enable-auto-tool-choice|does not support tools|requires --jinja")
_ONE_SYSTEM = _any_of(
    r"system (message|prompt|role)s? (must|should|can only).{0,30}(beginning|first|start)",
    r"(one|single|multiple) (\w+ )?system (message|prompt)|roles must alternate",
)
_TOOL_SCHEMA = _any_of(
    r"\btools(?:\[0]\.function_declarations)?(?:[.\[]|', )(\d+)(?:[\w.\[\]]|, '\w+')*",
    r"""schema for function ['"]([^'"]+)""",
    r"json schema",
)
_UNKNOWN = _any_of(
    r"unsupported|not supported|does not support|unrecognized|unknown (parameter|field|name)|not permitted|deprecated"
)
_BAD_VALUE = _any_of(r"is too large|maximum allowed|must be|should be|invalid.(value|type)|may only be")
_ECHO = re.compile(r"""['"]input['"]: ?[\[{'"]""")
_TOKEN_LIMITS = {"max_tokens", "max_output_tokens", "max_completion_tokens"}
_CONVERSATION = {"model", "messages", "input", "system", "tools", "previous_response_id"}
# A model that has never answered is taken for dead after this many requests have run out of retries.
_PATIENCE = 5


def cutoff_in(text: str) -> Cutoff | None:
    return "context_overflow" if _OVERFLOW.search(text) else "content_filter" if _FILTER.search(text) else None


def cutoff_of(error: HttpError) -> Cutoff | None:
    if error.status in (400, 413, 422, 500) or (error.kind == "garbled" and mapping(error.body).get("error")):
        return cutoff_in(_said(error))
    return None


def needs_responses(error: HttpError) -> bool:
    return error.status in (400, 404) and bool(_NEEDS_RESPONSES.search(_said(error)))


def may_heal(error: HttpError) -> bool:
    """Whether the same request can get another answer. Asking a model twice does no other harm."""
    said = _said(error)
    return not (cutoff_of(error) or any(p.search(said) for p in (_QUOTA, _OVER_RATE, _NO_TOOLS, _ONE_SYSTEM)))


def fault_of(
    error: HttpError, settings: HostedSettings, request: Json, tools: Sequence[ToolDef], throttle: Throttle
) -> Fault:
    advice, retryable, fatal = (
        _refused(error, request, tools, throttle)
        if error.status and error.status != 408 and (error.status < 429 or not may_heal(error))
        else _unavailable(error, settings, throttle)
    )
    outcome = f"answered {error.status}" if error.status else "failed"
    tries = f" ({error.attempts} attempts)" if error.attempts > 1 else ""
    message = f"The model {settings.name} at {shown_url(settings.url)} {outcome}{tries}: {error}"
    return Fault("provider", f"{message}\n{advice}" if advice else message, retryable=retryable, fatal=fatal)


def outage_of(error: HttpError, message: str) -> Fault | None:
    """For a request that an outside agent wrote. None if what was refused is the request, which is the agent's work."""
    said, status = _said(error), error.status or 0
    if status in (401, 402) or 300 <= status < 400 or _QUOTA.search(said) or _BAD_KEY.search(said):
        return Fault("provider", message, retryable=False, fatal=True)
    if cutoff_of(error) or needs_responses(error) or _OVER_RATE.search(said) or _UNKNOWN_ITEM.search(said):
        return None
    if status in (403, 404, 405, 407, 410) or _NO_MODEL.search(said) or _NO_TOOLS.search(said):
        return Fault("provider", message, retryable=status == 403)
    is_refused = status not in (408, 409, 429) and 400 <= status < 500
    return None if is_refused or (not status and "invalid_request_error" in said) else Fault("provider", message)


def _said(error: HttpError) -> str:
    """The message with the provider's codes, and without any part of our request that it echoes."""
    details = mapping(mapping(error.body).get("error") or error.body)
    codes = [details.get("code"), details.get("type"), mapping(details.get("innererror")).get("code")]
    codes.append(mapping(details.get("details")).get("error_code"))
    codes += [
        quota.get("quotaId") for each in objects(details.get("details")) for quota in objects(each.get("violations"))
    ]
    return f"{_ECHO.split(str(error))[0]} {jsonio.dumps(codes).decode()}"


def _unavailable(error: HttpError, settings: HostedSettings, throttle: Throttle) -> tuple[str, bool, bool]:
    """Advice, whether a retry can help, and whether the run should stop."""
    unproven = throttle.last_success is None
    if error.kind in ("credential", "tls"):
        return "", not unproven, True
    if error.kind in ("dns", "connect"):
        return "Check the URL, and that the server is running.", True, True
    if error.status == 429:
        bound = settings.max_rate_limit_wait
        stalled = (
            throttle.last_success is None
            or time.monotonic() - throttle.last_success + (error.retry_after or 0) > bound / 2
        )
        return (
            f"The rate limit outlasts `max_rate_limit_wait` ({bound:g} s). Raise that, or resume later.",
            True,
            stalled,
        )
    throttle.failures += 1
    dead = unproven and throttle.failures >= _PATIENCE
    if error.kind == "timeout":
        return "If the model is only slow, raise its `timeout` or lower the batch size.", True, dead
    if unproven and error.kind == "broken" and settings.url.startswith("https:"):
        return "If the server asks for a client certificate, set `client_certificate`.", True, dead
    return "Check that the URL is the complete address of the API." if unproven and not error.status else "", True, dead


def _refused(error: HttpError, request: Json, tools: Sequence[ToolDef], throttle: Throttle) -> tuple[str, bool, bool]:
    said, status = _said(error), error.status or 0
    if status == 402 or _QUOTA.search(said):
        return "The account's quota or credit is used up. Add more, then resume.", False, True
    if status == 401 or _BAD_KEY.search(said):
        return "Check the API key or `credential`.", False, True
    if needs_responses(error):
        return "Name it as openai-responses/NAME, or set `type: aoai_responses` and that API's URL.", False, True
    if status == 403:
        # Once the model has answered, this is more often a firewall that dislikes one conversation.
        return "Check that the key or `credential` may use this model.", True, throttle.last_success is None
    if _UNKNOWN_ITEM.search(said):
        return "The server no longer has an earlier response. Try `use_stateful_protocol: false`.", True, False
    if status < 400 or status in (404, 405, 407, 410) or _NO_MODEL.search(said):
        return "Check the model's name (`deployment`) and the complete URL (`endpoint_url`).", False, True
    if _NO_TOOLS.search(said):
        return "Start the server with tool calling on, or choose a model that has it.", False, True
    roles = [message.get("role") for message in request.get("messages") or request.get("input") or ()]
    if _ONE_SYSTEM.search(said) and {"system", "developer"}.intersection(roles[1:]):
        return "For an endpoint that takes one system message only, set `merge_system_messages: true`.", False, True
    parameter = str(mapping(mapping(error.body).get("error")).get("param") or "")
    if tools and (found := _TOOL_SCHEMA.search(f"{parameter} {said}")):
        return _schema_advice(found, tools), False, False
    if name := _refused_parameter(parameter, said, request):
        return (
            _parameter_advice(name, said),
            False,
            bool(parameter or _UNKNOWN.search(said)) or not throttle.last_success,
        )
    return "", False, False


def _schema_advice(found: re.Match[str], tools: Sequence[ToolDef]) -> str:
    name = tools[int(found[1])].name if found[1] and int(found[1]) < len(tools) else found[2]
    which = f"the tool {name!r}" if name else "a tool"
    field = f" (at {found[0]})" if found[1] else ""
    return f"The provider refuses {which}{field}. Mend it in its server, or take it out of the scenario's `tools`."


def _refused_parameter(parameter: str, said: str, request: Json) -> str | None:
    names = request.keys() - _CONVERSATION
    if (root := re.split(r"[.\[]", parameter)[0]) in names:
        return root
    if (
        parameter
        or not (_UNKNOWN.search(said) or _BAD_VALUE.search(said))
        or re.search(r"\b(messages|input)([.\[]\d|['\"], ?\d)", said)
    ):
        return None
    return next((word for word in re.findall(r"\w+", said) if word in names), None)


def _parameter_advice(name: str, said: str) -> str:
    advice = f"The provider refuses the parameter `{name}`. In this model's config, "
    if name == "max_completion_tokens" and _UNKNOWN.search(said):
        return advice + "set `disabled_params: [max_completion_tokens]` and `extra_body: {max_tokens: 4096}`."
    if name in _TOKEN_LIMITS:
        return advice + "change `max_completion_tokens`."
    return advice + f"change its value or add it to `disabled_params: [{name}]`."
