"""The model and the size of the data that a run would have. No JAX here."""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from data_prep.corpus import Corpus
from data_prep.errors import UserError
from kgplm_jax.config import QA, RELEASED_GPT, GPTFinetune, GPTPretrain, Pretrain, Training
from kgplm_jax.data import task_files, transformations
from kgplm_jax.data.task_table import Spec, spec_of
from kgplm_jax.data.windows import Frame, Windows
from kgplm_jax.jobs import gpt_pretrain, qa
from kgplm_jax.jobs.corpora import check_fit
from kgplm_jax.pretrained import DECODERS, Pretrained

# Sequences for each example, where no file says. RACE has four choices.
_USUAL_LANES = {"similarity": 2, "multiple_choice": 4}


class Inputs(NamedTuple):
    source: Pretrained
    examples: int  # or a corpus's rows
    lengths: np.ndarray  # of the examples; one length stands for all
    corpus: Corpus | None = None
    spec: Spec | None = None
    lanes: int = 1


def find(config: Training, tokens: float | None) -> Inputs:
    """Reads `data.path`, or assumes so many `tokens` in examples of the greatest length."""
    match config:
        case Pretrain():
            corpus = None if tokens else Corpus(config.data.path)
            return _of_corpus(Pretrained.find(config.model.name), corpus, tokens)
        case GPTPretrain():
            corpus = None if tokens else Corpus(config.data.path)
            return _of_corpus(_decoder(config, corpus), corpus, tokens)
        case QA():
            return _of_questions(config, tokens)
        case GPTFinetune():
            return _of_task(config, tokens)


def _assumed(source: Pretrained, tokens: float, length: int) -> Inputs:
    return Inputs(source, math.ceil(tokens / length), np.array([length]))


def _of_corpus(source: Pretrained, corpus: Corpus | None, tokens: float | None) -> Inputs:
    if corpus is None:
        return _assumed(source, tokens or 0, source.sizes.max_length)
    check_fit(source, corpus)
    return Inputs(source, corpus.manifest.rows["train"], np.array([corpus.length]), corpus)


def _decoder(config: GPTPretrain, corpus: Corpus | None) -> Pretrained:
    if config.model.name:
        return gpt_pretrain.language_model(config.model.name)
    if corpus:
        return gpt_pretrain.new_model(config.model, corpus.tokenizer(), corpus.length)
    released = Pretrained.find(RELEASED_GPT, DECODERS)
    return gpt_pretrain.new_model(config.model, released.tokenizer, released.sizes.max_length)


def _of_questions(config: QA, tokens: float | None) -> Inputs:
    if config.grid.run:
        raise UserError(
            "grid.run trains many times. Plan one of its runs: leave grid.run out, and set "
            "train.batch_size and reading.length to the largest of the grid."
        )
    source = Pretrained.find(config.model.name)
    length = source.check_length(config.reading.length, "reading.length")
    frame = Frame.of(source.tokenizer)
    frame.check(config.reading)
    if tokens:
        return _assumed(source, tokens, length)
    sets = qa.read_training(config, source, frame)
    windows = [Windows(each, frame, config.reading, training=True) for each in sets]
    lengths = np.concatenate([each.lengths for each in windows])
    return Inputs(source, len(lengths), lengths)


def _of_task(config: GPTFinetune, tokens: float | None) -> Inputs:
    source = Pretrained.find(config.model.name, DECODERS)
    length = source.check_length(config.data.length, "data.length")
    if tokens:
        spec = spec_of(replace(config.data, task=config.data.task or "classification"))
        spec = replace(spec, classes=("0", "1")) if spec.lacks_classes else spec
        assumed = _assumed(transformations.for_task(source, spec), tokens, length)
        lanes = len(spec.choices) if len(spec.choices) > 1 else _USUAL_LANES.get(spec.kind, 1)
        return assumed._replace(spec=spec, lanes=lanes)
    spec, training = task_files.read_training(config.data.path, spec_of(config.data))
    tuned = transformations.for_task(source, spec)
    examples = transformations.Inputs(training.items, spec, tuned, length)
    return Inputs(tuned, len(examples), examples.lengths, spec=spec, lanes=examples.lanes)
