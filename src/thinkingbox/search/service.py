"""A search server on Typesense's port, for as long as a run needs one.

A real Typesense is used as it is. Otherwise runs share one process of ours. Each holds a lease on it, an open
connection, so it ends with the last run however that run ends. Whoever listens on the port first starts it.
"""

import asyncio
import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp

from thinkingbox.core.errors import Fault, InputError, ThinkingBoxError
from thinkingbox.core.jsonio import Json, loads
from thinkingbox.search.limits import PausingLimits
from thinkingbox.search.protocol import DEFAULT_MODEL, HOST, INSTALLING, LEASE_PATH, OURS_HEADER, THREADS, VIEWS_PATH

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 30.0
_POLL_SECONDS = 1.0
_RETRY_SECONDS = 0.2
_ATTEMPTS = 15
_STARTS = 3
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": str(THREADS),
    # The least it takes: idle threads sleep at once and do not spin.
    "OPENBLAS_THREAD_TIMEOUT": "4",
    "TOKENIZERS_PARALLELISM": "false",
    # A file in the user's folder must not be imported in place of a library.
    "PYTHONSAFEPATH": "1",
}


@dataclass
class SearchService:
    engine: str
    """`typesense` or `embedded:<model>`. Rankings differ between engines."""
    outages: int = 0
    """Grows whenever a search may have failed. A trial during which it grew must not be graded."""
    limits: PausingLimits = field(default_factory=PausingLimits)
    """For operations that may search."""
    address: tuple[str, int] = (HOST, 8108)
    http: aiohttp.ClientSession | None = None

    @property
    def has_views(self) -> bool:
        return self.engine != "typesense"

    @asynccontextmanager
    async def view(self, of: str | None = None) -> AsyncIterator[str]:
        """The address from which a client sees a copy of another view, or a new one."""
        address: str = (await self._ask("POST", f"?of={of or ''}"))["address"]
        try:
            yield address
        finally:
            with suppress(Fault):
                await self._ask("DELETE", f"/{address}")

    async def names_in(self, view: str) -> str:
        return " ".join((await self._ask("GET", f"/{view}"))["names"])

    async def _ask(self, method: str, rest: str) -> Json:
        assert self.http
        url = f"http://{HOST}:{self.address[1]}{VIEWS_PATH}{rest}"
        try:
            async with asyncio.timeout(_ANSWER_SECONDS), self.http.request(method, url, raise_for_status=True) as reply:
                answer: Json = loads(await reply.read())
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Fault("harness", f"The search service does not answer: {error}") from None
        return answer


@asynccontextmanager
async def search_service(*, port: int = 8108, model: str | None = None) -> AsyncIterator[SearchService]:
    """`model` is a Hugging Face name or a folder. It is known to work once the block is entered."""
    if not 0 < port < 65536:
        raise InputError(f"The search port must be between 1 and 65535, not {port}.")
    wanted = model or DEFAULT_MODEL
    if os.path.isdir(folder := os.path.expanduser(wanted)):
        wanted = str(Path(folder).resolve())
    # No connection is reused, so that a check speaks for whoever holds the port now.
    connector = aiohttp.TCPConnector(force_close=True)
    async with (
        aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as http,
        aiohttp.ClientSession() as lasting,
        aclosing(_Holder(http, port)) as holder,
    ):
        served = await holder.join(wanted)
        if served is None and model:
            log.warning("Typesense is running on port %d, so the search model %s is not used.", port, model)
        service = SearchService(_engine(served), address=(HOST, port), http=lasting)
        watching = asyncio.create_task(holder.watch(service, served))
        try:
            yield service
        finally:
            watching.cancel()
            await asyncio.wait([watching])


def _engine(model: str | None) -> str:
    return f"embedded:{model}" if model else "typesense"


