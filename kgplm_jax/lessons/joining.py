"""Joins new documents with an earlier lesson: nothing is lost, and nothing outdated stays."""

import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from data_prep.common.errors import listed
from data_prep.documents.document import Document
from kgplm_jax.lessons import comparing, files
from kgplm_jax.lessons.earlier import Earlier, texts_by_source
from kgplm_jax.lessons.statement import Statement, text_of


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
                f"too little of its text, so both are kept. {cure}"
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
    """Returns the earlier name of each new document that is surely a version of an earlier one.

    In the same file, most of the wording must agree. Elsewhere, half of the sentences must be there
    word for word, since two reports on one template agree in most of their wording.
    """
    by_file = {file: name for name, file in earlier.files.items() if name in old_texts}
    same_file = [(x, by_file[file]) for x, file in new.files.items() if file in by_file]
    candidates = [(x, old) for x, old in same_file if _agree(new_texts.get(x, ""), old_texts[old])]
    left = old_texts.keys() - {old for _, old in candidates}
    lost = {x for x in left if not os.path.exists(earlier.files.get(x, ""))}
    candidates += _with_its_sentences(earlier, new.documents, lost, left & new_texts.keys())
    found: dict[str, str] = {}
    used = set[str]()
    for name, old in candidates:
        if name not in found and old not in used:
            found[name] = old
            used.add(old)
    return found


def _with_its_sentences(
    earlier: Earlier, documents: Sequence[Document], lost: set[str], same_names: set[str]
) -> Iterator[tuple[str, str]]:
    """Yields a new document and an earlier one that has its name, or whose file is `lost`."""
    wanted = (lost | same_names) - {""}  # a corpus has no names
    old = _sentences(each for each in earlier.documents if each.source in wanted)
    new = _sentences(each for each in documents if lost or each.source in wanted)
    for name in sorted(same_names & old.keys()):
        if 2 * len(old[name] & new[name]) >= len(old[name]):
            yield name, name
    owners = {text: name for name, own in new.items() for text in own}
    for name in sorted(lost & old.keys()):
        votes = Counter(owners[text] for text in sorted(old[name]) if owners.get(text))
        yield from ((x, name) for x, count in votes.most_common(1) if 2 * count > len(old[name]))


def _sentences(documents: Iterable[Document]) -> dict[str, set[str]]:
    found = defaultdict(set)
    for document in documents:
        for each in document.sentences():
            if each.block.kind != "heading":
                found[document.source].add(" ".join(each.text.casefold().split()))
    return found


def _agree(*texts: str) -> bool:
    """Says whether most word pairs of the shorter of two texts are in the longer."""
    one, other = (set(itertools.pairwise(["", *re.findall(r"\w+", x.casefold())])) for x in texts)
    return 2 * len(one & other) > min(len(one), len(other))


def _has_left_its_folder(file: str) -> bool:
    return os.path.exists(os.path.dirname(file)) and not os.path.exists(file)
