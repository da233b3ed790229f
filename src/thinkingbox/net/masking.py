"""Finds the secrets in URLs and in free-form settings, to register or to mask them."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any
from urllib.parse import unquote

from thinkingbox.core.secrets import MASK, protect, protect_setting, redact

_PUBLIC_QUERY = {"api-version"}
_USERINFO = re.compile(r"//([^/]*)@")
_URL = re.compile(r"[a-z][a-z0-9+.-]*://\S+", re.IGNORECASE)
_SECRET_NAME = re.compile(
    r"(key|token|headers|(\b|_)auth|_pwd)$|api[_-]?key|secret|passw"
    r"|credential|authorization|assertion|certificate_data",
    re.IGNORECASE,
)
# Registering `<|im_end|>` as a secret would garble every transcript that holds it.
_HARMLESS_NAME = re.compile(r"(cache_key|(bos|eos|end|pad|sep|stop|unk)_token|api_key_(env|var|file))$", re.IGNORECASE)
_SECRET_OPTION = re.compile(r"--[\w-]*(api[_-]?key|token|secret|password)|--key|[A-Z_]*(KEY|TOKEN|SECRET|PASSWORD)")
# Narrower than `_SECRET_NAME`, which counts only for a long value: a `sort_key` must stay in transcripts.
_PASSWORD_NAME = re.compile(
    r"(passw(or)?d|passphrase|[_-](pass|pwd)|secret|token|authorization|(api|access|private|proxy|secret)[_-]?key)$",
    re.IGNORECASE,
)
_KEYWORD = re.compile(r"(?:^|[\s;])(password|pwd|user|dbname) *= *(?:'((?:[^'\\]|\\.)*)'|([^\s;]+))", re.IGNORECASE)
_SHORTEST_TOKEN = 16
_SWITCHES = {"0", "1", "true", "false", "yes", "no", "none", "null"}


def shown_url(url: str) -> str:
    """The URL with its user, password and query values masked, and any registered secret in its path."""
    address, _, query = url.partition("#")[0].partition("?")
    pairs = (pair.partition("=") for pair in query.split("&") if pair)
    query = "&".join(f"{k}={v}" if k in _PUBLIC_QUERY else f"{k}={MASK}" if is_set else MASK for k, is_set, v in pairs)
    return redact(_USERINFO.sub(f"//{MASK}@", address, count=1)) + (f"?{query}" if query else "")


def protect_url(url: str) -> None:
    address, _, query = url.partition("#")[0].partition("?")
    if (found := _USERINFO.search(address)) and ":" not in found[1]:
        protect_setting(found[1], unquote(found[1]))
    protect_login(url)
    for name, _, value in (pair.partition("=") for pair in query.split("&")):
        if name not in _PUBLIC_QUERY:
            protect_setting(value, unquote(value))


def protect_login(address: str) -> None:
    """Register the password in a URL or in a connection string such as `host=db user=app password=...`."""
    if url := _URL.search(address):
        # People leave `#`, `?` and `@` unescaped in passwords.
        found = _USERINFO.search(url[0])
        user, _, password = found[1].partition(":") if found else ("", "", "")
        place, _, query = url[0][found.end() if found else 0 :].partition("?")
        protect(unquote(password), user=unquote(user), public=re.split("[/:]", place))
        # A `%` that stands for itself is lost in decoding.
        if "\ufffd" in unquote(password):
            protect(password)
        pairs = (pair.partition("=") for pair in query.split("&"))
        protect(*(unquote(value) for name, _, value in pairs if _is_password(name, value)))
    elif given := {name.lower(): re.sub(r"\\(.)", r"\1", a or b) for name, a, b in _KEYWORD.findall(address)}:
        password = given.get("password") or given.get("pwd", "")
        protect(password, user=given.get("user", ""), public=[given.get("dbname", "")])


def protect_named(name: object, value: str) -> None:
    """Register a header's or a variable's value, which is a password or only may be, as its name says."""
    protect_login(value)
    bare = re.sub(r"(?i)^(bearer|basic|token|bot|apikey) +", "", value)
    if _is_password(name, bare):
        protect(bare)
    # A folder is no secret, and errors are of little use without their paths.
    elif not os.path.isdir(value):
        protect_setting(value, bare)


def protect_environment(environment: Mapping[str, str]) -> None:
    """Agents, tools and tests can all print these, whether or not this run uses them."""
    public = [value for name, value in environment.items() if name.endswith(("USER", "USERNAME", "DATABASE", "_DB"))]
    for name, value in environment.items():
        protect_login(value)
        if _is_password(name, value):
            user = environment.get(name.removesuffix("PASSWORD") + "USER", "")
            protect(value.strip(), user=user, public=public)


def _is_password(name: object, value: str) -> bool:
    is_token = len(value) >= _SHORTEST_TOKEN and " " not in value and "://" not in value
    is_named = (_PASSWORD_NAME.search(str(name)) and not _HARMLESS_NAME.search(str(name))) or (
        is_token and (is_secret_name(name) or str(name).lower() == "cookie")
    )
    return bool(is_named) and value.lower() not in _SWITCHES and not (os.path.isabs(value) and os.path.exists(value))


def is_secret_name(name: object) -> bool:
    return bool(_SECRET_NAME.search(str(name))) and not _HARMLESS_NAME.search(str(name))


def protect_within(settings: Any) -> None:
    """Register every string under a key such as `api_key` or `headers`, and the secret parts of every URL."""

    def register(text: str, secret: object) -> None:
        if secret:
            protect_named(secret, text)
        elif _URL.fullmatch(text):
            protect_url(text)

    _mapped(settings, register)


def protect_command(words: Sequence[str]) -> None:
    """Register the values in `--api-key VALUE`, `--token=VALUE` and `env API_KEY=VALUE`, and the secrets of URLs."""
    for before, word in pairwise(["", *words]):
        name, _, value = word.partition("=")
        if _SECRET_OPTION.fullmatch(before) and not word.startswith("-"):
            protect(word)
        elif _SECRET_OPTION.fullmatch(name):
            protect(value)
        elif url := _URL.search(word):
            protect_url(url[0])


def masked(settings: Any) -> Any:
    """A copy without what `protect_within` would register, however short, or anything else that is registered."""
    return _mapped(settings, lambda t, secret: MASK if secret else redact(shown_url(t) if _URL.fullmatch(t) else t))


def _mapped(value: Any, change: Callable[[str, object], Any], secret: object = None) -> Any:
    """`change` is given each text and, if it lies under a secret name, its own."""
    if isinstance(value, dict):
        # A credential's own keys tell its secrets from its type and scope.
        opened = ["credential"] if isinstance(value.get("credential"), dict) else []
        names = {k: f"{k}" or "_" for k in value if secret or (k not in opened and is_secret_name(k))}
        return {k: _mapped(v, change, names.get(k)) for k, v in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change, secret) for item in value]
    return change(value, secret) if isinstance(value, str) else value
