"""Imports the checkout, and does once what it would do for each trial. Forks inherit all of it, and share none.

τ²-bench loads its database four times in a trial and hashes it twice. Here four are loaded ahead, and the hash is
taken of the rows that changed, so two hashes are equal just when its own would be.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any
from unittest.mock import MagicMock

from loguru import logger

from .rows import Rows, Start, watched

DOMAIN, RETRIEVAL = sys.argv[1], sys.argv[2] or None

_LOADS_IN_A_TRIAL = 4
_OFFLINE = (None, "bm25", "bm25_grep", "grep_only", "no_knowledge", "full_kb", "golden_retrieval")
"""Other kinds of retrieval hold connections or folders, which forks must not share."""

logger.remove()
# It is most of the import's time and memory, and every model is asked by thinkingbox.
_litellm = MagicMock(**{"completion.side_effect": RuntimeError("τ²-bench may not ask a model by itself here")})
sys.modules.update(dict.fromkeys(["litellm", "litellm.caching", "litellm.caching.caching", "litellm.main"], _litellm))

from tau2.environment import toolkit  # noqa: E402
from tau2.environment.db import DB  # noqa: E402
from tau2.registry import registry  # noqa: E402
from tau2.utils.utils import get_dict_hash  # noqa: E402

starts: dict[type, Start] = {}
_spares: dict[tuple[type, str], list[Any]] = {}
_kept: list[Any] = []
"""To free a spare, a fork would have to copy each of its pages."""
_load = DB.load.__func__


def _load_spare(kind: type, path: object) -> Any:
    if (key := (kind, str(path))) not in _spares:
        _spares[key] = [watched(_load(kind, path)) for _ in range(_LOADS_IN_A_TRIAL + 1)]
        starts[kind] = Start(_spares[key][0])
        _kept.extend(_spares[key])
    return _spares[key].pop() if _spares[key] else watched(_load(kind, path))


def changed_in(db: Any) -> Rows:
    start = starts.setdefault(type(db), Start())
    return {
        place: row
        for place, row in start.changed_in(db).items()
        if get_dict_hash(row) != get_dict_hash(start.row(place))
    }


def _hash_of_changes(tools: Any) -> str:
    """The toolkit keeps what was hashed."""
    tools.changed_rows = changed_in(tools.db)
    return str(get_dict_hash({repr(place): row for place, row in tools.changed_rows.items()}))


def _remembered(function: Callable[..., Any], key: Callable[..., object]) -> Callable[..., Any]:
    known: dict[object, Any] = {}

    @functools.wraps(function)
    def once(*args: Any, **options: Any) -> Any:
        if (given := key(*args, **options)) not in known:
            known[given] = function(*args, **options)
        return known[given]

    return once


DB.load = classmethod(_load_spare)
toolkit.ToolKitBase.get_db_hash = _hash_of_changes
# These only describe a tool. An environment runs its own toolkit's method.
toolkit.as_tool = _remembered(toolkit.as_tool, lambda method: method.__func__)
schema_of = _remembered(lambda tool: tool.openai_schema["function"], lambda tool: (tool.name, tool.params))

if RETRIEVAL:
    from tau2.domains.banking_knowledge import environment, retrieval

    environment.get_knowledge_base = functools.cache(environment.get_knowledge_base)
    for name in ("create_bm25_retrieval_pipeline", "create_grep_retrieval_pipeline"):
        if RETRIEVAL in _OFFLINE:
            setattr(
                retrieval, name, _remembered(getattr(retrieval, name), lambda *_, **options: repr(options.get("top_k")))
            )

if RETRIEVAL in _OFFLINE:
    # That one needs a task for its policy.
    _variant = {"retrieval_variant": RETRIEVAL.replace("golden_retrieval", "no_knowledge")} if RETRIEVAL else {}
    _first = registry.get_env_constructor(DOMAIN)(**_variant)
    for _toolkit in filter(None, [_first.tools, _first.user_tools]):
        for _tool in _toolkit.get_tools().values():
            schema_of(_tool)
