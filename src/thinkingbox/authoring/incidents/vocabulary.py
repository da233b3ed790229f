"""Text as words, however they are spelt; words that are nobody's name; and names that are also words."""

import html
import json
import re
import unicodedata
from urllib.parse import unquote

from thinkingbox.authoring.incidents.personal import STREET_WORDS

_NOBODY = """a about accounts admin administrator afraid after again agent all also an and anonymous any api app are
as assistant at be because before billing bot but by calling can cancel cannot contact could customer da de default
del der des did do does done dos dr du error everyone expired false for friday from get going guest had has have he
hello help her here hey hi him his how i if in incorrect info invalid is it its jr just la le let madam mail me miss
missing monday mr mrs ms mx my na need no none noreply not now null of office ok okay on one or orders our please
privacy prof ready refunds regarding reply required returns root sales saturday security self service she shipping sir
so some sorry sr staff still sunday support sure system team test than thank thanks that the their them then there
these they this thursday to today too true trying tuesday unable unknown up urgent us user van very von was we
wednesday were what when where which who why with would writing wrong yes you your"""
_ORDINARY = """amber angel april art august autumn baker ball banks bar bath bell berry best bill bird bishop black
blue bond book booker brown burns bush butler buyer call carol case cash center central chance charity chase chip
church clay close cook cross crystal dale dawn day dean drew early east eve faith farmer field fields fisher ford
forest fox frank free gene gift gold golden good grace grant gray green grey guy hall hand hardy hazel head heath high
hill holiday holly home hope house hunt hunter iris ivy jack jade jan joy judge june key king knight lake lane large
last law light lily little long love low main major man march mark market marks mason max may miles mill min mobile
money moon more new nice noble north olive orange page park parks pat patience pay pearl penny pierce pool pope porter
post power price prince ray read reading reed rice rich river rob rock rose ruby rush sandy sharp shop short silver
sky small snow son south spring star station sterling stone store strong sue summer sun swift true victor violet wade
walker wall ward waters weeks wells west white will winter wise wolf wood woods young"""
_COMPANY = "inc ltd llc llp plc corp corporation company group holdings gmbh limited"
_ADDRESS = "apt apartment suite unit floor flat box building north south east west"

NOBODY = frozenset(_NOBODY.split())
ORDINARY = frozenset(_ORDINARY.split())
SHORT_NAMES = frozenset(["an", "do", "he", "la", "le", "my", "na", "so", "to", "van"])
"""Of `NOBODY`, those that are names where a field says so."""
GENERIC = frozenset([*STREET_WORDS.split("|"), *_COMPANY.split(), *_ADDRESS.split()])
"""The parts of an address or a firm's name that tell nothing."""

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Scripts with no spaces between words."""
TOKEN = re.compile(rf"\\[nrt]|%[0-7][0-9A-F]|[{UNSPACED}]|\d+|(?:[^\W\d_{UNSPACED}][\u0300-\u036f]*)+")
DIGITS = re.compile(r"\d(?:[ ().\-/]{0,2}\d){6,}")

_ESCAPE = re.compile(
    r"(?:\\u(?!00[0-7]|d[89a-f])[0-9a-f]{4})+|(?:%[89a-f][0-9a-f])+|&[a-z]{1,2}(?:acute|grave|uml|cedil|tilde|circ|slash|ring|lig);|&#\d{3,5};",
    re.I,
)
_UNMARKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})


def folded(text: str) -> str:
    """As it might be typed, with no capitals or accents."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in letters if not "\u0300" <= each <= "\u036f").translate(_UNMARKED)


def tokens_of(text: str) -> list[str]:
    return [each for each in TOKEN.findall(text) if each[0] not in "\\%"]


def unescaped(text: str) -> str:
    """Letters that JSON, a URL or HTML has spelt out."""

    def letters(found: re.Match[str]) -> str:
        if found[0][0] == "\\":
            return str(json.loads(f'"{found[0].lower()}"'))
        return unquote(found[0]) if found[0][0] == "%" else html.unescape(found[0])

    return _ESCAPE.sub(letters, text)
