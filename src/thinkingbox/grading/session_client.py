"""Calling a trial's tool servers from its test, hidden tools included. No call is ever sent twice.

Calls to the trial's own session go through the run that is grading it. Others go to a session proxy over HTTP.
"""

import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from thinkingbox.core import jsonio
from thinkingbox.core.errors import Fault, InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.secrets import protect_setting, redact
from thinkingbox.core.toolbox import SERVER_TOOL
from thinkingbox.grading import link


class SessionClientFixture:
    def __init__(
        self,
        endpoint: str | None = None,
        timeout: float = 120.0,
        *,
        api_key: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self.endpoint = endpoint
        self.timeout = timeout
        self.session_id = grading.session_id if (grading := link.current()) else None
        api_key = api_key or os.environ.get("THINKINGBOX_SESSION_PROXY_KEY", "").strip()
        self._headers = {**(headers or {}), **({"Authorization": f"Bearer {api_key}"} if api_key else {})}
        protect_setting(api_key, *(headers or {}).values())

    def set_session(self, session_id: str) -> None:
        """Inside a test, the session is the trial's own until this is called."""
        self.session_id = session_id

    def call_tool(self, server_name: str, tool_name: str, arguments: Json) -> str:
        if self.session_id is None:
            raise RuntimeError("Call set_session(x.session_id) first.")
        target = {"server_name": server_name, "tool_name": tool_name, "arguments": arguments}
        grading = link.current()
        if grading and self.session_id == grading.live_session:
            return grading.call_tool(target)
        try:
            return self._post(target)
        except Fault as fault:
            link.report(fault)
            raise

    def call_json_tool(self, server_name: str, tool_name: str, arguments: Json) -> dict[str, Any] | list[Any]:
        text = self.call_tool(server_name, tool_name, arguments)
        value = jsonio.loads_or(text)
        if not isinstance(value, dict | list):
            raise ValueError(f"{server_name} > {tool_name} gave no JSON object or array: {redact(text)[:300]!r}")
        return value

    def _post(self, target: Json) -> str:
        from http.client import HTTPConnection, HTTPException, HTTPSConnection

        again = "A test that calls tools needs the trial's own servers, so run the trial again."
        if not self.endpoint:
            raise Fault("tool_server", f"The session {self.session_id} is not open here. {again}")
        url = urlsplit(self.endpoint)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise InputError("The endpoint of SessionClientFixture must be a URL such as http://127.0.0.1:7111.")
        proxy = f"The session proxy at {url.netloc.rpartition('@')[2]}"
        connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
        connection = connect(url.hostname, url.port, timeout=self.timeout)
        body = jsonio.dumps({"session_id": self.session_id, "tool_name": SERVER_TOOL, "arguments": target})
        try:
            headers = {"Content-Type": "application/json", **self._headers}
            connection.request("POST", f"{url.path.rstrip('/')}/call_tool", body, headers)
            response = connection.getresponse()
            status, data = response.status, response.read()
        except (OSError, HTTPException) as error:
            raise Fault("tool_server", f"{proxy} did not answer: {error}. {again}") from None
        finally:
            connection.close()
        success, text = _open_envelope(data)
        if status == 200 and success:
            return text
        text = redact(text)[:500]
        if status in (401, 403):
            raise Fault("tool_server", f"{proxy} refused access. Set THINKINGBOX_SESSION_PROXY_KEY.", retryable=False)
        if text == "Session does not exist":
            raise Fault("tool_server", f"{proxy} no longer has the session {self.session_id}. {again}")
        if status == 400 and (text == "Invalid input" or text.endswith("does not exist")):
            raise Fault("tool_server", f"{proxy} refused the call: {text}", retryable=False)
        raise Fault("tool_server", f"{proxy} answered {status}: {text}")


def _open_envelope(data: bytes) -> tuple[bool, str]:
    try:
        envelope = jsonio.loads(data)
        return envelope["success"] is True, str(envelope["content"]["value"])
    except (ValueError, KeyError, TypeError):
        return False, data.decode(errors="replace")
