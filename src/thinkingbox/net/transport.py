"""One HTTP exchange over pooled connections. It never retries and never follows a redirect."""

import contextlib
import os
import ssl
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

import aiohttp
from yarl import URL

from thinkingbox.net.errors import HttpError
from thinkingbox.net.masking import shown_url
from thinkingbox.net.proxies import proxy_for
from thinkingbox.net.settings import HttpSettings

_CONNECT_SECONDS = 30
_LONGEST_ERROR = 1 << 20


class Transport:
    def __init__(self) -> None:
        self._sessions: dict[tuple[bool, float], aiohttp.ClientSession] = {}
        self._contexts: dict[tuple[str | None, str | None], ssl.SSLContext] = {}
        self._proxies: dict[tuple[str, str | None, int | None], str | None] = {}

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    @contextlib.asynccontextmanager
    async def open(
        self, url: URL, data: bytes | None, headers: Mapping[str, str], settings: HttpSettings
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """POST `data`, or GET without any. A failure to get or read the reply raises `HttpError`."""
        timeout = settings.timeout
        # The total catches a server that never reads, or that trickles bytes for ever.
        limits = aiohttp.ClientTimeout(total=timeout * 10 + 60, sock_connect=_CONNECT_SECONDS, sock_read=timeout)
        try:
            async with self._session(settings).request(
                "GET" if data is None else "POST",
                url,
                data=data,
                headers=headers,
                timeout=limits,
                allow_redirects=False,
                ssl=self._context(settings) if url.scheme == "https" else True,
                proxy=self._proxy(url),
            ) as response:
                yield response
        except aiohttp.ClientSSLError as error:
            advice = "Check the URL's scheme, `trust_ca_path` and `client_certificate`."
            cause = getattr(error, "certificate_error", None) or error.os_error
            raise HttpError("tls", f"TLS failed: {cause}. {advice}") from None
        except aiohttp.ClientConnectorDNSError as error:
            raise HttpError("dns", f"The name {error.host} does not resolve.") from None
        except aiohttp.ClientConnectorError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else repr(error.os_error)
            raise HttpError("connect", f"Cannot connect to {error.host}:{error.port}: {reason}.") from None
        except aiohttp.ConnectionTimeoutError:
            raise HttpError("connect", f"No connection within {_CONNECT_SECONDS} s.") from None
        except aiohttp.ClientHttpProxyError as error:
            raise HttpError("connect", f"The network proxy answered {error.status} {error.message}.") from None
        except aiohttp.InvalidURL:
            raise HttpError("connect", "The URL, or that of the network proxy, is not valid.") from None
        except TimeoutError:
            raise HttpError("timeout", f"No answer within {timeout:g} s.") from None
        except aiohttp.ClientResponseError as error:
            raise HttpError("broken", f"The reply was not HTTP: {error.message}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise HttpError("broken", f"The connection broke: {str(error) or type(error).__name__}") from None

    def _session(self, settings: HttpSettings) -> aiohttp.ClientSession:
        key = (settings.use_dns_cache, settings.keep_alive)
        if key not in self._sessions:
            connector = aiohttp.TCPConnector(
                limit=0, use_dns_cache=settings.use_dns_cache, ttl_dns_cache=None, keepalive_timeout=settings.keep_alive
            )
            self._sessions[key] = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
        return self._sessions[key]

    def _context(self, settings: HttpSettings) -> ssl.SSLContext:
        key = authority, certificate = settings.trust_ca_path, settings.client_certificate
        if key not in self._contexts:
            context = ssl.create_default_context()
            try:
                if authority and os.path.isdir(authority):
                    context.load_verify_locations(capath=authority)
                    # OpenSSL looks in a folder only for files named by hash, which few people know to make.
                    for file in (*Path(authority).glob("*.pem"), *Path(authority).glob("*.crt")):
                        with contextlib.suppress(OSError):
                            context.load_verify_locations(cafile=file)
                elif authority:
                    context.load_verify_locations(cafile=authority)
            except OSError as error:
                raise HttpError("tls", f"trust_ca_path {authority} holds no PEM certificate: {error}") from None
            try:
                if certificate:
                    # Without a password, OpenSSL would stop the run to ask for one.
                    context.load_cert_chain(certificate, password="")
            except OSError as error:
                need = "must be one PEM file with the certificate and its unencrypted key"
                raise HttpError("tls", f"client_certificate {certificate} {need}: {error}") from None
            self._contexts[key] = context
        return self._contexts[key]

    def _proxy(self, url: URL) -> str | None:
        key = (url.scheme, url.host, url.port)
        if key not in self._proxies:
            self._proxies[key] = proxy_for(url)
        return self._proxies[key]


async def read_body(response: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    """Of an error, only the start. A redirect raises `HttpError`."""
    succeeded = 200 <= response.status < 300
    most = max_bytes if succeeded else _LONGEST_ERROR
    too_large = f"The reply is larger than the limit of {most:,} bytes."
    if succeeded and (response.content_length or 0) > most:
        raise HttpError("too_large", too_large)
    chunks, size = [], 0
    async for chunk in response.content.iter_any():
        chunks.append(chunk)
        if (size := size + len(chunk)) > most:
            break
    if 300 <= response.status < 400:
        target = shown_url(response.headers.get("Location", ""))
        raise HttpError("status", f"Redirected to {target}. Configure that address.", status=response.status)
    if succeeded and size > most:
        raise HttpError("too_large", too_large)
    return b"".join(chunks)
