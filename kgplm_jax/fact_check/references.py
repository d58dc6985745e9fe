"""Reads what a check can draw on: a corpus, a list of names, labelled statements. No JAX."""

import hashlib
from dataclasses import dataclass

import msgspec

from data_prep.common.errors import UserError
from data_prep.documents import names as name_lists
from kgplm_jax.asking import names as lesson_names
from kgplm_jax.asking import reader_model
from kgplm_jax.asking.index import Documents, Index
from kgplm_jax.fact_check import files, sentences
from kgplm_jax.fact_check.names import KnownName, NameFinder
from kgplm_jax.fact_check.settings import FactCheckSettings
from kgplm_jax.huggingface.pretrained import Pretrained

_FEWEST_LABELLED = 10  # true statements, and as many false ones


@dataclass(frozen=True)
class References:
    config: FactCheckSettings
    names: list[KnownName]
    finder: NameFinder
    index: Index | None
    entailment: Pretrained | None
    labelled: list[sentences.Sentence]
    is_false: list[bool]

    @classmethod
    def read(
        cls, config: FactCheckSettings, source: Pretrained, has_facts: bool = False
    ) -> "References":
        data = config.data
        if config.method == "discriminator":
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
        index, entailment = None, None
        if data.corpus:
            claims = ",".join({data.path, data.labelled} - {data.corpus})  # they are no evidence
            documents = Documents(data.corpus, data.language, claims.split(","))
            index, text = Index(documents), documents.read(data.names)
            text = text if text.report.spans else documents.read(data.names, auto_spans=True)
            if config.reader.name and config.reader.entailment and not has_facts:
                entailment = reader_model.entailment(config.reader.entailment)
            passages = [each for own in text.sentences for each in own]
            spans = ((each.text[x.start : x.end], x) for each in passages for x in each.spans)
            known = (
                KnownName(" ".join(text.split()), x.entity, "".join(x.types[:1]))
                for text, x in spans
            )
            names += dict.fromkeys(known)
        is_cased = source.tokenizer.tokenize("A") != source.tokenizer.tokenize("a")
        if not names:
            names = [KnownName(each, each) for each in lesson_names.read(source).names]
        finder = NameFinder(names, data.language, is_cased)
        return cls(config, names, finder, index, entailment, parsed, is_false)

    def fingerprint(self) -> str:
        """Returns a hash of the content, which is empty if there is none."""
        texts = [each.text for each in self.labelled]
        content = [self.names, self.index and self.index.fingerprint, texts, self.is_false]
        return hashlib.sha256(msgspec.json.encode(content)).hexdigest() if any(content) else ""
