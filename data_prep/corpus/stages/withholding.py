"""Leaves out each sentence that names a random half of some facts' subjects: a run's control."""

import hashlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from msgspec.structs import replace

from data_prep.common.errors import UserError
from data_prep.corpus.halves import Halves, Pair, key
from data_prep.documents import sentences
from data_prep.documents.marking import Marker
from data_prep.documents.names import EntityRecord
from data_prep.facts.fact import Facts
from data_prep.matching.rolling_hash import HashedTexts
from data_prep.matching.spans import Marked, Spans
from data_prep.matching.stop_words import is_matchable
from data_prep.options import TextOptions


class Found(NamedTuple):
    """What one chunk lost, and which facts its whole text states."""

    counts: Counter[str]
    stated: dict[Pair, int]  # with the highest split hash of an article that states it


class Withholding:
    """It is sent to worker processes. Names are numbered, and the withheld subjects come first."""

    def __init__(self, facts: Facts, seed: int, language: str) -> None:
        self.identity = facts.fingerprint(), seed
        usable = [each for each in facts.distinct() if is_matchable(each.subject, language)]
        subjects = {key(each.subject): each.subject for each in usable}
        if len(subjects) < 2:
            raise UserError(
                f"--withhold: {facts.path} has under two subjects. Give a table with the columns "
                "subject, relation and object, or LAMA's folders."
            )
        order = sorted(subjects, key=lambda x: hashlib.sha256(repr((seed, x)).encode()).digest())
        self._withheld, self._language = len(order) // 2, language
        drawn = [subjects[each] for each in order]
        self.halves = Halves(seed, sorted(drawn[self._withheld :]), sorted(drawn[: self._withheld]))
        answers = (key(answer) for each in usable for answer in each.answers)
        numbers = {name: n for n, name in enumerate(dict.fromkeys([*order, *answers]))}
        self._marker = Marker(
            dict.fromkeys(numbers, EntityRecord("", ())),
            TextOptions(language=language, ignore_case=True),
            (),
        )
        self._facts: dict[int, dict[int, list[Pair]]] = defaultdict(dict)
        for fact in usable:
            own = self._facts[numbers[key(fact.subject)]]
            for answer in fact.answers:
                own.setdefault(numbers[key(answer)], []).append((fact.subject, fact.object))
        self._withheld_names = [each.upper() for each in drawn[: self._withheld]]
        self._linked: dict[int, int] = {}  # the withheld subject of each entity record that is one

    def read_entities(self, records: Path) -> None:
        """A link, an alias or a given span names its entity too, whatever its own words."""
        names = pa.array(self._withheld_names, pa.string())
        for batch in pq.ParquetFile(records).iter_batches(2**20, columns=["id", "entity"]):
            found = pc.index_in(pc.utf8_upper(batch["entity"].cast(pa.string())), names)
            pairs = (x.filter(found.is_valid()).to_pylist() for x in (batch["id"], found))
            self._linked.update(zip(*pairs, strict=True))

    def apply(self, marked: Marked, split_hashes: np.ndarray) -> tuple[Marked, Found]:
        texts, bounds = marked.hashed.texts, marked.hashed.bounds
        names, _ = self._marker.matches(list(texts))
        spans = [*marked.steps.values()][-1]
        links = spans.take(np.isin(spans.record_ids, list(self._linked)))
        links = links._replace(
            record_ids=np.array([self._linked[each] for each in links.record_ids.tolist()], int)
        )
        is_subject = np.isin(names.record_ids, list(self._facts))
        mentions = np.concatenate([names.starts[is_subject], links.starts])
        articles = np.unique(bounds.searchsorted(mentions, "right") - 1)
        starts = self._sentence_starts(marked, articles, [names, links])

        named, linked = (_by_sentence(starts, each) for each in (names, links))
        owners = split_hashes[bounds.searchsorted(starts, "right") - 1].tolist()
        is_cut, stated = np.zeros(len(starts), bool), dict[Pair, int]()
        for number in named.keys() | linked.keys():
            own = named[number]
            withheld = {each for each in own if each < self._withheld} | linked[number]
            is_cut[number] = bool(withheld)
            for subject in (withheld or own) & own if len(withheld) < 2 else ():
                facts = self._facts.get(subject, {})
                for fact in (x for answer in facts.keys() & own for x in facts[answer]):
                    stated[fact] = max(owners[number], stated.get(fact, 0))
        left = _without(marked, starts, is_cut)
        counts = Counter(
            sentences=int(is_cut.sum()),
            characters=int(bounds[-1] - left.hashed.bounds[-1]),
            of_characters=int(bounds[-1]),
            articles=sum(bool(a) and not b for a, b in zip(texts, left.hashed.texts, strict=True)),
        )
        return left, Found(counts, stated)

    def _sentence_starts(
        self, marked: Marked, articles: np.ndarray, whole: Iterable[Spans]
    ) -> np.ndarray:
        """Only `articles` are split, and never inside a name. The others count as one sentence."""
        hashed, inner = marked.hashed, list[int]()
        for number in articles.tolist():
            text = hashed.texts[number]
            blocks = marked.block_starts[number] if marked.block_starts else ()
            own = [
                hashed.bounds[number] + first + start
                for first, last in itertools.pairwise([0, *blocks, len(text)])
                for start, _ in sentences.bounds(text[first:last], self._language)
            ]
            inner += own[1:]
        starts = np.union1d(hashed.bounds[:-1], np.array(inner, int))
        starts = starts[starts < hashed.bounds[-1]]
        for each in whole:
            begun = np.sort(each.starts).searchsorted(starts)
            starts = starts[begun == np.sort(each.ends).searchsorted(starts, "right")]
        return starts

    def recorded(
        self, found: Sequence[Found], validation_below: int
    ) -> tuple[Halves, dict[str, Any]]:
        """Returns the halves with their facts, and the figures for report.json."""
        facts = {x for each in found for x, top in each.stated.items() if top >= validation_below}
        withheld = set(map(key, self.halves.withheld_subjects))
        halves = replace(
            self.halves,
            stated_facts=sorted(each for each in facts if key(each[0]) not in withheld),
            withheld_facts=sorted(each for each in facts if key(each[0]) in withheld),
        )
        counts = sum((each.counts for each in found), Counter[str]())
        return halves, {
            "subjects": len(halves.withheld_subjects),
            "sentences": counts["sentences"],
            "text_share": round(counts["characters"] / counts["of_characters"], 4),
            "stated_facts": len(halves.stated_facts),
            "withheld_facts": len(halves.withheld_facts),
        }


