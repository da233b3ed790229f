"""HTTP to a remote MCP server: its headers, redirects, size limit and errors. What is sent is up to `remote_http`."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine, Iterator
from typing import Any

import aiohttp
from yarl import URL

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.secrets import redact
from thinkingbox.net.masking import shown_url
from thinkingbox.net.proxies import proxy_for
from thinkingbox.processes.child import MAX_LINE_BYTES
from thinkingbox.resources.mcp.client import Refused
from thinkingbox.resources.mcp.remote_events import Event, EventParser
from thinkingbox.resources.mcp.servers import RemoteServer
from thinkingbox.resources.mcp.spool import Spool

_MOST_REDIRECTS = 5


class HttpTransport:
    """One trial's connections to one server, and the messages that have come back over them."""

    def __init__(self, name: str, entry: RemoteServer, token: str | None) -> None:
        self.name = name
        self.url = URL(entry.endpoint)
        self.inbox: asyncio.Queue[Json | Fault] = asyncio.Queue()
        self._origin = self.url.origin()
        self._private = {key.lower(): value for key, value in entry.headers.items()}
        self._private |= {"authorization": f"Bearer {token}"} if token else {}
        self._readers: set[asyncio.Task[None]] = set()
        # A reply may take as long as its tool does, and that limit is the caller's.
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(keepalive_timeout=3),
            timeout=aiohttp.ClientTimeout(total=None, connect=entry.timeout),
        )

    def fault(self, what: str, *, retryable: bool = True, kind: type[Fault] = Fault) -> Fault:
        problem = f"Server {self.name} at {shown_url(str(self.url))} {what}"
        return kind("tool_server", redact(problem), retryable=retryable)

    @contextlib.contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except aiohttp.ClientConnectorError as error:
            raise self.fault(f"cannot be reached: {error.os_error}") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise self.fault(f"could not be talked to: {type(error).__name__} {error}") from None

    async def request(
        self, method: str, url: URL, headers: Json, message: Json | None = None
    ) -> aiohttp.ClientResponse:
        data = None if message is None else jsonio.dumps(message)
        headers = headers | ({"content-type": "application/json"} if data else {})
        for _ in range(_MOST_REDIRECTS):
            # Our headers are keys to one host, and a redirect must not hand them to another.
            upgraded = url.scheme == "https" and url.host == self._origin.host and url.is_default_port()
            sent = headers | self._private if upgraded or url.origin() == self._origin else headers
            with self._faults():
                response = await self._http.request(
                    method, url, data=data, headers=sent, allow_redirects=False, proxy=proxy_for(url)
                )
                moved = response.status in (301, 302, 307, 308) and response.headers.get("Location")
                if not moved:
                    return response
                response.release()
                url = url.join(URL(moved))
        raise self.fault("redirects too often.", retryable=False)

    async def post(self, url: URL, headers: Json, message: Json) -> None:
        """A message whose answer, if it has one, comes another way."""
        response = await self.request("POST", url, headers, message)
        body = await self.body(response)
        if not response.ok:
            raise self.refusal(response.status, body)

    async def body(self, response: aiohttp.ClientResponse) -> bytes:
        with contextlib.closing(Spool()) as body:
            async for chunk in self._chunks(response):
                body.add(chunk)
            return body.take()

    async def events(self, response: aiohttp.ClientResponse) -> AsyncIterator[Event]:
        with contextlib.closing(EventParser()) as parser:
            async for chunk in self._chunks(response, parser):
                for event in parser.feed(chunk):
                    yield event

    async def _chunks(
        self, response: aiohttp.ClientResponse, parser: EventParser | None = None
    ) -> AsyncIterator[bytes]:
        size, declared = 0, 0 if parser else response.content_length or 0
        with self._faults(), contextlib.closing(response):
            async for chunk in response.content.iter_any():
                size = (parser.pending if parser else size) + len(chunk)
                if max(size, declared) > MAX_LINE_BYTES:
                    raise self.fault(f"sent a reply of more than {MAX_LINE_BYTES >> 20} MB.", retryable=False)
                yield chunk

    def refusal(self, status: int, body: bytes) -> Fault:
        advice = {401: "`headers` or `credential`", 403: "`headers` or `credential`"}.get(status)
        advice = advice or ("`endpoint` and `transport`" if status in (404, 405) else None)
        said = redact(body.decode(errors="replace"))[:500].strip()
        what = f"answered {status}: {said}" + (f" Check its {advice} in servers.yaml." if advice else "")
        return self.fault(what, kind=Refused if status in (400, 404, 405) else Fault)

    def read_in_background(self, reading: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(reading)
        self._readers.add(task)
        task.add_done_callback(self._read)
        return task

    def _read(self, task: asyncio.Task[None]) -> None:
        self._readers.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.inbox.put_nowait(error if isinstance(error, Fault) else self.fault(f"sent nonsense: {error!r}"))

    async def receive(self) -> Json:
        if isinstance(message := await self.inbox.get(), Fault):
            raise message
        return message

    def last_words(self) -> str:
        return ""

    async def close(self, *, abruptly: bool = False) -> None:
        for task in self._readers:
            task.cancel()
        await self._http.close()
