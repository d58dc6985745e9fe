"""Reads what a check can draw on: a corpus, a list of names, labelled statements. No JAX."""

import hashlib
from dataclasses import dataclass

import msgspec

from data_prep import reading
from data_prep.common import progress
from data_prep.common.errors import UserError, typed_as
from data_prep.corpus.stages.report import warnings
from data_prep.documents import names as name_lists
from data_prep.documents.document import Sentence
from data_prep.options import TextOptions
from kgplm_jax.fact_check import files, sentences
from kgplm_jax.fact_check.names import KnownName, NameFinder
from kgplm_jax.fact_check.settings import FactCheckSettings
from kgplm_jax.huggingface.pretrained import DISCRIMINATOR_FILE, Pretrained

_FEWEST_LABELLED = 10  # true statements, and as many false ones


@dataclass(frozen=True)
class References:
    method: str  # "discriminator" or "likelihood"
    names: list[KnownName]
    finder: NameFinder
    passages: list[Sentence]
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
            passages = _sentences(config)
            spans = ((each.text[x.start : x.end], x) for each in passages for x in each.spans)
            known = (
                KnownName(" ".join(text.split()), x.entity, "".join(x.types[:1]))
                for text, x in spans
            )
            names += dict.fromkeys(known)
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


def _sentences(config: FactCheckSettings) -> list[Sentence]:
    """Reads `data.corpus`. If nothing else gives it spans, they are found automatically."""
    data = config.data
    claims = ",".join({data.path, data.labelled} - {data.corpus}).split(",")  # they are no evidence
    with typed_as({"--text-column": "the heading `text`"}):
        for is_automatic in False, True:
            options = TextOptions(
                data.names or None, data.language, False, is_automatic, None, "file"
            )
            if (found := reading.read(data.corpus, options, claims)).report.spans:
                break
    for line in warnings(msgspec.to_builtins(found.report), of_spans=False):
        progress.note(line)
    return [each for own in found.sentences for each in own]
