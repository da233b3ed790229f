"""Bearer tokens. Each is fetched once, however many requests wait for it, and kept until it expires."""

import asyncio
import contextlib
import math
import os
import subprocess
import time
import urllib.request
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode

from thinkingbox.core import jsonio
from thinkingbox.core.background import apart
from thinkingbox.core.secrets import protect
from thinkingbox.net.errors import HttpError, readable
from thinkingbox.net.settings import AzCli, AzureIdentity, ManagedIdentity

_AZ_SECONDS, _IDENTITY_SECONDS = 60, 30
_EXPIRY_MARGIN = 120


class TokenSource:
    def __init__(self, credential: AzCli | ManagedIdentity | AzureIdentity) -> None:
        self._credential = credential
        self._token = ""
        self._good_until = -math.inf
        self._fetching: asyncio.Task[str] | None = None
        self._identity: Any = None

    async def token(self) -> str:
        if time.time() < self._good_until:
            return self._token
        if self._fetching is None or self._fetching.done():
            self._fetching = asyncio.create_task(self._refresh())
            # Everyone who waited may have been cancelled, and asyncio would then log the error as lost.
            self._fetching.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._fetching)

    def refused(self, token: str) -> None:
        """Forget `token`, unless another request has already replaced it."""
        if token == self._token:
            self._good_until = -math.inf

    async def close(self) -> None:
        if self._fetching:
            self._fetching.cancel()
            await asyncio.wait([self._fetching])
        if hasattr(self._identity, "close"):
            self._identity.close()

    async def _refresh(self) -> str:
        token, self._good_until = await apart(self._fetch)
        protect(token)
        self._token = token
        return token

    def _fetch(self) -> tuple[str, float]:
        if isinstance(credential := self._credential, AzureIdentity):
            return self._from_library(credential)
        token = _from_az(credential) if isinstance(credential, AzCli) else _from_identity_service(credential)
        return token, time.time() + credential.duration

    def _from_library(self, credential: AzureIdentity) -> tuple[str, float]:
        try:
            import azure.identity
        except ImportError:
            raise HttpError("credential", "This credential needs `pip install 'thinkingbox[azure]'`.") from None
        arguments = dict(credential.model_extra or {})
        if isinstance(arguments.get("certificate_path"), str):
            arguments["certificate_path"] = os.path.expanduser(arguments["certificate_path"])
        try:
            self._identity = self._identity or getattr(azure.identity, credential.name)(**arguments)
            found = self._identity.get_token(credential.scope)
        except Exception as error:
            raise HttpError("credential", f"azure.identity.{credential.name} gave no token: {error}") from None
        return found.token, found.expires_on - _EXPIRY_MARGIN


def _from_identity_service(credential: ManagedIdentity) -> str:
    url, secret = os.environ.get("MSI_ENDPOINT"), os.environ.get("MSI_SECRET")
    if not url or not secret:
        raise HttpError("credential", "A managed identity needs the variables MSI_ENDPOINT and MSI_SECRET.")
    protect(secret)
    query = {"resource": credential.resource}
    if client_id := credential.client_id or os.environ.get("DEFAULT_IDENTITY_CLIENT_ID"):
        query["clientid"] = client_id
    try:
        request = urllib.request.Request(f"{url}{'&' if '?' in url else '?'}{urlencode(query)}")
        request.add_unredirected_header("Secret", secret)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, None, _IDENTITY_SECONDS) as got:
            return _field(got.read(1 << 20), "access_token", "MSI_ENDPOINT")
    except (OSError, ValueError, HTTPException) as error:
        said = readable(error.read(1 << 20)) if isinstance(error, HTTPError) else error
        raise HttpError("credential", f"MSI_ENDPOINT gave no token: {said}") from None


def _from_az(credential: AzCli) -> str:
    command = ["az", "account", "get-access-token", "--resource", credential.resource]
    env = os.environ | {"AZURE_CORE_OUTPUT": "json"}
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=env, timeout=_AZ_SECONDS)
    except OSError as error:
        advice = "Install it and run `az login`."
        raise HttpError("credential", f"The az-cli credential needs `az` on PATH ({error}). {advice}") from None
    except subprocess.TimeoutExpired:
        raise HttpError("credential", f"`az account get-access-token` took over {_AZ_SECONDS} s.") from None
    if done.returncode:
        said = readable(done.stderr)
        raise HttpError("credential", f"`az account get-access-token` failed; try `az login`. It said: {said}")
    return _field(done.stdout, "accessToken", "`az account get-access-token`")


def _field(data: bytes, key: str, source: str) -> str:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        if isinstance(token := jsonio.loads(data)[key], str) and token and token.isprintable():
            return token
    raise HttpError("credential", f"The answer of {source} holds no {key}.")
