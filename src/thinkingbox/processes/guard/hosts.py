"""The outside hosts that a program may reach, so that it cannot charge a real card.

A client that heeds `HTTPS_PROXY` sends us only what is to be refused, since allowed hosts go round by NO_PROXY.
Any other is diverted to us, and names its host in its first bytes.
"""

import asyncio
import re
import socket
import ssl
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from thinkingbox.core.background import apart
from thinkingbox.processes.binding.outside_connections import is_allowed
from thinkingbox.processes.binding.variables import OUTSIDE
from thinkingbox.processes.guard.streams import Stream, both_ways

WEB_PORTS = (80, 443)

_LOCAL = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_MODEL_PROVIDERS = (
    *("api.openai.com", "api.anthropic.com", "openai.azure.com", "services.ai.azure.com", "openrouter.ai"),
    *("generativelanguage.googleapis.com", "api.mistral.ai", "api.groq.com", "api.deepseek.com", "api.x.ai"),
)
_MODEL_VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL", "AZURE_OPENAI_ENDPOINT")
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
_REFUSAL = b"HTTP/1.1 403 A trial may not reach this host\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_MOST_NOTED = 10
_SILENT_SECONDS = 5


class Hosts:
    def __init__(
        self, listed: Sequence[str], addresses: Iterable[str], chosen: Mapping[str, str], inherited: Mapping[str, str]
    ) -> None:
        """The hosts in the trial's `addresses` are allowed too. A proxy that the user has `chosen` stays."""
        self.allows_all = "*" in listed
        self._chosen = {name.lower(): value for name, value in chosen.items()}
        urls = [*addresses, *({**inherited, **chosen}.get(name, "") for name in _MODEL_VARIABLES)]
        urls += [self._chosen.get(name, "") for name in _PROXY_VARIABLES]
        self._named: list[str] = []
        self._allowed = [*_LOCAL, *_MODEL_PROVIDERS]
        self.allow([*_hosts(urls), *(each for each in listed if not re.match(r"[*/]|localhost:", each))])
        self._names: dict[str, str] = {}
        self.refused: list[str] = []
        self.undecided = 0
        """Connections that have yet to say where they are going."""

    def allow(self, names: Sequence[str]) -> None:
        self._named += map(str.lower, names)
        self._allowed = list(dict.fromkeys([*self._allowed, *self._named]))

    def variables(self, port: int) -> dict[str, str]:
        """For a proxy on that port."""
        allowed = ",".join(self._allowed)
        proxies = dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{port}") | {"no_proxy": allowed}
        proxies = {name: value for name, value in proxies.items() if name not in self._chosen}
        upper = {name.upper(): value for name, value in proxies.items()}
        # Once a week, `npm start` would ask its registry for news, and lose that trial.
        for_node = {"NODE_USE_ENV_PROXY": "1", "npm_config_update_notifier": "false"}
        return proxies | upper | for_node | {OUTSIDE: f"{port},{allowed}"}

    async def name_of(self, address: str) -> str | None:
        """An allowed host that has it."""
        for name in () if address in self._names else dict.fromkeys(self._named):
            with suppress(OSError, ValueError):
                found = await apart(lambda name=name: socket.getaddrinfo(name, None))  # type: ignore[misc]
                self._names |= {str(each[4][0]): name for each in found}
        return self._names.get(address)

    async def act_as_proxy(self, client: Stream) -> None:
        """The binding also says here which allowed host Python is about to reach, which may be a subdomain."""
        method, target, _ = (await client.reader.readline()).decode("ascii").split()
        for host in _hosts([target if "://" in target else f"//{target}"]):
            if method == "ALLOWED":
                self._named.append(host)
            else:
                self._note(host)
        client.writer.write(_REFUSAL)

    async def pass_if_allowed(self, address: str, port: int, client: Stream) -> None:
        said, name = b"", None
        self.undecided += 1
        with suppress(OSError):
            async with asyncio.timeout(_SILENT_SECONDS):
                while name is None and len(said) < 1 << 16 and (more := await client.read()):
                    name = _host_in(said := said + more)
        is_refused = not name or is_allowed(name, []) or not is_allowed(name, self._allowed)
        # A web client may open a connection and not use it, as when it tries several of a host's addresses at once.
        if is_refused and (said or port not in WEB_PORTS):
            self._note(address if is_allowed(name or "", []) else str(name))
        self.undecided -= 1
        if not is_refused:
            server = Stream(*await asyncio.open_connection(name, port))

            async def to_client() -> None:
                await server.pass_on(await server.read(), client)

            await both_ways(server, client.pass_on(said, server), to_client())

    def _note(self, host: str) -> None:
        if host not in self.refused and len(self.refused) < _MOST_NOTED:
            self.refused.append(host)


def _host_in(said: bytes) -> str | None:
    """That of a TLS greeting or an HTTP request. It is empty if there is none, and None if more must be read."""
    if not said.startswith(b"\x16"):
        found = re.search(rb"(?i)\r\nhost: *([\w.-]+)(:\d+)?\r\n", said)
        return found[1].decode() if found else None if re.match(rb"[A-Z]+ /", said) and b"\r\n\r\n" not in said else ""
    names, context, incoming = [""], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _, name, __: names.extend(_hosts([f"//{name or ''}"]))
    incoming.write(said)
    # With no certificate, it fails as soon as it has read the greeting.
    with suppress(ssl.SSLError):
        try:
            context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True).do_handshake()
        except ssl.SSLWantReadError:
            return None
    return names[-1]


def _hosts(urls: Iterable[str]) -> Iterator[str]:
    for url in urls:
        with suppress(ValueError):
            # A socket's folder may stand in a host's place.
            if (host := urlsplit(url).hostname) and host.isprintable() and not {"%", ","} & set(host):
                yield host