class _Holder:
    def __init__(self, http: aiohttp.ClientSession, port: int) -> None:
        self._http = http
        self._port = port
        self._url = f"http://{HOST}:{port}"
        self._events: aiohttp.ClientResponse | None = None

    async def aclose(self) -> None:
        if self._events:
            self._events.close()

    async def join(self, model: str) -> str | None:
        """Lease our service, started if need be, and return its model. None where Typesense holds the port."""
        started: list[subprocess.Popen[bytes]] = []
        for _ in range(_ATTEMPTS):
            if len(started) < _STARTS and (process := _start(self._port, model)):
                started.append(process)
            # A connection breaks when it meets a service that is just leaving; the port is free a moment later.
            with suppress(aiohttp.ClientConnectionError, aiohttp.ClientPayloadError):
                if not await self._is_ours():
                    return None
                if served := await self._lease(model):
                    return served
            await asyncio.sleep(_RETRY_SECONDS)
        if started:
            raise ThinkingBoxError(
                f"The search service stops as soon as it starts (exit status {started[-1].poll()}). "
                f"To see why, run: {sys.executable} -m thinkingbox.search.daemon {model}"
            )
        raise self._taken()

    async def watch(self, service: SearchService, model: str | None) -> None:
        """Count outages, and restart our service when it dies."""
        while model and self._events:
            await _follow(service, self._events)
            service.outages += 1
            log.warning("The search service stopped. Restarting it.")
            self._events.close()
            model = await self._rejoin(service, model)
            service.engine = _engine(model)
        await self._watch_typesense(service)

    async def _rejoin(self, service: SearchService, model: str) -> str | None:
        pause = _POLL_SECONDS
        while True:
            try:
                return await self.join(model)
            except ThinkingBoxError as error:
                log.warning("%s", error)
            # The count keeps growing, so that trials which begin and end during the outage see it too.
            for _ in range(round(pause / _RETRY_SECONDS)):
                service.outages += 1
                await asyncio.sleep(_RETRY_SECONDS)
            pause = min(2 * pause, 60)

    async def _watch_typesense(self, service: SearchService) -> None:
        """Ours never takes over from Typesense, as that would change the ranking in the middle of a run."""
        was_up = True
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                up = not await self._is_ours()
            except (aiohttp.ClientError, ThinkingBoxError):
                up = False
            if not up:
                service.outages += 1
                if was_up:
                    log.warning("Typesense on port %d stopped answering. Start it again.", self._port)
            was_up = up

    async def _is_ours(self) -> bool:
        """False for a healthy Typesense. Anything else on the port is an error."""
        try:
            async with (
                asyncio.timeout(_ANSWER_SECONDS),
                self._http.get(f"{self._url}/health", allow_redirects=False) as response,
            ):
                if OURS_HEADER in response.headers:
                    return True
                health = loads(await response.content.readline())
        except (TimeoutError, ValueError, aiohttp.ClientResponseError, aiohttp.http.HttpProcessingError):
            raise self._taken() from None
        ok = health.get("ok") if isinstance(health, dict) else None
        if ok is True and response.status == 200:
            return False
        if ok is False:
            raise ThinkingBoxError(
                f"Typesense on port {self._port} says it is not ready. "
                "Wait until it is, or stop it to use the embedded search."
            )
        raise self._taken()

    async def _lease(self, model: str) -> str | None:
        """The service's model, or None if it went away before it was ready."""
        events = self._events = await self._http.get(self._url + LEASE_PATH)
        while event := await _next_event(events):
            match event.get("event"):
                case "installing":
                    log.info(INSTALLING)
                case "downloading":
                    log.info("Downloading the search model %s. This happens once.", event["model"])
                case "failed" if event["model"] == model:
                    events.close()
                    raise ThinkingBoxError(event["message"])
                case "ready":
                    if event["model"] != model:
                        log.warning(
                            "Another run started the search service with %s, so this run uses it in place of %s.",
                            event["model"],
                            model,
                        )
                    return str(event["model"])
        events.close()
        return None

    def _taken(self) -> ThinkingBoxError:
        return ThinkingBoxError(
            f"The tool servers expect search on {HOST}:{self._port}, but that port cannot be opened and does not "
            f"answer like Typesense. Stop the program that holds it; `ss -ltnp sport = :{self._port}` names it."
        )


async def _follow(service: SearchService, events: aiohttp.ClientResponse) -> None:
    """Act on our service's events until it stops."""
    has_said = False
    try:
        while event := await _next_event(events):
            match event.get("event"):
                case "embedding":
                    service.limits.pause()
                    if not has_said:
                        log.info("Embedding new documents for search. This can take minutes, and happens once.")
                    has_said = True
                case "embedded":
                    service.limits.resume()
                case "outage":
                    service.outages += 1
                    log.warning("A search failed: %s", event.get("message"))
    finally:
        service.limits.resume()


async def _next_event(events: aiohttp.ClientResponse) -> Json | None:
    with suppress(aiohttp.ClientError, OSError, ValueError):
        event: Json = loads(await events.content.readline())
        return event
    return None


def _start(port: int, model: str) -> subprocess.Popen[bytes] | None:
    """None if the port is held. Listening before the process exists lets others queue while it starts."""
    try:
        listener = socket.create_server((HOST, port), backlog=1024)
    except OSError:
        return None
    with listener:
        try:
            # It may outlive this run, so it keeps neither our terminal nor our pipes.
            process = subprocess.Popen(
                [sys.executable, "-m", "thinkingbox.search.daemon", model, str(listener.fileno())],
                pass_fds=[listener.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                env=os.environ | _ENVIRONMENT,
            )
        except OSError as error:
            raise ThinkingBoxError(f"Cannot start the search service: {error}.") from None
    threading.Thread(target=process.wait, name="search-reaper", daemon=True).start()
    return process