def _by_sentence(starts: np.ndarray, names: Spans) -> dict[int, set[int]]:
    found = defaultdict(set)
    numbers = starts.searchsorted(names.starts, "right") - 1
    for number, name in zip(numbers.tolist(), names.record_ids.tolist(), strict=True):
        found[number].add(name)
    return found


def _without(marked: Marked, starts: np.ndarray, is_cut: np.ndarray) -> Marked:
    """A sentence goes with the white space after it. A paragraph's last goes with that before."""
    bounds, joined = marked.hashed.bounds, "".join(marked.hashed.texts)
    is_kept, edges = np.ones(len(joined), bool), set(bounds.tolist())
    ranges = itertools.pairwise([*starts.tolist(), len(joined)])
    floor = 0  # where the white space before this sentence starts, or else the article
    for (start, stop), is_gone in zip(ranges, is_cut.tolist(), strict=True):
        end = start + len(joined[start:stop].rstrip())
        floor = start if start in edges else floor
        if not is_gone:
            floor = end
        elif stop in edges:
            is_kept[floor:stop] = False
        elif floor not in edges and "\n" in joined[end:stop]:
            is_kept[floor:end], floor = False, end
        else:
            is_kept[start:stop] = False
    places, codes = np.append(0, is_kept.cumsum()), np.frombuffer(joined.encode("utf-32-le"), "<u4")
    text = codes[is_kept].tobytes().decode("utf-32-le")

    def moved(spans: Spans) -> Spans:
        starts, ends = places[spans.starts], places[spans.ends]
        is_whole = ends - starts == spans.ends - spans.starts
        return spans._replace(starts=starts, ends=ends).take(is_whole)

    texts = [text[start:end] for start, end in itertools.pairwise(places[bounds].tolist())]
    steps = {name: moved(spans) for name, spans in marked.steps.items()}
    return Marked(HashedTexts(texts), marked.identities, steps)
