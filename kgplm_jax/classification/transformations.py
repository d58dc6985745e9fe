"""The input transformations: each kind of task as one or more sequences of tokens. GPT's are

classification    start  text  extract
entailment        start  premise  delimiter  hypothesis  extract
similarity        the same as entailment, in both orders
multiple choice   start  context  question  delimiter  answer  extract, for each answer

An encoder has its own special tokens in those places, and reads a similarity pair in one order.
"""

import copy
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from tokenizers.processors import TemplateProcessing

from data_prep.common import tokenizer
from data_prep.common.errors import UserError
from kgplm_jax.classification.datasets import Example
from kgplm_jax.classification.tasks import TaskSpec, restored, stored, with_classes
from kgplm_jax.huggingface.family import ENCODER
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inputs import TrainingSet

ADDED_TOKENS = START, DELIMITER, EXTRACT = "<start>", "<delimiter>", "<extract>"

Tokens = list[int]


class EncodedExample(NamedTuple):
    """One example, or a packed row or batch. Each choice is a column, padded at the start."""

    tokens: Any  # [length, choices]
    segments: Any  # [length, choices]; 0 for padding and for an unused choice
    extract: Any  # [length, choices]: marks the last token, where the output is read
    lm_weights: Any  # [length, choices]: next-token loss weights, which sum to 1 per sequence
    label: Any  # [length]
    types: Any = None  # [length, choices]: token types, which BERT gives a pair's second text


class Frame(NamedTuple):
    """The special tokens before, between and after two texts."""

    start: Tokens
    delimiter: Tokens
    end: Tokens
    second_type: int = 0

    @classmethod
    def of(cls, source: Pretrained) -> "Frame":
        if source.family.kind == ENCODER:
            return cls(*tokenizer.pair_frame(source.tokenizer))
        start, delimiter, extract = source.tokenizer.convert_tokens_to_ids(list(ADDED_TOKENS))
        return cls([start], [delimiter], [extract])


class Tokenized(NamedTuple):
    id: str
    texts: list[Tokens]
    choices: list[Tokens]


def for_task(source: Pretrained, spec: TaskSpec) -> Pretrained:
    """Returns `source` with the config and the tokenizer that the fine-tuned model will have."""
    config = source.with_task_settings("classification", stored(spec)).config
    config.id2label = dict(enumerate(spec.classes or ["score"]))
    config.label2id = {name: number for number, name in config.id2label.items()}
    if source.family.kind == ENCODER:
        # Without this, `transformers` passes a single output through a sigmoid.
        config.problem_type = "single_label_classification" if spec.classes else "regression"
        return dataclasses.replace(source, config=config)
    extended = copy.deepcopy(source.tokenizer)
    extended.add_tokens(list(ADDED_TOKENS), special_tokens=True)
    ids = [(token, extended.convert_tokens_to_ids(token)) for token in ADDED_TOKENS]
    # This makes `transformers` add the same special tokens to a text or a pair as we do.
    extended.backend_tokenizer.post_processor = TemplateProcessing(
        f"{START} $A {EXTRACT}", f"{START} $A {DELIMITER} $B {EXTRACT}", ids
    )
    config.vocab_size = max(config.vocab_size, len(extended))
    if extended.pad_token is None:  # `transformers` needs one to label several texts at once
        extended.pad_token = extended.unk_token
    config.pad_token_id = extended.pad_token_id
    return dataclasses.replace(source, config=config, tokenizer=extended)


def trained_task(source: Pretrained, task: str = "") -> TaskSpec:
    """Returns an export's task. For a classifier from elsewhere, `task` says what its input is."""
    return msgspec.structs.replace(_task_of(source, task), as_written=source.family.kind == ENCODER)


def _task_of(source: Pretrained, task: str) -> TaskSpec:
    settings, config = source.task_settings("classification"), source.config
    if settings is None and source.is_saved_for("classification") and source.family.kind == ENCODER:
        if config.problem_type == "multi_label_classification":
            raise UserError(
                f"model.name: {source.name} gives a text several labels. Only one is supported."
            )
        classes = [name for _, name in sorted(config.id2label.items())]
        return with_classes(task or "classification", classes)
    try:
        return restored(settings)
    except msgspec.ValidationError:
        cure = (
            "classify run."
            if source.family.kind == ENCODER
            else "gpt_finetune run, or use the preset gpt_zero_shot."
        )
        raise UserError(
            f"model.name: {source.name} is not fine-tuned for a task. Name the export/ of a {cure}"
        ) from None


