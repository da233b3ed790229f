"""The one HTTP client of a run: pooled connections, shared tokens, and a JSON POST that retries.

By default a request that the server may have acted on is never sent again.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING, Any

from thinkingbox.core import jsonio
from thinkingbox.net.credentials import TokenSource
from thinkingbox.net.errors import HttpError, readable
from thinkingbox.net.masking import shown_url
from thinkingbox.net.retries import Retries, retry_after
from thinkingbox.net.settings import ApiKey, HttpSettings
from thinkingbox.net.throttle import Throttle

if TYPE_CHECKING:
    from aiohttp import ClientResponse
    from yarl import URL

    from thinkingbox.net.transport import Transport

MAX_REPLY_BYTES = 128 << 20
_NOTICE_SECONDS = 60

log = logging.getLogger(__name__)


def unreached(error: HttpError) -> bool:
    return not error.reached


class Http(AbstractAsyncContextManager["Http"]):
    """Belongs to one event loop. `backoff` is the longest wait before a first retry, in seconds."""

    def __init__(self, *, backoff: float = 1.0) -> None:
        self._backoff = backoff
        self._opened: Transport | None = None
        self._sources: dict[str, TokenSource] = {}
        self._throttles: defaultdict[tuple[str, str], Throttle] = defaultdict(Throttle)
        self._alive: set[tuple[str | None, int | None]] = set()
        self._quiet_until = 0.0

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def close(self) -> None:
        while self._sources:
            await self._sources.popitem()[1].close()
        if self._opened:
            await self._opened.close()

    def throttle(self, url: str, name: str = "") -> Throttle:
        """The gate shared by all requests for the model `name` at `url`."""
        return self._throttles[url, name]

    async def post(
        self,
        url: str,
        body: Any,
        settings: HttpSettings,
        *,
        may_retry: Callable[[HttpError], bool] = unreached,
        read: Callable[[Any], Any] | None = None,
        headers: Mapping[str, str] | None = None,
        throttle: Throttle | None = None,
        max_bytes: int = MAX_REPLY_BYTES,
    ) -> Any:
        """Send `body`, which is JSON or its bytes, and return the parsed reply, passed through `read`.

        Raises `HttpError`. A failure is retried only if both the policy in `settings` and `may_retry` allow it.
        A `ValueError` from `read` makes the reply `garbled`. The configured headers win over `headers`.
        """
        from yarl import URL

        from thinkingbox.net.transport import read_body

        try:
            address = URL(url)
            host = (address.host, address.port)
        except ValueError:
            raise HttpError("connect", "The URL is not valid.") from None
        data = body if isinstance(body, bytes) else jsonio.dumps(body)
        throttle = throttle or self.throttle(url)
        retries = Retries(settings, self._backoff)
        attempts = 0
        while True:
            attempts += 1
            async with throttle.slot():
                sent_at = time.monotonic()
                try:
                    async with self.open(address, data, headers or {}, settings) as response:
                        self._alive.add(host)
                        reply = await read_body(response, max_bytes)
                    if response.status >= 400:
                        raise HttpError.answered(response.status, reply, retry_after(response.headers))
                    result = _parse(reply, read)
                except HttpError as error:
                    error.attempts = attempts
                    if not may_retry(error):
                        raise
                    wait = retries.wait_after(error, alive=host in self._alive, last_success=throttle.last_success)
                    if wait is None:
                        raise
                    if error.status == 429:
                        throttle.limited(sent_at, wait if error.retry_after is None else error.retry_after)
                    self._mention(url, error, wait)
                else:
                    throttle.succeeded()
                    return result
            await asyncio.sleep(wait)

    @asynccontextmanager
    async def open(
        self, url: "URL", data: bytes | None, headers: Mapping[str, str], settings: HttpSettings
    ) -> AsyncIterator["ClientResponse"]:
        """One attempt, whose reply the caller reads as it comes."""
        sent, token = _headers(headers, settings), ""
        if source := self._source(settings):
            sent["authorization"] = f"Bearer {(token := await source.token())}"
        url = url.with_user(None) if "authorization" in sent else url
        async with self._transport().open(url, data, sent, settings) as response:
            if response.status == 401 and source:
                source.refused(token)
            yield response

    def _transport(self) -> "Transport":
        # Importing aiohttp is slow, and a run with scripted agents never needs it.
        if self._opened is None:
            from thinkingbox.net.transport import Transport

            self._opened = Transport()
        return self._opened

    def _source(self, settings: HttpSettings) -> TokenSource | None:
        credential = settings.credential
        if credential is None or isinstance(credential, ApiKey):
            return None
        key = credential.model_dump_json()
        if key not in self._sources:
            self._sources[key] = TokenSource(credential)
        return self._sources[key]

    def _mention(self, url: str, error: HttpError, wait: float) -> None:
        """Explain a run that has gone quiet, without a line for each request."""
        slow = error.status == 429 or error.kind == "timeout" or error.attempts > 2
        if slow and time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _NOTICE_SECONDS
            what = f"answered {error.status}" if error.status else f"failed ({str(error)[:200].rstrip('.')})"
            action = "Slowing down and trying" if error.status == 429 else "Trying"
            log.info("%s %s. %s again in %.0f s.", shown_url(url), what, action, wait)


def _headers(given: Mapping[str, str], settings: HttpSettings) -> dict[str, str]:
    sent = {"content-type": "application/json"}
    sent |= {name.lower(): value for name, value in (*given.items(), *(settings.headers or {}).items())}
    if isinstance(settings.credential, ApiKey) and settings.credential.api_key:
        sent["authorization"] = f"Bearer {settings.credential.api_key}"
    return sent


def _parse(reply: bytes, read: Callable[[Any], Any] | None) -> Any:
    try:
        value = jsonio.loads(reply)
    except ValueError:
        raise HttpError("garbled", f"The reply is not JSON: {readable(reply)}") from None
    try:
        return read(value) if read else value
    except ValueError as error:
        raise HttpError("garbled", str(error), body=value) from None
