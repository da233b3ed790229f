"""An application's `smtplib` reaches the trial's mailbox or nothing, whichever server and TLS its code asks for."""

from __future__ import annotations

import socket
from typing import Any
from urllib.parse import urlsplit

from .trial import current


def patch(smtplib: Any) -> None:
    for kind in filter(None, [smtplib.SMTP, getattr(smtplib, "SMTP_SSL", None)]):
        _if_bound(kind, "_get_socket", _to_mailbox)
    _if_bound(smtplib.SMTP, "starttls", lambda *_, **__: (220, b"The trial's mailbox needs no TLS"))


def _if_bound(owner: type, name: str, instead: Any) -> None:
    original = getattr(owner, name)

    def method(*args: Any, **kwargs: Any) -> Any:
        is_bound = (trial := current()) and (trial.is_app or "smtp_url" in trial.addresses)
        return (instead if is_bound else original)(*args, **kwargs)

    setattr(owner, name, method)


def _to_mailbox(client: Any, host: str, port: int, timeout: float) -> socket.socket:
    if not ((trial := current()) and (url := trial.addresses.get("smtp_url"))):
        raise ConnectionRefusedError("Mail can be sent only during a trial, and in a world with mail=True.")
    mailbox = urlsplit(url)
    return socket.create_connection((mailbox.hostname, mailbox.port or 0), timeout)
