"""What every HTTP face refuses before it does any work: web pages, strangers, and bodies that are not fit to read."""

import hmac
import ipaddress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import pydantic_core
from aiohttp import web

from thinkingbox.core import jsonio
from thinkingbox.core.hosts import is_loopback
from thinkingbox.core.secrets import redact


class Refusal(Exception):
    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Access:
    loopback: bool = True
    """Whether we listen on loopback only."""
    key: str | None = field(default=None, repr=False)

    def check_source(self, request: web.BaseRequest) -> None:
        check_origin(request)
        host = request.headers.get("Host")
        # A page can point its own name at 127.0.0.1. It cannot know the key, so a reverse proxy may use one.
        if self.loopback and not self.key and host is not None and not _is_ours(_host_of(f"//{host}")):
            raise Refusal("Address this proxy as localhost or by IP address, or start it with --require-auth.", 403)

    def admits(self, request: web.Request) -> bool:
        if self.key is None:
            return True
        given, wanted = request.headers.get("Authorization", ""), f"Bearer {self.key}"
        return hmac.compare_digest(given.encode(errors="surrogateescape"), wanted.encode(errors="surrogateescape"))


def check_origin(request: web.BaseRequest) -> None:
    if (origin := request.headers.get("Origin")) is not None and not is_loopback(_host_of(origin)):
        raise Refusal("Requests from web pages on other hosts are refused.", 403)


def _is_ours(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return is_loopback(host)
    return True


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


async def read_json(request: web.BaseRequest, most_mb: int = 64) -> Any:
    """An empty body reads as `{}`."""
    too_large = f"The request body is over the limit of {most_mb} MB."
    if (request.content_length or 0) > most_mb << 20:
        raise Refusal(too_large, 413)
    data = bytearray()
    try:
        while chunk := await request.content.readany():
            data += chunk
            if len(data) > most_mb << 20:
                raise Refusal(too_large, 413)
    except (web.RequestPayloadError, ConnectionError):
        raise Refusal("The request body did not arrive whole.") from None
    try:
        return pydantic_core.from_json(data or b"{}")
    except ValueError as error:
        if "recursion limit" in str(error):
            raise Refusal("The request body is nested more than 200 levels deep.") from None
    try:
        # Only the standard parser takes a lone surrogate, which a model may well put in an argument.
        body = jsonio.loads(bytes(data))
        # What cannot be written again is too deep as well.
        jsonio.dumps(body)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"The request body is not JSON: {error}") from None
    return body


async def read_object(request: web.BaseRequest, most_mb: int = 64) -> jsonio.Json:
    if not isinstance(body := await read_json(request, most_mb), dict):
        raise Refusal("The request body is not a JSON object.")
    return body


def json_response(body: Any, status: int = 200) -> web.Response:
    return web.Response(body=jsonio.dumps(body), status=status, content_type="application/json")


def error_response(status: int, message: str) -> web.Response:
    """In a shape that both providers' SDKs read."""
    return json_response({"type": "error", "error": {"type": "thinkingbox", "message": redact(message)}}, status)
