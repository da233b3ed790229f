"""Telling personal details and secrets by the name of their column or field, or by their shape in text."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any, Literal

from thinkingbox.authoring.credentials import is_credential
from thinkingbox.authoring.incidents.mentions import singular, words_of
from thinkingbox.diff.dates import MONTH
from thinkingbox.diff.schema import Schema, Table, origin_of

Kind = Literal["name", "email", "phone", "place", "company", "code", "birth", "position", "secret"]

_PEOPLE = (
    "user|customer|client|person|people|contact|employee|staff|member|patient|guest|passenger|travell?er|student|"
    "teacher|driver|owner|holder|cardholder|author|recipient|sender|buyer|seller|payee|payer|beneficiary|manager|"
    "assignee|requester|reporter|applicant|candidate|lead|subscriber|profile|doctor|spouse|dependent|attendee|actor|"
    "tenant|landlord|resident|visitor|participant|technician|courier|nurse|physician|guardian|claimant|borrower|signer"
)
_IS_PEOPLE = re.compile(rf"(^|_)({_PEOPLE})$")
_ABOUT = re.compile(r"_(by_\w+|details?|info(rmation)?|data|records?|list)$")
_WRAPS = re.compile(r"(?i)results?|data|items|records|rows|matches|response|.*\d.*")
_NOT_A_DETAIL = re.compile(
    r"^(is|has|can|num|max|min)_|_(at|on|count|type|kind|status|state|verified|confirmed|enabled|required|used|limit|"
    r"expires|expiry|length|method|algorithm|format|template|subject|body|country|balance|amount|price|fee|cost|total)$"
)
_BORN = "birth_?(date|day)|date_of_birth|dob|born(_on)?"
_PART = "year|month|day|yyyy|yy|mm|dd|y|m|d"
_NAMED: tuple[tuple[Kind, str], ...] = (
    ("email", r"e_?mails?(_address)?"),
    ("phone", r"(tele|cell_?|mobile_?)?phones?(_?(number|no))?|tel|(mobile|cell|fax)(_number)?|msisdn|whatsapp"),
    (
        "code",
        r"(zip|post|postal)_?(code)|zip|plz|ssn|social_security(_number)?|iban|user_?name|login|handle|screen_name"
        r"|(passport|national|tax|vat|insurance|licen[cs]e|card|bank_account|account|routing)_?(number|no)|passport"
        r"|(national|tax|vat)_id|licen[cs]e_plate|last_?(4|four)|ip(_?address)?|mac_address|remote_addr",
    ),
    (
        "place",
        r"address(es)?(_?line)?|addr|street(_?(name|address|line))?|line(?=_?\d)|city|town|suburb|district|locality",
    ),
    ("company", r"(company|employer|organi[sz]ation)(_name)?"),
    ("birth", rf"({_BORN})(_?({_PART}))?|birth_?({_PART})|(year|month|day)_of_birth"),
    ("position", r"lat|latitude|lng|lon|longitude|coord(inate)?s?|lat_?(lng|lon|long)|gps|geo_?(location|point)?"),
    (
        "name",
        r"(first|last|middle|given|family|full|sur|fore|nick|maiden|legal|real|preferred|f|l|billing|shipping)_?names?"
        rf"|({_PEOPLE}|agent|rep|account)_?names?|name_on_card|{_PEOPLE}|(ship|bill|assigned)_to|[a-z]+ed_by"
        r"|passengers|guests|travell?ers|attendees|recipients|customers|(vor|nach|familien)name|apellidos?|pr[eé]nom"
        r"|cognome|sobrenome|(voor|achter)naam",
    ),
)
_SAYS_WHOSE = re.compile(r"(^|_)(e_?mail(_address)?|phone(_number)?|mobile|birth\w*|dob|street\w*|line_?1)$")
_PARTS: tuple[tuple[Kind, str, str], ...] = (
    ("name", rf"name|{_PEOPLE}", "first|middle|last|given|family|full"),
    ("name", "name", "text|formatted"),
    ("name", "agent|rep|booking|reservation|appointment", "name"),
    ("name", "billing_detail|(billing|shipping|delivery)_address", "name"),
    ("phone", "(tele)?phone(_number)?|mobile|fax", "number|value|national|international|home|work"),
    ("place", "address", "lines?|text|formatted|full|value"),
    ("code", "card", "number"),
    ("birth", f"birth|{_BORN}", _PART),
)
"""Fields that only what holds them shows to be details: the kind, that owner, and their names."""
_HOLDS_A_SETTING = re.compile(r"(^|_)(value|val|key|code|data|content)$")

EMAIL = re.compile(r"(?<![\w.+])(?:[\w+][\w.+'-]{0,63})(?:@|%40)(?:[^\W_][\w-]{0,62}\.){1,8}[^\W\d_]{2,24}")
STREET_WORDS = (
    "street|st|road|rd|avenue|ave|av|lane|ln|drive|dr|boulevard|blvd|way|court|ct|place|pl|square|sq|terrace|close|"
    "crescent|parkway|highway|hwy|circle|row|rue|rua|calle|avenida|via|strasse|straße|str|platz|weg"
)
_WORD = r"[A-ZÀ-ÞĀ-ſΑ-ΩА-Я][^\W\d_]{1,30}(?:['’-][^\W\d_]{2,30})?"
_NAME = rf"({_WORD}(?: {_WORD}){{0,2}})"
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
_IN_WORDS = rf"\b(?:(?:{MONTH})\.? {_DAY}|{_DAY}(?: of)? (?:{MONTH})\b)(?:,? (?:19|20)\d\d)?"
_IN_TEXT: tuple[tuple[Kind, str], ...] = (
    ("secret", r"(?s)-----BEGIN [A-Z ]{1,40}-----\s*((?:(?!-----).){1,20000})"),
    ("secret", r"://[^\s/:@]{0,128}:([^\s/]{1,256})@"),
    ("secret", r"\b(?:Bearer|bearer|Basic) ((?=[\w.~+/-]{0,200}[\d=])[\w.~+/=-]{8,})"),
    ("secret", r"\b((?:[sr]k|whsec|gh[pousr]|github_pat|glpat|xox[a-z]|hf|npm)[_-][\w-]{12,})"),
    ("secret", r"\b((?:AKIA|ASIA|AIza)[\w-]{16,})"),
    ("secret", r"\b(eyJ[\w-]{8,}\.[\w.-]{8,}|(?<=\$\d[a-z]\$\d\d\$)[\w./]{53})"),
    ("secret", r"(?<![\w+])(?![0-9a-fA-F]{32}\b)(?=[\w+]{0,64}\d)(?=[\w+]{0,64}[A-Za-z])((?:[^\W_]|\+){24,})"),
    (
        "secret",
        r"(?i)(?<![a-z])(?:pass(?:word|code|phrase|wd)|pwd|secret|token|api[ _-]?key|pin|otp|cvv|cvc|(?:security|"
        r"verification|one-time|2fa) code)(?: number| code)?"
        r"""(?:["']? ?[:=] ?| is:? | was | to | )(?:["'`]([^"'`\n]{3,200})["'`]|"""
        r"""((?=[^\s&]{0,200}(?:\d|[_!@#$%^*+]\w|(?-i:[a-z][A-Z])))[^\s"'`&]{2,200}[^\s"'`&.,;)?]))""",
    ),
    ("secret", r"(?i)\bpass(?:word|code|phrase)(?: is:?| ?[:=]) ?([^\W\d]{6,60})(?=[.,;!]|$)"),
    ("phone", r"(?<![\w+:.])(\+\d[\d ().-]{7,18}\d|0\d{2,4} \d{3,4} ?\d{3,4})(?![\w-])"),
    ("phone", r"(?<![\w+:.-])(\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4})(?![\w-])"),
    ("phone", r"(?i)\b(?:phone|mobile|cell|tel|fax|call|text|reach)\b[a-z .:']{0,20}(\(?\d[\d ().-]{5,16}\d)(?![\w-])"),
    ("code", r"(?<![\w-])(\d{3}-\d\d-\d{4}|[3-6]\d{3}(?:[ -]\d{4,6}){2,3}|[3-6]\d{14,15})(?![\w-])"),
    ("code", r"\b([A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?[A-Z\d]{1,3})?|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2})\b"),
    ("code", r"(?<![\w.])((?!127\.|0\.)\d{1,3}(?:\.\d{1,3}){3})(?!\.?\d)"),
    ("code", r"(?:, [A-Z]{2}|(?i:zip|zip code|post(?:al )?code)(?: is|:)?) (\d{4,5}(?:-\d{3,4})?)\b"),
    ("place", rf"\b(\d{{1,5}}[A-Za-z]?,? (?:{_WORD} ){{1,4}}(?i:{STREET_WORDS})\b(?:\.?, {_WORD}(?: {_WORD})?)?)"),
    ("place", r"(?i)\b(\d{1,5} (?:[^\W\d]{3,20} ){1,2}(?:street|road|avenue|lane|boulevard|st|rd|ave))\b"),
    ("place", rf"\b((?:Rue|Rua|Calle|Avenida|Via) (?:[a-z]{{1,5}} ){{0,2}}{_WORD}(?: {_WORD}){{0,3}})"),
    ("place", rf"\b({_WORD}(?:stra(?:ss|ß)e|str\.|straat|weg|gasse|gatan|veien|vej) \d{{1,4}})"),
    ("birth", rf"(?i)\b(?:born|birth|birthday|dob)\b[a-z :]{{0,12}}?(\d{{1,4}}[./-]\d\d?[./-]\d{{2,4}}|{_IN_WORDS})"),
    (
        "name",
        r"\b(?:(?i:name is|name's|named|this is|i am|i['’]m|dear|hi|hello|hey|on behalf of|my (?:wife|husband|partner|"
        r"son|daughter|mother|father|mum|mom|dad|sister|brother|friend|colleague|neighbou?r|boss|manager)),? "
        rf"|(?:Mrs?|Ms|Miss|Mx|Dr|Prof|Herrn?|Frau|Monsieur|Madame|Mme|Señora?|Sra?)\.? "
        rf"|(?i:regards|thanks|thank you|sincerely|cheers),\s{{1,3}}){_NAME}",
    ),
    ("name", rf"""(?<!\w)({_WORD} {_WORD})"? <[^\s<>@]{{1,64}}@"""),
    ("name", r"\b(?:[Mm]rs?|MRS?(?!\.? [a-z]))\.? ([^\W\d]{3,30})\b"),
    ("name", r"(?i)\bmy name(?: is|'s) ([^\W\d]{2,30}(?: [^\W\d]{2,30})?)"),
)  # fmt: skip
_PATTERNS = [(kind, re.compile(pattern)) for kind, pattern in _IN_TEXT]


def is_about_people(name: str) -> bool:
    """Of a table, a tool, or the key that holds an object."""
    return bool(_IS_PEOPLE.search(singular(_ABOUT.sub("", words_of(name)))))


def owner_within(owner: str, key: str) -> str:
    """What is under `results`, or under an id, is still the owner's."""
    return owner if owner and _WRAPS.fullmatch(key) else key


def column_kinds(schema: Schema, table: Table) -> dict[str, Kind]:
    """A foreign key is whatever it refers to. A number that is a key, or a choice among a few, says nothing."""
    kinds = {}
    for name, column in table.columns.items():
        origin, source = origin_of(schema, (table.name, name))
        owner = schema.get(origin, table)
        kind = field_kind(source, owner.name, tuple(owner.columns))
        is_plain = column.kind == "bool" or column.choices or (column.kind == "integer" and source in owner.key)
        if kind and not is_plain and (kind == "birth" or column.kind not in ("date", "timestamp")):
            kinds[name] = kind
    return kinds


@lru_cache(4096)
def field_kind(name: str, owner: str, siblings: Collection[str]) -> Kind | None:
    """`owner` is the table, or the key that holds the object."""
    words = words_of(name)
    if _NOT_A_DETAIL.search(words) and words not in ("born_on",):
        return None
    for kind, pattern in _NAMED:
        if re.search(rf"(^|_)({pattern})(_?\d)?$", words):
            return kind
    for kind, holder, parts in _PARTS:
        if re.fullmatch(parts, words) and re.search(rf"(^|_)({holder})$", singular(owner)):
            return kind
    is_counted = words.endswith(("tokens", "_id", "_name"))
    if (is_credential(name) and not is_counted) or words in ("authorization", "session_id"):
        return "secret"
    if (is_credential(singular(owner)) or singular(owner).endswith("key")) and _HOLDS_A_SETTING.search(words):
        return "secret"
    is_somebodys = is_about_people(owner) or any(_SAYS_WHOSE.search(words_of(each)) for each in siblings)
    is_somebodys |= words_of(owner) in ("billing", "shipping", "delivery") and "address" in siblings
    is_somebodys |= words == "nombre" and any(each.startswith("apellido") for each in siblings)
    return "name" if words in ("name", "display_name", "nombre") and is_somebodys else None


def secret_settings(fields: Mapping[str, Any]) -> list[str]:
    """Where a row is one setting, as in `name: smtp_password, value: ...`."""
    labels = [value for name, value in fields.items() if re.search(r"(name|key|setting)$", words_of(name))]
    is_secret = any(isinstance(each, str) and " " not in each and is_credential(each) for each in labels)
    return [name for name in fields if is_secret and re.search(r"(^|_)(value|val|data)$", words_of(name))]


def details_in(text: str) -> Iterator[tuple[Kind, str]]:
    for kind, pattern in _PATTERNS:
        for found in pattern.finditer(text):
            if not (kind == "phone" and re.match(r"\d{4}-\d\d-\d\d", found[1])):
                yield kind, found[found.lastindex or 0]


def capitalised(text: str) -> list[str]:
    """Runs of up to three words that may be a name."""
    return re.findall(rf"(?<!\w){_NAME}", text)
