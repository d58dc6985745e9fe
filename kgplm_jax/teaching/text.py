"""Reads the text to teach, from documents or from a corpus. Does not import JAX."""

import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_prep.common.errors import UserError
from data_prep.common.files import write_jsonl
from data_prep.corpus import SPLITS, BuildReport
from data_prep.options import TextOptions
from kgplm_jax import inputs
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.passages import reading
from kgplm_jax.passages.reading import Passage
from kgplm_jax.passages.rows import PassageRows
from kgplm_jax.pretraining import data
from kgplm_jax.teaching.settings import TeachSettings


class TextToTeach(NamedTuple):
    data: TrainingSet
    sentences: list[Passage]
    rows: PassageRows | None  # None without passages.split
    report: BuildReport | None  # what was read and skipped
    built: Path | None  # the corpus, if it was built for this run


def read(config: TeachSettings, source: Pretrained, scratch: Path) -> TextToTeach:
    given = config.data
    options = TextOptions(
        names=given.names or None,
        language=given.language,
        ignore_case=given.ignore_case and bool(given.names),
        auto_spans="if_needed",
        text_column=given.text_column or None,
        document="file",
    )
    corpus = inputs.corpus_or_documents(given.path, source, scratch, options, config.probe.path)
    is_built = Path(corpus.path).is_relative_to(scratch)
    if not config.passages.split:
        if is_built:
            raise UserError(
                "passages.split=false needs a corpus. Build it with python -m data_prep."
            )
        return TextToTeach(
            data.from_corpus(config, source, corpus)[0], [], None, corpus.report(), None
        )
    inputs.check_tokenizer(source, corpus)
    sentences = reading.read_corpus(corpus, SPLITS, source.tokenizer)
    if not is_built and (given.names or not any(each.spans for each in sentences)):
        # The corpus's text is marked again, with the names or else with automatic spans.
        documents = itertools.groupby(sentences, lambda each: each.document)
        write_jsonl(scratch / "text.jsonl", [reading.record(group) for _, group in documents])
        corpus = inputs.corpus_or_documents(str(scratch / "text.jsonl"), source, scratch, options)
        sentences, is_built = reading.read_corpus(corpus, SPLITS, source.tokenizer), True
    rows = data.passage_rows(config, sentences, source)
    training_set = TrainingSet(source, len(rows), np.array([rows.length]), corpus)
    built = Path(corpus.path) if is_built else None
    return TextToTeach(training_set, sentences, rows, corpus.report(), built)
