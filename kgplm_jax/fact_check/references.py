"""Reads what a check can draw on: a corpus, a list of names, labelled statements. No JAX."""

import hashlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from data_prep.common import progress
from data_prep.common.errors import UserError
from data_prep.corpus import SPLITS, Corpus
from data_prep.options import TextOptions
from data_prep.sources.text import names as name_lists
from kgplm_jax import inputs
from kgplm_jax.fact_check import files, sentences
from kgplm_jax.fact_check.names import KnownName, NameFinder
from kgplm_jax.fact_check.settings import FactCheckSettings
from kgplm_jax.huggingface.pretrained import DISCRIMINATOR_FILE, Pretrained
from kgplm_jax.passages import reading

_FEWEST_LABELLED = 10  # true statements, and as many false ones


@dataclass(frozen=True)
class References:
    method: str  # "discriminator" or "likelihood"
    names: list[KnownName]
    finder: NameFinder
    passages: list[reading.Passage]
    labelled: list[sentences.Sentence]
    is_false: list[bool]

    @classmethod
    def read(
        cls, config: FactCheckSettings, source: Pretrained, has_facts: bool = False
    ) -> "References":
        data, method = config.data, config.method
        if method == "auto":
            method = "discriminator" if source.file(DISCRIMINATOR_FILE) else "likelihood"
        if method == "discriminator":
            sentences.require_discriminator(source)
        labelled = files.read_labelled(data.labelled, config.seed) if data.labelled else {}
        is_false = [false for _, false in labelled.values()]
        if data.labelled and min(map(is_false.count, (True, False))) < _FEWEST_LABELLED:
            raise UserError(
                f"data.labelled has {is_false.count(False)} true and {is_false.count(True)} false "
                f"statements. Give at least {_FEWEST_LABELLED} of each, and better 100."
            )
        parsed = sentences.parse_all(source, {at: text for at, (text, _) in labelled.items()})
        records = name_lists.read(data.names, data.language) if data.names else {}
        names = [KnownName(text, x.entity, "".join(x.types[:1])) for text, x in records.items()]
        passages = []
        if data.corpus:
            options = TextOptions(
                data.names or None, data.language, auto_spans="if_needed", document="file"
            )
            claims = ",".join({data.path, data.labelled} - {data.corpus})  # they are no evidence
            with tempfile.TemporaryDirectory() as scratch:
                corpus = inputs.corpus_or_documents(
                    data.corpus, source, Path(scratch), options, claims
                )
                _require_small(corpus)
                passages = reading.read_corpus(corpus, SPLITS, corpus.tokenizer())
                names += _names_in(corpus, passages)
        is_cased = source.tokenizer.tokenize("A") != source.tokenizer.tokenize("a")
        if method == "likelihood" and not (is_cased or names or has_facts):
            progress.note(
                f"warning: {source.name} is uncased, so it cannot tell names from plain words, and "
                "marks many true sentences. Give data.names or data.corpus."
            )
        finder = NameFinder(names, data.language, is_cased)
        return cls(method, names, finder, passages, parsed, is_false)

    def fingerprint(self) -> str:
        """Returns a hash of the content, which is empty if there is none."""
        texts = [[each.text for each in own] for own in (self.passages, self.labelled)]
        content = [self.names, *texts, self.is_false]
        return hashlib.sha256(msgspec.json.encode(content)).hexdigest() if any(content) else ""


def _require_small(corpus: Corpus) -> None:
    if sum(corpus.manifest.rows.values()) * corpus.length > reading.MAX_CORPUS_TOKENS:
        raise UserError(
            f"data.corpus has over {reading.MAX_CORPUS_TOKENS:,} tokens, too many to search in "
            "memory. Give the part that the claims are about."
        )


def _names_in(corpus: Corpus, passages: list[reading.Passage]) -> Iterator[KnownName]:
    types: dict[int, int] = {}
    for rows in map(corpus.rows, SPLITS):
        for record in map(rows.record, range(len(rows))):
            pairs = zip(
                record["span_entities"].tolist(), record["span_types"].tolist(), strict=True
            )
            types |= {entity: kind for entity, kind in pairs if kind >= 0}
    entities = corpus.entities()
    for text, entity in dict.fromkeys(
        (x.text, int(x.entity)) for each in passages for x in each.spans
    ):
        kind = corpus.manifest.types[types[entity]] if entity in types else ""
        yield KnownName(text, entities[entity], kind)