def tokenize(examples: Sequence[Example], source: Pretrained) -> list[Tokenized]:
    """Tokenizes examples. A space leads a question, and GPT's choices, as byte-level BPE needs."""
    texts: list[str] = []
    space = "" if source.family.kind == ENCODER else " "
    for each in examples:
        own = [each.texts[0], *(f" {text}" if text else "" for text in each.texts[1:])]
        texts += [*own, *(space + text for text in each.choices)] if each.choices else each.texts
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
        self._frame, self.max_length = Frame.of(source), source.sizes.max_length
        self._orders = 2 if spec.kind == "similarity" and source.family.kind != ENCODER else 1
        self._kind, self._length = spec.kind, length
        self._examples = tokenize(examples, source)
        self._labels = [each.label or 0 for each in examples]
        sequences = map(self.sequences, range(len(self)))
        shapes = np.array([(max(map(len, each)), len(each)) for each in sequences])
        self.lengths, self.num_choices = shapes[:, 0], int(shapes[:, 1].max())
        added = length - self._room
        whole = [
            added + sum(map(len, each.texts)) + max(map(len, each.choices), default=0)
            for each in self._examples
        ]
        self.truncated = int((self.lengths < whole).sum())

    def __len__(self) -> int:
        return len(self._examples)

    def texts(self) -> Iterator[Tokens]:
        return (text for each in self._examples for text in each.texts)

    @functools.cached_property
    def _room(self) -> int:
        """The number of tokens that are left for the texts."""
        start, delimiter, end, _ = self._frame
        return self._length - len(start + end + delimiter * (self._kind != "classification"))

    def sequences(self, index: int) -> list[Tokens]:
        return [first + second for first, second in self._halves(index)]

    def _halves(self, index: int) -> list[tuple[Tokens, Tokens]]:
        """Returns each sequence in two parts, which are split where the second text starts."""
        example, (start, delimiter, end, _), room = self._examples[index], self._frame, self._room
        if self._kind == "classification":
            return [([*start, *example.texts[0][:room], *end], [])]
        if self._kind == "multiple_choice":
            pairs = [(prompt(example, room), answer) for answer in example.choices]
        else:
            # Both texts get the same limit, so that their order makes no difference.
            limit = max(room // 2, room - min(map(len, example.texts)))
            first, second = (text[:limit] for text in example.texts)
            pairs = [(first, second), (second, first)][: self._orders]
        return [([*start, *first, *delimiter], [*second, *end]) for first, second in pairs]

    def __getitem__(self, index: int) -> EncodedExample:
        shape = int(self.lengths[index]), self.num_choices
        tokens, segments, types = (np.zeros(shape, np.int32) for _ in range(3))
        extract, lm_weights = np.zeros(shape, bool), np.zeros(shape, np.float32)
        for choice, (first, second) in enumerate(self._halves(index)):
            size = len(first) + len(second)
            tokens[-size:, choice], segments[-size:, choice] = first + second, 1
            if second:
                types[-len(second) :, choice] = self._frame.second_type
            extract[-1, choice], lm_weights[-size:-1, choice] = True, 1 / (size - 1)
        label = np.full(len(tokens), self._labels[index], np.float32)
        return EncodedExample(tokens, segments, extract, lm_weights, label, types)


@dataclasses.dataclass(frozen=True, kw_only=True)
class LabelledTrainingSet(TrainingSet):
    """A training set whose `source` has the config and the tokenizer of the fine-tuned model."""

    spec: TaskSpec
    num_choices: int

    @classmethod
    def of(cls, tuned: Pretrained, spec: TaskSpec, examples: EncodedSet) -> "LabelledTrainingSet":
        lengths, num_choices = examples.lengths, examples.num_choices
        return cls(tuned, len(examples), lengths, spec=spec, num_choices=num_choices)
