"""A request that failed, described well enough to decide whether it may be sent again."""

import re
from typing import Any, Literal

from thinkingbox.core import jsonio
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.secrets import redact

Kind = Literal["credential", "tls", "dns", "connect", "timeout", "broken", "status", "garbled", "too_large"]
"""`broken` is a connection lost after sending; `garbled` is a success whose body could not be used."""

_LONGEST = 4000


class HttpError(ThinkingBoxError):
    """The text is the server's own wording where there is any, with secrets masked. It leaves out the URL."""

    def __init__(
        self, kind: Kind, message: str, *, status: int | None = None, body: Any = None, retry_after: float | None = None
    ) -> None:
        message = redact(message)
        super().__init__(message if len(message) <= _LONGEST else f"{message[:_LONGEST]}...")
        self.kind = kind
        self.status = status
        self.body = body
        """The reply, if it was JSON."""
        self.retry_after = retry_after
        self.attempts = 1

    @property
    def reached(self) -> bool:
        """Whether the server may have acted on the request."""
        return self.kind not in ("credential", "tls", "dns", "connect") and self.status not in (401, 429)

    @classmethod
    def answered(cls, status: int, data: bytes, retry_after: float | None) -> "HttpError":
        body = jsonio.loads_or(data)
        if isinstance(body, list) and len(body) == 1 and isinstance(body[0], dict) and "error" in body[0]:
            # Google wraps its error in a list.
            body = body[0]
        message = _wording(body) or readable(data)
        return cls("status", message, status=status, body=body, retry_after=retry_after)


def readable(data: bytes) -> str:
    """A reply as text. Of a web page, such as a gateway's error, only the first words."""
    text = data.decode(errors="replace").strip()
    if text.startswith("<"):
        words = re.sub(r"(?is)<(script|style)\b.*?</\1>|<[^<>]*>", " ", text[:20_000]).split()
        return f"(a web page) {' '.join(words[:40])}"
    return text or "(an empty reply)"


def _wording(body: Any) -> str:
    """The message in a JSON error reply, or nothing if it has none."""
    if not isinstance(body, dict):
        return ""
    error = body.get("error") or body
    message = error.get("message") if isinstance(error, dict) else error
    if isinstance(message, str) and message:
        return message
    return "" if error is body else jsonio.dumps(error).decode()
