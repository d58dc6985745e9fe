"""Joins new documents with an earlier lesson: nothing is lost, and nothing outdated stays."""

import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from data_prep.common.errors import listed
from data_prep.documents.document import Document
from kgplm_jax.lessons import comparing, files
from kgplm_jax.lessons.earlier import Earlier, texts_by_source
from kgplm_jax.lessons.statement import Statement, text_of

# The share of an earlier document's word pairs that a new version of it must have.
_IN_THE_SAME_FILE, _ELSEWHERE = 0.1, 0.5


class Changes(NamedTuple):
    """What a further lesson does to the earlier one."""

    replaced: list[str]  # the documents of which there is a new version
    namesakes: list[str]  # the new documents that are kept beside another of their name
    missing: list[str]  # the documents that are still rehearsed, though their files are gone
    corrections: list[comparing.Pair]  # the old wording, and the new
    related: list[comparing.Pair]  # a kept statement, and a new one with one of its names

    def describe(self, statements: Sequence[Statement]) -> Iterator[str]:
        counts = Counter[str](each.status for each in statements)
        summary = ", ".join(f"{counts[x]:,} {x}" for x in ("new", "corrected", "kept"))
        replaced = f" Replaced: {listed(self.replaced, 10)}" * bool(self.replaced)
        yield f"Statements beside the earlier lesson: {summary}.{replaced}"
        cure = f"To drop an earlier document, delete its lines from its run's {files.FILE}."
        if self.namesakes:
            yield (
                f"warning: {listed(self.namesakes, 10)} had the name of an earlier document, but "
                f"little of its text, so both are kept. {cure}"
            )
        if self.missing:
            gone = listed(self.missing, 10)
            yield f"warning: the files of {gone} are gone, but still rehearsed. {cure}"


class Joined(NamedTuple):
    documents: list[Document]
    statements: list[Statement]
    files: dict[str, str]  # the absolute path of each document, where that is known
    changes: Changes | None = None


def joined(earlier: Earlier, new: Joined, given: set[str]) -> Joined:
    """A new version of a document replaces it. If its text is the same, its statements stay.

    The user may have corrected those. They do not stay for the `given` documents, whose statements
    come from a file or a writer.
    """
    old_texts, new_texts = texts_by_source(earlier.documents), texts_by_source(new.documents)
    versions = _versions(earlier, new, old_texts, new_texts)
    renamed = {
        old: name
        for name, old in versions.items()
        if name not in old_texts and earlier.files.get(old) != new.files.get(name)
    }
    if renamed:
        return joined(earlier.renamed(renamed), new, given)
    names, taken = dict(versions), {*old_texts, *new_texts}
    namesakes = [x for x in new_texts if x and x in old_texts and x not in versions]
    for name in namesakes:
        names[name] = next(x for n in itertools.count(2) if (x := f"{name} ({n})") not in taken)
    same = {old for name, old in versions.items() if old_texts[old] == new_texts[name]}
    unchanged = same - {names.get(each, each) for each in given}
    outdated = set(versions.values()) - unchanged

    kept = [x._replace(status="kept") for x in earlier.statements if x.document not in outdated]
    fresh = [x._replace(document=names.get(x.document, x.document)) for x in new.statements]
    fresh, corrections = comparing.with_status(
        [each for each in fresh if each.document not in unchanged],
        [each for each in earlier.statements if each.document in outdated],
    )
    known = {text_of(wording) for each in kept for wording in each.wordings}
    fresh = [
        x._replace(status="kept") if known.issuperset(map(text_of, x.wordings)) else x
        for x in fresh
    ]
    others = [each for each in earlier.documents if each.source not in outdated | unchanged]
    documents = others + [replace(x, source=names.get(x.source, x.source)) for x in new.documents]
    paths = earlier.files | {names.get(name, name): file for name, file in new.files.items()}
    changes = Changes(
        sorted(outdated - same),
        [names[each] for each in namesakes],
        [x for x in texts_by_source(others) if _has_left_its_folder(paths.get(x, ""))],
        corrections,
        comparing.related(kept + fresh),
    )
    return Joined(documents, kept + fresh, paths, changes)


def _versions(
    earlier: Earlier, new: Joined, old_texts: Mapping[str, str], new_texts: Mapping[str, str]
) -> dict[str, str]:
    """Returns the earlier name of each new document that is surely a version of an earlier one."""
    by_file = {file: name for name, file in earlier.files.items() if name in old_texts}
    same_file = [(x, by_file[file]) for x, file in new.files.items() if file in by_file]
    same_name = [(x, x) for x in new_texts if x and x in old_texts]  # a corpus has no names
    candidates = [
        *((*pair, _IN_THE_SAME_FILE) for pair in same_file),
        *((*pair, _ELSEWHERE) for pair in [*same_name, *_renamed(earlier, new.documents)]),
    ]
    found: dict[str, str] = {}
    used = set[str]()
    for name, old, least in candidates:
        if name in new_texts and name not in found and old not in used:
            pairs = _word_pairs(old_texts[old])
            if len(pairs & _word_pairs(new_texts[name])) > least * len(pairs):
                found[name] = old
                used.add(old)
    return found


def _renamed(earlier: Earlier, documents: Sequence[Document]) -> list[tuple[str, str]]:
    """Pairs each document whose file is gone or unknown with the new one that has its sentences."""
    lost = [x for x in earlier.documents if not os.path.exists(earlier.files.get(x.source, ""))]

    def sentences(document: Document) -> Iterator[str]:
        return (" ".join(each.text.casefold().split()) for each in document.sentences())

    owners = {text: x.source for x in (documents if lost else ()) for text in sentences(x)}
    votes: dict[str, Counter[str | None]] = defaultdict(Counter)
    for each in lost:
        votes[each.source].update(map(owners.get, sentences(each)))
    best = ((name, *own.most_common(1)[0], own.total()) for name, own in votes.items() if own)
    return [(new, old) for old, new, count, total in best if old and new and count > total / 2]


def _word_pairs(text: str) -> set[tuple[str, str]]:
    return set(itertools.pairwise(["", *re.findall(r"\w+", text.casefold())]))


def _has_left_its_folder(file: str) -> bool:
    return os.path.exists(os.path.dirname(file)) and not os.path.exists(file)
