"""Search by meaning: a vector for each paragraph, kept in the database and searched in memory."""

import asyncio
import hashlib
import unicodedata
from dataclasses import dataclass

import numpy as np
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray
from sqlalchemy import delete, select

from bulkheads import Database
from knowledge_base.embeddings import is_minilm
from knowledge_base.passages import Passage
from knowledge_base.tables import Vector
from knowledge_base.words import terms

_BATCH = 64
_CANDIDATES = 100
_TITLE_MEANING = 0.2
_TITLE_WORDS = 0.4
"""What a title adds to a similarity. Words count too, since "Gold" means much like "Gold Plus"."""
_FRAGMENT = 30
"""A paragraph of no more characters means too little by itself."""


@dataclass(frozen=True)
class MeaningIndex:
    model: Embeddings
    places: list[tuple[Passage, int]]
    vectors: NDArray[np.float32]
    """One row for each different text."""
    rows: NDArray[np.intp]
    """For each place, the rows of its own text, its whole passage and its article's title."""

    def search(self, query: str, min_similarity: float) -> list[tuple[Passage, int]]:
        """Passages, best first, each with the number of its best paragraph. It blocks."""
        if not self.places:
            return []
        own, whole, title = (self.vectors @ _unit(self.model.embed_query(query)))[self.rows].T
        if (own + whole).max() / 2 < min_similarity:  # a short paragraph can be near by chance
            return []
        # A title adds the same to all of its passages: it chooses the article, not the section.
        scores, wanted = own + _TITLE_MEANING * title, set(terms(query))
        near = np.flatnonzero(own >= min_similarity)
        best = near[np.argsort(-scores[near])[:_CANDIDATES]].tolist()
        named = {each: _named(each, wanted) for each in {self.places[n][0].path[0] for n in best}}
        best.sort(key=lambda n: -scores[n] - _TITLE_WORDS * named[self.places[n][0].path[0]])
        return [self.places[n] for n in best]


def understands(model_name: str, text: str) -> bool:
    """MiniLM knows English. To it, all texts in another script look alike."""
    if not is_minilm(model_name):
        return True
    latin = [unicodedata.name(each, "").startswith("LATIN") for each in text if each.isalpha()]
    return sum(latin) > 0.7 * len(latin)


async def build_index(
    database: Database, name: str, model: Embeddings, passages: list[Passage]
) -> MeaningIndex:
    """Embed what no replica has embedded yet with this model, and drop what is no longer used."""
    places, rows, texts = await asyncio.to_thread(_what_to_embed, name, passages)
    async with database.read() as db:
        found = await db.execute(select(Vector.digest, Vector.floats).where(Vector.model == name))
        stored = {each.digest: each.floats for each in found}

    missing, unused = sorted(texts.keys() - stored.keys()), sorted(stored.keys() - texts.keys())
    for start in range(0, len(missing), _BATCH):
        batch = missing[start : start + _BATCH]
        vectors = await model.aembed_documents([texts[digest] for digest in batch])
        stored |= {key: _unit(each).tobytes() for key, each in zip(batch, vectors, strict=True)}
        async with database.write(lock="vectors") as db:
            new = [{"model": name, "digest": key, "floats": stored[key]} for key in batch]
            await db.execute(database.insert(Vector).values(new).on_conflict_do_nothing())
    for start in range(0, len(unused), _BATCH):
        async with database.write(lock="vectors") as db:
            batch = unused[start : start + _BATCH]
            await db.execute(delete(Vector).where(Vector.model == name, Vector.digest.in_(batch)))

    matrix = np.array([np.frombuffer(stored[digest], np.float32) for digest in texts])
    return MeaningIndex(model, places, matrix, rows)


def _what_to_embed(
    name: str, passages: list[Passage]
) -> tuple[list[tuple[Passage, int]], NDArray[np.intp], dict[str, str]]:
    """A title is embedded apart: in front of each paragraph, it would make them all look alike."""
    places, rows = [], []
    texts: dict[str, int] = {}
    for passage in passages:
        # A broad question is nearest to a whole passage, a narrow one to a paragraph.
        whole = f"{' > '.join(passage.path[1:] or passage.path)}\n{passage.text}"
        parts = [(n, text) for n, text in enumerate(passage.paragraphs) if len(text) > _FRAGMENT]
        for number, part in [(0, passage.text), *parts]:
            if understands(name, part):
                places.append((passage, number))
                own = whole if part == passage.text else f"{passage.heading}\n{part}"
                three = own, whole, passage.path[0]
                rows.append([texts.setdefault(text, len(texts)) for text in three])
    return places, np.array(rows), {hashlib.sha256(t.encode()).hexdigest(): t for t in texts}


def _named(title: str, wanted: set[str]) -> float:
    """How nearly the query's words are those of the article's title, from 0 to 1."""
    words = set(terms(title))
    return len(words & wanted) / (len(words | wanted) or 1)


def _unit(vector: list[float]) -> NDArray[np.float32]:
    array = np.array(vector, dtype=np.float32)
    return array / np.float32(np.linalg.norm(array) or 1)
