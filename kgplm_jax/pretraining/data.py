"""Reads and checks all that a pre-training run needs. Does not import JAX."""

import dataclasses
import hashlib
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from data_prep.common.errors import UserError
from data_prep.corpus import Corpus
from data_prep.options import TextOptions
from kgplm_jax import inputs
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.passages import reading
from kgplm_jax.passages.reading import Passage
from kgplm_jax.passages.rows import LENGTH, PassageRows
from kgplm_jax.pretraining.settings import PretrainSettings
from kgplm_jax.probing.facts import Facts, read_facts
from kgplm_jax.retention import built_in, general_text, lookalikes

if TYPE_CHECKING:
    from kgplm_jax.training.batches import RandomRows


@dataclasses.dataclass(frozen=True)
class PretrainInputs:
    data: TrainingSet
    passages: "RandomRows | None"  # None: train on the corpus's own rows
    held_out: Corpus | None
    facts: Facts | None
    general: list[str]  # sentences for the retention keys
    fingerprint: str
    validates: bool = True  # False if the corpus's validation split is trained on too

    @classmethod
    def read(
        cls, config: PretrainSettings, data: TrainingSet, passages: PassageRows | None
    ) -> "PretrainInputs":
        held_out = Corpus(config.data.eval_path) if config.data.eval_path else None
        inputs.check_corpus(data.source, held_out)
        facts = read_facts(config.probe.path) if config.probe.path else None
        for name in {"validation", built_in.TEXT_SET}.intersection(facts.sets if facts else ()):
            raise UserError(f"probe.path: the results use the name {name}. Rename that set.")
        if config.probe.general:
            common = read_facts(built_in.COMMON_FACTS)
            facts = facts | common if facts else common
        assert data.corpus is not None
        fingerprint = data.corpus.fingerprint
        if general := _general(config, data.source, held_out):
            fingerprint = hashlib.sha256("\n".join([fingerprint, *general]).encode()).hexdigest()
            if passages and config.passages.reworded:
                general = lookalikes.added_to(general, passages.passages)
        return cls(data, passages, held_out, facts, general, fingerprint)


def _general(config: PretrainSettings, source: Pretrained, held_out: Corpus | None) -> list[str]:
    if not config.retention.reads_general_text:
        return []
    if not config.data.general_path:
        return general_text.sentences(None)
    with tempfile.TemporaryDirectory() as scratch:
        path = config.data.general_path
        corpus = inputs.corpus_or_documents(path, source, Path(scratch), TextOptions())
        if held_out and held_out.fingerprint == corpus.fingerprint:
            raise UserError(
                "data.general_path and data.eval_path are the same text, and replayed text cannot "
                "show forgetting. Give another text for one of them."
            )
        return general_text.sentences(corpus)


def from_corpus(
    config: PretrainSettings, source: Pretrained, corpus: Corpus
) -> tuple[TrainingSet, PassageRows | None]:
    data = TrainingSet.of_corpus(source, corpus)
    if not config.passages.split:
        report = corpus.report()
        _require_spans(config, report is None or any(report.spans.values()))
        return data, None
    rows = passage_rows(config, reading.read_corpus(corpus, ["train"], source.tokenizer), source)
    return with_rows(data, len(rows)), rows


def row_length(source: Pretrained) -> int:
    """Returns the length of the rows into which passages are packed."""
    return min(LENGTH, source.sizes.max_length)


def with_rows(data: TrainingSet, count: int) -> TrainingSet:
    return dataclasses.replace(data, examples=count, lengths=np.array([row_length(data.source)]))


def passage_rows(
    config: PretrainSettings, sentences: Sequence[Passage], source: Pretrained
) -> PassageRows:
    _require_spans(config, any(each.spans for each in sentences))
    return PassageRows(
        reading.joined(sentences),
        source.tokenizer,
        row_length(source),
        config.passages.reworded,
        config.seed,
        by_length=config.objective.masking != "spans",
    )


def _require_spans(config: PretrainSettings, has_spans: bool) -> None:
    if config.objective.masking == "spans" and not has_spans:
        raise UserError(
            "data.path has no spans, so objective.masking=spans has nothing to mask. Give a list "
            "of names, build the corpus with --auto-spans, or set objective.masking=k_mask."
        )
