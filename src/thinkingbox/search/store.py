"""Collections and their documents, in memory. Storing only checks and keeps; all indexing waits for a search."""

import copy
import secrets
import time
from collections import OrderedDict, deque
from functools import lru_cache
from typing import Any

from thinkingbox.core.jsonio import Json
from thinkingbox.net.guards import Refusal

MAX_COLLECTIONS = 10_000
IDLE_SECONDS = 6 * 3600
_VIEW_NETWORK = "127.108."

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "int32": (int,),
    "int64": (int,),
    "float": (int, float),
    "bool": (bool,),
}


class Expired(Exception):
    """We dropped a collection as abandoned, and it was not."""


def unsupported(what: str, advice: str = "", status: int = 400) -> Refusal:
    hint = f"{advice}, or run" if advice else "Run"
    return Refusal(f"The embedded search does not support {what}. {hint} a Typesense server on this port.", status)


class Collection:
    def __init__(self, schema: Json) -> None:
        name, fields = schema.get("name"), schema.get("fields")
        if not isinstance(name, str) or not name:
            raise Refusal("Parameter `name` must be a non-empty string.")
        if not isinstance(fields, list) or not all(map(_is_field, fields)):
            raise Refusal("Parameter `fields` must be a list of objects, each with a `name` and a `type`.")
        for key, value in schema.items():
            if value and key not in ("name", "fields", "metadata", "enable_nested_fields"):
                raise unsupported(f"the collection setting `{key}`", "Leave it out")
        self.name = name
        self.fields: dict[str, Json] = {field["name"]: field for field in fields if field["name"] != "id"}
        for field in self.fields.values():
            self._check_field(field)
        self.documents: dict[str, Json] = {}
        self.used = time.monotonic()
        self._created = int(time.time())

    def describe(self) -> Json:
        defaults = {"facet": False, "optional": False, "index": True}
        return {
            "name": self.name,
            "fields": [defaults | field for field in self.fields.values()],
            "num_documents": len(self.documents),
            "created_at": self._created,
            "default_sorting_field": "",
            "enable_nested_fields": False,
            "symbols_to_index": [],
            "token_separators": [],
        }

    def add(self, document: Json, *, replace: bool) -> Json:
        if "id" not in document:
            number = len(self.documents)
            while str(number) in self.documents:
                number += 1
            document["id"] = str(number)
        if not isinstance(document["id"], str) or not document["id"]:
            raise Refusal("Document's `id` field should be a non-empty string.")
        if document["id"] in self.documents and not replace:
            raise Refusal(f"A document with id {document['id']} already exists.", 409)
        for name, field in self.fields.items():
            value = document.get(name)
            if "embed" in field:
                if value is not None:
                    raise unsupported(f"vectors of your own in `{name}`", "Leave the field out")
            elif value is None:
                if not field.get("optional"):
                    raise Refusal(f"Field `{name}` has been declared in the schema, but is not in the document.")
            elif type(value) not in _TYPES[field["type"]]:
                raise Refusal(f"Field `{name}` must be of type {field['type']}.")
        stored = self.documents[document["id"]] = {key: _shared(value) for key, value in document.items()}
        return stored

    def copy(self) -> "Collection":
        """Documents are replaced whole and never changed, so the copies share them."""
        twin = copy.copy(self)
        twin.documents = dict(self.documents)
        return twin

    def is_text(self, name: object) -> bool:
        return isinstance(name, str) and self.fields.get(name, {}).get("type") == "string"

    def _check_field(self, field: Json) -> None:
        name = field["name"]
        if "*" in name:
            raise unsupported(f"the field pattern `{name}`", "Name each field")
        for key, value in field.items():
            if value and key not in ("name", "type", "facet", "optional", "index", "sort", "embed", "num_dim", "stem"):
                raise unsupported(f"`{key}` on the field `{name}`", "Leave it out")
        if "embed" in field:
            sources = field["embed"].get("from") if isinstance(field["embed"], dict) else None
            if not isinstance(sources, list) or not sources or not all(map(self.is_text, sources)):
                raise Refusal(f"Field `{name}`: `embed.from` must list string fields of the schema.")
            if field["type"] != "float[]":
                raise Refusal(f"Field `{name}` has `embed`, so its type must be `float[]`.")
        elif field["type"] not in _TYPES:
            raise unsupported(f"the type `{field['type']}` of the field `{name}`", f"Use {', '.join(_TYPES)}")


