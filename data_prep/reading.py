"""Reads documents or a stored corpus into memory, marked and cut into sentences. No tokenizer."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from data_prep.common import paths
from data_prep.common.errors import UserError
from data_prep.corpus import DOCUMENTS, MANIFEST, SPLITS, BuildReport, Corpus, decoding
from data_prep.documents import finding, names
from data_prep.documents.collection import Collection
from data_prep.documents.document import Document, Sentence
from data_prep.documents.marking import Marker
from data_prep.options import TextOptions

MAX_CHARACTERS = 100_000_000
MAX_CORPUS_TOKENS = 20_000_000

_MARKED_AT_ONCE = 1_000_000  # characters


@dataclass(frozen=True)
class Reading:
    documents: list[Document]
    language: str
    report: BuildReport
    doubted: dict[str, list[tuple[str, str]]]  # by file: each such sentence's reason and text
    files: list[Path]  # the lists of names and the documents; none for a corpus

    @classmethod
    def of(cls, documents: list[Document], language: str) -> "Reading":
        return cls(documents, language, BuildReport(articles=len(documents)), {}, [])

    @functools.cached_property
    def sentences(self) -> list[list[Sentence]]:
        """By document."""
        return [list(each.sentences(self.language)) for each in self.documents]


def is_corpus(path: str) -> bool:
    return "://" in path or (Path(path).expanduser() / MANIFEST).exists()


def is_stored(path: paths.PathLike) -> bool:
    """Says whether `path` holds the documents that a `teach` run has kept."""
    folder = Path(path).expanduser()
    return (
        (folder / DOCUMENTS).is_file()
        and folder.name == "corpus"
        and (folder.parent / "config.json").is_file()
    )


def read(
    path: str, options: TextOptions, exclude: Iterable[str] = (), splits: tuple[str, ...] = SPLITS
) -> Reading:
    """`exclude` has files that may lie among the documents. `splits` are those of a corpus."""
    lists = paths.expand(options.names, names.ENDINGS) if options.names else []
    unused: Counter[str] = Counter()
    listed = names.read(lists, options.language, unused) if lists else {}
    doubted, files = dict[str, list[tuple[str, str]]](), list[Path]()
    if is_corpus(path):
        documents, about = _of_corpus(Corpus(path), splits)
    elif is_stored(path):
        documents, about = decoding.stored(path), {}
    else:
        others = paths.search(filter(None, exclude), ())
        collection = Collection([path], options, [*lists, *others[0], *others[1]])
        documents, doubted, files = (
            _of_files(collection, path),
            collection.doubted,
            collection.files,
        )
        about = collection.report() | {"skipped": +collection.skipped}

    marker, keys = Marker(listed, options, (each.text for each in documents)), []
    sizes = itertools.accumulate(len(each.text) for each in documents)
    pairs = zip(sizes, documents, strict=True)
    for _, group in itertools.groupby(pairs, lambda pair: pair[0] // _MARKED_AT_ONCE):
        keys.append(marker.mark([document for _, document in group]))
    spans = Counter(span.source for each in documents for span in each.spans)
    about |= {"articles": len(documents), "spans": spans, "names": marker.report(keys, unused)}
    report = msgspec.convert(about, BuildReport)
    return Reading(documents, options.language, report, doubted, lists + files if files else [])


def _of_corpus(corpus: Corpus, splits: tuple[str, ...]) -> tuple[list[Document], dict]:
    report = corpus.report()
    if (
        report.tokens if report else sum(corpus.manifest.rows.values()) * corpus.length
    ) > MAX_CORPUS_TOKENS:
        raise _too_large(corpus.path, f"{MAX_CORPUS_TOKENS:,} tokens")
    documents = [document for _, row in decoding.rows(corpus, splits) for document in row]
    return documents, msgspec.to_builtins(report) or {}


def _of_files(collection: Collection, path: str) -> list[Document]:
    plain = (file for file in collection.files if finding.kind_by_name(file) == "text")
    documents, size = [], 0
    is_too_large = sum(file.stat().st_size for file in plain) > 4 * MAX_CHARACTERS
    for document, _ in (each for file in collection.files for each in collection.read(file)):
        if is_too_large or (size := size + len(document.text)) > MAX_CHARACTERS:
            raise _too_large(path, f"{MAX_CHARACTERS:,} characters")
        if document.text:
            documents.append(document)
        else:
            collection.skipped["no_text"] += 1
    collection.check()
    return documents


def _too_large(path: object, limit: str) -> UserError:
    return UserError(
        f"{path} has over {limit}, too many to hold as sentences. Give a part of it. To train on "
        "all, build a corpus with python -m data_prep, and set passages.split=false."
    )
