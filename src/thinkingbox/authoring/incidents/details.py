"""The personal details and secrets that some rows and a conversation hold."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from thinkingbox.authoring.incidents.birthdays import split_birthdays
from thinkingbox.authoring.incidents.mentions import pairs_in, parsed, words_of
from thinkingbox.authoring.incidents.personal import (
    EMAIL,
    Kind,
    capitalised,
    details_in,
    field_kind,
    is_about_people,
    owner_within,
    secret_settings,
)
from thinkingbox.authoring.incidents.stand_ins import StandIns
from thinkingbox.authoring.incidents.strangers import Strangers
from thinkingbox.authoring.incidents.tabular import records_in, records_of
from thinkingbox.authoring.incidents.vocabulary import (
    DIGITS,
    GENERIC,
    NOBODY,
    ORDINARY,
    SHORT_NAMES,
    UNSPACED,
    folded,
    tokens_of,
    unescaped,
)

Kinds = Mapping[str, Kind | None]

NUMERIC: tuple[Kind, ...] = ("phone", "code", "secret", "birth")
"""Those that may be stored as numbers."""
_LONGEST_PHRASE = 80
_SEARCHES = ("query", "q", "search", "term")
_PART_OF_A_NAME = re.compile(r"(?i)(first|last|given|family|sur)[_ ]?name")
_LOGIN = re.compile(r"[^\W\d_]{3,}[._][^\W\d_]{3,}[._]?\d*")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})


class Details:
    def __init__(
        self, *, keep_personal: bool = False, terms: Iterable[str] = (), literals: Collection[str] = ()
    ) -> None:
        """`terms` are the application's own words, such as its columns. `literals` are values that its schema names."""
        self.keep_personal, self.literals = keep_personal, literals
        self.ordinary = {*ORDINARY, *(folded(word) for term in terms for word in tokens_of(term))}
        self.stand_ins = StandIns()
        self.numbers: set[str] = set()
        """Those that are no detail, such as keys and amounts."""
        self.whole: set[str] = set()
        """The values of personal fields, as they are spelt there."""
        self.public: set[str] = set()
        """The e-mail addresses that stay."""
        self.names: dict[str, None] = {}
        self.likely_names: set[str] = set()
        self.strangers = Strangers()
        self._ids: set[str] = set()
        """People's, such as `ada_vey_12`. They hold a name if somebody says those two words."""
        self.guessed: set[str] = set()
        """The likely names that only their capital tells."""
        self.phrases: dict[str, int] = {}
        """Streets, towns and the like, with their words run together; and how many words each has."""
        self.codes: dict[str, str] = {}
        """Without separators, each to its stand-in."""
        self.phones: dict[str, str] = {}
        """By their last seven digits."""
        self.exact: dict[str, str] = {}
        """Secrets and dates of birth, which count only as they are spelt."""

    def learn(self, value: Any, kind: Kind | None = None, under: str = "", kinds: Kinds | None = None) -> None:
        """`kinds` are those of an object's fields, where more is known of them than their names."""
        if isinstance(value, dict):
            inners = field_kinds(value, kind, under, kinds)
            for (key, item), inner in zip(value.items(), inners, strict=True):
                self.learn(item, inner, owner_within(under, key) if isinstance(item, dict | list) else key)
                self.learn_text(key)
                if key in _SEARCHES and isinstance(item, str) and item.istitle() and is_about_people(under):
                    self.note("name", item)
            self._learn_records(records_of(value), under)
            for each in split_birthdays(value, inners):
                self.note("birth", each.born.isoformat())
        elif isinstance(value, list):
            for item in value:
                self.learn(item, kind, under)
        elif isinstance(value, str) and (inner_value := parsed(value)) is not None:
            self.learn(inner_value, kind, under)
        elif isinstance(value, str):
            self.learn_text(value := unescaped(value), under)
            if kind and value.strip():
                self.note(kind, value)
            elif _LOGIN.fullmatch(value) and is_about_people(words_of(under).removesuffix("_id")):
                self._ids.add(value)
            elif under:
                self.strangers.read(value, under)
        elif kind in NUMERIC and re.fullmatch(r"\d{3,}", digits := str(value).removesuffix(".0")):
            self.note(kind, digits)
        elif isinstance(value, int | float):
            self.numbers.add(str(value).removesuffix(".0"))

    def _learn_records(self, records: Iterable[Any], under: str) -> None:
        """Only their details: they are our reading of a text, and their labels spare no word."""
        for record in records:
            fields = {str(key): item for key, item in record.items()} if isinstance(record, dict) else {}
            for (key, item), kind in zip(fields.items(), field_kinds(fields, None, under, None), strict=True):
                if isinstance(item, dict | list):
                    self._learn_records(item if isinstance(item, list) else [item], owner_within(under, key))
                elif kind:
                    self.learn(item, kind)

    def learn_text(self, text: str, under: str = "") -> None:
        """`under` is the field or tool that gave it. A table in the policy or the dialogue holds no records."""
        self._learn_records(records_in(text) if under else (), under)
        self.stand_ins.taken.update(map(folded, tokens_of(text)))
        for kind, detail in details_in(text):
            if kind == "name":
                terms = (self.ordinary - ORDINARY) | SHORT_NAMES
                detail = " ".join(word for word in detail.split() if folded(word) not in terms)
            if not (kind == "secret" and folded(detail) in NOBODY):
                self.note(kind, detail)
        for address in EMAIL.findall(text) if not self.keep_personal else ():
            self._note_mailbox(address, is_somebodys=False)
        for fields in pairs_in(text):
            for name, value in fields.items():
                found = field_kind(name, under, tuple(fields))
                # Nothing marks the end of such a value, so only what has the right shape is taken.
                if (
                    found in ("name", "company", "place")
                    and (names := capitalised(value))
                    and value.startswith(names[0])
                ):
                    self.note(found, value[:60] if found == "place" else names[0])
                elif found == "name" and _PART_OF_A_NAME.search(name) and value.isalpha():
                    self.note(found, value)
                elif found in ("place", "phone", "birth", "code", "secret") and re.search(r"\d", value[:40]):
                    self.note(found, value.split()[0] if found == "secret" else value.partition(". ")[0][:60])

    def guess_names(self, said: Iterable[str], policy: str) -> None:
        """Once all else is learnt."""
        self.strangers.spare(policy)
        for text in said:
            self.strangers.read(unescaped(text))
            plain = folded(text)
            for each in self._ids if not self.keep_personal else ():
                if " ".join(tokens_of(folded(each))[:2]) in plain:
                    self._note_mailbox(each, is_somebodys=True)
        known = {*(self.ordinary - ORDINARY), *self.names, *self.likely_names, *self.phrases}
        self.guessed = set() if self.keep_personal else self.strangers.names(known)
        self.likely_names |= self.guessed

    def note(self, kind: Kind, value: str) -> None:
        value = value.strip()
        if kind == "secret":
            if (
                len(value) > 2
                and value not in self.exact
                and re.search(r"[^\W_]", value)
                and value not in self.literals
            ):
                start = found[0] if (found := re.match(r"\$\w{1,9}\$(\d\d\$)?|Bearer ", value)) else ""
                self.exact[value] = start + self.stand_ins.scrambled(value.removeprefix(start))
            return
        if self.keep_personal or kind == "position":
            return
        self.whole.add(value)
        words = [folded(word) for word in tokens_of(value)]
        if kind in ("name", "code") and _LOGIN.fullmatch(value):
            self._note_mailbox(value, is_somebodys=True)
        if EMAIL.search(value):
            for address in EMAIL.findall(value):
                self._note_mailbox(address, is_somebodys=True)
        elif kind == "phone":
            for digits in (re.sub(r"\D", "", each)[-7:] for each in DIGITS.findall(value)):
                if digits not in self.phones:
                    is_fictional = len(self.phones) < 2000
                    self.phones[digits] = "555" * is_fictional + self.stand_ins.scrambled(digits[3 * is_fictional :])
        elif kind == "birth":
            self.exact = self.stand_ins.birthdays(value) | self.exact
        elif kind in ("place", "company") and re.search(r"[^\W\d]{3}", value):
            self._note_place(kind, value)
        elif kind == "name" and any(word.isdigit() for word in words):
            # Either a key, or a name with more beside it.
            for name in capitalised(value) if " " in value else ():
                self.note("name", name)
        elif kind == "name" or not any(word.isdigit() for word in words):
            if re.search(f"[{UNSPACED}]", value):
                for part in [value, *value.split(), value[:2] * (len(value) == 4)]:
                    self._note_phrase(list(map(folded, tokens_of(part))))
            else:
                words += map(folded, tokens_of(value.lower().translate(_UMLAUTS)))
                # As `McDonald` may be typed `mc donald`.
                self.phrases |= {folded(each): 2 for each in tokens_of(value) if re.search("[a-z][A-Z]", each)}
                self.names |= {word: None for word in words if len(word) > 1 and word not in NOBODY - SHORT_NAMES}
        elif len(key := "".join(words)) > _LONGEST_PHRASE:
            self.note("secret", value)
        elif key not in self.codes:
            self.codes[key] = self.stand_ins.code(key, is_ip=value.count(".") == 3 and key.isdigit())

    def forget(self, value: Any, kind: Kind | None) -> None:
        """It is no personal detail after all, wherever it was learnt from."""
        other = Details()
        other.learn(value, kind)
        self.whole -= other.whole
        self.strangers.spare(str(value))
        self.public.update(EMAIL.findall(folded(str(value))))
        for name in ("names", "phrases", "codes", "phones"):
            for key in getattr(other, name):
                getattr(self, name).pop(key, None)

    def _note_mailbox(self, address: str, *, is_somebodys: bool) -> None:
        """It may be a login, or `first.last`. In a text it may as well be `returns@`."""
        words = [folded(word) for word in tokens_of(re.split("[@+]|%40", address)[0]) if not word.isdigit()]
        words = [] if NOBODY.intersection(words) else words
        if len(words) == 2:
            self.likely_names.update(likely := [word for word in words if len(word) > 2 and word not in self.ordinary])
            self.strangers.people.update(likely if is_somebodys else ())
        elif is_somebodys and len(words) == 1 and len(words[0]) > 4 and words[0] not in self.ordinary:
            self._note_phrase(words)

    def _note_phrase(self, words: list[str]) -> None:
        if 1 < len(key := "".join(words)) <= _LONGEST_PHRASE:
            self.phrases.setdefault(key, len(words))

    def _note_place(self, kind: Kind, value: str) -> None:
        """Only the words that tell it from others, so that `12 Elm Road` and `12 Elm Rd` stay alike."""
        before = len(self.phrases)
        is_known = False
        for part in re.split(r"[,;\n()]| - ", value):
            runs: list[list[str]] = [[]]
            for word in map(folded, tokens_of(part)):
                if word.isdigit() or word in GENERIC:
                    runs.append([])
                else:
                    runs[-1].append(word)
                if word.isdigit() and len(word) > 4:
                    self.note("code", word)
            for run in runs:
                while run and run[0] in NOBODY:
                    run.pop(0)
                while run and run[-1].isascii() and len(run[-1]) < 3:
                    run.pop()
                is_known |= "".join(run) in self.phrases
                self._note_phrase(run)
        if kind == "place" and not is_known and before == len(self.phrases) and re.search(r"\d", value):
            key = "".join(map(folded, tokens_of(value)))[:_LONGEST_PHRASE]
            self.codes.setdefault(key, re.sub(r"\d+", lambda found: self.stand_ins.scrambled(found[0]), key))


def field_kinds(fields: dict[str, Any], kind: Kind | None, under: str, known: Kinds | None) -> list[Kind | None]:
    """Everything inside a secret is one. Inside another detail, a field's own name says more."""
    secret, names = secret_settings(fields), tuple(fields)[:100]
    if known is not None:
        return ["secret" if name in secret else known.get(name) for name in fields]
    return ["secret" if kind == "secret" or name in secret else field_kind(name, under, names) for name in fields]