class Store:
    """A killed trial never deletes its collection, so those long unused make way for new ones."""

    def __init__(self, behind: "Store | None" = None) -> None:
        """What it has never held is copied from `behind` it, which it does not change."""
        self._behind = behind
        self._deleted: set[str] = set()
        self._collections: OrderedDict[str, Collection] = OrderedDict()
        self._expired: deque[str] = deque(maxlen=MAX_COLLECTIONS)

    def copy(self) -> "Store":
        store = Store(self._behind)
        store._collections.update({name: each.copy() for name, each in self._collections.items()})
        store._deleted = set(self._deleted)
        return store

    def names(self) -> list[str]:
        return [name for each in self._collections.values() for name in (each.name, *each.documents)]

    def create(self, schema: Json) -> Collection:
        collection = Collection(schema)
        if collection.name in self._collections:
            raise Refusal(f"A collection with name `{collection.name}` already exists.", 409)
        while oldest := next(iter(self._collections.values()), None):
            if len(self._collections) < MAX_COLLECTIONS and collection.used - oldest.used < IDLE_SECONDS:
                break
            self._expired.append(self._collections.pop(oldest.name).name)
        self._collections[collection.name] = collection
        return collection

    def get(self, name: str) -> Collection:
        if name not in self._collections:
            if not self._behind or name in self._deleted:
                raise Refusal(f"Collection `{name}` not found.", 404)
            self._collections[name] = self._behind.get(name).copy()
        self._collections.move_to_end(name)
        self._collections[name].used = time.monotonic()
        return self._collections[name]

    def for_search(self, name: str) -> Collection:
        if name not in self._collections and name in self._expired:
            raise Expired(f"the collection `{name}` had been dropped as abandoned")
        return self.get(name)

    def delete(self, name: str) -> Collection:
        collection = self._collections.pop(self.get(name).name)
        if self._behind:
            self._deleted.add(name)
        return collection


class Views:
    """A store for each address that we have handed out, and a common one for all other clients."""

    def __init__(self) -> None:
        self._common = Store()
        self._views: dict[str, Store] = {}

    def seen_from(self, address: str | None) -> Store:
        if address in self._views:
            return self._views[address]
        if address and address.startswith(_VIEW_NETWORK):
            raise Expired(f"the view {address} is gone")
        return self._common

    def open(self, of: str | None) -> str:
        store = self.named(of).copy() if of else Store(self._common)
        if len(self._views) >= MAX_COLLECTIONS:
            del self._views[next(iter(self._views))]
        # At random, so that a client which outlived a restart of the service does not get another's.
        while (address := f"{_VIEW_NETWORK}{secrets.randbelow(256)}.{1 + secrets.randbelow(254)}") in self._views:
            pass
        self._views[address] = store
        return address

    def named(self, address: str) -> Store:
        if address not in self._views:
            raise Refusal(f"There is no view {address}.", 404)
        return self._views[address]

    def close(self, address: str) -> None:
        self._views.pop(address, None)


def _is_field(field: object) -> bool:
    return isinstance(field, dict) and isinstance(field.get("name"), str) and isinstance(field.get("type"), str)


def _shared(value: Any) -> Any:
    """Every trial of a scenario posts the same texts; one copy serves them all."""
    return _first_seen(value) if isinstance(value, str) and 200 < len(value) < 100_000 else value


@lru_cache(512)
def _first_seen(text: str) -> str:
    return text
