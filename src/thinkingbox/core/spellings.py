"""Finding one secret in text, however it was escaped or encoded on the way there."""

import base64
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

SHORTEST = 8
"""Fewer characters than this turn up in other text by chance."""

_STOCK_WORDS = {
    "administrator",
    "changeme",
    "database",
    "development",
    "localhost",
    "password",
    "postgres",
    "postgresql",
    "production",
    "username",
}
_WORD = re.compile(r"[A-Z]?[a-z]{1,15}|[A-Z]{1,16}|[0-9]{1,11}")
_NAMED = {
    " ": r"\+",
    "\n": r"\\{1,4}n",
    "\r": r"\\{1,4}r",
    "\t": r"\\{1,4}t",
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    '"': '&quot;|""',
    "'": r"""&apos;|'"'"'|'\\''|''""",
}
_STARTS = r"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{2})|(?<=\\[nrt]))"
_ENDS = r"(?![A-Za-z0-9])"
_QUOTES = r"""[\\'"`*]{0,4}"""
_LABEL = (
    rf"(?:pass(?:w(?:or)?d)?|pwd|secret|token|key){_QUOTES} ?(?:[:=]|%3D){_QUOTES} ?"
    r"|passw(?:or)?d(?:(?: for [^\n]{1,60}?)? (?:is|was):?)? |bearer "
)
_LEADS_UP = re.compile(r"pass|pwd|(?:secret|token|key|bearer)(?:\W|%3D)*$|(?::|%3A)$", re.IGNORECASE)


@dataclass(frozen=True)
class Spelling:
    clue: str
    """Every match holds this, and looking for it is far quicker than matching."""
    source: str
    """Its group 1 is what leads up to the secret, and stays."""
    word: str = ""
    """For an ordinary word, which is everywhere: its pattern alone."""

    def may_be_in(self, text: str) -> bool:
        """Never wrongly no, even if the text has since been escaped as JSON."""
        if self.clue not in text:
            return False
        places = (found.start() for found in re.finditer(self.word, text))
        return not self.word or any(_LEADS_UP.search(text, max(at - 100, 0), at) for at in places)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self.source)


def spellings(secret: str, user: str = "", public: Collection[str] = ()) -> list[Spelling]:
    """An ordinary word, or one of the `public` names, is found only where it stands as a password."""
    escaped, data = _escaped(secret), secret.encode(errors="replace")
    word = ""
    if secret in (user, *public) or _is_ordinary(secret):
        word = escaped + _ENDS
        login = f"|{_STARTS}{_escaped(user)}:" if user else ""
        source = rf"((?i:{_LABEL}){_QUOTES}{login}|(?::|%3[Aa])(?={escaped}(?:@|%40))){escaped}{_ENDS}"
    elif len(secret) < SHORTEST or _WORD.fullmatch(secret):
        source = f"({_STARTS}){escaped}{_ENDS}"
    else:
        source = f"(){escaped}"
    # Basic authentication encodes the user with the password, which makes even a short one long enough to find.
    wholes = [data if len(data) >= SHORTEST else user.encode(errors="replace") + b":" + data]
    wholes.append(quote(wholes[0], safe=":").encode())
    encoded = dict.fromkeys(core for whole in wholes for core in _base64_cores(whole) if len(core) >= SHORTEST)
    found = [Spelling(_clue(secret), source, word), *(Spelling(_clue(core), _base64_pattern(core)) for core in encoded)]
    if len(data) >= SHORTEST:
        found += [Spelling(text, f"(){text}") for text in (data.hex(), "%" + data.hex("%").upper())]
    return found


def mask_ends(text: str, secret: str, mask: str) -> str:
    """Mask what is left of a secret on either side of `...`, as when pytest shortens a value."""
    if len(secret) < SHORTEST or _WORD.fullmatch(secret):
        return text
    pieces = text.split("...")
    for whole in {secret, repr(secret)[1:-1], quote(secret, errors="replace"), quote(secret, "", errors="replace")}:
        sizes = range(min(len(whole), 256), 3, -1)
        for at in range(1, len(pieces)):
            if whole[:4] in pieces[at - 1] and (n := next((n for n in sizes if pieces[at - 1].endswith(whole[:n])), 0)):
                pieces[at - 1] = pieces[at - 1][:-n] + mask
            if whole[-4:] in pieces[at] and (n := next((n for n in sizes if pieces[at].startswith(whole[-n:])), 0)):
                pieces[at] = mask + pieces[at][n:]
    return "...".join(pieces)


def _is_ordinary(secret: str) -> bool:
    if _WORD.fullmatch(secret):
        return len(secret) < SHORTEST or secret.isdigit() or secret.lower() in _STOCK_WORDS
    return len(secret) < SHORTEST - 2


def _clue(text: str) -> str:
    return max(re.findall("[A-Za-z0-9]+", text), key=len, default="")


def _escaped(text: str) -> str:
    return "".join(each if each.isascii() and each.isalnum() else _escapes(each) for each in text)


def _escapes(character: str) -> str:
    """As URLs, JSON, Python, HTML, SQL, libpq and shells write it, once or several times over."""
    data, code = character.encode(errors="replace"), ord(character)
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    numbered = [
        "".join(f"%(?:25){{0,2}}{byte:02x}" for byte in data),
        "".join(rf"\\{{1,4}}x{byte:02x}" for byte in data),
        "".join(rf"\\{{1,4}}u{unit}" for unit in units),
        rf"\\{{1,4}}(?:x{code:02x}|U{code:08x})|&#0*{code};|&#x0*{code:x};",
    ]
    named = f"{_NAMED[character]}|" if character in _NAMED else ""
    return rf"(?:(?i:{'|'.join(numbered)})|{named}\\{{0,7}}{re.escape(character)})"


def _base64_cores(data: bytes) -> Iterator[str]:
    """The characters that these bytes alone decide, at each of the three offsets in a longer text."""
    for offset in range(3):
        text = base64.b64encode(bytes(offset) + data).decode()
        yield text[(offset * 8 + 5) // 6 : (offset + len(data)) * 8 // 6]


def _base64_pattern(core: str) -> str:
    """Either alphabet, with the character at each end that the secret shares with its neighbours."""
    either = {"+": f"(?:-|{_escapes('+')})", "/": f"(?:_|{_escapes('/')})"}
    middle = "".join(either.get(each, each) for each in core)
    return rf"()[A-Za-z0-9+/_-]?{middle}[A-Za-z0-9+/_-]?={{0,2}}"
