"""Filling a trial's addresses into a command's words and variables. Braces that name no address stay as they are."""

import difflib
import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, unquote, urlsplit

from thinkingbox.core.errors import Fault

_BRACES = re.compile(r"(?<!\$)\{([A-Za-z_@][\w.@-]*)(?::([a-z][a-z0-9+_]*))?\}")
_ADDRESS = re.compile(r".*_(url|uri|path|host|port)|port")


def with_parts(addresses: Mapping[str, str]) -> dict[str, str]:
    """Each URL also as `_host` and `_port`, and a database's as `_name`, `_user` and `_password`."""
    parts: dict[str, str] = {}
    for name, value in addresses.items():
        if name.endswith("_url") and (url := urlsplit(value)).netloc:
            query = dict(parse_qsl(url.query))
            found = {"host": query.get("host", url.hostname), "port": query.get("port", url.port)}
            if name.endswith("database_url"):
                found |= {"name": url.path[1:], "user": url.username, "password": url.password}
            parts |= {name.removesuffix("url") + part: unquote(str(text or "")) for part, text in found.items()}
    return {**addresses, **parts, **addresses}


def filled(text: str, addresses: Mapping[str, str], whose: str) -> str:
    """`{database_url:postgresql+asyncpg}` is that URL with another scheme."""

    def address(found: re.Match[str]) -> str:
        name, scheme = found.groups()
        if name in addresses:
            return f"{scheme}://{addresses[name].partition('://')[2]}" if scheme else addresses[name]
        if not (_ADDRESS.fullmatch(name.lower()) or difflib.get_close_matches(name, addresses, cutoff=0.85)):
            return found[0]
        known = ", ".join(each for each in addresses if "." not in each)
        problem = f"{whose.capitalize()} has {{{name}}}, and the trial has no such address. It has {known or 'none'}."
        raise Fault("test", problem, retryable=False)

    return _BRACES.sub(address, text)
