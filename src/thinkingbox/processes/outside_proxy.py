"""An HTTP proxy that refuses every request and notes its host, so that an app cannot charge a real card.

Hosts that are allowed go round it, by NO_PROXY.
"""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from urllib.parse import urlsplit

from thinkingbox.processes.binding.variables import OUTSIDE

_LOCAL = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_MODEL_PROVIDERS = (
    *("api.openai.com", "api.anthropic.com", "openai.azure.com", "services.ai.azure.com", "openrouter.ai"),
    *("generativelanguage.googleapis.com", "api.mistral.ai", "api.groq.com", "api.deepseek.com", "api.x.ai"),
)
_MODEL_VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL", "AZURE_OPENAI_ENDPOINT")
_REFUSAL = b"HTTP/1.1 403 A trial may not reach this host\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_MOST_NOTED = 10


class OutsideProxy:
    def __init__(self, allowed: Sequence[str]) -> None:
        self._allowed = [each.lower() for each in allowed]
        self._server: asyncio.Server | None = None
        self.refused: list[str] = []

    async def open(self) -> None:
        if "*" not in self._allowed:
            self._server = await asyncio.start_server(self._refuse, "127.0.0.1", 0)

    def close(self) -> None:
        if self._server:
            self._server.close()

    def variables(
        self, addresses: Mapping[str, str], chosen: Mapping[str, str], inherited: Mapping[str, str]
    ) -> dict[str, str]:
        """The hosts in the trial's `addresses` are allowed too. A proxy that the user has `chosen` stays."""
        if not self._server:
            return {}
        port, given = self._server.sockets[0].getsockname()[1], {**inherited, **chosen}
        named = _hosts([*addresses.values(), *(given.get(name, "") for name in _MODEL_VARIABLES)])
        allowed = ",".join(dict.fromkeys([*_LOCAL, *_MODEL_PROVIDERS, *named, *self._allowed]))
        proxies = dict.fromkeys(["http_proxy", "https_proxy", "all_proxy"], f"http://127.0.0.1:{port}")
        proxies = {
            name: value
            for name, value in (proxies | {"no_proxy": allowed}).items()
            if name not in map(str.lower, chosen)
        }
        upper = {name.upper(): value for name, value in proxies.items()}
        return proxies | upper | {"NODE_USE_ENV_PROXY": "1", OUTSIDE: f"{port},{allowed}"}

    async def _refuse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, ValueError):
            _, target, _ = (await reader.readline()).decode("ascii").split()
            for host in _hosts([target if "://" in target else f"//{target}"]):
                if host not in self.refused and len(self.refused) < _MOST_NOTED:
                    self.refused.append(host)
            writer.write(_REFUSAL)


def _hosts(urls: Iterable[str]) -> Iterator[str]:
    for url in urls:
        with suppress(ValueError):
            # A socket's folder may stand in a host's place.
            if (host := urlsplit(url).hostname) and host.isprintable() and not {"%", ","} & set(host):
                yield host
