"""One search: Typesense's parameters in, its result shape out. A parameter that we cannot honour is refused."""

import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from thinkingbox.core.jsonio import Json
from thinkingbox.net.guards import Refusal
from thinkingbox.search.store import Collection, unsupported

if TYPE_CHECKING:
    from thinkingbox.search.ranking import Ranker, Score

_HONOURED = {
    *("collection", "q", "query_by", "filter_by", "sort_by", "group_by", "group_limit"),
    *("page", "per_page", "include_fields", "exclude_fields"),
}
_HARMLESS = {"x-typesense-api-key", "use_cache", "cache_ttl", "snippet_threshold", "enable_highlight_v1"}
_BY_RELEVANCE = {"_text_match:desc", "_vector_distance:asc"}
_VALUE = r"`[^`]*`|[^`|&\[\](),]+"
_CLAUSE = re.compile(r"\s*([\w.-]+)\s*:=\s*(\[(?:`[^`]*`|[^`\]])*\]|`[^`]*`|[^`|&\[\]()]+)\s*(\|\||&&|\Z)")
_MAX_FILTER = 20_000


class Search:
    """Checked and given its own view of the documents when made, so that `run` can go to another thread."""

    def __init__(self, collection: Collection, parameters: Json) -> None:
        for name in parameters:
            if name not in _HONOURED and name not in _HARMLESS and not name.startswith("highlight_"):
                raise unsupported(f"the search parameter `{name}`", "Leave it out")
        if not isinstance(parameters.get("q"), str):
            raise Refusal("Parameter `q` is required, and must be a string.")
        self._collection = collection.name
        self._documents = list(collection.documents.values())
        self._q: str = parameters["q"]
        self._everything = self._q.strip() in ("", "*")
        self._page = _number(parameters, "page", 1, 1, 1_000_000)
        self._per_page = _number(parameters, "per_page", 10, 0, 250)
        self._group_limit = _number(parameters, "group_limit", 3, 1, 99)
        self._include = _names(parameters, "include_fields")
        self._exclude = _names(parameters, "exclude_fields")
        self._allowed = _filter(_text(parameters, "filter_by"), collection)

        self._word_fields: list[str] = []
        self._meaning_fields: list[str] = []
        for name in _names(parameters, "query_by"):
            if collection.is_text(name):
                self._word_fields.append(name)
            elif "embed" in collection.fields.get(name, {}):
                self._meaning_fields += collection.fields[name]["embed"]["from"]
            else:
                raise Refusal(f"`query_by` names `{name}`, which is not a string or embedding field.")
        if not (self._everything or self._word_fields or self._meaning_fields):
            raise Refusal("Parameter `query_by` is required.")

        self._group_by = _names(parameters, "group_by")
        for name in self._group_by:
            if not collection.fields.get(name, {}).get("facet"):
                raise Refusal(f"Group by field `{name}` should be a facet field.")
        for order in _names(parameters, "sort_by"):
            if order.lower() not in _BY_RELEVANCE:
                raise unsupported(f"sorting by `{order}`", f"Use {' or '.join(sorted(_BY_RELEVANCE))}")

    @property
    def texts_to_embed(self) -> tuple[str, ...] | None:
        return None if self._everything else self._texts(self._meaning_fields)

    def run(self, ranker: "Ranker") -> Json:
        started = time.monotonic()
        hits = [self._hit(document, score) for document, score in self._ranked(ranker) if self._allowed(document)]
        page = slice((self._page - 1) * self._per_page, self._page * self._per_page)
        result: Json
        if self._group_by:
            groups: dict[tuple[Any, ...], list[Json]] = {}
            for document, hit in hits:
                groups.setdefault(tuple(map(document.get, self._group_by)), []).append(hit)
            grouped = [
                {"group_key": list(key), "found": len(members), "hits": members[: self._group_limit]}
                for key, members in groups.items()
            ]
            result = {"found": len(groups), "found_docs": len(hits), "grouped_hits": grouped[page]}
        else:
            result = {"found": len(hits), "hits": [hit for _, hit in hits[page]]}
        return result | {
            "facet_counts": [],
            "out_of": len(self._documents),
            "page": self._page,
            "request_params": {"collection_name": self._collection, "per_page": self._per_page, "q": self._q},
            "search_cutoff": False,
            "search_time_ms": round(1000 * (time.monotonic() - started)),
        }

    def _ranked(self, ranker: "Ranker") -> "list[tuple[Json, Score | None]]":
        if self._everything:
            return [(document, None) for document in reversed(self._documents)]
        scores = ranker.scores(self._q, by_words=self._texts(self._word_fields), by_meaning=self.texts_to_embed)
        pairs = zip(self._documents, scores, strict=True)
        found = [(document, score) for document, score in pairs if score.distance is not None or score.keywords]
        return [*sorted(found, key=lambda pair: (pair[1].distance or 0, -pair[1].keywords))]

    def _texts(self, fields: list[str]) -> tuple[str, ...] | None:
        if not fields:
            return None
        return tuple("\n".join(document.get(name) or "" for name in fields) for document in self._documents)

    def _hit(self, document: Json, score: "Score | None") -> tuple[Json, Json]:
        shown = {
            name: value
            for name, value in document.items()
            if name not in self._exclude and (not self._include or name in self._include)
        }
        hit: Json = {"document": shown, "highlight": {}, "highlights": [], "text_match": 0}
        if score and score.keywords:
            hit["text_match"] = max(1, round(1000 * score.keywords))
        if score and score.distance is not None:
            hit["vector_distance"] = round(score.distance, 6)
        return document, hit


def _text(parameters: Json, name: str) -> str:
    value = parameters.get(name, "")
    if not isinstance(value, str):
        raise Refusal(f"Parameter `{name}` must be a string.")
    return value.strip()


def _names(parameters: Json, name: str) -> list[str]:
    return list(dict.fromkeys(each.strip() for each in _text(parameters, name).split(",") if each.strip()))


def _number(parameters: Json, name: str, default: int, least: int, most: int) -> int:
    text = str(parameters.get(name, default))
    if not re.fullmatch("[0-9]{1,9}", text) or not least <= int(text) <= most:
        raise Refusal(f"Parameter `{name}` must be a whole number from {least} to {most}.")
    return int(text)


def _filter(expression: str, collection: Collection) -> Callable[[Json], bool]:
    """Exact matches on string fields, all joined by `||` or all by `&&`."""
    refusal = unsupported(
        f"the filter `{expression[:200]}`", "Use `field:=value` or `field:=[a,b]` on strings, joined by `||` or by `&&`"
    )
    clauses: list[tuple[str, set[str]]] = []
    joins = set()
    position = 0
    while position < len(expression):
        clause = _CLAUSE.match(expression, position) if len(expression) <= _MAX_FILTER else None
        if not clause or not (clause[1] == "id" or collection.is_text(clause[1])):
            raise refusal
        name, value, join = clause.groups()
        values = re.findall(_VALUE, value[1:-1]) if value.startswith("[") else [value]
        clauses.append((name, {each.strip().strip("`") for each in values if each.strip()}))
        joins.add(join)
        position = clause.end()
    if clauses and ("" not in joins or len(joins) > 2):
        raise refusal
    combine = any if "||" in joins else all
    return lambda document: combine(document.get(name) in values for name, values in clauses)
