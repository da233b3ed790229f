"""A message as a row: who really gets it, and what they read."""

from collections.abc import Iterable, Sequence
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import getaddresses
from functools import cache
from html.parser import HTMLParser
from typing import Any

from thinkingbox.core.jsonio import Json, well_formed
from thinkingbox.resources.effects import content_of

_BLOCKS = {"p", "div", "br", "tr", "li", "table", "blockquote", "pre", "hr", "h1", "h2", "h3", "h4", "h5", "h6"}
_UNSEEN = {"script", "style", "title"}


def row_of(sender: str, recipients: Sequence[str], data: bytes) -> Json:
    """The envelope says who gets it. The headers only say which of them are `to` and `cc`."""
    delivered = {each.lower() for each in recipients}
    try:
        # The parser asks for each Content-Type many times, and would parse it anew each time.
        remembering = policy.default.clone(header_factory=cache(policy.default.header_factory))
        message = message_from_bytes(data, policy=remembering)
        to, cc = _addresses(message, "To"), _addresses(message, "Cc")
        # A bare message, as a script sends it. One recipient is hidden from nobody.
        if len(delivered) == 1 and not any(name in message for name in ("To", "Cc", "Bcc")):
            to = delivered
        return {
            "to": listed(delivered & to),
            "cc": listed(delivered & cc - to),
            "bcc": listed(delivered - to - cc),
            "from": listed(_addresses(message, "From") or [sender]),
            "reply_to": listed(_addresses(message, "Reply-To")),
            "subject": " ".join(str(message["Subject"]).split()) if "Subject" in message else None,
            **_contents(message),
        }
    except Exception:
        # The parser raises all sorts on a malformed header, and the message was sent all the same.
        return {"to": listed(delivered), "from": listed([sender]), "body": content_of(data)}


def listed(addresses: Iterable[str]) -> str | None:
    return well_formed(", ".join(sorted({each.lower() for each in addresses}))) or None


def addresses_in(texts: Iterable[str]) -> set[str]:
    return {address.lower() for _, address in getaddresses(list(texts)) if address}


def tidied(text: str) -> str:
    """SMTP decides how lines end, and that the last one does."""
    return content_of(text.replace("\r\n", "\n").rstrip().encode(errors="replace"))


def _addresses(message: EmailMessage, name: str) -> set[str]:
    found = (each.addr_spec for header in message.get_all(name, []) for each in header.addresses)
    return {each.encode(errors="surrogateescape").decode(errors="replace").lower() for each in found} - {"<>"}


def _contents(message: EmailMessage) -> Json:
    parts: list[Any] = [message.get_body((kind,)) for kind in ("plain", "html")]
    plain, html = (None if part is None else _text(part) for part in parts)
    others = [part for part in message.walk() if not part.is_multipart() and all(part is not each for each in parts)]
    return {
        "body": tidied(plain if plain and plain.strip() else _read(html or "")),
        "html": html and tidied(html),
        "attachments": [{"name": part.get_filename(), "content": _attached(part)} for part in others] or None,
    }


def _attached(part: Any) -> str:
    # The lines of a text that travelled unencoded were ended by SMTP.
    is_encoded = str(part.get("Content-Transfer-Encoding")).lower() == "base64"
    data: bytes = part.get_payload(decode=True)
    return content_of(data if is_encoded else data.replace(b"\r\n", b"\n"))


def _text(part: Any) -> str:
    data: bytes = part.get_payload(decode=True)
    try:
        return data.decode(part.get_content_charset("utf-8"), "replace")
    except LookupError:
        return data.decode(errors="replace")


def _read(html: str) -> str:
    reader = _Reader()
    reader.feed(html)
    reader.close()
    return "\n".join(filter(None, (" ".join(line.split()) for line in "".join(reader.pieces).split("\0"))))


class _Reader(HTMLParser):
    """What a page shows, with NUL between its lines."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._is_unseen = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)
        self._is_unseen = tag in _UNSEEN

    def handle_endtag(self, tag: str) -> None:
        self.pieces.append("\0" if tag in _BLOCKS else " " if tag in ("td", "th") else "")
        self._is_unseen = False

    def handle_data(self, data: str) -> None:
        self.pieces.append("" if self._is_unseen else data)
