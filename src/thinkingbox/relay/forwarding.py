"""One request, passed to the provider once, and its reply passed back as it comes. Retrying is left to the agent."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from aiohttp import ClientResponse, web
from yarl import URL

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault
from thinkingbox.core.jsonio import Json
from thinkingbox.core.model import Reply
from thinkingbox.core.secrets import protect
from thinkingbox.core.trial import Spend
from thinkingbox.models.cache.samples import Samples
from thinkingbox.models.failures import outage_of
from thinkingbox.models.hosted import MAX_REPLY_BYTES
from thinkingbox.models.providers import Providers
from thinkingbox.models.wire import without
from thinkingbox.net.client import Http
from thinkingbox.net.errors import HttpError, readable
from thinkingbox.net.guards import error_response
from thinkingbox.net.masking import shown_url
from thinkingbox.net.transport import read_body
from thinkingbox.relay.routes import Route, results_in, words_of
from thinkingbox.relay.traffic import Traffic

_KEYS = ("authorization", "x-api-key", "api-key")
_SHORTEST_KEY = 16
"""Anything shorter is a stand-in such as `unused`, and masking it would garble transcripts."""
# A gateway takes its target from headers of its own, so only those of the providers' APIs go on.
_SENT_ON = re.compile(rf"{'|'.join(_KEYS)}|accept|user-agent|idempotency-key|(anthropic|openai|x-stainless)-.*")
_SENT_BACK = re.compile(r"content-type|retry-after.*|x-should-retry|(x-)?request-id|(anthropic|openai|x-ratelimit)-.*")
_IMMATERIAL = ("stream", "stream_options", "user", "metadata", "safety_identifier", "prompt_cache_key")
_REPEATED: Json = {"tools": [], "instructions": None, "metadata": {}, "user": None, "safety_identifier": None}
"""What a response says again of its request, which the cache need not keep."""
_END_OF_EVENT = re.compile(rb"\r\n\r\n|\n\n|\r\r")


class Forwarding:
    def __init__(
        self, asked: web.BaseRequest, body: Json, name: str, route: Route, traffic: Traffic, to: Providers, http: Http
    ) -> None:
        self._asked, self._body, self._name, self._route = asked, body, name, route
        self._traffic, self._providers, self._http = traffic, to, http
        self._url = to.url(route.vendor, name)
        self._headers = {key.lower(): value for key, value in asked.headers.items() if _SENT_ON.fullmatch(key.lower())}
        keys = (self._headers.get(each, "").removeprefix("Bearer ") for each in _KEYS)
        protect(*(key for key in keys if len(key) >= _SHORTEST_KEY))
        self._stream = route.stream(body) if route.stream and body.get("stream") else None
        self._streaming: web.StreamResponse | None = None
        self._response: web.Response | None = None
        self._held = bytearray()
        """The end of a stream, which the agent gets only once the reply is on record."""
        model, purpose = str(body.get("model") or name)[:200], "message" if route.stream else name
        self._request = traffic.begin(model, purpose, words_of(body), results_in(body))

    async def answer(self) -> web.StreamResponse:
        try:
            await (self._replay_or_forward(samples) if (samples := self._traffic.samples) else self._forward())
        except HttpError as error:
            self._failed(error)
        except Fault as fault:
            self._request.error = str(fault)
            raise
        except asyncio.CancelledError:
            self._dropped()
            raise
        finally:
            self._request.task = None
        if self._streaming is None:
            assert self._response is not None
            return self._response
        await self._write(self._held)
        # A client would take a stream that merely stops for a whole reply.
        if self._request.error and (connection := self._asked.transport):
            connection.close()
        return self._streaming

    async def _replay_or_forward(self, samples: Samples) -> None:
        threads = self._traffic.threads
        asked = without(self._body, *_IMMATERIAL) | {"route": self._name, "beta": self._headers.get("anthropic-beta")}
        if (previous := str(asked.get("previous_response_id"))) in threads:
            asked["previous_response_id"] = threads[previous]
        async with samples.take("agent", asked) as sample:
            if (body := sample.reply) is None:
                body = await self._forward()
                sample.reply = without(body, *_REPEATED) if self._name == "responses" else body
            else:
                self._replay(body)
        if self._name == "responses":
            threads[str(body.get("id"))] = [sorted(asked.items()), body.get("output")]

    def _replay(self, body: Json) -> None:
        if self._name == "responses":
            body = body | {name: self._body.get(name, default) for name, default in _REPEATED.items()}
        reply = self._route.read(body)
        if reply.usage:
            reply.usage.is_replayed = True
        self._note(reply)
        if self._stream:
            self._response = web.Response(body=self._stream.written(body), content_type="text/event-stream")
        else:
            self._response = web.Response(body=jsonio.dumps(body), content_type="application/json")

    async def _forward(self) -> Json:
        counting = self._stream.asking(self._body) if self._stream else self._body
        try:
            body = await self._exchange(counting)
        except HttpError as error:
            if counting == self._body or error.status not in (400, 422) or "stream_options" not in str(error):
                raise
            body = await self._exchange(self._body)
        try:
            reply = self._route.read(body)
        except ValueError as error:
            raise HttpError("garbled", str(error), body=body) from None
        self._note(reply)
        return body

    def _note(self, reply: Reply) -> None:
        request = self._request
        request.said, request.usage = reply.messages, reply.usage if self._route.is_billed else None
        if request.usage:
            meter = self._providers.meter(self._url, request.model, self._body.get("service_tier"))
            request.spend = meter.spend([request.usage])
        self._traffic.got_through(request)

    async def _exchange(self, body: Json) -> Json:
        url, data = URL(self._url), jsonio.dumps(body) if self._route.method == "POST" else None
        url = url.with_query({**self._asked.query, **url.query})
        settings, self._response = self._providers.settings(self._route.vendor), None
        async with self._http.open(url, data, self._headers, settings) as reply:
            headers = {name: value for name, value in reply.headers.items() if _SENT_BACK.fullmatch(name.lower())}
            if self._stream and reply.status == 200 and reply.content_type != "application/json":
                self._streaming = web.StreamResponse(headers=headers)
                return await self._pass_on(reply)
            content = await read_body(reply, MAX_REPLY_BYTES)
        self._response = web.Response(status=reply.status, body=content, headers=headers)
        if reply.status >= 400:
            raise HttpError.answered(reply.status, content, None)
        if isinstance(parsed := jsonio.loads_or(content), dict):
            return parsed
        raise HttpError("garbled", f"The reply is not a JSON object: {readable(content)}")

    async def _pass_on(self, reply: ClientResponse) -> Json:
        assert self._stream
        stream = self._stream
        async for block in self._events(reply):
            data = b"\n".join(line[5:].strip() for line in block.splitlines() if line.startswith(b"data:"))
            event = jsonio.loads_or(data)
            if isinstance(event, dict) and (event.get("error") or event.get("type") == "error"):
                self._held += block
                raise HttpError("garbled", str(HttpError.answered(200, data, None)), body=event)
            if not isinstance(event, dict) or stream.add(event):
                self._held += block
            if data == b"[DONE]" and stream.body.get("choices"):
                return stream.body
            if stream.is_over:
                return stream.body
            if not stream.is_ending:
                await self._write(self._held)
        if not stream.is_whole:
            raise HttpError("broken", "The stream ended before the reply did.")
        return stream.body

    async def _events(self, reply: ClientResponse) -> AsyncIterator[bytes]:
        pending, size = bytearray(), 0
        async for chunk in reply.content.iter_any():
            self._request.heard, start = time.monotonic(), max(len(pending) - 3, 0)
            pending += chunk
            if (size := size + len(chunk)) > 4 * MAX_REPLY_BYTES:
                raise HttpError("too_large", f"The stream is larger than the limit of {4 * MAX_REPLY_BYTES:,} bytes.")
            while end := _END_OF_EVENT.search(pending, start):
                block, pending, start = bytes(pending[: end.end()]), pending[end.end() :], 0
                yield block
        if pending.strip():
            yield bytes(pending)

    async def _write(self, data: bytearray) -> None:
        """An agent that has gone is no failure of the provider's, and its handler is about to be cancelled."""
        assert self._streaming is not None
        with suppress(ConnectionError):
            await self._streaming.prepare(self._asked)
            await self._streaming.write(bytes(data))
        data.clear()

    def _failed(self, error: HttpError) -> None:
        outcome = f"answered {error.status}" if error.status else "failed"
        request = self._request
        request.error = f"The model {request.model} at {shown_url(self._url)} {outcome}: {error}"
        if fault := outage_of(error, request.error):
            self._traffic.outages[request] = fault
        if self._response is None:
            self._response = error_response(504 if error.kind == "timeout" else 502, request.error)

    def _dropped(self) -> None:
        request = self._request
        if self._streaming is not None and not request.usage:
            request.spend = Spend(requests=1)
        # Both SDKs say how long they will wait.
        with suppress(ValueError):
            if time.monotonic() - request.heard > 0.8 * float(self._headers.get("x-stainless-read-timeout", "inf")):
                self._failed(HttpError("timeout", "It sent nothing for as long as the agent would wait."))
        self._traffic.drop(request)
