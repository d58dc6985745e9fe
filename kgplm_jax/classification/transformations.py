"""GPT's input transformations: each kind of task as one or more sequences of tokens.

classification    start  text  extract
entailment        start  premise  delimiter  hypothesis  extract
similarity        the same as entailment, in both orders
multiple choice   start  context  question  delimiter  answer  extract, for each answer
"""

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from tokenizers.processors import TemplateProcessing

from data_prep.common import tokenizer
from data_prep.common.errors import UserError
from kgplm_jax.classification.datasets import Example
from kgplm_jax.classification.tasks import TaskSpec, restored, stored
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inputs import TrainingSet

ADDED_TOKENS = START, DELIMITER, EXTRACT = "<start>", "<delimiter>", "<extract>"

Tokens = list[int]


class EncodedExample(NamedTuple):
    """One example, or a packed row or batch. Each choice is a column, padded at the start."""

    tokens: Any  # [length, choices]
    segments: Any  # [length, choices]; 0 for padding and for an unused choice
    extract: Any  # [length, choices]: marks the extract token
    lm_weights: Any  # [length, choices]: next-token loss weights, which sum to 1 per sequence
    label: Any  # [length]


class Tokenized(NamedTuple):
    id: str
    texts: list[Tokens]
    choices: list[Tokens]


def for_task(source: Pretrained, spec: TaskSpec) -> Pretrained:
    """Returns `source` with the config and the tokenizer that the fine-tuned model will have."""
    config = source.with_task_settings("classification", stored(spec)).config
    extended = copy.deepcopy(source.tokenizer)
    extended.add_tokens(list(ADDED_TOKENS), special_tokens=True)
    ids = [(token, extended.convert_tokens_to_ids(token)) for token in ADDED_TOKENS]
    # This makes `transformers` add the same special tokens to a text or a pair as we do.
    extended.backend_tokenizer.post_processor = TemplateProcessing(
        f"{START} $A {EXTRACT}", f"{START} $A {DELIMITER} $B {EXTRACT}", ids
    )
    config.vocab_size = max(config.vocab_size, len(extended))
    config.id2label = dict(enumerate(spec.classes or ["score"]))
    config.label2id = {name: number for number, name in config.id2label.items()}
    if extended.pad_token is None:  # `transformers` needs one to label several texts at once
        extended.pad_token = extended.unk_token
    config.pad_token_id = extended.pad_token_id
    return dataclasses.replace(source, config=config, tokenizer=extended)


def trained_task(source: Pretrained) -> TaskSpec:
    try:
        return restored(source.task_settings("classification"))
    except msgspec.ValidationError:
        raise UserError(
            f"model.name: {source.name} is not fine-tuned for a task. Name the export/ of a "
            "gpt_finetune run, or use the preset gpt_zero_shot."
        ) from None


def tokenize(examples: Sequence[Example], source: Pretrained) -> list[Tokenized]:
    """Tokenizes examples. Questions and choices get the leading space that byte-level BPE needs."""
    texts: list[str] = []
    for each in examples:
        own = [each.texts[0], *(f" {text}" if text else "" for text in each.texts[1:])]
        texts += [*own, *(f" {text}" for text in each.choices)] if each.choices else each.texts
    backend = tokenizer.for_plain_text(source.tokenizer)
    ids = (
        each.ids
        for start in range(0, len(texts), 4096)
        for each in backend.encode_batch_fast(texts[start : start + 4096], add_special_tokens=False)
    )
    return [
        Tokenized(each.id, [next(ids) for _ in each.texts], [next(ids) for _ in each.choices])
        for each in examples
    ]


def prompt(example: Tokenized, room: int) -> Tokens:
    """Returns context + question. To fit, it cuts the context's end, then the question's start."""
    room -= max(map(len, example.choices))
    if room < 1:
        raise UserError(
            f"An answer of example {example.id} is {1 - room} tokens too long for data.length. "
            "Raise that, or shorten the answer."
        )
    context, question = example.texts
    return context[: max(room - len(question), 0)] + question[-room:]


class EncodedSet:
    """Tokenized examples in the model's input format, truncated to `length` tokens."""

    def __init__(
        self, examples: Sequence[Example], spec: TaskSpec, source: Pretrained, length: int
    ) -> None:
        self._added = source.tokenizer.convert_tokens_to_ids(list(ADDED_TOKENS))
        self._kind, self._length = spec.kind, length
        self._examples = tokenize(examples, source)
        self._labels = [each.label or 0 for each in examples]
        sequences = map(self.sequences, range(len(self)))
        shapes = np.array([(max(map(len, each)), len(each)) for each in sequences])
        self.lengths, self.num_choices = shapes[:, 0], int(shapes[:, 1].max())
        added = 2 if spec.kind == "classification" else 3
        whole = [
            added + sum(map(len, each.texts)) + max(map(len, each.choices), default=0)
            for each in self._examples
        ]
        self.truncated = int((self.lengths < whole).sum())

    def __len__(self) -> int:
        return len(self._examples)

    def sequences(self, index: int) -> list[Tokens]:
        example, (start, delimiter, extract) = self._examples[index], self._added
        if self._kind == "classification":
            return [[start, *example.texts[0][: self._length - 2], extract]]
        room = self._length - 3
        if self._kind == "multiple_choice":
            pairs = [(prompt(example, room), answer) for answer in example.choices]
        else:
            # Both texts get the same limit, so that their order makes no difference.
            limit = max(room // 2, room - min(map(len, example.texts)))
            first, second = (text[:limit] for text in example.texts)
            pairs = [(first, second), (second, first)][: 2 if self._kind == "similarity" else 1]
        return [[start, *first, delimiter, *second, extract] for first, second in pairs]

    def __getitem__(self, index: int) -> EncodedExample:
        shape = self.lengths[index], self.num_choices
        tokens, segments = np.zeros((2, *shape), np.int32)
        extract, lm_weights = np.zeros(shape, bool), np.zeros(shape, np.float32)
        for choice, sequence in enumerate(self.sequences(index)):
            size = len(sequence)
            tokens[-size:, choice], segments[-size:, choice] = sequence, 1
            extract[-1, choice], lm_weights[-size:-1, choice] = True, 1 / (size - 1)
        label = np.full(len(tokens), self._labels[index], np.float32)
        return EncodedExample(tokens, segments, extract, lm_weights, label)


@dataclasses.dataclass(frozen=True, kw_only=True)
class LabelledTrainingSet(TrainingSet):
    """A training set whose `source` has the config and the tokenizer of the fine-tuned model."""

    spec: TaskSpec
    num_choices: int

    @classmethod
    def of(cls, tuned: Pretrained, spec: TaskSpec, examples: EncodedSet) -> "LabelledTrainingSet":
        lengths, num_choices = examples.lengths, examples.num_choices
        return cls(tuned, len(examples), lengths, spec=spec, num_choices=num_choices)
