"""The three steps of the paper's Appendix A.1: anchors, two-hop anchors and aliases.

The join of articles with their neighbours' names is never stored. Instead, each article's names are
collected from the graph as hashes, and compared with the candidates that were found in its text.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_prep.common import arrays
from data_prep.corpus.runtime import chunks
from data_prep.documents.document import SOURCES
from data_prep.matching import candidate_filter
from data_prep.matching.rolling_hash import HashedTexts
from data_prep.matching.spans import Marked, Spans, choose
from data_prep.wikipedia.index import Graph

_STEP_OF = {"title": "anchors", "repeat": "anchors", "two_hop": "two_hop", "alias": "aliases"}
_MIN_TO_DEDUPLICATE = 100
_SHIFT = np.uint64(48)


class Names(NamedTuple):
    """The names in an article's span set that come from one source."""

    source: str
    keys: np.ndarray
    entities: np.ndarray


def mark(chunk: tuple[Path, int], index: Path, steps: Sequence[str]) -> Marked:
    """Finds the spans of a chunk, which is given as its stem and its first page's number."""
    stem, first = chunk
    graph = Graph.open(index)
    pages = chunks.load_table(stem.with_suffix(".pages"), "title", "text", "title_key", "short_key")
    rows = np.flatnonzero(graph.page_entities[first : first + len(pages)] >= 0)
    titles, texts = (pages[name].to_pylist() for name in ("title", "text"))
    titles, texts = [titles[row] for row in rows], [texts[row] for row in rows]
    title_keys = np.stack([pages["title_key"].to_numpy(), pages["short_key"].to_numpy()], 1)
    hashed = HashedTexts(texts)

    found = candidate_filter.candidates(hashed, graph.name_filter)
    bounds = found.starts.searchsorted(hashed.bounds).tolist()
    entities, sources, earliest = labels = np.full((3, len(found.keys)), len(steps))
    for row, start, end in zip(rows.tolist(), bounds, bounds[1:], strict=False):
        names = list(span_set(graph, first + row, title_keys[row], steps))
        _look_up(found.keys[start:end], names, steps, labels[:, start:end])

    matches = Spans(found.starts, found.ends, entities, sources)
    anchors = _anchors(stem, graph, first, rows, hashed)
    fixed = anchors if "anchors" in steps else anchors.take(slice(0))
    after = {step: choose(fixed, matches.take(earliest <= n)) for n, step in enumerate(steps)}
    return Marked(hashed, titles, after)


def span_set(
    graph: Graph, page: int, title_keys: np.ndarray, steps: Sequence[str]
) -> Iterator[Names]:
    """Yields an article's names, nearest hop first. If a name repeats, the first one wins."""

    def aliases(entities: np.ndarray) -> Names:
        entities = _mostly_unique(entities)
        starts, ends = graph.alias_bounds[entities], graph.alias_bounds[entities + 1]
        keys = graph.alias_keys[arrays.ranges(starts, ends)]
        return Names("alias", keys, entities.repeat(ends - starts))

    links = slice(*graph.link_bounds[page : page + 2])
    itself, near = graph.page_entities[page : page + 1], graph.link_entities[links]
    hops = [
        Names("title", title_keys, itself.repeat(len(title_keys))),
        Names("repeat", graph.link_keys[links], near),
    ]
    if "two_hop" in steps:
        linked = dict.fromkeys(graph.entity_pages[near].tolist())
        pages = np.array([each for each in linked if each >= 0], np.int64)
        far = arrays.ranges(graph.link_bounds[pages], graph.link_bounds[pages + 1])
        hops.append(Names("two_hop", graph.link_keys[far], graph.link_entities[far]))
    for hop in hops:
        if _STEP_OF[hop.source] in steps:
            yield hop
        if "aliases" in steps and len(graph.alias_keys):
            yield aliases(hop.entities)


def _mostly_unique(entities: np.ndarray) -> np.ndarray:
    """Drops most duplicates, which are common because linked pages share links. Keeps order."""
    if len(entities) < _MIN_TO_DEDUPLICATE:
        return entities
    places, slots = np.arange(len(entities), dtype=np.int32), (entities & 0xFFFF).astype(np.intp)
    firsts = np.empty(1 << 16, np.int32)
    firsts[slots[::-1]] = places[::-1]
    earlier = firsts[slots]
    return entities[(earlier >= places) | (entities[earlier] != entities)]


def _look_up(keys: np.ndarray, sets: list[Names], steps: Sequence[str], out: np.ndarray) -> None:
    """Writes the entity, the source and the earliest step of each key that is a name."""
    # Most names of linked pages are not in the text. Comparing 16 bits rules them out quickly.
    wanted = np.zeros(1 << 16, bool)
    wanted[(keys >> _SHIFT).view(np.int64)] = True
    hits = [np.flatnonzero(wanted[(each.keys >> _SHIFT).view(np.int64)]) for each in sets]
    sizes = list(map(len, hits))
    if not any(sizes):
        return
    names = np.concatenate([each.keys[at] for each, at in zip(sets, hits, strict=True)])
    entities = np.concatenate([each.entities[at] for each, at in zip(sets, hits, strict=True)])
    sources = np.repeat([SOURCES.index(each.source) for each in sets], sizes)
    since = np.repeat([steps.index(_STEP_OF[each.source]) for each in sets], sizes)

    order = names.argsort()
    names = names[order]
    groups = np.flatnonzero(np.append(True, names[1:] != names[:-1]))
    names, winners = names[groups], np.minimum.reduceat(order, groups)
    at = np.minimum(names.searchsorted(keys), len(names) - 1)
    known = np.flatnonzero(names[at] == keys)
    at = at[known]
    earliest = np.minimum.reduceat(since[order], groups)
    out[:, known] = entities[winners[at]], sources[winners[at]], earliest[at]


def _anchors(stem: Path, graph: Graph, first: int, rows: np.ndarray, hashed: HashedTexts) -> Spans:
    table = chunks.load_table(stem.with_suffix(".anchors"), "start", "size")
    begins, ends = graph.link_bounds[first + rows], graph.link_bounds[first + rows + 1]
    links = arrays.ranges(begins, ends)
    offsets, sizes = (each.to_numpy()[links - graph.link_bounds[first]] for each in table.columns)
    starts = offsets + hashed.bounds[:-1].repeat(ends - begins)
    return Spans.of(starts, starts + sizes, graph.link_entities[links], "anchor")
