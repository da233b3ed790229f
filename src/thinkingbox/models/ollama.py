"""Ollama drops whatever does not fit its context, and on OpenAI's route nothing in its reply says so.

Its own route can be told to refuse instead. So the prompt goes there too, for one token, while the server still has it.
"""

from contextlib import suppress
from urllib.parse import urljoin
from weakref import WeakKeyDictionary

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.wording import warn_once
from thinkingbox.models.failures import cutoff_of, may_heal
from thinkingbox.models.settings import HostedSettings
from thinkingbox.net.client import Http
from thinkingbox.net.errors import HttpError

FINGERPRINT = "fp_ollama"

_NOT_SERVED = (401, 403, 404, 405, 501)
_lacking: WeakKeyDictionary[Http, set[str]] = WeakKeyDictionary()
"""For each run, the routes that a proxy does not pass on."""


async def refuse_truncation(http: Http, settings: HostedSettings, request: Json, read: int) -> None:
    """`read` is how many tokens of the `request` Ollama says that it read."""
    if (url := urljoin(settings.url.rstrip("/"), "../../api/chat")) in _lacking.get(http, ()):
        return
    body = {
        "model": request["model"],
        "messages": list(map(_native, request["messages"])),
        "tools": request.get("tools"),
    }
    body |= {"stream": False, "truncate": False, "options": {"num_predict": 1}}
    try:
        await http.post(url, body, settings, may_retry=may_heal)
    except HttpError as error:
        if cutoff_of(error) != "context_overflow":
            warn_once(f"Cannot ask Ollama whether {settings.name} saw the whole conversation: {error}")
            if error.status in _NOT_SERVED:
                _lacking.setdefault(http, set()).add(url)
            return
        problem = f"Ollama cut the conversation to {read:,} tokens, to fit the context that it gives {settings.name}."
        raise Fault("provider", f"{problem} Start it with a larger OLLAMA_CONTEXT_LENGTH.", retryable=False) from None


def _native(message: Json) -> Json:
    calls = []
    for call in message.get("tool_calls") or ():
        with suppress(ValueError):
            calls.append({"function": call["function"] | {"arguments": jsonio.loads(call["function"]["arguments"])}})
    return message | {"thinking": message.get("reasoning"), "tool_calls": calls}
