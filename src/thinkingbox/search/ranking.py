"""Scores documents for a query, by meaning and by keywords.

Indexes are built on the first search and kept by content, so trials that post the same documents share them.
One thread at a time may use a `Ranker`, except for `embed`, the slow part, which any number may call meanwhile.
"""

import re
import sqlite3
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from thinkingbox.core.jsonio import well_formed
from thinkingbox.search.embedder import Embedder, Vectors
from thinkingbox.search.passages import passages, unescaped
from thinkingbox.search.vectors import VectorCache

_WORD = re.compile(r"[^\W_]+")
_PHRASE = re.compile(r'"([^"]*)"')
_QUERY_CHARACTERS = 4000
_KEYWORD_WEIGHT = 0.2
_HALF_MARKS_BM25 = 5.0
_MARKUP = re.compile(r"[*`|_#]|-{2,}|\b\d+(?:\.\d+)+\.?")
_STOP_WORDS = """
    a about after all am an and any are as at be been before but by can could d did do does don for from get got had has
    have he her him his how i if in into is isn it its just like ll m me my need no not now of off on or our out please
    re s she so t than that the their them then there they this to too up us ve want was we were what when where which
    who why will with won would you your
"""
_IGNORED = frozenset(_STOP_WORDS.split())


@dataclass(frozen=True)
class Score:
    keywords: float
    """BM25; 0 where the document does not match."""
    distance: float | None
    """From 0, the best, to 2. It blends both signals in a hybrid search, and is None in a keyword search."""


class Ranker:
    def __init__(self, embedder: Embedder, cache: VectorCache) -> None:
        self._embedder = embedder
        self._cache = cache
        self._index = lru_cache(32)(_KeywordIndex)
        self.embed = lru_cache(2048)(self._embed_document)
        self._meanings = lru_cache(32)(self._distinctive)
        self._query = lru_cache(1024)(embedder.embed)

    def scores(
        self, query: str, *, by_words: tuple[str, ...] | None, by_meaning: tuple[str, ...] | None
    ) -> list[Score]:
        """A score for each document. The two tuples hold the documents' texts, in the same order."""
        query = well_formed(query[:_QUERY_CHARACTERS])
        keywords = self._index(by_words).scores(query) if by_words else [0.0] * len(by_meaning or ())
        if not by_meaning:
            return [Score(each, None) for each in keywords]
        vector = self._query(self._embedder.query_prefix + query)
        weight = _KEYWORD_WEIGHT if by_words else 0.0
        # BM25 is squashed, not divided by the best, so that a weak match counts for little even when alone.
        return [
            Score(words, 1 - (1 - weight) * _similarity(rows, vector) - weight * words / (words + _HALF_MARKS_BM25))
            for rows, words in zip(self._meanings(by_meaning), keywords, strict=True)
        ]

    def unembedded(self, texts: tuple[str, ...]) -> list[str]:
        """The documents that `scores` would first have to run the model on."""
        model, distinct = self._embedder.fingerprint, dict.fromkeys(texts)
        return [text for text in distinct if (parts := {*self._passages(text)}) - self._cache.get(model, parts).keys()]

    def _distinctive(self, texts: tuple[str, ...]) -> list[Vectors]:
        """Each document's passages, less what all the documents share, such as their trade and their tone."""
        documents = [self.embed(text) for text in texts]
        means = [rows.mean(axis=0) for rows in documents if len(rows)]
        shared = np.mean(means, axis=0) if len(means) > 1 else np.float32(0)
        return [_unit(rows - shared) for rows in documents]

    def _passages(self, text: str) -> list[str]:
        return [self._embedder.passage_prefix + _plain(passage) for passage in passages(text)]

    def _embed_document(self, text: str) -> Vectors:
        embedder, texts = self._embedder, self._passages(text)
        known = self._cache.get(embedder.fingerprint, texts)
        if new := {each: embedder.embed_whole(each).tobytes() for each in dict.fromkeys(texts) if each not in known}:
            self._cache.put(embedder.fingerprint, new)
            known |= new
        return np.frombuffer(b"".join(known[each] for each in texts), np.float32).reshape(-1, embedder.dimensions)


def _plain(passage: str) -> str:
    """Without Markdown's marks and dotted section numbers, which carry no meaning."""
    return re.sub(r"[ \t]+", " ", _MARKUP.sub(" ", passage))


def _similarity(document: Vectors, query: Vectors) -> float:
    """Half for the best passage, half for the document as a whole."""
    if not len(document):
        return -1.0
    return float((document @ query).max() + _unit(document.mean(axis=0)) @ query) / 2


def _unit(vectors: Vectors) -> Vectors:
    # The floor keeps the rounding noise left between identical documents from growing into a direction.
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-3)
    return scaled


def _keywords(query: str) -> list[str]:
    words = list(dict.fromkeys(_WORD.findall(query.lower())))
    return [word for word in words if word not in _IGNORED] or words


class _KeywordIndex:
    def __init__(self, texts: tuple[str, ...]) -> None:
        self._size = len(texts)
        self._db = sqlite3.connect(":memory:")
        self._db.execute("CREATE VIRTUAL TABLE documents USING fts5(text, content='', tokenize='porter unicode61')")
        self._db.executemany(
            "INSERT INTO documents (rowid, text) VALUES (?, ?)",
            enumerate(well_formed(unescaped(text)) for text in texts),
        )

    def __del__(self) -> None:
        self._db.close()

    def scores(self, query: str) -> list[float]:
        """A document matches if it has any of the words and every quoted phrase."""
        scores = [0.0] * self._size
        # Only letters and digits reach FTS5, and in quotes, so no query can be read as its syntax.
        words = " OR ".join(f'"{word}"' for word in _keywords(query))
        phrases = [f'"{" ".join(found)}"' for phrase in _PHRASE.findall(query) if (found := _WORD.findall(phrase))]
        if words:
            match = " AND ".join([f"({words})", *phrases])
            for row, score in self._db.execute("SELECT rowid, -rank FROM documents WHERE documents MATCH ?", [match]):
                scores[row] = score
        return scores
